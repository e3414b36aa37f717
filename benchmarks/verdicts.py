"""How often a sweep claims a gain, in simulation, by the product's own choice and verdict.

A run's score is its config's true score, plus its seed's luck, which is the same on dev and on
test, plus a little noise of each set's own.
"""

from collections import Counter

import numpy as np

from dialsweep.record.model import Evaluation, Record, Run
from dialsweep.search import confirmation
from dialsweep.search.interval import interval, verdict_of

SEED_SPREAD = 0.015
SET_NOISE = 0.003
TRIALS, FINALISTS, SEEDS = 40, 3, 5


def _sweep(rng: np.random.Generator, gain: float) -> dict[str, float]:
    good, tests = int(rng.integers(1, TRIALS)), {}

    def train(run: Run) -> Run:
        level = 0.8 + gain * (run.trial == good) + rng.normal(0, SEED_SPREAD)
        dev, tests[run.name] = level + rng.normal(0, SET_NOISE, 2)
        evaluations = (Evaluation(score=dev, scores={}, losses={}, step=1, seconds=1),)
        return run.model_copy(update={"evaluations": evaluations, "state": "complete"})

    trials = tuple(train(Run(trial=number, params={}, seed=0)) for number in range(TRIALS))
    record = Record(trials=trials, finalists=FINALISTS)
    luckiest = record.ranked()[0]
    # One run at a time, so that a clear loser is dropped as early as it ever is.
    while runs := [r for r in confirmation.selection_runs(record, SEEDS) if r.state == "running"]:
        record = record.model_copy(update={"reruns": (*record.reruns, train(runs[0]))})
    winner = confirmation.finalists(record, SEEDS)[0].trial
    arms: dict[int, list[float]] = {}
    for run in map(train, confirmation.verdict_runs(record, winner, SEEDS)):
        arms.setdefault(run.trial, []).append(tests[run.name])
    # The dialogues' variance only widens the interval, so leaving it out is the harder test.
    is_better = winner != 0 and verdict_of(interval(arms[winner], arms[0], 0)) == "better"
    looks_better = tests[luckiest.name] > tests[trials[0].name]
    return {
        "dialsweep claims a gain": is_better,
        "dialsweep claims it for the right config": is_better and winner == good,
        "the best trial beats the defaults on test": looks_better,
        "the best trial does, and is the right config": looks_better and luckiest.trial == good,
        "of the selection runs are spared": 1 - len(record.reruns) / (SEEDS * (FINALISTS + 1)),
    }


def rates(gain: float, sweeps: int = 1000) -> dict[str, float]:
    """`gain` is how much better than all the others one config truly is."""
    rng = np.random.default_rng(0)
    counts: Counter[str] = Counter()
    for _ in range(sweeps):
        counts.update({name: float(happened) for name, happened in _sweep(rng, gain).items()})
    return {name: times / sweeps for name, times in counts.items()}


def main() -> None:
    for times in (0, 2, 5):
        print(f"One config is better by {times} standard deviations of the seeds:")
        for name, rate in rates(times * SEED_SPREAD).items():
            print(f"  {rate:6.1%}  {name}")


if __name__ == "__main__":
    main()

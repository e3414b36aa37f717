"""Which runs confirm a search, and what they show.

One set of fresh seeds chooses the winner on dev. A second set, which had no part in that choice,
measures it against the defaults: a seed's luck on dev carries over to test, so the first set
would flatter the winner. All of it is a function of the record, so a resumed or extended sweep
repeats no run that it already has.
"""

import math
from collections.abc import Callable, Sequence
from statistics import fmean, variance

from scipy import special

from dialsweep.core.criterion import Criterion
from dialsweep.core.scoring import Metric, Tally
from dialsweep.record.model import Arm, Comparison, Confirmation, Phase, Record, Run
from dialsweep.search.interval import bootstrap_variance, interval, verdict_of

_FIRST_SEED: dict[Phase, int] = {"selection": 100_000, "verdict": 200_000}
_LEAST_SPREAD = 0.005  # a few seeds may agree by chance, and are not trusted to be closer than this

Tallies = Callable[[Run], dict[str, Tally]]
"""A verdict run's counts on each test set, or on dev where there is none."""


def contenders(record: Record) -> list[Run]:
    """The defaults, and the best of the other complete trials that may win."""
    ranked = record.ranked()
    defaults = [trial for trial in ranked if trial.trial == 0]
    others = [trial for trial in ranked if trial.trial != 0 and record.may_win(trial)]
    return defaults + others[: record.finalists]


def reruns(record: Record, trial: Run, phase: Phase, seeds: int) -> list[Run]:
    """A trial's runs on fresh seeds. Those that are not in the record yet are new."""
    known = {run.seed: run for run in record.reruns if run.trial == trial.trial}
    wanted = ((trial.seed + _FIRST_SEED[phase] + index) % 2**31 for index in range(seeds))
    return [
        known.get(seed) or Run(trial=trial.trial, phase=phase, params=trial.params, seed=seed)
        for seed in wanted
    ]


def _scores(runs: Sequence[Run]) -> list[float]:
    """A seed that failed counts as 0: nobody wants a config that sometimes diverges."""
    ended = (run for run in runs if run.state != "running")
    return [run.best_evaluation.score if run.state == "complete" else 0.0 for run in ended]


def _clear_losers(arms: dict[int, list[Run]], seeds: int) -> set[int]:
    """The contenders that trail the leader by more than a 95% interval, after 2 or more seeds."""
    losers: set[int] = set()
    for count in range(2, seeds):
        scores = {n: _scores(runs[:count]) for n, runs in arms.items() if n not in losers}
        if len(scores) < 2 or any(len(each) < count for each in scores.values()):
            break
        spread = max(math.sqrt(fmean(map(variance, scores.values()))), _LEAST_SPREAD)
        margin = special.stdtrit(len(scores) * (count - 1), 0.975) * spread * math.sqrt(2 / count)
        leader = Criterion.best(map(fmean, scores.values()))
        losers |= {trial for trial, each in scores.items() if leader - fmean(each) > margin}
    return losers


def _selection(record: Record, seeds: int) -> tuple[dict[int, list[Run]], set[int]]:
    """Each contender's runs, and the clear losers, who get no runs but those already begun."""
    trials = contenders(record)
    arms = {trial.trial: reruns(record, trial, "selection", seeds) for trial in trials}
    losers, begun = _clear_losers(arms, seeds), {run.name for run in record.reruns}
    for trial in losers:
        arms[trial] = [run for run in arms[trial] if run.name in begun]
    return (arms if len(arms) > 1 else {}), {n for n in losers if len(arms[n]) < seeds}


def selection_runs(record: Record, seeds: int) -> list[Run]:
    """The runs that choose the winner, seed by seed, so that a clear loser shows early."""
    arms = _selection(record, seeds)[0].values()
    return [runs[index] for index in range(seeds) for runs in arms if index < len(runs)]


def finalists(record: Record, seeds: int) -> list[Arm]:
    """The contenders with the winner first, once `selection_runs` have all ended."""
    runs, losers = _selection(record, seeds)
    if not runs:
        return [Arm(trial=each.trial, scores=_scores([each])) for each in contenders(record)]
    arms = [Arm(trial=trial, scores=_scores(each)) for trial, each in runs.items()]
    ranked = Criterion.ranked(arms, lambda arm: fmean(arm.scores))
    return sorted(ranked, key=lambda arm: arm.trial in losers)


def verdict_runs(record: Record, winner: int, seeds: int) -> list[Run]:
    trials = (trial for trial in contenders(record) if trial.trial in (winner, 0))
    return [run for trial in trials for run in reruns(record, trial, "verdict", seeds)]


def _compare(
    name: str, winner: int, runs: list[tuple[int, Tally]], metric: Metric, sound: bool
) -> Comparison:
    ours, theirs = ([tally for trial, tally in runs if trial == arm] for arm in (winner, 0))
    scores = [[tally.score(metric) for tally in arm] for arm in (ours, theirs)]
    bounds = None
    if winner == 0:
        bounds = (0.0, 0.0)
    elif min(map(len, scores)) > 1:
        bounds = interval(scores[0], scores[1], bootstrap_variance(ours, theirs, metric))
    return Comparison(
        verdict=verdict_of(bounds) if sound else "unclear",
        set=name,
        difference=fmean(scores[0]) - fmean(scores[1]) if all(scores) else None,
        interval=bounds,
        winner=Arm(trial=winner, scores=scores[0]),
        default=Arm(trial=0, scores=scores[1]),
    )


def conclude(
    record: Record, seeds: int, metric: Metric, sets: list[str], tallies: Tallies
) -> Confirmation:
    """What the runs show, once they have all ended. The first of `sets` gives the verdict."""
    arms = finalists(record, seeds)
    winner = arms[0].trial
    runs = verdict_runs(record, winner, seeds)
    counts = [(run.trial, tallies(run)) for run in runs if run.state == "complete"]
    failed = len(runs) - len(counts)
    first, *others = [
        _compare(name, winner, [(n, each[name]) for n, each in counts], metric, not failed)
        for name in sets
    ]
    return Confirmation(
        **dict(first),
        finalists=arms,
        other_sets=others,
        failed_runs=failed,
        test_reads=len(record.test_readings),
        shared_pretraining=any(record.pretraining_of(run) for run in runs),
    )

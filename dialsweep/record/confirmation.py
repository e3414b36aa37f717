"""Which runs confirm a search, and what they show.

One set of fresh seeds chooses the winner on dev. A second set, which had no part in that choice,
measures it against the defaults: a seed's luck on dev carries over to test, so the first set
would flatter the winner. All of it is a function of the record, so a resumed or extended sweep
repeats no run that it already has.
"""

from collections.abc import Callable
from statistics import fmean

from dialsweep.record.interval import bootstrap_variance, interval, verdict_of
from dialsweep.record.model import Arm, Comparison, Confirmation, Record, Run, Stage
from dialsweep.scoring import Metric, Tally

DEV = "dev"
_FIRST_SEED: dict[Stage, int] = {"selection": 100_000, "verdict": 200_000}

Tallies = Callable[[Run], dict[str, Tally]]
"""A verdict run's counts on each test set, or on dev where there is none."""


def contenders(record: Record) -> list[Run]:
    """The defaults, and the best of the other complete trials."""
    ranked = record.ranked()
    defaults = [trial for trial in ranked if trial.trial == 0]
    return defaults + [trial for trial in ranked if trial.trial != 0][: record.finalists]


def _reruns(record: Record, trial: Run, stage: Stage, seeds: int) -> list[Run]:
    known = {run.name: run for run in record.reruns}
    wanted = (
        Run(
            trial=trial.trial,
            stage=stage,
            params=trial.params,
            seed=(trial.seed + _FIRST_SEED[stage] + index) % 2**31,
            pretraining=trial.pretraining,
        )
        for index in range(seeds)
    )
    return [known.get(run.name, run) for run in wanted]


def _finalists(record: Record, seeds: int) -> list[Arm]:
    """Best first. A seed that failed counts as 0: nobody wants a config that sometimes diverges."""
    trials = contenders(record)
    if len(trials) == 1:
        return [Arm(trial=trials[0].trial, scores=[max(trials[0].scores)])]
    arms = []
    for trial in trials:
        runs = _reruns(record, trial, "selection", seeds)
        scores = [max(run.scores) if run.state == "complete" else 0.0 for run in runs]
        arms.append(Arm(trial=trial.trial, scores=scores))
    return sorted(arms, key=lambda arm: -fmean(arm.scores))


def _verdict_runs(record: Record, winner: int, seeds: int) -> dict[int, list[Run]]:
    trials = [trial for trial in contenders(record) if trial.trial in (winner, 0)]
    return {trial.trial: _reruns(record, trial, "verdict", seeds) for trial in trials}


def runs_to_do(record: Record, seeds: int) -> list[Run]:
    """What the current stage still lacks. Runs that are not in the record yet are new."""
    trials = contenders(record)
    if not trials:
        return []
    if len(trials) > 1:
        selection = [run for trial in trials for run in _reruns(record, trial, "selection", seeds)]
        if unfinished := [run for run in selection if run.state == "running"]:
            return unfinished
    arms = _verdict_runs(record, _finalists(record, seeds)[0].trial, seeds)
    return [run for runs in arms.values() for run in runs if run.state == "running"]


def _compare(
    name: str, winner: int, arms: dict[int, list[Tally]], metric: Metric, sound: bool
) -> Comparison:
    ours, theirs = arms[winner], arms.get(0, [])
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
    """Once `runs_to_do` is empty. The first of the test `sets` gives the verdict."""
    finalists = _finalists(record, seeds)
    winner = finalists[0].trial
    arms = _verdict_runs(record, winner, seeds)
    counts = {
        trial: [tallies(run) for run in runs if run.state == "complete"]
        for trial, runs in arms.items()
    }
    failed = sum(run.state == "failed" for runs in arms.values() for run in runs)
    first, *others = [
        _compare(
            name,
            winner,
            {t: [c[name] for c in each] for t, each in counts.items()},
            metric,
            not failed,
        )
        for name in sets or [DEV]
    ]
    if sets and winner not in record.tested:
        record.tested.append(winner)
    return Confirmation(
        **dict(first),
        finalists=finalists,
        other_sets=others,
        failed_runs=failed,
        test_reads=len(record.tested),
        shared_pretraining=any(record.trials[trial].pretraining for trial in arms),
    )

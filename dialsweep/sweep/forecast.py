"""How long the rest of a sweep will take, judged by the part that has run."""

import math
from statistics import fmean

from dialsweep.record.confirmation import contenders
from dialsweep.record.model import Record, Run


def _begun(runs: list[Run]) -> list[Run]:
    return [run for run in runs if run.step and run.state != "failed"]


def next_trial_seconds(record: Record) -> float:
    return fmean([run.whole_seconds for run in _begun(record.trials)] or [0])


def unfinished_seconds(record: Record) -> float:
    """Of the trials that are under way, summed."""
    running = [run for run in record.trials if run.state == "running"]
    return sum(
        run.whole_seconds - run.seconds if run.step else next_trial_seconds(record)
        for run in running
    )


def confirmation_seconds(record: Record, seeds: int, slots: int) -> float:
    if not record.finalists:
        return 0.0
    trials = _begun(contenders(record))
    times = [trial.whole_seconds for trial in trials]
    if len(record.trials) < record.asked or not times:
        times += [next_trial_seconds(record)] * (record.finalists + 1 - len(times))
    selection, verdict = sum(times), times[0] + max(times)
    done = sum(run.seconds for run in record.reruns if run.trial in {t.trial for t in trials})
    rounds = min(slots, seeds * len(times))
    return max(0.0, seeds * (selection + verdict) - done) / rounds


def seconds_left(record: Record, seeds: int, slots: int) -> float | None:
    if not _begun(record.trials):
        return None
    ended = [run.seconds for run in record.trials if run.state in ("complete", "pruned")]
    each = fmean(ended) if len(ended) > slots else next_trial_seconds(record)
    search = unfinished_seconds(record) + each * (record.asked - len(record.trials))
    return math.ceil(search / slots + confirmation_seconds(record, seeds, slots))

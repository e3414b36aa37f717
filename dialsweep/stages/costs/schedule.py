"""How long a sweep takes, given how long each of its jobs does."""

import heapq
import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

SHARED_TIME = 1 / 6
"""The share of the trials' own time that may go to further pretrainings and old-domain runs."""
_START_SECONDS = 40  # Ray and its workers, and the closing report
_SECONDS_PER_TOKEN = 1e-5  # of reading and tokenizing
_HANDOVER_SECONDS = 1.0  # from one job to the next


class TimedJob(NamedTuple):
    name: str
    seconds: float
    needs: Sequence[str] = ()

    def times(self, factor: float) -> "TimedJob":
        return self._replace(seconds=factor * self.seconds)


def makespan(jobs: Iterable[TimedJob], slots: int) -> float:
    """When the last job ends, if a free slot takes the first one whose needs have ended.

    Each job is listed after its needs. A need that is not listed is taken to be complete.
    """
    waiting, free = list(jobs), [0.0] * slots
    ends = {job.name: math.inf for job in waiting}

    def ready(job: TimedJob) -> float:
        return max((ends.get(need, 0.0) for need in job.needs), default=0.0)

    while waiting:
        waiting.remove(job := next((j for j in waiting if ready(j) <= free[0]), waiting[0]))
        ends[job.name] = max(free[0], ready(job)) + _HANDOVER_SECONDS + job.seconds
        heapq.heapreplace(free, ends[job.name])
    return max(free)


def starting_seconds(tokens: int) -> float:
    """What a sweep takes outside its jobs, if its sets have that many tokens."""
    return _START_SECONDS + tokens * _SECONDS_PER_TOKEN


def trained_share(rungs: Sequence[int], evaluations: int, reduction: int, trials: int) -> float:
    """The share of its steps that early stopping leaves a trial. Among few trials, more go on."""
    passing = min(1.0, 1 / reduction + 1 / trials)
    stretches = enumerate(pairwise((0, *rungs, evaluations)))
    return sum((end - start) * passing**passed for passed, (start, end) in stretches) / evaluations

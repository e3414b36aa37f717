"""What the scheduler works through: a sweep's plan and new trials, or a fixed list of jobs."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import islice

from dialsweep.record.ledger import Ledger
from dialsweep.record.model import OUT_OF_TIME, Record, Run
from dialsweep.search.sampler import proposals
from dialsweep.search.stopping import Asha
from dialsweep.stages import pretrain
from dialsweep.stages.costs.schedule import SHARED_TIME
from dialsweep.stages.job import Job
from dialsweep.sweep.scheduler.forecast import Forecast
from dialsweep.sweep.scheduler.plan import Plan, entry_of, unfinished, with_needs
from dialsweep.sweep.setup import Setup

_TIME_MARGIN = 1.15
_MOST_PROPOSALS = 16  # if TPE's are too slow for the time that is left, a random one may fit
_CLOSING_SECONDS = 10  # for Ray to stop, and for wandb and the report


class JobQueue:
    """A fixed list of jobs. This is all that `train` and `pretrain` need."""

    def __init__(self, jobs: Sequence[Job] = ()) -> None:
        self._jobs = jobs

    def candidates(self, ledger: Ledger, slots: int) -> Iterator[Job]:
        """The unfinished jobs, most urgent first. The scheduler stops at one that it can start."""
        yield from unfinished(ledger.record, self._jobs)

    def should_stop(self, record: Record, job: Job, scores: Sequence[float], slots: int) -> bool:
        return False

    def is_overdue(self, record: Record) -> bool:
        return False

    def seconds_left(self, record: Record, slots: int) -> float | None:
        return None


class SweepQueue(JobQueue):
    """Follows the plan, draws trials while there is time for them, and stops poor ones early.

    `sweep.hours` only ends the search. The `deadline`, which `--hours` gives, stops the sweep
    wherever it is, so the search ends in time for that too.
    """

    def __init__(self, setup: Setup, record: Record, deadline: float | None) -> None:
        self.plan = Plan(setup)
        self._setup = setup
        self._deadline = deadline
        self._end = deadline or math.inf
        if hours := setup.settings.hours:
            self._end = min(self._end, time.monotonic() + 3600 * hours - record.seconds)
        self._forecast = Forecast(self.plan)
        self._asha = Asha(record.rungs, setup.settings.stopping.reduction, record.criterion)
        for trial in record.trials:
            self._asha.should_stop(trial.trial, trial.scores)

    def has_work(self, record: Record) -> bool:
        return record.wants_trials or bool(self.plan.next_phase(record).jobs)

    def is_overdue(self, record: Record) -> bool:
        is_late = self._deadline is not None and time.monotonic() > self._deadline
        return is_late and self.has_work(record)

    def seconds_left(self, record: Record, slots: int) -> float | None:
        return self._forecast.seconds_left(record, slots, self._end - time.monotonic())

    def should_stop(self, record: Record, job: Job, scores: Sequence[float], slots: int) -> bool:
        """Besides ASHA's losers, this stops a trial that proves too slow for `sweep.hours`."""
        if job.run is None or job.run.phase != "search":
            return False
        if self._asha.should_stop(job.run.trial, scores):
            return True
        if not (self._setup.settings.hours and job.run.trial and record.ranked()):
            return False
        return (
            len(scores) < record.evaluations and self._ends_in_time(record, [], slots, 1) is False
        )

    def candidates(self, ledger: Ledger, slots: int) -> Iterator[Job]:
        """A trial is drawn only if no job before it can start. As many may wait as may run."""
        phase = self.plan.next_phase(ledger.record)
        if late := self._too_late(ledger.record, phase.jobs, slots):
            _skip(ledger, late)
            phase = self.plan.next_phase(ledger.record)
        if phase.jobs and phase.test_reading:
            ledger.test_read(phase.test_reading)
        yield from phase.jobs
        while ledger.record.wants_trials and _running(ledger.record) < 2 * slots:
            if (trial := self._draw(ledger, slots)) is None:
                return
            ledger.added(trial)
            yield self.plan.run_job(trial)

    def _too_late(self, record: Record, jobs: list[Job], slots: int) -> list[Job]:
        """The students that must be left out, longest first, for the sweep to end in time."""
        begun = {name for name, each in record.entries.items() if each.threads}
        students = [job for job in jobs if job.stage == "distill" and job.name not in begun]
        if self._deadline is None or not students:
            return []
        students.sort(key=self._forecast.estimate, reverse=True)
        for count in range(len(students) + 1):
            _skip(without := Ledger(record), students[:count])
            seconds = self._forecast.seconds_with(without.record, [], slots) or 0.0
            if time.monotonic() + seconds < self._deadline:
                return students[:count]
        return []  # time runs out in any case, and the resumed sweep should have them all

    def _proposals(self, record: Record) -> Iterator[Run]:
        """The defaults, then the configs that are to be tried first, and then the sampler's."""
        space, listed, number = self._setup.space, self._setup.listed_trials, len(record.trials)
        if self._setup.grid or not number:
            yield listed[number]
            return
        tried, seed = [trial.params for trial in record.trials], space.default.seed
        for params in (*record.inherited, *(trial.params for trial in listed[1:])):
            if params not in tried:
                yield Run(trial=number, params=params, seed=seed, is_listed=True)
        for params in islice(
            proposals(record, seed, space.sample, space.is_valid), _MOST_PROPOSALS
        ):
            yield self._sharing(record, Run(trial=number, params=params, seed=seed))

    def _sharing(self, record: Record, trial: Run) -> Run:
        """A trial that needs one shared run too many takes those of the best trial instead.

        So the keys of a short stage get many values, and those of the long ones before it few.
        """
        if not self._setup.settings.hours:
            return trial
        estimate, jobs = self._forecast.estimate, list(map(self.plan.run_job, record.trials))
        begun = with_needs(need for job in jobs for need in job.needs.values())
        if all(job.name in begun for job in self.plan.run_job(trial).needs.values()):
            return trial
        further = [begun[name] for name in begun.keys() - with_needs(jobs[:1]).keys()]
        if math.fsum(map(estimate, further)) <= SHARED_TIME * sum(map(estimate, jobs)):
            return trial
        adapts = self._setup.config(trial).adapt.enabled
        shared = ("model.", "pretrain.", "train.") if adapts else pretrain.KEYS
        own = {key: value for key, value in trial.params.items() if not key.startswith(shared)}
        params = self._setup.space.params_of((record.ranked() or record.trials)[0].params | own)
        is_new = params is not None and all(params != each.params for each in record.trials)
        return trial.model_copy(update={"params": params}) if is_new else trial

    def _draw(self, ledger: Ledger, slots: int) -> Run | None:
        record, is_used_up = ledger.record, True
        for trial in self._proposals(record):
            if self._has_time(record, trial, slots):
                return trial
            is_used_up = False
        if is_used_up:
            ledger.search_closed("every config of the space has been tried", for_good=True)
        elif not _running(record):  # until then the forecast may yet find room
            is_planned = bool(self._setup.settings.hours)
            ledger.search_closed("the time that is left is needed to finish", for_good=is_planned)
        return None

    def _has_time(self, record: Record, trial: Run, slots: int) -> bool:
        """Whether the sweep would end in time with this trial, whichever won."""
        if self._end == math.inf or not record.trials:
            return True
        if (answer := self._ends_in_time(record, [trial], slots, _TIME_MARGIN)) is not None:
            return answer
        # Nothing has been timed yet. A trial that would only wait for a shared run is drawn later.
        running = {each.name for each in record.results if each.state == "running"}
        waits = any(need.name in running for need in self.plan.run_job(trial).needs.values())
        return _running(record) < slots and not waits

    def _ends_in_time(
        self, record: Record, trials: Sequence[Run], slots: int, margin: float
    ) -> bool | None:
        seconds = self._forecast.most_seconds(record, trials, slots)
        if seconds is None:
            return None
        return time.monotonic() + margin * seconds + _CLOSING_SECONDS < self._end


def _skip(ledger: Ledger, jobs: list[Job]) -> None:
    for job in jobs:
        if job.name not in ledger.record.entries:
            ledger.added(entry_of(job))
        ledger.failed(job.name, OUT_OF_TIME, can_retry=True)


def _running(record: Record) -> int:
    return sum(trial.state == "running" for trial in record.trials)

"""How long the rest of a sweep will take, found by playing its plan through on a copy."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from random import Random
from statistics import fmean

from dialsweep.core.dialogue import Json
from dialsweep.record.ledger import Ledger
from dialsweep.record.model import Entry, Record, Result, Run
from dialsweep.stages.costs.machine import TYPICAL, Machine
from dialsweep.stages.costs.schedule import TimedJob, makespan, trained_share
from dialsweep.stages.costs.sizes import NO_ENCODER
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.job import Job
from dialsweep.stages.stage import stages
from dialsweep.sweep.scheduler.plan import Plan, entry_of, unfinished, with_needs
from dialsweep.sweep.setup import Setup

_TIMED_RUNS = 20
_MOST_PLAYED = 48  # any more trials are taken to be like these
_WEIGHT_OF_THE_GUESS = 3  # in trials that have ended
_LEAST_SHARE = 0.05  # of its steps must be done before a job's own speed is believed

Lead = Callable[[Job], float]
"""How far above the best score so far a run that has not ended is taken to end."""


def _is_timed(entry: Entry) -> bool:
    return entry.state != "failed" and entry.step > _LEAST_SHARE * entry.steps > 0


def blank_record(setup: Setup) -> Record:
    """Stands for the record of a sweep that has not begun."""
    return Record(asked=setup.trials, finalists=setup.finalists)


def _latest_wins(job: Job) -> float:
    return 1e-6 * (1 + (job.run.trial if job.run else 0))


def play(
    plan: Plan, record: Record, trials: Sequence[Run] = (), lead: Lead = _latest_wins
) -> list[list[Job]]:
    """The jobs that are left, phase by phase, if `trials` are the last to be drawn."""
    ledger, phases = Ledger(record.model_copy(update={"search_closed": "for the forecast"})), []
    for trial in trials:
        ledger.added(trial)
    top = max((run.score or 0.0 for run in record.runs), default=0.0)
    while goals := plan.next_phase(ledger.record).jobs:
        phases.append(unfinished(ledger.record, with_needs(goals).values()))
        for job in phases[-1]:
            if job.name not in ledger.record.entries:
                ledger.added(entry_of(job))
            last = {"score": top + lead(job), "is_fold": True, "step": 0, "seconds": 0}
            count = len(ledger.record.entries[job.name].evaluations) or 1
            history: list[Json] = [last | {"scores": {}, "losses": {}}] * count
            ledger.evaluated(job.name, history, "forecast", {}, stop=False)
            ledger.finished(job.name, {})
    return phases


class Forecast:
    """Adds up what the stages say that their jobs cost, and corrects it by the runs timed so far.

    `check` gives it this machine's rates. A running sweep gives none, as its workers may be other
    machines. It then has no answer until a job has been timed.
    """

    def __init__(self, plan: Plan, machine: Machine | None = None) -> None:
        self._plan, self._setup, self._machine = plan, plan.setup, machine
        self._stored: dict[str, bool] = {}

    def _is_stored(self, job: Job) -> bool:
        if job.name not in self._stored:
            stage = stages()[job.stage]
            folder = stage.shared_folder(job.name, self._setup.settings.storage)
            self._stored[job.name] = folder is not None and stage.find(folder) is not None
        return self._stored[job.name]

    def estimate(self, job: Job) -> float:
        """The job's seconds, before any correction."""
        return stages()[job.stage].seconds(Workload.of(job, self._machine or TYPICAL))

    def _timer(self, record: Record) -> Callable[[Job], float] | None:
        entries = record.entries
        runs = [run for run in record.runs if _is_timed(run)][-_TIMED_RUNS:]
        timed = list(map(self._plan.run_job, runs))
        if not timed and record.trials:  # the trials may still be waiting for a shared run
            needs = with_needs(self._plan.run_job(record.trials[0]).needs.values()).values()
            timed = [job for job in needs if _is_timed(entries.get(job.name, Entry()))]
        if not timed and not self._machine:
            return None
        trials = {run.trial: run.whole_seconds for run in runs}
        ratios: dict[str | None, list[float]] = defaultdict(list)
        for job in timed:
            for encoder in (None, job.config.model.encoder):
                ratios[encoder].append(entries[job.name].whole_seconds / self.estimate(job))

        def seconds(job: Job) -> float:
            entry = entries.get(job.name, Entry())
            if _is_timed(entry):
                whole = entry.whole_seconds
            elif job.run and job.run.trial in trials:
                whole = trials[job.run.trial]
            elif Workload.of(job, TYPICAL).encoder == NO_ENCODER:  # no GPU makes a baseline faster
                whole = self.estimate(job)
            else:
                ratio = fmean(ratios[job.config.model.encoder] or ratios[None] or [1])
                whole = 0 if self._is_stored(job) else ratio * self.estimate(job)
            return max(0, whole - (entry.seconds if entry.step else 0))

        return seconds

    def seconds_with(
        self,
        record: Record,
        trials: Sequence[Run],
        slots: int,
        times: Mapping[str, float] = {},
        lead: Lead = _latest_wins,
    ) -> float | None:
        """The time left if `trials` are the last. `times` multiplies the seconds of some jobs."""
        if (seconds := self._timer(record)) is None:
            return None

        def timed(job: Job) -> TimedJob:
            needs = [need.name for need in job.needs.values()]
            return TimedJob(job.name, seconds(job) * times.get(job.name, 1), needs)

        phases = play(self._plan, record, trials, lead)
        return sum(makespan(map(timed, jobs), slots) for jobs in phases)

    def most_seconds(self, record: Record, trials: Sequence[Run], slots: int) -> float | None:
        """The winner is trained again, so this lets the slowest trial win, or the best so far."""

        def slowest_wins(job: Job) -> float:
            return 1e-9 * self.estimate(job) if job.run and job.run.trial else 0

        leads = slowest_wins, lambda _: -1
        times = (self.seconds_with(record, trials, slots, lead=each) for each in leads)
        return max((each for each in times if each is not None), default=None)

    def _stand_in(self, number: int) -> Run:
        """The trial of that number if it is known beforehand, and otherwise a random one."""
        space, listed, random = self._setup.space, self._setup.listed_trials, Random(number)
        if number < len(listed):
            return listed[number]
        params = space.sample(lambda _, each: each.at(random.random()))
        return listed[0].model_copy(
            update={"trial": number, "params": params if space.is_valid(params) else space.defaults}
        )

    def seconds_left(self, record: Record, slots: int, most: float = math.inf) -> float | None:
        """Listed trials are taken to run whole, and drawn ones to be stopped like those so far.

        The first trials are seldom stopped, so what they took is blended with a guess. The search
        ends early if the sweep would otherwise take more than `most` seconds.
        """
        setup, drawn = self._setup, len(record.trials)
        undrawn = range(drawn, record.asked if record.wants_trials else drawn)
        spread = sorted(Random(0).sample(undrawn, min(len(undrawn), _MOST_PLAYED)))
        trials = [
            self._stand_in(number).model_copy(update={"trial": at})
            for at, number in enumerate(spread, drawn)
        ]
        evaluations, stopping = setup.evaluations, setup.settings.stopping
        guess = trained_share(setup.rungs, evaluations, stopping.reduction, setup.trials)
        ended = [t.step / t.steps for t in record.trials if _is_timed(t) and t.state != "running"]
        share = fmean([*ended, *[guess] * _WEIGHT_OF_THE_GUESS])
        times = {
            trial.name: len(undrawn) / len(trials) * (share if n >= len(setup.listed_trials) else 1)
            for trial, n in zip(trials, spread, strict=True)
        }
        whole = self.seconds_with(record, trials, slots, times)
        if whole is None or whole <= most:
            return whole
        return max(most, self.seconds_with(record, trials[: not drawn], slots) or 0.0)


def later_jobs(setup: Setup) -> list[Job]:
    """The jobs, other than runs and shared ones, that a sweep would have if its defaults won."""
    first = setup.listed_trials[0]
    trials = [first.model_copy(update={"trial": n}) for n in range(setup.teachers or 1)]
    jobs = (job for phase in play(Plan(setup), Record(), trials) for job in phase)
    return [job for job in jobs if isinstance(entry := entry_of(job), Result) and not entry.shared]

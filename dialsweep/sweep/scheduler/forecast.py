"""How long the rest of a sweep will take, found by playing its plan through on a copy."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from statistics import fmean

from dialsweep.record.ledger import Ledger
from dialsweep.record.model import Record, Result, Run
from dialsweep.stages.job import Job
from dialsweep.stages.stage import stages
from dialsweep.sweep.scheduler.plan import Plan, entry_of, unfinished, with_needs
from dialsweep.sweep.setup import Setup

_HANDOVER_SECONDS = 1.0  # from one job to the next
_TIMED_RUNS = 20
_WEIGHT_OF_THE_GUESS = 3  # in trials that have ended
_LEAST_SHARE = 0.05  # of its steps must be done before a run's own speed is believed


def _is_timed(run: Run) -> bool:
    return run.state != "failed" and run.step > _LEAST_SHARE * run.steps > 0


def _trained_share(record: Record, reduction: int) -> float:
    """How much of its training a trial gets on average, if each rung lets 1 in `reduction` pass."""
    stretches = pairwise((0, *record.rungs, record.evaluations))
    done = sum((end - start) / reduction**passed for passed, (start, end) in enumerate(stretches))
    return done / record.evaluations


def effort(job: Job) -> float:
    return stages()[job.stage].effort(job)


def makespan(jobs: Iterable[Job], seconds: Callable[[Job], float], slots: int) -> float:
    """When the last job ends, if each starts in its turn once its needs have ended."""
    free, ends = [0.0] * slots, dict[str, float]()
    for job in jobs:
        start = max([free.pop(0), *(ends.get(need.name, 0) for need in job.needs.values())])
        ends[job.name] = start + seconds(job)
        free = sorted([*free, ends[job.name]])
    return max(free)


def play(plan: Plan, record: Record, trials: Sequence[Run] = ()) -> list[list[Job]]:
    """The jobs that are left, phase by phase, if `trials` are the last to be drawn.

    A trial that has not ended is taken to win, since a winner costs the most from then on.
    """
    ledger, phases = Ledger(record.model_copy(update={"search_closed": "for the forecast"})), []
    for trial in trials:
        ledger.added(trial)
    top = max((run.score or 0.0 for run in record.runs), default=0.0)
    while goals := plan.next_phase(ledger.record).jobs:
        phases.append(unfinished(ledger.record, with_needs(goals).values()))
        for job in phases[-1]:
            if job.name not in ledger.record.entries:
                ledger.added(entry_of(job))
            score = top + 1e-6 * (1 + (job.run.trial if job.run else 0))
            evaluation = {"score": score, "scores": {}, "losses": {}, "step": 0, "seconds": 0}
            ledger.evaluated(job.name, [evaluation], "forecast", {}, stop=False)
            ledger.finished(job.name, {})
    return phases


class Forecast:
    """Turns each stage's own estimate of effort into seconds, at the speed of the runs so far."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def _timer(self, record: Record) -> Callable[[Job], float] | None:
        timed = [run for run in record.runs if _is_timed(run)][-_TIMED_RUNS:]
        if not timed:
            return None
        entries, jobs = record.entries, [self._plan.run_job(run) for run in timed]
        trials = {run.trial: run.whole_seconds for run in timed}
        rates: dict[str | None, list[float]] = {}
        for run, job in zip(timed, jobs, strict=True):
            for kind in (None, job.config.model.encoder):
                rates.setdefault(kind, []).append(run.whole_seconds / effort(job))

        def seconds(job: Job) -> float:
            entry = entries.get(job.name)
            if entry and entry.step > _LEAST_SHARE * entry.steps > 0:
                whole = entry.whole_seconds
            elif job.run and job.run.trial in trials:
                whole = trials[job.run.trial]
            else:
                whole = effort(job) * fmean(rates.get(job.config.model.encoder, rates[None]))
            return _HANDOVER_SECONDS + max(
                0, whole - (entry.seconds if entry and entry.step else 0)
            )

        return seconds

    def seconds_with(self, record: Record, trials: Sequence[Run], slots: int) -> float | None:
        """The time that is left if `trials` are the last to be drawn. None until a run is timed."""
        if (seconds := self._timer(record)) is None:
            return None
        return sum(makespan(jobs, seconds, slots) for jobs in play(self._plan, record, trials))

    def seconds_left(self, record: Record, slots: int) -> float | None:
        """The trials that are still to be drawn are taken to be like those so far.

        The first trials are seldom stopped early, so what they took is blended with a guess of
        what early stopping will leave of a trial.
        """
        undrawn = record.asked - len(record.trials) if record.wants_trials else 0
        timed = [trial for trial in record.trials if _is_timed(trial)]
        if not timed:
            return None
        missing = min(undrawn, max(0, record.finalists + 1 - len(record.trials)))
        numbers = range(len(record.trials), len(record.trials) + missing)
        last = timed[-1]
        stand_ins = [
            Run(trial=n, params=last.params, row=last.row, seed=last.seed) for n in numbers
        ]
        ended = [trial.seconds for trial in timed if trial.state != "running"]
        reduction = self._plan.run_job(last).config.sweep.stopping.reduction
        guess = fmean(trial.whole_seconds for trial in timed) * _trained_share(record, reduction)
        each = fmean([*ended, *[guess] * _WEIGHT_OF_THE_GUESS])
        rest = self.seconds_with(record, stand_ins, slots) or 0.0
        return rest + (undrawn - missing) * (each + _HANDOVER_SECONDS) / slots


def later_jobs(setup: Setup) -> list[Job]:
    """The jobs, other than runs and shared ones, that a sweep would have if its defaults won."""
    row = setup.grid[0][0] if setup.grid else None
    params, seed = setup.space.row(row).defaults, setup.first_config.seed
    trials = [Run(trial=n, params=params, row=row, seed=seed) for n in range(setup.teachers or 1)]
    jobs = (job for phase in play(Plan(setup), Record(), trials) for job in phase)
    return [job for job in jobs if isinstance(entry := entry_of(job), Result) and not entry.shared]

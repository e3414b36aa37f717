"""The plan: a pure function from the record to the jobs that a sweep has yet to do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from dialsweep.record.model import Record, Result, Run, best_first
from dialsweep.record.offers import WINNER
from dialsweep.search import confirmation
from dialsweep.stages.folds import trial_stage
from dialsweep.stages.job import Job, StageContext
from dialsweep.stages.stage import jobs_at, stages
from dialsweep.stages.tallies import DEV
from dialsweep.sweep.setup import Setup


@dataclass(frozen=True)
class Phase:
    """Jobs that may run side by side. The next phase depends on what they find."""

    jobs: list[Job]
    test_reading: str | None = None
    """If the jobs read the test set, this names the choice of models that they score."""


def entry_of(job: Job) -> Run | Result:
    """What the record says of a job that it has not met before."""
    shared = stages()[job.stage].shared_folder(job.name, None) is not None
    facts = {key: getattr(job, key) for key in ("name", "stage", "title", "role", "settings")}
    needs = {key: need.name for key, need in job.needs.items()}
    return (job.run or Result(**facts, shared=shared)).model_copy(update={"needs": needs})


def with_needs(jobs: Iterable[Job]) -> dict[str, Job]:
    """The jobs and all that they need, by name. Each comes after its needs."""
    every: dict[str, Job] = {}
    for job in jobs:
        every |= with_needs(job.needs.values()) | {job.name: job}
    return every


def unfinished(record: Record, jobs: Iterable[Job]) -> list[Job]:
    entries = record.entries
    return [job for job in jobs if job.name not in entries or entries[job.name].state == "running"]


def offered(record: Record, jobs: Iterable[Job], role: str) -> dict[str, Job]:
    """The complete jobs in that role, by the name of their model."""
    complete = {each.name for each in record.results if each.state == "complete"}
    return {j.settings["name"]: j for j in jobs if j.role == role and j.name in complete}


def teaching_runs(record: Record, count: int) -> list[Run]:
    """The best runs whose models are kept. The verdict's runs come too late to teach."""
    kept = tuple(run for run in record.runs if run.weights and run.phase != "verdict")
    return best_first(kept)[:count]


class Plan:
    """Says what a sweep does next, from its record alone.

    It changes nothing and remembers nothing of the record. So a resumed sweep needs no other state,
    and a forecast can play the rest of a sweep through on a copy.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._run_jobs: dict[str, Job] = {}

    def run_job(self, run: Run) -> Job:
        """The test sets reach a run only in a grid, or once every choice has been made."""
        key = repr((run.name, run.params, run.threads))
        if key not in self._run_jobs:
            config = self.setup.config(run)
            prepared = self.setup.prepare(config)
            scored = prepared.tests if self.setup.grid else {}
            if run.phase == "verdict":
                scored = prepared.tests or {DEV: prepared.shards["dev"]}
            job = trial_stage(config).job(config, prepared, run.title, scored)
            self._run_jobs[key] = replace(job, name=run.name, run=run)
        return self._run_jobs[key]

    def phases(self, record: Record) -> Iterator[Phase]:
        """The sweep's phases in order, up to the first that is unfinished."""
        for phase in self._phases(record):
            yield phase
            if unfinished(record, phase.jobs) or record.wants_trials:
                return

    def next_phase(self, record: Record) -> Phase:
        """The unfinished jobs of the phase that the sweep is in."""
        *_, phase = self.phases(record)
        return replace(phase, jobs=unfinished(record, phase.jobs))

    def _phases(self, record: Record) -> Iterator[Phase]:
        setup, seeds = self.setup, self.setup.settings.confirm.seeds
        running = [self.run_job(trial) for trial in record.trials if trial.state == "running"]
        yield Phase(
            [*jobs_at("at_start", StageContext(setup.first_config, setup.prepare)), *running]
        )
        if not record.ranked():
            return
        winner = record.ranked()[0]
        if record.finalists:
            yield Phase(list(map(self.run_job, confirmation.selection_runs(record, seeds))))
            winner = record.trials[confirmation.finalists(record, seeds)[0].trial]

        best_runs = tuple(map(self.run_job, teaching_runs(record, setup.teachers)))
        context = StageContext(
            setup.config(winner), setup.prepare, winner.trial, self.run_job(winner), best_runs
        )
        yield Phase(baselines := jobs_at("at_start", context))  # a grid's row may have its own data
        context = replace(context, baselines=offered(record, baselines, "baseline"))
        yield Phase(later := jobs_at("after_choice", context))

        students = offered(record, later, "model")
        choice = " ".join([winner.name, *sorted(job.name for job in students.values())])
        reading = choice if context.config.data.test else None
        if record.finalists:
            runs = confirmation.verdict_runs(record, winner.trial, seeds)
            yield Phase(list(map(self.run_job, runs)), reading)
        own = self.run_job(record.best_run(winner.trial) or winner)
        models = students if context.config.is_refitted else {WINNER: own, **students}
        yield Phase(jobs_at("at_end", replace(context, models=models)), reading)

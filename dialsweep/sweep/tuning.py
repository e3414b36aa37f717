"""Connects the driver to Ray Tune. Tune places and reuses workers; the driver decides all else."""

import tempfile
from collections.abc import Iterable
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from dialsweep.batches.shards import map_tables
from dialsweep.dialogue import Json
from dialsweep.prepare.sharding import Shards
from dialsweep.sweep.driver import Driver
from dialsweep.sweep.jobs import Event, Job
from dialsweep.sweep.worker import Worker


class _Searcher(Searcher):
    def __init__(self, driver: Driver, jobs: dict[str, Job]) -> None:
        super().__init__(metric="training_iteration", mode="max")
        self._driver = driver
        self._jobs = jobs

    def suggest(self, trial_id: str) -> Json | str | None:
        job = self._driver.next_job()
        if job is None:
            return Searcher.FINISHED if self._driver.is_idle else None
        self._jobs[trial_id] = job
        return {"job": job.model_dump_json(), "cpu": job.cpu, "gpu": job.gpu}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The scheduler has already passed on every result."""

    def save(self, checkpoint_path: str) -> None:
        """The record holds all the state."""


class _Scheduler(FIFOScheduler):
    def __init__(self, driver: Driver, jobs: dict[str, Job]) -> None:
        super().__init__()
        self._driver = driver
        self._jobs = jobs

    def on_trial_result(self, tune_controller: Any, trial: Any, result: Json) -> str:
        event = Event.model_validate_json(result["event"])
        goes_on = self._driver.on_event(self._jobs[trial.trial_id], event)
        return self.CONTINUE if goes_on else self.STOP


class _Callback(tune.Callback):
    def __init__(self, driver: Driver, jobs: dict[str, Job]) -> None:
        self._driver = driver
        self._jobs = jobs

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        self._driver.tick()

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        cause = str(trial.get_pickled_error() or trial.get_error() or "")
        self._driver.on_lost(self._jobs[trial.trial_id], cause)


def _tune(driver: Driver, trainable: Any) -> None:
    jobs: dict[str, Job] = {}
    with tempfile.TemporaryDirectory(prefix="dialsweep-", ignore_cleanup_errors=True) as scratch:
        tune.run(
            trainable,
            name="jobs",
            search_alg=_Searcher(driver, jobs),
            scheduler=_Scheduler(driver, jobs),
            callbacks=[_Callback(driver, jobs)],
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
            storage_path=scratch,
            raise_on_failed_trial=False,
            verbose=0,
        )


def tune_all(driver: Driver, shards: Iterable[Shards], worker: type[Worker] = Worker) -> None:
    """Runs jobs until the driver has no more."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    # Read here, once. A lazy read inside trials that hold every CPU would wait for ever.
    datasets = {each.key: ray.data.from_arrow(map_tables(each.folder)) for each in set(shards)}
    while True:
        try:
            return _tune(driver, tune.with_parameters(worker, datasets=datasets))
        except RuntimeError as error:
            # Tune gives up when Ray's memory monitor ends a worker, and does not say which.
            if not isinstance(error.__cause__, ray.exceptions.OutOfMemoryError):
                raise
        driver.on_low_memory()

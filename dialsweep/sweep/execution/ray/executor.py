"""The executor that runs sweeps. Ray Tune places and reuses workers, and decides nothing else."""

import tempfile
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from dialsweep.dialogue import Json
from dialsweep.sweep.execution.contract import Event, Failure
from dialsweep.sweep.execution.ray.nodes import possible_nodes
from dialsweep.sweep.execution.ray.worker import Worker
from dialsweep.sweep.resources.capacity import Node
from dialsweep.sweep.resources.machine import cluster_address
from dialsweep.sweep.scheduler.scheduler import Scheduler


class _Searcher(Searcher):
    """Gives Tune each job as a trial of its own."""

    def __init__(self, scheduler: Scheduler, names: dict[str, str], datasets: Json) -> None:
        super().__init__(metric="training_iteration", mode="max")
        self._scheduler, self._names, self._datasets = scheduler, names, datasets

    def _dataset(self, key: str) -> Any:
        """This runs no Ray task, which would wait for ever while trials hold every CPU."""
        if key not in self._datasets:
            tables = self._scheduler.store.shards[key].tables()
            self._datasets[key] = ray.put(ray.data.from_blocks(tables))
        return self._datasets[key]

    def suggest(self, trial_id: str) -> Json | str | None:
        job = self._scheduler.next_job()
        if job is None:
            return Searcher.FINISHED if self._scheduler.is_idle else None
        self._names[trial_id] = job.name
        datasets = {key: self._dataset(key) for key in job.shards.values()}
        return {
            "assignment": job.model_dump_json(),
            "datasets": datasets,
            "cpu": job.cpu,
            "gpu": job.gpu,
        }

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """`_Results` has already passed on every event."""

    def save(self, checkpoint_path: str) -> None:
        """The record holds all the state."""


class _Results(FIFOScheduler):
    def __init__(self, scheduler: Scheduler, names: dict[str, str]) -> None:
        super().__init__()
        self._scheduler, self._names = scheduler, names

    def on_trial_result(self, tune_controller: Any, trial: Any, result: Json) -> str:
        event = Event.model_validate_json(result["event"])
        if self._scheduler.on_event(self._names[trial.trial_id], event):
            return self.CONTINUE
        del self._names[trial.trial_id]
        return self.STOP


class _Callback(tune.Callback):
    def __init__(self, scheduler: Scheduler, names: dict[str, str]) -> None:
        self._scheduler, self._names = scheduler, names

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        self._scheduler.tick()

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        cause = str(trial.get_pickled_error() or trial.get_error() or "").lower()
        failure = Failure("worker", "its worker died, most likely out of memory")
        if "node" in cause and "memory" not in cause:
            failure = Failure("node", "its node was lost")
        if name := self._names.pop(trial.trial_id, None):
            self._scheduler.on_failure(name, failure)


class RayExecutor:
    """Runs every job as a Ray Tune trial, on the Ray that this process is connected to."""

    def __init__(self, worker: type[Worker] = Worker) -> None:
        self.on_cluster = cluster_address() is not None
        self._worker = worker
        self._datasets: Json = {}
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False

    def nodes(self) -> list[Node]:
        return possible_nodes()

    def run(self, scheduler: Scheduler) -> None:
        while True:
            try:
                return self._tune(scheduler)
            except RuntimeError as error:
                # Tune gives up when Ray's memory monitor ends a worker, and does not say which.
                if not isinstance(error.__cause__, ray.exceptions.OutOfMemoryError):
                    raise
            scheduler.on_low_memory()

    def _tune(self, scheduler: Scheduler) -> None:
        names: dict[str, str] = {}
        with tempfile.TemporaryDirectory(
            prefix="dialsweep-", ignore_cleanup_errors=True
        ) as scratch:
            tune.run(
                self._worker,
                name="jobs",
                search_alg=_Searcher(scheduler, names, self._datasets),
                scheduler=_Results(scheduler, names),
                callbacks=[_Callback(scheduler, names)],
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
                storage_path=scratch,
                raise_on_failed_trial=False,
                verbose=0,
            )

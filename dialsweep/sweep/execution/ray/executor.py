"""The executor that runs sweeps. Ray Tune places and reuses workers, and decides nothing else."""

import math
import tempfile
import time
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import DialsweepError
from dialsweep.sweep.execution.contract import Event, Failure
from dialsweep.sweep.execution.ray.nodes import is_lost, possible_nodes
from dialsweep.sweep.execution.ray.reading import settle_ray_data
from dialsweep.sweep.execution.ray.worker import Worker
from dialsweep.sweep.resources.clusters import Node
from dialsweep.sweep.resources.machine import cluster_address
from dialsweep.sweep.scheduler.scheduler import Scheduler

_KEEP_SECONDS = 120


class _IdleWorkers:
    """Keeps the workers that have no job for a while, since a new one takes seconds to start.

    Tune itself keeps only one, and would end the others whenever a phase of the sweep waits for its
    last job. So a trial whose job has ended stays running until another job can take its worker.
    That takes the controller's `stop_trial`, which is not public. It spares each worker some six
    seconds of imports in every phase.
    """

    def __init__(self) -> None:
        self._trials: list[tuple[float, Any, Any]] = []

    def keep(self, controller: Any, trial: Any) -> None:
        self._trials.append((time.monotonic() + _KEEP_SECONDS, controller, trial))

    def _stop(self, chosen: list[tuple[float, Any, Any]]) -> bool:
        for each in chosen:
            self._trials.remove(each)
            each[1].stop_trial(each[2])
        return bool(chosen)

    def free_one(self, gpu: float) -> bool:
        """Frees a worker for a job. Those with another share of a GPU would be in its way."""
        self._stop([each for each in self._trials if each[2].config["gpu"] != gpu])
        return self._stop(self._trials[-1:])

    def free_older(self, now: float) -> None:
        self._stop([each for each in self._trials if each[0] <= now])


class _Searcher(Searcher):
    """Gives Tune each job as a trial of its own."""

    def __init__(self, scheduler: Scheduler, names: dict[str, str], idle: _IdleWorkers) -> None:
        super().__init__(metric="training_iteration", mode="max")
        self._scheduler, self._names, self._idle = scheduler, names, idle
        self._has_freed_one = False

    def suggest(self, trial_id: str) -> Json | str | None:
        if self._has_freed_one:  # Tune must hand that worker on before it can hold another
            self._has_freed_one = False
            return None
        job = self._scheduler.next_job()
        if job is None:
            is_done = self._scheduler.is_idle
            self._idle.free_older(math.inf if is_done else time.monotonic())
            return Searcher.FINISHED if is_done else None
        self._names[trial_id] = job.name
        self._has_freed_one = self._idle.free_one(job.gpu)
        shards = self._scheduler.store.shards
        return {
            "assignment": job.model_dump_json(),
            "folders": {key: shards[key].share().location.uri for key in job.shards.values()},
            "cpu": job.cpu,
            "gpu": job.gpu,
        }

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """`_Results` has already passed on every event."""

    def save(self, checkpoint_path: str) -> None:
        """The record holds all the state."""


class _Results(FIFOScheduler):
    """Passes each worker's events to the scheduler, and tells Tune whether the job goes on."""

    def __init__(self, scheduler: Scheduler, names: dict[str, str], idle: _IdleWorkers) -> None:
        super().__init__()
        self._scheduler, self._names, self._idle = scheduler, names, idle

    def on_trial_result(self, tune_controller: Any, trial: Any, result: Json) -> str:
        if "event" not in result:
            return self.CONTINUE
        event = Event.model_validate_json(result["event"])
        if self._scheduler.on_event(self._names[trial.trial_id], event):
            return self.CONTINUE
        del self._names[trial.trial_id]
        self._idle.keep(tune_controller, trial)
        return self.NOOP


class _Callback(tune.Callback):
    """Keeps the scheduler's clock going, and tells it of each worker that has died."""

    def __init__(self, scheduler: Scheduler, names: dict[str, str]) -> None:
        self._scheduler, self._names = scheduler, names
        self._nodes: dict[str, str] = {}

    def on_step_end(self, **info: Any) -> None:
        self._scheduler.tick()

    def on_trial_result(self, *, trial: Any, result: Json, **info: Any) -> None:
        if "node" in result:
            self._nodes[trial.trial_id] = result["node"]

    def on_trial_error(self, *, trial: Any, **info: Any) -> None:
        if trial.trial_id not in self._nodes:  # the job has not begun, so it is not at fault
            failure = Failure("node", "its worker was lost as it started")
        elif is_lost(self._nodes[trial.trial_id]):
            failure = Failure("node", "its node was lost")
        else:
            failure = Failure("worker", "its worker died, most likely out of memory")
        if name := self._names.pop(trial.trial_id, None):
            self._scheduler.on_failure(name, failure)


class RayExecutor:
    """Runs every job as a Ray Tune trial, on the Ray that this process is connected to."""

    def __init__(self, worker: type[Worker] = Worker) -> None:
        self.on_cluster = cluster_address() is not None
        self._worker = worker
        settle_ray_data()

    def nodes(self) -> list[Node]:
        return possible_nodes()

    def run(self, scheduler: Scheduler) -> None:
        while True:
            try:
                return self._tune(scheduler)
            except tune.TuneError as error:  # it wraps what the scheduler raises on an event
                if isinstance(error.__context__, DialsweepError | OSError):
                    raise error.__context__ from None
                raise
            except RuntimeError as error:
                # Tune gives up when Ray's memory monitor ends a worker, and does not say which.
                if not isinstance(error.__cause__, ray.exceptions.OutOfMemoryError):
                    raise
            scheduler.on_low_memory()

    def _tune(self, scheduler: Scheduler) -> None:
        names: dict[str, str] = {}
        idle = _IdleWorkers()
        with tempfile.TemporaryDirectory(
            prefix="dialsweep-", ignore_cleanup_errors=True
        ) as scratch:
            tune.run(
                self._worker,
                name="jobs",
                search_alg=_Searcher(scheduler, names, idle),
                scheduler=_Results(scheduler, names, idle),
                callbacks=[_Callback(scheduler, names)],
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
                storage_path=scratch,
                raise_on_failed_trial=False,
                verbose=0,
            )

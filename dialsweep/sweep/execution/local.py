"""The executor that needs no Ray: a plain loop in this process."""

from collections import deque

from dialsweep.stages.job import Assignment
from dialsweep.sweep.execution.contract import Event, Events, guarded, perform
from dialsweep.sweep.resources.clusters import Node
from dialsweep.sweep.resources.store import Store
from dialsweep.sweep.scheduler.scheduler import Scheduler
from dialsweep.training.hardware import torch_resources


class LocalExecutor:
    """Runs `train` and `pretrain`, and most tests. Jobs that run at once take turns.

    With `raise_errors`, a job's error reaches the caller as it is, and nothing is tried again.
    """

    on_cluster = False

    def __init__(self, cpus: int = 1, *, raise_errors: bool = False) -> None:
        self._cpus = cpus
        self._raise_errors = raise_errors

    def nodes(self) -> list[Node]:
        return [Node(self._cpus, gpus=0)]

    def perform(self, assignment: Assignment, store: Store) -> Events:
        return perform(assignment, lambda key: store.shards[key].open())

    def deliver(self, scheduler: Scheduler, assignment: Assignment, event: Event) -> bool:
        """Returns whether the job goes on."""
        return scheduler.on_event(assignment.name, event)

    def run(self, scheduler: Scheduler) -> None:
        # Jobs that take turns end out of order, and so cannot restore torch's settings themselves.
        with torch_resources(None):
            self._take_turns(scheduler)

    def _take_turns(self, scheduler: Scheduler) -> None:
        running: deque[tuple[Assignment, Events]] = deque()
        try:
            while True:
                while job := scheduler.next_job():
                    events = self.perform(job, scheduler.store)
                    running.append((job, events if self._raise_errors else guarded(events, job)))
                if not running:
                    return
                job, events = running[0]
                if self.deliver(scheduler, job, next(events)):
                    running.rotate(-1)
                else:
                    running.popleft()[1].close()
                scheduler.tick()
        finally:
            for _, events in running:
                events.close()

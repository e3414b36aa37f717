"""What an executor must do."""

from typing import Protocol

from dialsweep.sweep.resources.clusters import Node
from dialsweep.sweep.scheduler.scheduler import Scheduler


class Executor(Protocol):
    """Runs a scheduler's jobs on workers, and decides nothing itself.

    It starts every job that `next_job` gives, with the shards that the job lists. It passes on each
    job's events in order, until one is the last or `on_event` says that the job should stop. It
    reports a dead worker to `on_failure`, calls `tick` often, and returns when the scheduler is
    idle and has no next job.
    """

    on_cluster: bool

    def nodes(self) -> list[Node]:
        """The machines that are up, and those that an autoscaler may add."""

    def run(self, scheduler: Scheduler) -> None: ...

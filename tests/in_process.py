"""The local executor, with ways to watch it and to script its jobs.

The real scheduler, record, Optuna and stages run in this process, two jobs taking turns.
"""

from contextlib import nullcontext

from dialsweep.core.scoring import Item, Tally
from dialsweep.stages.job import Finished
from dialsweep.stages.tallies import SCORED, save_tallies
from dialsweep.storage.location import Location
from dialsweep.sweep.execution.contract import Event
from dialsweep.sweep.execution.local import LocalExecutor
from dialsweep.training.finetuning import Evaluated
from dialsweep.training.loop import Progress
from dialsweep.training.tensors import save_tensors


def scored(job):
    """The names of the sets that a job scores its model on."""
    return [key.removeprefix(SCORED) for key in job.shards if key.startswith(SCORED)]


class Workers(LocalExecutor):
    def __init__(self, **options):
        super().__init__(cpus=2, **options)
        self.script = None
        """Takes a job and its real events, and gives the events that the scheduler gets."""
        self.after_event = lambda job, event: None
        self.jobs = []

    def __call__(self):
        return nullcontext(self)

    def runs(self):
        return [job for job in self.jobs if job.stage == "finetune"]

    def names(self, stage="finetune"):
        return [job.name for job in self.jobs if job.stage == stage]

    def follow(self, curve):
        """Replaces training by `curve(job)`, its dev scores. Other stages do next to nothing."""

        def script(job, _):
            if job.stage != "finetune":
                file = save_tallies(
                    Location(job.folder), {"test": Tally.count([(0, [Item("act", "a")], [])])}
                )
                yield Event(finished=Finished({"scores": {"f1": 0.0}}, (file,)))
                return
            scores, history = curve(job), []
            save_tensors(Location(job.folder) / "model.safetensors", {}, {})
            yield Event(progress=Progress(0, len(scores), 0))
            for step, score in enumerate(scores, 1):
                timing = {"step": step, "seconds": step}
                history.append({"score": score, "scores": {"f1": score}, "losses": {}, **timing})
                yield Event(evaluated=Evaluated(list(history), "model.safetensors", {}))
            yield Event(finished=Finished())

        self.script = script

    def perform(self, assignment, store):
        self.jobs.append(assignment)
        events = super().perform(assignment, store)
        return self.script(assignment, events) if self.script else events

    def deliver(self, scheduler, assignment, event):
        event = Event.model_validate_json(event.model_dump_json())
        goes_on = super().deliver(scheduler, assignment, event)
        self.after_event(assignment, event)
        return goes_on

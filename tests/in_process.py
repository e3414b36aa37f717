"""Stands in for Ray alone, so that many sweeps can be tested in little time.

The real driver, record, Optuna and training run in this process, two jobs taking turns.
"""

from dialsweep.sweep import jobs
from dialsweep.sweep.capacity import Node, Planner
from dialsweep.sweep.driver import Driver
from dialsweep.sweep.jobs import Event
from dialsweep.sweep.worker import failure
from dialsweep.training.finetuning import Evaluated
from dialsweep.training.loop import Progress


class Workers:
    def __init__(self):
        self.perform = jobs.perform
        self.after_event = lambda job, event: None
        self.jobs = []
        self.hog = None
        """The job during which Ray's memory monitor would stop every job."""

    def names(self, kind="finetune"):
        return [job.name for job in self.jobs if job.kind == kind]

    def follow(self, curve):
        """Replaces training by `curve(job)`, its dev scores."""

        def perform(job, _):
            scores, history = curve(job), []
            yield Event(progress=Progress(0, len(scores), 0))
            for step, score in enumerate(scores, 1):
                timing = {"step": step, "seconds": step}
                history.append({"score": score, "scores": {"f1": score}, "losses": {}, **timing})
                yield Event(evaluated=Evaluated(list(history), "model", {}))
            yield Event(finished={})

        self.perform = perform

    def _events(self, job, shards):
        try:
            yield from self.perform(job, lambda key: shards[key].open())
        except Exception as error:
            yield failure(error)

    def __call__(self, setup, ledger, agenda, dispatch, display):
        planner = Planner.of(setup, [Node(cpus=2, gpus=0)], elastic=False)
        driver = Driver(setup, ledger, agenda, dispatch, planner, display)
        shards = {s.key: s for _, ready in setup.variants for s in ready.shards.values()}
        running = []
        while True:
            while job := driver.next_job():
                self.jobs.append(job)
                running.append((job, self._events(job, shards)))
            if not running:
                return
            job, events = running.pop(0)
            if job.name == self.hog:
                running.clear()
                driver.on_low_memory()
                continue
            event = Event.model_validate_json(next(events).model_dump_json())
            if driver.on_event(job, event):
                running.append((job, events))
            self.after_event(job, event)
            driver.tick()

"""The real scheduler and ledger, driven through random schedules with fake jobs and files."""

import random
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from dialsweep.messages.errors import Stalled
from dialsweep.record.ledger import Ledger
from dialsweep.record.model import Record
from dialsweep.stages.job import Finished, Job
from dialsweep.sweep.execution.contract import Event, Failure
from dialsweep.sweep.monitor.reporter import Reporter
from dialsweep.sweep.monitor.terminal import Display
from dialsweep.sweep.resources.capacity import Capacity
from dialsweep.sweep.scheduler.job_queue import JobQueue
from dialsweep.sweep.scheduler.scheduler import MOST_NODE_LOSSES, MOST_SETBACKS, Scheduler
from dialsweep.training.finetuning import Evaluated
from dialsweep.training.loop import Progress

STEPS = 3
CONFIG = SimpleNamespace(threads=1)
PREPARED = SimpleNamespace(base=SimpleNamespace(tokenizer=SimpleNamespace(name="tokenizer")))
SETBACKS = ("memory", "file", "worker", "node")


class Killed(BaseException):
    pass


class Silent(Display):
    say = warn = event = staticmethod(lambda line: None)


def fake_job(name, needs=()):
    return Job("finetune", name, name, CONFIG, PREPARED, needs={n.name: n for n in needs})


class World:
    """The disk and the workers. It outlives each scheduler, as they outlive a killed driver."""

    def __init__(self, jobs, rng=None):
        self.jobs, self.rng = jobs, rng or random.Random(0)
        self.record = Record()
        self.files, self.checkpoints = set(), Counter()
        self.dies_at = {}
        """For a doomed job, the step after which it always fails, and how."""
        self.chances = Counter()
        self.completed = set()
        self.starts = Counter()

    def happens(self, what):
        return self.rng.random() < self.chances[what]

    def save(self, record):
        if self.happens("kill"):
            raise Killed
        for name in self.completed:
            assert record.entries[name].state == "complete", "a finished job was lost"
        self.record = record
        complete = {name for name, each in record.entries.items() if each.state == "complete"}
        self.completed = complete & self.files

    def find(self, job):
        return None

    def can_use(self, entry):
        return entry.name in self.files

    def tidy(self, ledger):
        pass

    def assign(self, ledger, job, threads, given):
        assert job.name not in self.completed, "a finished job was repeated"
        assert set(job.needs) <= self.completed, "a job began before its needs were whole"
        self.starts[job.name] += 1
        return job

    def events(self, name):
        step, kind = self.dies_at.get(name, (None, None))
        yield Event(progress=Progress(self.checkpoints[name], STEPS, 0))
        for at in range(self.checkpoints[name], STEPS + 1):
            if at:  # a resumed job replays its last evaluation
                self.checkpoints[name] = at
                history = [{"score": 0.5, "scores": {}, "losses": {}, "step": at, "seconds": 1}]
                yield Event(evaluated=Evaluated(history * at, "model", {}))
            if at == step or self.happens("failure"):
                kinds = (*SETBACKS, *SETBACKS, "job", "storage")
                yield Event(failure=Failure(kind or self.rng.choice(kinds), "it went wrong"))
        self.files.add(name)
        yield Event(finished=Finished())

    def drive(self, capacity):
        """Runs one scheduler to its end, or until it is killed."""
        ledger, running = Ledger(self.record, self.save), {}
        self.starts.clear()
        ledger.opened()
        scheduler = Scheduler(JobQueue(self.jobs), ledger, self, capacity, Reporter(Silent()))
        for _ in range(20_000):
            while job := scheduler.next_job():
                assert job.name not in running and len(running) < capacity.slots
                running[job.name] = self.events(job.name)
            if not running:
                assert scheduler.is_idle
                return
            name = self.rng.choice(sorted(running))
            if self.completed and self.happens("deletion"):
                gone = self.rng.choice(sorted(self.completed))
                self.files.remove(gone), self.completed.remove(gone), self.checkpoints.pop(gone)
            if self.happens("low memory"):
                running.clear()
                scheduler.on_low_memory()
            elif not scheduler.on_event(name, next(running[name])):
                del running[name]
        pytest.fail("the sweep does not end")


def random_world(rng):
    jobs = []
    for number in range(rng.randint(1, 7)):
        jobs.append(fake_job(f"job-{number}", rng.sample(jobs, rng.randint(0, min(2, len(jobs))))))
    world = World(rng.sample(jobs, rng.randint(1, len(jobs))), rng)
    for job in rng.sample(jobs, rng.randint(0, min(2, len(jobs)))):
        world.dies_at[job.name] = rng.randint(0, STEPS), rng.choice(SETBACKS)
    for what in ("kill", "failure", "deletion", "low memory"):
        world.chances[what] = rng.choice([0, 0.02, 0.1])
    return world


def test_every_random_schedule_ends_and_loses_and_repeats_nothing():
    seen = Counter()
    for seed in range(1000):
        world = random_world(rng := random.Random(seed))
        capacity = Capacity(rng.randint(1, 3), 1, rng.choice([0, 0.25]))
        for _ in range(rng.randint(0, 6)):
            with suppress(Killed, Stalled):
                seen["cut off"] += 1
                world.drive(capacity)
                seen["cut off"] -= 1
        is_calm = not world.dies_at and not any(world.chances.values())
        world.chances["kill"] = 0
        while True:
            with suppress(Stalled):
                world.drive(capacity)
                break
        entries = world.record.entries
        for job in world.jobs:
            seen[entries[job.name].state] += 1
            assert entries[job.name].state != "failed" or not is_calm, seed
            assert entries[job.name].state != "running", seed
        most = (STEPS + 1) * (MOST_SETBACKS + MOST_NODE_LOSSES)
        assert max(world.starts.values(), default=0) <= most, seed
    assert min(seen[key] for key in ("cut off", "complete", "failed")) > 300


@pytest.mark.parametrize(("kind", "starts"), [("worker", 3), ("node", 10), ("job", 1)])
def test_a_job_that_always_dies_after_an_evaluation_fails_in_the_end(kind, starts):
    world = World([fake_job("job")])
    world.dies_at["job"] = 1, kind
    world.drive(Capacity(1, 1, 0))
    assert (world.record.entries["job"].state, world.starts["job"]) == ("failed", starts)


def test_a_job_that_gets_further_each_time_is_not_given_up():
    world = World([fake_job("job")])

    def one_step_at_a_time(name):
        world.dies_at[name] = world.checkpoints[name] + 1, "worker"
        return events(name)

    events, world.events = world.events, one_step_at_a_time
    world.drive(Capacity(1, 1, 0))
    assert (world.record.entries["job"].state, world.starts["job"]) == ("complete", STEPS + 1)


def test_the_job_that_takes_all_the_memory_is_found_and_fails_alone():
    world = World([fake_job(name) for name in "abc"])
    ledger, running = Ledger(Record(), world.save), {}
    scheduler = Scheduler(JobQueue(world.jobs), ledger, world, Capacity(3, 1, 0), Mock())
    while running := running | {
        j.name: world.events(j.name) for j in iter(scheduler.next_job, None)
    }:
        name = min(running)
        if "b" in running:
            running.clear()
            scheduler.on_low_memory()
        elif not scheduler.on_event(name, next(running[name])):
            del running[name]
    assert [each.state for each in world.record.results] == ["complete", "failed", "complete"]
    assert world.record.entries["b"].error.startswith("out of memory")

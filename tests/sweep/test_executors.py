"""One contract suite for both executors. Each runs the same scripted jobs once."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from dialsweep.stages.job import Assignment, Finished
from dialsweep.stages.stage import Stage, register_stage, stages
from dialsweep.sweep.execution.local import LocalExecutor
from dialsweep.training.loop import Progress
from tests.cluster.nodes import run_scenario
from tests.support import prepared, small_config

ERRORS = {"fault": ValueError("a fault"), "memory": MemoryError(), "file": OSError("unreadable")}

# Every process notes its title when it opens a shard.
SPY = """
import os, sys
def note(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".arrow") and "READERS" in os.environ:
        with open("/proc/self/cmdline") as title, open(os.environ["READERS"], "a") as file:
            print(title.read().split(chr(0))[0], file=file)
sys.addaudithook(note)
"""


class Scripted(Stage):
    name = "scripted"

    def run(self, work):
        name = work.assignment.name
        for step in range(3):
            (work.folder / f"step-{step}").write(b"")
            if name == "crash":  # before its first event
                os._exit(1)
            yield Progress(step, 3, 0)
            if name in ERRORS:
                raise ERRORS[name]
        dialogues = sum(len(shard.numbers) for shard in work.corpus("dev").shards)
        work.corpus("dev")  # a worker has kept it
        yield Finished({"dialogues": dialogues, "threads": torch.get_num_threads()})


class Script:
    """Stands where the scheduler does, and notes all that it is told."""

    def __init__(self, config, folder, names):
        _, ready = prepared(config)
        dev = ready.shards["dev"]
        (folder / "driver").write_text("driver")
        self.store = SimpleNamespace(shards={dev.key: dev})
        self._waiting = [
            Assignment(
                stage="scripted",
                name=name,
                recipe={"task": "acts", "threads": 1},
                base=str(ready.base.folder),
                vocabulary=ready.base.vocabulary,
                shards={"dev": dev.key},
                needs={},
                settings={},
                folder=str(folder / name),
                driver_file=str(folder / ("missing" if name == "blind" else "driver")),
                cpu=1,
                gpu=0,
            )
            for name in names
        ]
        self._active = set()
        self.log = {"ticks": 0} | {name: [] for name in names}

    @property
    def is_idle(self):
        return not self._active

    def next_job(self):
        """One at a time, so the executor must ask again after it has been told to wait."""
        if self._waiting and not self._active:
            self._active.add((job := self._waiting.pop(0)).name)
            return job
        return None

    def on_event(self, name, event):
        self.log[name].append(event.model_dump(mode="json", exclude_none=True))
        if event.finished or event.failure or name == "stopped":
            self._active.remove(name)
        return name in self._active

    def on_failure(self, name, failure):
        self.log[name].append({"failure": vars(failure)})
        self._active.remove(name)

    def tick(self):
        self.log["ticks"] += 1


NAMES = ["whole", "stopped", *ERRORS, "blind", "last"]


def on_ray(folder):
    from dialsweep.sweep.execution.ray.executor import RayExecutor
    from dialsweep.sweep.execution.ray.worker import Worker
    from dialsweep.sweep.run import open_executor

    class WithScripted(Worker):
        def perform(self, assignment):
            if "scripted" not in stages():
                register_stage(Scripted())
            return super().perform(assignment)

    script = Script(json.loads((folder / "config.json").read_text()), folder, [*NAMES, "crash"])
    with open_executor():
        RayExecutor(WithScripted).run(script)
    (folder / "log.json").write_text(json.dumps(script.log))


@pytest.fixture(scope="module", params=["local", pytest.param("ray", marks=pytest.mark.slow)])
def log(request, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    config = small_config(encoder, folder)
    if request.param == "ray":
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "sitecustomize.py").write_text(SPY)
        path = os.pathsep.join([str(folder), *sys.path])
        spied = {"PYTHONPATH": path, "READERS": str(folder / "readers")}
        run_scenario(on_ray, folder, RAY_ADDRESS="local", **spied)
        return json.loads((folder / "log.json").read_text()) | {"folder": folder}
    register_stage(Scripted())
    try:
        LocalExecutor().run(script := Script(config, folder, NAMES))
    finally:
        del stages()["scripted"]
    return script.log | {"folder": folder}


def test_events_arrive_in_order_from_a_job_with_its_shards_and_threads(log):
    *progress, last = log["whole"]
    assert [each["progress"]["step"] for each in progress] == [0, 1, 2]
    assert last["finished"]["output"] == {"dialogues": 12, "threads": 1}


def test_ray_datas_tasks_read_the_shards_and_a_worker_keeps_a_small_set(log):
    if "crash" not in log:
        pytest.skip("the local executor maps the files")
    titles = (log["folder"] / "readers").read_text().split()
    readers = [title for title in titles if title.startswith("ray::")]
    assert set(readers) == {"ray::MapBatches(read_shard)"}
    assert len(readers) <= 2  # two jobs each open the set twice, on one worker or on two


def test_a_job_that_is_told_to_stop_does_no_more(log):
    assert len(log["stopped"]) == 1
    assert [file.name for file in Path(log["folder"], "stopped").iterdir()] == ["step-0"]


def test_an_error_ends_its_job_with_its_kind(log):
    kinds = {name: log[name][-1]["failure"]["kind"] for name in (*ERRORS, "blind")}
    assert kinds == {"fault": "job", "memory": "memory", "file": "file", "blind": "storage"}
    assert log["fault"][-1]["failure"]["text"] == "ValueError: a fault"


def test_it_goes_on_after_failures_until_there_is_no_job_left(log):
    assert log["last"] == log["whole"]
    assert log["ticks"] >= len(NAMES)


def test_a_worker_that_dies_is_reported(log):
    if "crash" not in log:
        pytest.skip("the local executor has no worker but the process itself")
    assert log["crash"][-1]["failure"]["kind"] == "worker"

import json
import os
import shutil
import time
import weakref
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest

import dialsweep
from dialsweep.messages.errors import Stalled
from dialsweep.stages.job import Finished
from dialsweep.sweep.execution.contract import Event
from dialsweep.sweep.execution.ray.worker import Worker
from dialsweep.sweep.scheduler.scheduler import Scheduler
from tests.cluster.nodes import STORE, cluster, lose, run_scenario, s3_bucket
from tests.support import write_space

pytestmark = pytest.mark.slow


@pytest.fixture
def bucket():
    with s3_bucket() as variables:
        yield variables


class HeadLost(BaseException):
    pass


def lose_a_worker_and_then_the_head(folder):
    def on_event(scheduler, name, event):
        goes_on = real(scheduler, name, event)
        if event.evaluated and goes_on and len(event.evaluated.evaluations) == 1 and not killed:
            killed.append(name)
            nodes.add_node(num_cpus=2, object_store_memory=STORE)
            lose(nodes, nodes.nodes[0])
        if event.finished is not None and name in killed:
            raise HeadLost
        return goes_on

    killed, real = [], Scheduler.on_event
    with cluster({"num_cpus": 2}) as nodes:
        with patch.object(Scheduler, "on_event", on_event), pytest.raises(HeadLost):
            dialsweep.run(folder / "space.yaml", folder / "first/sweep")
        (folder / "before.json").write_text(json.dumps(dialsweep.status(folder / "first/sweep")))


def resume_on_a_new_head(folder):
    with cluster() as nodes:
        seeing = nodes.add_node(num_cpus=1, object_store_memory=STORE)
        dialsweep.run(folder / "space.yaml", folder / "second/sweep")
        nodes.remove_node(seeing)  # or it might do every job before the next one has started
        # A node keeps the variables that it was started with: this one's storage has no bucket.
        with patch.dict(os.environ, AWS_ENDPOINT_URL=os.environ["AWS_ENDPOINT_URL"] + "/nothing"):
            nodes.add_node(num_cpus=1, object_store_memory=STORE)
        with pytest.raises(Stalled, match=r"record.json.*\nWith more than one node"):
            dialsweep.run(folder / "space.yaml", folder / "second/blind")
        assert "failed" not in {
            t["state"] for t in dialsweep.status(folder / "second/blind")["trials"]
        }
    best = dialsweep.export(folder / "second/sweep", folder / "best")
    assert dialsweep.load(best["model"]).evaluate(folder / "dev.jsonl")["f1"] == best["score"]


def test_a_sweep_that_streams_from_s3_outlives_a_worker_and_its_head(space, bucket, tmp_path):
    space["pretrain"] = {"max_steps": 2, "batch_size": 4}
    space["data"]["stream_above_dialogues"] = 16  # so the text for pretraining is streamed
    space["sweep"] |= {"storage": "s3://sweeps/runs", "trials": 3, "stopping": False}
    write_space(tmp_path / "space.yaml", space)
    disks = [
        bucket | {"DIALSWEEP_CACHE": str(tmp_path / name / "cache")} for name in ("first", "second")
    ]
    log = run_scenario(lose_a_worker_and_then_the_head, tmp_path, **disks[0])
    assert "goes on from its checkpoint: its node was lost" in log
    assert "Tokenising on the cluster's workers." in log
    assert len(list(tmp_path.glob("first/cache/fetched/*/"))) == 2  # the base and the pretrained
    shutil.rmtree(tmp_path / "first")
    run_scenario(resume_on_a_new_head, tmp_path, **disks[1])

    before, after = (
        json.loads((tmp_path / "before.json").read_text()),
        dialsweep.status(tmp_path / "second/sweep"),
    )
    assert [each["state"] for each in after["trials"]] == ["complete"] * 3
    assert [each["times"] for each in after["pretrainings"].values()] == [1]
    done = [trial for trial in before["trials"] if trial["state"] == "complete"]
    assert done == [after["trials"][trial["id"]] for trial in done] != []
    for trial in after["trials"]:
        alone = dialsweep.train(
            space, tmp_path / "alone", overrides={**trial["params"], "sweep": {}}
        )
        assert trial["scores"] == alone["scores"]


def wait_for_a_second_trial(name):
    meeting = Path(os.environ["MEETING"])
    (meeting / f"{name}.arrived").touch()
    deadline = time.monotonic() + 120
    while not (meeting / "met").exists():
        assert time.monotonic() < deadline, "no second trial shares the GPU"
        time.sleep(0.1)


class OnAPretendGpu(Worker):
    """The GPU is only declared, so its memory is made up: two trials fit, unless one is trial 1."""

    def perform(self, job):
        import torch

        if job.stage == "measure":
            yield Event(finished=Finished({"gpu_memory": (7e9, 24e9)}))
            return
        wait_for_a_second_trial(job.name)
        if job.name == "trial-2" or (job.name == "trial-1" and job.gpu < 1):
            hoard = torch.empty(10**6)
            self.hoarded = weakref.ref(hoard)
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20 GiB")
        else:
            assert getattr(self, "hoarded", lambda: None)() is None
            yield from super().perform(job)


def pack_a_gpu(folder):
    import ray

    from dialsweep.sweep.execution.ray import executor

    def next_job(scheduler):
        if job := real(scheduler):
            jobs.append((job.name if job.stage == "finetune" else job.stage, job.gpu))
        return job

    def tick(scheduler):
        most[0] = max(most[0], len(scheduler._active))
        if len(list(folder.glob("*.arrived"))) == 2 and not (folder / "met").exists():
            (folder / "met").touch()  # as Tune does when Ray's memory monitor ends a worker
            raise RuntimeError from ray.exceptions.OutOfMemoryError("low on memory")

    os.environ["MEETING"] = str(folder)
    jobs, most, real = [], [0], Scheduler.next_job
    with (
        cluster({"num_cpus": 4, "num_gpus": 1}),
        patch.object(executor, "RayExecutor", partial(executor.RayExecutor, OnAPretendGpu)),
        patch.multiple(Scheduler, next_job=next_job, tick=tick),
    ):
        dialsweep.run(folder / "space.yaml", folder / "sweep")
    (folder / "seen.json").write_text(json.dumps({"jobs": jobs, "most": most[0]}))


def test_trials_share_a_gpu_and_one_that_runs_out_gets_more_or_fails(space, tmp_path):
    space["sweep"] |= {"trials": 5, "max_concurrent": 4, "stopping": False}
    write_space(tmp_path / "space.yaml", space)
    log = run_scenario(pack_a_gpu, tmp_path)
    assert "Running 2 at a time, each on 0.5 of a GPU" in log
    assert "Memory ran low. The jobs go on, 1 at a time." in log
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen["jobs"][:3] == [["measure", 1], ["linear", 0.5], ["trial-0", 0.5]]
    assert [gpu for name, gpu in seen["jobs"] if name == "trial-1"] == [0.5, 1]
    assert seen["most"] == 2
    trials = dialsweep.status(tmp_path / "sweep")["trials"]
    assert [trial["state"] == "complete" for trial in trials] == [True, True, False, True, True]
    assert trials[2]["error"].startswith("out of memory (CUDA out of memory")

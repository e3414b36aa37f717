"""cluster.yaml under the autoscaler that it names, with Ray's fake provider in place of AWS."""

import copy
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest

import dialsweep
from dialsweep.record.folder import SweepFolder
from dialsweep.stages.job import Finished
from dialsweep.storage.files import write_file
from dialsweep.sweep import run
from dialsweep.sweep.execution.contract import Event
from dialsweep.sweep.execution.ray.worker import Worker
from tests.cluster.nodes import STORE, run_scenario
from tests.cluster.test_files import AWS
from tests.support import write_space

pytestmark = pytest.mark.slow
# The nodes have a network of their own, and all end with the scenario, so nothing runs `ray stop`.
NAMESPACES = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
NAMESPACES += ["sh", "-c", 'ip link set lo up && "$@"', "sh"]


def until(condition, what):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.2)


class OnALargeGpu(Worker):
    """The GPU is only declared. Eight trials would fit it, and none trains until two nodes work."""

    def perform(self, job):
        import ray

        if job.stage == "measure":
            yield Event(finished=Finished({"gpu_memory": (1e8, 24e9)}))
            return
        meeting = Path(os.environ["MEETING"])
        (meeting / f"{ray.get_runtime_context().get_node_id()}.node").touch()
        until(lambda: len(list(meeting.glob("*.node"))) >= 2, "only one node got a job")
        yield from super().perform(job)


def start_head(folder):
    from ray.autoscaler._private.fake_multi_node import node_provider as fake
    from ray.autoscaler._private.util import prepare_config

    config = prepare_config(copy.deepcopy(AWS))  # as `ray up` leaves it on the head
    config |= {"max_workers": 2, "file_mounts": {}}
    config["provider"] = {
        "type": "external",  # Ray's wheel lacks the defaults of the type `fake_multinode`
        "module": f"{fake.__name__}.FakeMultiNodeProvider",
        "launch_multiple": True,
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "dialsweep_storage": str(folder / "storage"),
    }
    head, gpu = config["available_node_types"].values()
    gpu["resources"]["object_store_memory"] = STORE
    gpu["resources"]["CPU"] = 2  # Ray starts a process for each
    config["available_node_types"] = {
        fake.FAKE_HEAD_NODE_TYPE: head,
        "gpu": gpu | {"max_workers": 2},
    }
    config["head_node_type"] = fake.FAKE_HEAD_NODE_TYPE
    (file := Path.home() / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    variables = dict(re.findall(r"(RAY_\w+)=(\d+)", AWS["head_start_ray_commands"][-1]))
    variables |= {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    for name in ("RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"):
        variables[name] = fake.FAKE_HEAD_NODE_ID
    command = [Path(sys.executable).with_name("ray"), "start", "--head", "--num-cpus=0"]
    command += [f"--autoscaling-config={file}", f"--object-store-memory={STORE}"]
    command += ["--include-dashboard=false", "--disable-usage-stats"]
    subprocess.run(command, env=os.environ | variables, check=True, stdout=subprocess.DEVNULL)
    return file


def scale_from_zero_and_back(folder):
    import ray
    from ray.autoscaler.v2.utils import is_autoscaler_v2

    from dialsweep.sweep.execution.ray import executor, nodes

    file = start_head(folder)
    nodes._WORKERS_SECONDS = 200
    with patch.object(executor, "RayExecutor", partial(executor.RayExecutor, OnALargeGpu)):
        dialsweep.run(folder / "space.yaml", folder / "sweep")
    # The autoscaler reads its file again and again.
    write_file(
        file, json.dumps(json.loads(file.read_text()) | {"idle_timeout_minutes": 0.05}).encode()
    )
    ray.init("auto")
    assert is_autoscaler_v2(fetch_from_server=True)
    until(lambda: sum(node["Alive"] for node in ray.nodes()) == 1, "a worker is still up")


def test_a_sweep_scales_from_zero_to_every_worker_and_back(space, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*NAMESPACES, "true"]).returncode:
        pytest.skip("this user cannot make namespaces")
    space["sweep"] |= {"trials": 2, "stopping": False}
    space["train"]["epochs"] = 1
    write_space(tmp_path / "space.yaml", space)
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # a socket's path must be short
        given = {"MEETING": str(tmp_path), "RAY_TMPDIR": scratch}
        log = run_scenario(scale_from_zero_and_back, tmp_path, NAMESPACES, **given)
    assert "Waiting for workers" in log
    assert "Running 2 at a time, each on 1 of a GPU" in log
    trials = dialsweep.status(tmp_path / "sweep")["trials"]
    assert [each["state"] for each in trials] == ["complete"] * 2


def test_the_wait_for_the_first_worker_takes_none_of_the_time(space, workers, out, monkeypatch):
    def boot(_):
        monkeypatch.setattr(time, "monotonic", lambda: real() + 7200)
        return 7200

    real, workers.on_cluster = time.monotonic, True
    monkeypatch.setattr(run, "await_workers", boot)
    workers.follow(lambda job: [0.5] * 4)
    assert len(dialsweep.run(space, out, hours=1)["trials"]) == 4
    assert SweepFolder(out).read().seconds < 3600

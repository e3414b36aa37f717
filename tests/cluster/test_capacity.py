import json

import pytest

from dialsweep.config.schema import SweepSettings
from dialsweep.errors import InputError
from dialsweep.sweep.resources import machine
from dialsweep.sweep.resources.capacity import Capacity, Node, Planner, more_gpu, trials_per_gpu
from tests.cluster.test_files import AWS


def planner(nodes, elastic=False, **settings):
    return Planner(SweepSettings(**settings), nodes, elastic, trials=40, trial_memory=2e9)


def test_trials_share_a_gpu_by_their_measured_memory():
    assert [trials_per_gpu(peak, 24e9) for peak in (0.1e9, 3e9, 7e9, 20e9)] == [8, 4, 2, 1]
    assert [more_gpu(share) for share in (0.125, 0.3333, 1)] == [0.25, 1, None]


def test_the_plan_follows_the_cores_the_memory_and_what_tpe_can_learn_from():
    assert planner([Node(2, 0)]).plan() == Capacity(2, 1, 0)
    assert planner([Node(40, 0)]).plan() == Capacity(10, 4, 0)
    assert planner([Node(8, 0, memory=5e9)]).plan() == Capacity(2, 4, 0)
    assert planner([Node(16, 2)], search="random").plan(per_gpu=4) == Capacity(8, 1, 0.25)
    assert planner([Node(16, 2)], resources={"gpu": 0.5, "cpu": 2}).plan() == Capacity(4, 2, 0.5)


def test_a_trial_that_can_never_fit_is_refused():
    for resources in ({"gpu": 1}, {"cpu": 4}):
        with pytest.raises(InputError, match="can never fit: the largest node has 2 CPUs and 0"):
            planner([Node(2, 0)], resources=resources).plan()


def test_on_a_head_the_workers_that_may_come_count_and_its_cpus_do_not(tmp_path, monkeypatch):
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(AWS))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert machine.cluster_address() == "auto"
    assert machine.worker_types() == [{"CPU": 8, "GPU": 1, "nodes": 4}]
    nodes = [Node(2, 0), *[Node(8, 1)] * 4]
    assert planner(nodes, elastic=True, max_concurrent=6).plan(per_gpu=4) == Capacity(6, 1, 0.25)


def test_under_slurm_only_what_the_job_was_given_counts(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert (machine.usable_cores(), machine.usable_gpus()) == (1, 0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert machine.usable_gpus() is None

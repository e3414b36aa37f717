import json

import pytest
import torch

import dialsweep
from dialsweep.config.schema import SweepSettings
from dialsweep.messages.errors import InputError
from dialsweep.record.folder import SweepFolder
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


def test_a_cluster_that_has_scaled_to_zero_is_asked_for_workers():
    assert planner([Node(0, 0)], elastic=True, max_concurrent=3).plan() == Capacity(3, 1, 0)


@pytest.fixture
def declared_gpu(workers, monkeypatch):
    monkeypatch.setattr(workers, "nodes", lambda: [Node(4, gpus=1)])
    return workers


@pytest.mark.slow
def test_a_gpu_that_torch_cannot_use_leaves_the_sweep_all_the_cores(
    space, declared_gpu, out, monkeypatch, capsys
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    del space["threads"]
    dialsweep.run(space, out, trials=2, overrides={"train.epochs": 1})
    assert "Ray counts a GPU that torch cannot use" in capsys.readouterr().err
    assert {(job.cpu, job.gpu) for job in declared_gpu.runs()} == {(2, 0)}


@pytest.mark.slow
def test_with_a_gpu_share_of_zero_no_job_touches_a_working_gpu(
    space, declared_gpu, out, monkeypatch
):
    def script(job, events):
        with monkeypatch.context() as patch:  # any use of this GPU raises an error
            patch.setattr(torch.cuda, "is_available", lambda: True)
            events = list(events)
        yield from events

    declared_gpu.script = script
    overrides = {"sweep.resources.gpu": 0, "pretrain.max_steps": 1, "train.epochs": 1}
    dialsweep.run(space, out, trials=1, overrides=overrides)
    assert {job.stage for job in declared_gpu.jobs} == {"pretrain", "finetune", "linear", "score"}
    assert {each.state for each in SweepFolder(out).read().entries.values()} == {"complete"}


@pytest.mark.parametrize(("free", "share"), [(23e9, 0.25), (8e9, 0.5)])
def test_trials_are_packed_into_the_memory_that_other_programs_leave(
    space, declared_gpu, out, monkeypatch, free, share
):
    def script(job, events):
        if job.stage != "measure":
            return scripted(job, events)
        with monkeypatch.context() as patch:
            patch.setattr("dialsweep.training.measuring.best_device", lambda: torch.device("cuda"))
            patch.setattr(torch.cuda, "mem_get_info", lambda: (free - 2e9, 24e9))
            for name in ("max_memory_reserved", "memory_reserved"):
                patch.setattr(torch.cuda, name, lambda: 2e9)
            events = list(events)
        return (event for event in events)

    declared_gpu.follow(lambda job: [0.5] * 4)
    scripted, declared_gpu.script = declared_gpu.script, script
    dialsweep.run(space, out, overrides={"sweep.max_concurrent": 4})
    assert {job.gpu for job in declared_gpu.runs()} == {share}

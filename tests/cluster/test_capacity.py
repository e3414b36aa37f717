import json
import re
from pathlib import Path
from unittest import mock

import pytest
import torch

import dialsweep
from dialsweep.config.schema import SweepSettings
from dialsweep.messages.errors import InputError
from dialsweep.record.folder import SweepFolder
from dialsweep.sweep.execution.ray import nodes as ray_nodes
from dialsweep.sweep.resources import machine
from dialsweep.sweep.resources.capacity import Capacity, Planner, more_gpu, trials_per_gpu
from dialsweep.sweep.resources.clusters import Node, nodes_in
from dialsweep.training import hardware, measuring
from tests.cluster.test_files import AWS, TOP
from tests.support import command_output, write_space


def planner(nodes, elastic=False, trials=40, **settings):
    return Planner(SweepSettings(**settings), nodes, elastic, trials, trial_memory=2e9)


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
    head = {"Resources": {"node:__internal_head__": 1, "memory": 1e9}}
    monkeypatch.setattr(ray_nodes, "_alive", lambda: [head, {"Resources": {"CPU": 8, "GPU": 1}}])
    assert ray_nodes.possible_nodes() == [Node(0, 0, 1e9), *[Node(8, 1)] * 4]


@pytest.mark.parametrize("trials", [2, 5, 16, 24, 40, 400])
@pytest.mark.parametrize("search", ["tpe", "random"])
def test_trials_reach_every_gpu_or_node_that_the_file_allows(trials, search):
    for resources in ("auto", {"gpu": 0.5}):
        on_gpus = planner(
            nodes_in(TOP / "cluster.yaml"), True, trials, search=search, resources=resources
        )
        for given in map(on_gpus.plan, (1, 3, 8)):
            assert given.slots * given.gpu == pytest.approx(4, abs=0.01)


def test_a_sweep_that_fills_its_hours_gives_each_gpu_one_trial():
    assert planner(nodes_in(TOP / "cluster.yaml"), True, 300, hours=2).plan(8) == Capacity(4, 1, 1)


def test_tpes_limit_leaves_no_node_of_a_cpu_cluster_idle():
    nodes = [Node(0, 0), *[Node(8, 0)] * 3]
    assert [planner(nodes, True, n).plan() for n in (5, 28)] == [
        Capacity(3, 8, 0),
        Capacity(6, 4, 0),
    ]


def test_a_cluster_file_gives_its_nodes_or_says_what_it_lacks(tmp_path):
    def nodes(**changes):
        return nodes_in(Path(write_space(tmp_path / "cluster.yaml", AWS | changes)))

    kinds = AWS["available_node_types"]
    assert nodes() == [Node(0, 0), *[Node(8, 1)] * 4]
    cheap = {"cpu": {"resources": {"CPU": 16}}}
    assert nodes(max_workers=5, available_node_types=cheap | kinds)[4:] == [Node(8, 1), Node(16, 0)]
    assert nodes_in(TOP / "docs/cluster-local.yaml") == [Node(8, 1)] * 3
    for changes, said in (
        ({"max_workers": 0}, "allows no node with a CPU"),
        ({"max_workers": "four"}, "max_workers: Input should be a valid integer"),
        ({"available_node_types": kinds | {"gpu": {}}}, "`gpu` a line such as `resources: {CPU"),
        ({"available_node_types": {"a": {"resources": {"CPU": 8, "GPUs": 1}}}}, "Write GPU"),
        ({"provider": {"type": "local"}}, "`provider` a line such as `dialsweep_resources"),
    ):
        with pytest.raises(InputError, match=said):
            nodes(**changes)


@pytest.mark.slow
def test_init_and_check_size_for_a_cluster_that_is_not_up(config, tmp_path):
    space, cluster = tmp_path / "space.yaml", ["--cluster", TOP / "cluster.yaml"]
    data = ["--data", config["data"]["train"], f"--set=model.encoder={config['model']['encoder']}"]
    said = command_output("init", *data, "--out", space, *cluster)
    assert re.search(r"on 4 (idle )?GPUs", said) and "Then: ray up " in said
    said = command_output("check", write_space(space, config), *cluster)
    assert "4 or more at a time on the cluster's 4 GPUs" in said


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
            on_cuda = mock.patch.object(hardware, "best_device", lambda: torch.device("cuda"))
            patch.setattr(measuring, "free_gpu_memory", on_cuda(hardware.free_gpu_memory))
            patch.setattr(torch.cuda, "mem_get_info", lambda: (free - 2e9, 24e9))
            for name in ("max_memory_reserved", "memory_reserved"):
                patch.setattr(torch.cuda, name, lambda: 2e9)
            events = list(events)
        return (event for event in events)

    declared_gpu.follow(lambda job: [0.5] * 4)
    scripted, declared_gpu.script = declared_gpu.script, script
    dialsweep.run(space, out, overrides={"sweep.max_concurrent": 4})
    assert {job.gpu for job in declared_gpu.runs()} == {share}

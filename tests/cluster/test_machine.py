"""The limits that a container, a pod or SLURM sets, and the systems that dialsweep runs on."""

import sys
from types import SimpleNamespace

import pytest

import dialsweep
from dialsweep.cli import main
from dialsweep.sweep.execution.ray import nodes
from dialsweep.sweep.resources import machine
from dialsweep.sweep.resources.clusters import Node

GIB = 1 << 30
CGROUPS = {
    "a container on version 2": {
        "own": "0::/",
        "memory.max": f"{3 * GIB}",
        "memory.stat": f"anon {GIB}\nfile {2 * GIB}",
        "cpu.max": "300000 100000",
    },
    "a job on version 2 whose limits are on the group above": {
        "own": "0::/slurm/job/step",
        "slurm/job/step/memory.max": "max",
        "slurm/job/step/cpu.max": "max 100000",
        "slurm/job/memory.max": f"{2 * GIB}",
        "slurm/job/cpu.max": "350000 100000",
    },
    "a container on version 1, which sees its own group as the root": {
        "own": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/",
        "memory/memory.limit_in_bytes": f"{3 * GIB}",
        "memory/memory.stat": f"total_cache {2 * GIB}\ntotal_rss {GIB}",
        "cpu/cpu.cfs_quota_us": "300000",
        "cpu/cpu.cfs_period_us": "100000",
    },
}


@pytest.fixture(autouse=True)
def large_host(tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=500 * GIB))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")


@pytest.mark.parametrize("name", CGROUPS)
def test_a_cgroups_limits_count_and_its_cached_files_do_not(name, tmp_path):
    for path, content in CGROUPS[name].items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content + "\n")
    assert (machine.usable_cores(), machine.usable_memory()) == (3, 2 * GIB)


@pytest.mark.parametrize(
    ("given", "gib"),
    [
        ({"MEM_PER_NODE": 4096}, 4),
        ({"MEM_PER_CPU": 1024, "CPUS_PER_TASK": 2}, 2),
        ({"MEM_PER_NODE": 0}, 500),
    ],
)
def test_slurms_memory_counts(given, gib, monkeypatch):
    for name, value in given.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert machine.usable_memory() == gib * GIB


def test_a_ray_of_one_node_has_no_more_memory_than_slurm_gave(monkeypatch):
    node = {"Alive": True, "Resources": {"CPU": 2.0, "memory": 500.0 * GIB}}
    monkeypatch.setattr(nodes, "_alive", lambda: [node])
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "4096")
    assert nodes.possible_nodes() == [Node(2, 0, 4 * GIB)]


def test_on_windows_the_first_call_says_what_to_use(monkeypatch, capsys):
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(dialsweep.DialsweepError, match="WSL 2"):
        dialsweep.__getattr__("run")
    with pytest.raises(SystemExit, match="1"):
        main()
    assert "WSL 2" in capsys.readouterr().err

"""The limits that a container, a pod or SLURM sets, and the systems that dialsweep runs on."""

import sys
from types import SimpleNamespace

import pytest

import dialsweep
from dialsweep.cli import main
from dialsweep.sweep.resources import machine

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
    monkeypatch.setattr(machine, "SHARED_MEMORY", tmp_path / "none")


@pytest.mark.parametrize("name", CGROUPS)
def test_a_cgroups_limits_count_and_its_cached_files_do_not(name, tmp_path):
    for path, content in CGROUPS[name].items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content + "\n")
    assert (machine.usable_cores(), machine.usable_memory()) == (3, 2 * GIB)
    assert machine.object_store_bytes() == GIB // 4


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


@pytest.mark.parametrize(("system", "shared"), [("darwin", 0), ("linux", 64 << 20), ("linux", GIB)])
def test_ray_takes_the_object_store_on_a_mac_and_with_dockers_shared_memory(
    system, shared, tmp_path, monkeypatch
):
    from ray._private import services

    monkeypatch.setattr(machine, "SHARED_MEMORY", tmp_path if shared else tmp_path / "none")
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=shared))
    monkeypatch.setattr("ray._private.utils.get_shared_memory_bytes", lambda: shared)
    monkeypatch.setattr("ray._common.utils.get_system_memory", lambda: 512 * GIB)
    monkeypatch.setattr(sys, "platform", system)
    place, *_ = services.determine_plasma_store_config(machine.object_store_bytes(), str(tmp_path))
    assert place == ("/dev/shm" if shared == GIB else str(tmp_path))


def test_on_windows_the_first_call_says_what_to_use(monkeypatch, capsys):
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(dialsweep.DialsweepError, match="WSL 2"):
        dialsweep.__getattr__("run")
    with pytest.raises(SystemExit, match="1"):
        main()
    assert "WSL 2" in capsys.readouterr().err

"""What this machine was given, and whether it is the head of a cluster."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from dialsweep.sweep.resources.clusters import ClusterFile

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, in version 1 or 2. Each of them may set a limit."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.is_file() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own, top = Path(path.lstrip("/")), CGROUPS / (controller if controllers else "")
            yield from (top / each for each in (own, *own.parents))


def _words(group: Path, *names: str) -> list[str]:
    files = (group / name for name in names)
    return [word for file in files if file.is_file() for word in file.read_text().split()]


def usable_cores() -> int:
    """Ray would count the whole node, even inside a SLURM job or a container with a quota."""
    limits = [
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    ]
    given = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    if given:
        limits.append(int(given))
    for group in _control_groups("cpu"):
        quota = _words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if quota and quota[0].isdigit():
            limits.append(max(1, int(quota[0]) // int(quota[1])))
    return min(limits)


def usable_memory() -> int:
    """The bytes that a sweep may take, within the limits of a container, a pod or a SLURM job."""
    limits: list[float] = [psutil.virtual_memory().available]
    for group in _control_groups("memory"):
        limit = _words(group, "memory.max", "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            words = _words(group, "memory.stat")
            used = dict(zip(words[::2], map(int, words[1::2]), strict=True))
            # Cached files count towards the limit too, but the kernel drops them when it must.
            held = (used.get(key, 0) for key in ("anon", "total_rss"))
            limits.append(int(limit[0]) - sum(held))
    megabytes = int(os.environ.get("SLURM_MEM_PER_CPU") or 0) * usable_cores()
    megabytes = int(os.environ.get("SLURM_MEM_PER_NODE") or megabytes)
    limits.append(megabytes << 20 or math.inf)  # `--mem=0` asks for the whole node
    return max(0, int(min(limits)))


def usable_gpus() -> int | None:
    """None leaves the count to Ray, which follows CUDA_VISIBLE_DEVICES."""
    if "SLURM_JOB_ID" in os.environ and "CUDA_VISIBLE_DEVICES" not in os.environ:
        return 0  # SLURM sets that variable whenever it gives a job a GPU
    return None


def cluster_address() -> str | None:
    address = os.environ.get("RAY_ADDRESS") or (
        "auto" if ClusterFile.on_head().cluster_name else None
    )
    return None if address == "local" else address


def has_callers_ray() -> bool:
    """Whether the calling program has started or joined a Ray of its own."""
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())

"""What this machine was given, and whether it is the head of a cluster."""

import os
from pathlib import Path

import yaml

from dialsweep.dialogue import Json


def usable_cores() -> int:
    """Ray would count the whole node, even inside a SLURM job or a container with a quota."""
    limits = [
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    ]
    given = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    if given:
        limits.append(int(given))
    quota = Path("/sys/fs/cgroup/cpu.max")
    if quota.is_file() and (fields := quota.read_text().split())[0] != "max":
        limits.append(max(1, int(fields[0]) // int(fields[1])))
    return min(limits)


def usable_gpus() -> int | None:
    """None leaves the count to Ray, which follows CUDA_VISIBLE_DEVICES."""
    if "SLURM_JOB_ID" in os.environ and "CUDA_VISIBLE_DEVICES" not in os.environ:
        return 0  # SLURM sets that variable whenever it gives a job a GPU
    return None


def launcher_config() -> Json:
    """The cluster file, as `ray up` leaves it on the head. Empty on any other machine."""
    file = Path.home() / "ray_bootstrap_config.yaml"
    config = yaml.safe_load(file.read_text()) if file.is_file() else {}
    return config if "cluster_name" in config else {}


def cluster_address() -> str | None:
    address = os.environ.get("RAY_ADDRESS") or ("auto" if launcher_config() else None)
    return None if address == "local" else address


def fixed_workers() -> int:
    """How many of the user's own machines `ray up` is adding to this head."""
    config = launcher_config() if cluster_address() else {}
    if config.get("provider", {}).get("type") != "local":
        return 0
    return sum(each.get("min_workers", 0) for each in config["available_node_types"].values())


def worker_types() -> list[dict[str, float]]:
    """For each kind of node that the autoscaler can add, its resources, and `nodes`, its limit."""
    config = launcher_config() if cluster_address() else {}
    return [
        {
            **each.get("resources", {}),
            "nodes": each.get("max_workers", config.get("max_workers", 0)),
        }
        for name, each in config.get("available_node_types", {}).items()
        if name != config.get("head_node_type") and each.get("resources")
    ]

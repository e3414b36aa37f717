"""The time, memory and disk that a sweep will take on this machine, or on a cluster."""

import math
import resource
import sys
from dataclasses import replace
from pathlib import Path

import torch

from dialsweep.core.dialogue import Json
from dialsweep.stages.costs.disk import checkpoint_bytes
from dialsweep.stages.costs.machine import TYPICAL, Machine, measure
from dialsweep.stages.costs.schedule import starting_seconds
from dialsweep.sweep.resources.capacity import Planner, trials_per_gpu
from dialsweep.sweep.resources.clusters import Node, nodes_in
from dialsweep.sweep.resources.disk import DiskPlan
from dialsweep.sweep.resources.machine import usable_cores, usable_memory
from dialsweep.sweep.scheduler.forecast import Forecast, blank_record
from dialsweep.sweep.scheduler.plan import Plan
from dialsweep.sweep.setup import Setup
from dialsweep.training.hardware import torch_resources
from dialsweep.training.measuring import gpu_memory, take_steps

_RAY_BYTES = 1.3e9  # with the driver and wandb
_SHARED_BYTES = 0.15e9  # the libraries' code, which all processes share, less a job's shard reader
_L4 = Machine(cores=1, gpus=1, flops=30e12, numbers=15e9)
"""A quarter of the card's stated bf16 products, and most of its memory's stated speed."""


def _peak_memory() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _guessed(nodes: list[Node]) -> Machine:
    """A cluster that is not up cannot be measured, so every GPU is taken to be an NVIDIA L4."""
    gpus = sum(node.gpus for node in nodes)
    return replace(_L4 if gpus else TYPICAL, cores=sum(node.cpus for node in nodes), gpus=gpus)


def machine_of(cluster_file: Path) -> Machine:
    """All the cores and GPUs that a cluster file allows, with a guess of their speed."""
    return _guessed(nodes_in(cluster_file))


def estimate(setup: Setup, cluster: list[Node] | None = None) -> Json:
    """The time is the cost model's. The rest comes from a few real steps of the largest config."""
    nodes = cluster or [Node(usable_cores(), torch.cuda.device_count(), usable_memory())]
    planner = Planner.of(setup, disk := DiskPlan.of(setup), nodes, elastic=False)
    given = planner.plan()
    config = max(setup.space.largest(), key=lambda c: checkpoint_bytes(c, setup.prepare(c)))
    prepared = setup.prepare(config)
    with torch_resources(min(given.cpu, usable_cores()), gpu=given.gpu > 0 and not cluster):
        text = prepared.shards["text"].open() if prepared.pretraining else None
        trained_bytes = take_steps(config, prepared.inputs(), text)
        if measured := gpu_memory():
            given = planner.plan(trials_per_gpu(*measured))
        used = nodes if given.gpu else [replace(node, gpus=0) for node in nodes]
        machine = _guessed(used) if cluster else measure(nodes[0].cpus)
    machine = machine.on_threads(config.threads or given.cpu)
    at_once = min(given.slots, machine.gpus or given.slots)  # trials share a GPU's time
    start = starting_seconds(sum(each.counts["tokens"] for each in prepared.shards.values()))
    most = 3600 * (setup.settings.hours or math.inf) - start
    seconds = Forecast(Plan(setup), machine).seconds_left(blank_record(setup), at_once, most)
    return {
        "seconds": start + (seconds or 0.0),
        "memory_bytes": _RAY_BYTES + given.slots * (_peak_memory() - _SHARED_BYTES),
        "disk_bytes": disk.expected(given.slots, trained_bytes),
        "concurrent": given.slots,
        "gpus": machine.gpus,
        "cpus": machine.cores,
        "on_cluster": bool(cluster),
    }

"""The time, memory and disk that a sweep will take on this machine."""

import resource
import sys
from dataclasses import dataclass

import torch

from dialsweep.stages.costs.disk import checkpoint_bytes
from dialsweep.stages.costs.machine import measure
from dialsweep.stages.costs.schedule import starting_seconds
from dialsweep.sweep.resources.capacity import Node, Planner, trials_per_gpu
from dialsweep.sweep.resources.disk import DiskPlan
from dialsweep.sweep.resources.machine import usable_cores, usable_memory
from dialsweep.sweep.scheduler.forecast import Forecast, blank_record
from dialsweep.sweep.scheduler.plan import Plan
from dialsweep.sweep.setup import Setup
from dialsweep.training.hardware import torch_resources
from dialsweep.training.measuring import gpu_memory, take_steps

_RAY_BYTES = 1.2e9  # with the driver and wandb
_SHARED_BYTES = 0.25e9  # the libraries' code, which all processes share


@dataclass(frozen=True)
class Estimate:
    seconds: float
    memory_bytes: float
    disk_bytes: float
    """At the fullest moment, with the encoders that the sweep pretrains."""
    concurrent: int
    gpus: int
    cpus: int


def _peak_memory() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def estimate(setup: Setup) -> Estimate:
    """The time is the cost model's. The rest comes from a few real steps of the largest config."""
    node = Node(usable_cores(), torch.cuda.device_count(), usable_memory())
    planner = Planner.of(setup, disk := DiskPlan.of(setup), [node], elastic=False)
    given = planner.plan()
    config = max(setup.space.largest(), key=lambda c: checkpoint_bytes(c, setup.prepare(c)))
    prepared = setup.prepare(config)
    with torch_resources(given.cpu, gpu=given.gpu > 0):
        text = prepared.shards["text"].open() if prepared.pretraining else None
        trained_bytes = take_steps(config, prepared.inputs(), text)
        if measured := gpu_memory():
            given = planner.plan(trials_per_gpu(*measured))
        machine = measure(node.cpus).on_threads(config.threads or given.cpu)
    at_once = min(given.slots, machine.gpus or given.slots)  # trials share a GPU's time
    seconds = Forecast(Plan(setup), machine).seconds_left(blank_record(setup), at_once) or 0.0
    return Estimate(
        starting_seconds(sum(each.counts["tokens"] for each in prepared.shards.values())) + seconds,
        _RAY_BYTES + given.slots * (_peak_memory() - _SHARED_BYTES),
        disk.expected(given.slots, trained_bytes),
        given.slots,
        machine.gpus,
        node.cpus,
    )

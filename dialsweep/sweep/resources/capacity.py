"""How many trials run at once, and what each one gets."""

import math
from dataclasses import dataclass, replace
from typing import Self

from dialsweep.config.schema import SweepSettings
from dialsweep.messages.errors import InputError
from dialsweep.sweep.resources.clusters import Node
from dialsweep.sweep.resources.disk import DiskPlan
from dialsweep.sweep.setup import Setup

MOST_PER_GPU = 8  # beyond this they only wait for each other
_CUDA_CONTEXT = 600e6
_HEADROOM = 1.5  # the measured steps may not have met the longest batch


@dataclass(frozen=True)
class Capacity:
    """How many jobs run at once, and the cores and the share of a GPU that each one gets."""

    slots: int
    cpu: int
    gpu: float


def trials_per_gpu(peak: float, total: float) -> int:
    return max(1, min(MOST_PER_GPU, int(total // (peak * _HEADROOM + _CUDA_CONTEXT))))


def gpu_share(trials: int) -> float:
    return math.floor(1e4 / trials) / 1e4  # Ray counts in ten-thousandths


def more_gpu(share: float) -> float | None:
    """The next share for a trial that ran out of memory, or None if it was not sharing."""
    return gpu_share(max(1, int(1 / share) // 2)) if 0 < share < 1 else None


@dataclass(frozen=True)
class Planner:
    """Works out a sweep's `Capacity` from its settings and the machines. It asks Ray nothing.

    The plan fits the cores, the GPUs, the memory and the cap on disk. A trial that can never fit
    is refused with an `InputError`.
    """

    settings: SweepSettings
    nodes: list[Node]
    """Those that are up, and those that an autoscaler may add."""
    elastic: bool
    trials: int
    trial_memory: float
    disk_slots: int | None = None
    threads: int | None = None

    @classmethod
    def of(cls, setup: Setup, disk: DiskPlan, nodes: list[Node], *, elastic: bool) -> Self:
        limits = disk.trial_memory, disk.most_slots(), setup.space.default.threads
        return cls(setup.settings, nodes, elastic, setup.trials, *limits)

    @property
    def _given_gpu(self) -> float | None:
        return None if self.settings.resources == "auto" else self.settings.resources.gpu

    @property
    def needs_measuring(self) -> bool:
        return self._given_gpu is None and any(node.gpus for node in self.nodes)

    def _wanted(self) -> int:
        """TPE learns nothing from trials that have not ended, so few run at once.

        Every GPU, or else every node, still gets a trial, and each gets as many as the others. With
        `sweep.hours`, the number of trials is only a cap, so a GPU gets no second one.
        """
        if (wanted := self.settings.max_concurrent) == "auto":
            wanted = max(2, self.trials // 4) if self.settings.search == "tpe" else self.trials
            gpu = 1 if self.needs_measuring else self._given_gpu
            places = self._fitting(1, gpu) if gpu else sum(node.cpus > 0 for node in self.nodes)
            wanted = 1 if gpu and self.settings.hours else wanted
            wanted = max(places, wanted - wanted % max(places, 1))
        return min(wanted, self.disk_slots or wanted)

    def _fitting(self, cpu: int, gpu: float) -> int:
        def on(node: Node) -> int:
            by_gpu = node.gpus * int(1 / gpu) if gpu else math.inf
            return int(min(node.cpus // cpu, by_gpu, max(1, node.memory / self.trial_memory)))

        return sum(map(on, self.nodes))

    def plan(self, per_gpu: int = 1) -> Capacity:
        resources, wanted = self.settings.resources, self._wanted()
        gpu = self._given_gpu or 0.0
        if self.needs_measuring:
            # Ray fills one GPU before the next, so only shares this large reach all of them.
            gpu = gpu_share(min(per_gpu, math.ceil(wanted / sum(n.gpus for n in self.nodes))))
        cpu = (self.threads or 1) if resources == "auto" else resources.cpu
        if resources == "auto" and not self.threads and not gpu:
            slots = min(wanted, self._fitting(1, 0))
            most = max(node.cpus for node in self.nodes)
            cpu = max((n for n in range(1, most + 1) if self._fitting(n, 0) >= slots), default=1)
        capacity = Capacity(min(wanted, self._fitting(cpu, gpu)), cpu, gpu)
        if capacity.slots:
            return capacity
        has_none = not any(node.gpus if gpu else node.cpus for node in self.nodes)
        if self.elastic and has_none:
            return replace(capacity, slots=wanted)  # its node types are not known from here
        largest = max(self.nodes, key=lambda node: (node.gpus, node.cpus))
        raise InputError(
            f"A trial asks for {cpu} CPUs and {gpu:g} GPUs, and can never fit: the largest node "
            f"has {largest.cpus} CPUs and {largest.gpus} GPUs. Change sweep.resources or threads."
        )

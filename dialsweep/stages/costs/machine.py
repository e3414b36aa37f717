"""Measures, in about a second, how fast this machine does what training is made of."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from statistics import median

import torch
from torch.nn import functional

from dialsweep.encoder.linear import product
from dialsweep.training.hardware import best_device, compute_type, torch_resources

_WIDTH = 384
_WARM_UP_CALLS = 30
_PROBE_SECONDS = 0.2
_LEAST_BF16_GAIN = 1.5  # below this, the casts take what the faster products give
_THREAD_GAIN = 0.7  # a run on n threads is taken to be n ** 0.7 times as fast as on one


@dataclass(frozen=True)
class Machine:
    """The hardware that costs are worked out for. The rates are one core's, or one GPU's."""

    cores: int
    gpus: int
    flops: float
    """Floating-point operations a second in a matrix product."""
    numbers: float
    """How many numbers a second pass through an activation and a layer norm."""
    bf16_gain: float = 1.0
    """How many times as fast a CPU's products are in bf16, where that is worth using."""

    def on_threads(self, threads: int) -> "Machine":
        """The rates of a job that has that many cores to itself."""
        gain = 1 if self.gpus else threads**_THREAD_GAIN
        return replace(self, flops=gain * self.flops, numbers=gain * self.numbers)


TYPICAL = Machine(cores=1, gpus=0, flops=100e9, numbers=6e8)
"""Serves where only the proportions between jobs count."""


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    """The median time of `work`. On a CPU it is the thread's own, which other programs leave be."""
    clock = time.thread_time if device.type == "cpu" else time.perf_counter
    # The first calls compile a kernel and fault in fresh memory, which a long run hardly pays for.
    for _ in range(_WARM_UP_CALLS):
        work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < _PROBE_SECONDS:
        started = clock()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(clock() - started)
    return median(times)


def _rates(device: torch.device, dtype: torch.dtype, threads: int) -> tuple[float, float]:
    """Every core works at once, as in a sweep, since two may share one core's arithmetic."""
    rows = 512 if device.type == "cpu" else 16_384
    inputs = torch.randn(rows, _WIDTH, device=device).to(dtype)
    weight = torch.randn(4 * _WIDTH, _WIDTH, device=device).to(dtype)
    hidden = torch.randn(rows, _WIDTH, device=device)

    def on_all_cores(work: Callable[[], object]) -> float:
        # A new thread would share its products among all cores, and count only its own time.
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return median(pool.map(_seconds, [work] * threads, [device] * threads))

    products = on_all_cores(lambda: product(inputs, weight))
    passes = on_all_cores(lambda: functional.layer_norm(functional.gelu(hidden), (_WIDTH,)))
    return 2 * rows * weight.numel() / products, hidden.numel() / passes


def measure(cores: int) -> Machine:
    device = best_device()
    with torch_resources(1):
        if device.type == "cuda":
            rates = _rates(device, compute_type(device, "auto"), 1)
            return Machine(cores, torch.cuda.device_count(), *rates)
        flops, numbers = _rates(device, torch.float32, cores)
        has_bf16 = compute_type(device, "bf16") == torch.bfloat16
        gain = _rates(device, torch.bfloat16, cores)[0] / flops if has_bf16 else 1.0
    return Machine(cores, 0, flops, numbers, gain if gain > _LEAST_BF16_GAIN else 1.0)

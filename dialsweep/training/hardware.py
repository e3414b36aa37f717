"""The device, precision and threads of a run."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_gpu_allowed = True  # for the whole process, as torch's own number of threads is

# CUDA's libraries allocate outside torch, and torch passes their failures on as a RuntimeError or
# an AcceleratorError, so only the text tells them from other faults.
_NO_ROOM = re.compile(
    "out of memory"  # CUDA itself
    "|(CUBLAS|CUDNN|CUSPARSE|CUSOLVER)_STATUS_\\w*ALLOC"
    "|CUBLAS_STATUS_NOT_INITIALIZED"  # cuBLAS had no room for its handle
    "|busy or unavailable"  # another process holds a GPU that is in exclusive mode
    "|can't allocate memory|not enough memory|std::bad_alloc"  # the host's memory
)


def best_device() -> torch.device:
    """The GPU, if torch can use one and `torch_resources` allows it. Otherwise the CPU."""
    return torch.device("cuda" if _gpu_allowed and torch.cuda.is_available() else "cpu")


def free_gpu_memory() -> int | None:
    """The bytes of the GPU that no other process holds, or None if training uses the CPU.

    What torch has reserved in this process counts as free, since the next job here can use it.
    """
    if best_device().type != "cuda":
        return None
    return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved()


def is_out_of_memory(error: BaseException) -> bool:
    """Whether memory ran out or the GPU was busy, so that a retry with more room may succeed."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and bool(_NO_ROOM.search(str(error)))


def cpu_has_bf16() -> bool:
    """Whether this CPU multiplies bf16 matrices natively. Emulation is slower than fp32."""
    capabilities = torch.cpu.get_capabilities()
    is_native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return is_native and torch.backends.mkldnn.is_available()


def compute_type(device: torch.device, precision: str) -> torch.dtype:
    """The type that matrix products use under `model.precision`. Weights are always fp32."""
    if precision != "fp32" and device.type == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bf16 else torch.float16
    return torch.bfloat16 if precision == "bf16" and cpu_has_bf16() else torch.float32


def autocast(device: torch.device, precision: str) -> torch.autocast:
    dtype = compute_type(device, precision)
    enabled = dtype != torch.float32
    # The cache would hand a student the weights that were cast, without gradients, for a teacher.
    return torch.autocast(device.type, dtype if enabled else None, enabled, cache_enabled=False)


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and faults them in again at every step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 256 << 20)
        mallopt(mmap_threshold, 32 << 20)


@contextmanager
def torch_resources(threads: int | None, *, gpu: bool = True) -> Iterator[None]:
    """Runs a block on this many threads, and on the CPU if `gpu` is false.

    The caller gets its own number of threads and its random state back afterwards.
    """
    global _gpu_allowed
    _keep_freed_memory()
    threads_before, gpu_before = torch.get_num_threads(), _gpu_allowed
    try:
        torch.set_num_threads(threads or threads_before)
        _gpu_allowed = gpu and gpu_before
        devices = [torch.cuda.current_device()] if best_device().type == "cuda" else []
        with torch.random.fork_rng(devices):
            yield
    finally:
        torch.set_num_threads(threads_before)
        _gpu_allowed = gpu_before

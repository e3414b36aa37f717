"""What training concludes about its machine. The GPU and the CPU's features are faked."""

import pytest
import torch

from dialsweep.training import hardware


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20 GiB"),
        torch.AcceleratorError("CUDA error: out of memory\nCUDA kernel errors might be reported"),
        torch.AcceleratorError("CUDA error: CUDA-capable device(s) is/are busy or unavailable"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
    ],
)
def test_a_full_or_busy_device_is_recognised(error):
    assert hardware.is_out_of_memory(error)


@pytest.mark.parametrize(
    "error",
    [
        torch.AcceleratorError("CUDA error: device-side assert triggered"),
        RuntimeError("CUDA error: CUBLAS_STATUS_INVALID_VALUE when calling `cublasSgemm`"),
        ValueError("the label 'out of memory' is unknown"),
    ],
)
def test_other_faults_are_not_taken_for_a_full_device(error):
    assert not hardware.is_out_of_memory(error)


def test_free_gpu_memory_leaves_out_what_other_processes_hold(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (30, 80))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: 5)
    assert hardware.free_gpu_memory() == 35
    with hardware.torch_resources(None, gpu=False):
        assert hardware.free_gpu_memory() is None


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
@pytest.mark.parametrize(
    ("feature", "is_native"), [("avx512_f", False), ("avx512_bf16", True), ("amx_bf16", True)]
)
def test_avx512_alone_does_not_count_as_bf16(monkeypatch, feature, is_native):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {feature: True})
    assert hardware.cpu_has_bf16() == is_native

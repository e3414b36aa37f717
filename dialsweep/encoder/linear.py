"""Matrix products on a CPU with AVX-512, through oneDNN.

torch sends float32 products to MKL, which reaches half of oneDNN's speed on an AMD with AVX-512.
With AVX2 alone, MKL is faster.

oneDNN compiles a kernel for each new shape, so the number of rows is rounded up to one of a few.
`torch.backends.mkldnn.enabled = False` turns oneDNN off.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_PAYS = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()


def _uses_onednn(device: torch.device) -> bool:
    return _PAYS and device.type == "cpu" and bool(torch.backends.mkldnn.enabled)


def rounded(rows: int, device: torch.device) -> int:
    """At most a sixteenth more, or the next multiple of 16. On every CPU, for the same dropout."""
    step = 1 << max(4, rows.bit_length() - 5) if device.type == "cpu" else 1
    return -(-rows // step) * step


def with_spare_rows(values: Tensor) -> Tensor:
    spare = rounded(len(values), values.device) - len(values)
    return functional.pad(values, (0, 0, 0, spare)) if spare else values


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`rows @ weight.T + bias`, without a gradient."""
    if _uses_onednn(rows.device) and rows.dtype == torch.float32:
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return functional.linear(rows, weight, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows, weight = ctx.saved_tensors
        # The first factor is copied when it is transposed, so the narrower one goes first.
        if gradient.shape[1] <= rows.shape[1]:
            d_weight = product(gradient.T, rows.T)
        else:
            d_weight = product(rows.T, gradient.T).T
        return product(gradient, weight.T), d_weight, gradient.sum(dim=0)


def linear(layer: nn.Linear, rows: Tensor) -> Tensor:
    if _uses_onednn(rows.device) and not torch.is_autocast_enabled("cpu"):
        return _Linear.apply(rows, layer.weight, layer.bias)
    return layer(rows)

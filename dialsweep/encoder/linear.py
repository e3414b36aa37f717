"""Matrix products on a CPU, through whichever of torch's two libraries is faster there.

torch sends float32 products to MKL. That is the faster one on an Intel CPU, and with AVX2 alone.
On an AMD with AVX-512 it reaches half of oneDNN's speed. The choice is made from the CPU's name and
not by timing, since the two round differently and a resumed run must repeat its arithmetic.

oneDNN compiles a kernel for each new shape, so the number of rows is rounded up to one of a few.
`torch.backends.mkldnn.enabled = False` turns oneDNN off.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def _onednn_product(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def onednn_works() -> bool:
    """The operator is private to torch, so a later version may drop it or change its meaning."""
    rows, weight = torch.arange(6.0).view(3, 2).T, torch.arange(12.0).view(3, 4).T
    try:
        found = _onednn_product(rows, weight, torch.ones(4))
    except (AttributeError, RuntimeError, TypeError):
        return False
    return found.tolist() == [[41, 47, 53, 59], [53, 62, 71, 80]]


@cache
def _prefers_onednn() -> bool:
    is_intel = "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and not is_intel and onednn_works()


def _uses_onednn(values: Tensor) -> bool:
    is_fp32 = values.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return values.is_cpu and is_fp32 and _prefers_onednn() and bool(torch.backends.mkldnn.enabled)


def rounded(rows: int, device: torch.device) -> int:
    """At most a sixteenth more, or the next multiple of 16. On every CPU, for the same dropout."""
    step = 1 << max(4, rows.bit_length() - 5) if device.type == "cpu" else 1
    return -(-rows // step) * step


def with_spare_rows(values: Tensor) -> Tensor:
    spare = rounded(len(values), values.device) - len(values)
    return functional.pad(values, (0, 0, 0, spare)) if spare else values


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`rows @ weight.T + bias`, without a gradient."""
    if _uses_onednn(rows):
        return _onednn_product(rows, weight, bias)
    return functional.linear(rows, weight, bias)


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        # oneDNN copies the first factor when it is transposed, so the narrower one goes first.
        is_wider = gradient.shape[1] > rows.shape[1]
        d_weight = product(rows.T, gradient.T).T if is_wider else product(gradient.T, rows.T)
        d_rows = product(gradient, weight.T) if ctx.needs_input_grad[0] else None
        return d_rows, d_weight, gradient.sum(dim=0) if ctx.needs_input_grad[2] else None


def linear(rows: Tensor, layer: nn.Linear, *, with_bias: bool = True) -> Tensor:
    """`layer(rows)`, on any device."""
    run = _OneDnnLinear.apply if _uses_onednn(rows) else functional.linear
    return run(rows, layer.weight, layer.bias if with_bias else None)

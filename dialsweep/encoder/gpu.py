"""The parts of a layer, written with torch's own operations. A GPU runs these.

They also define what the CPU's versions in `cpu.py` must compute.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dialsweep.encoder.dropout import Dropout
from dialsweep.encoder.families import Function, Projection
from dialsweep.encoder.groups import Groups, Layout


def project(hidden: Tensor, *projections: Projection) -> Sequence[Tensor]:
    """`hidden` itself, to be used in its place from here on, and then each projection of it."""
    return hidden, *(functional.linear(hidden, *each) for each in projections)


def activate(values: Tensor, activation: Function) -> Tensor:
    return activation(values)


def add_and_norm(
    residual: Tensor,
    rows: Tensor,
    layer: nn.Linear,
    norm: nn.LayerNorm,
    dropout: Dropout,
    rate: float,
) -> Tensor:
    return norm(residual + dropout(layer(rows), rate))


class _Move(torch.autograd.Function):
    """A reordering whose inverse is known, so that the backward pass needs no scatter-add."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, move: Function, back: Function) -> Tensor:
        ctx.back = back
        return move(values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.back(gradient), None, None


def _padded(values: Tensor, layout: Layout) -> list[Tensor]:
    return layout.split(_Move.apply(values, layout.pad, layout.pack_gradient))


def attend(
    query: Tensor, key: Tensor, value: Tensor, groups: Groups, dropout: Dropout, rate: float
) -> Tensor:
    """Attention within each sequence. It takes and gives packed values."""
    rate = rate if dropout.active else 0.0
    queries, keys, mixed = groups.queries, groups.keys, []
    padded = _padded(query, queries), _padded(key, keys), _padded(value, keys)
    for group in zip(*padded, groups.biases, strict=True):
        q, k, v, bias = (each.unflatten(0, (-1, keys.heads)) for each in group)
        part = functional.scaled_dot_product_attention(q, k, v, bias.to(q.dtype), rate)
        mixed.append(part.flatten(0, 2))
    return _Move.apply(torch.cat(mixed), queries.pack, queries.pad_gradient)

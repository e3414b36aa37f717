"""Attention within each sequence of a packed batch."""

import torch
from torch import Tensor
from torch.nn import functional

from dialsweep.encoder.dropout import Dropout
from dialsweep.encoder.groups import Groups

Group = tuple[Tensor, Tensor, Tensor, Tensor]
"""The queries, keys, values and biases of one group, each [sequences, heads, length, ...]."""


def attend(
    query: Tensor, key: Tensor, value: Tensor, groups: Groups, dropout: Dropout, rate: float
) -> Tensor:
    """It takes and gives packed values."""
    mix = stepwise if query.is_cpu and (dropout.active or query.requires_grad) else fused
    if query.is_cpu:
        # A CPU compiles a kernel for each shape of a bf16 product, and attention has so many
        # shapes that their cache would grow to gigabytes.
        query, key, value = query.float(), key.float(), value.float()
    padded = groups.queries.pad(query), groups.keys.pad(key), groups.keys.pad(value), groups.biases
    with torch.autocast("cpu", enabled=False):
        mixed = [mix(group, dropout, rate) for group in zip(*padded, strict=True)]
    return groups.queries.pack(mixed)


def fused(group: Group, dropout: Dropout, rate: float) -> Tensor:
    """torch's own kernel, which never holds all the scores. On a CPU it has no dropout."""
    query, key, value, bias = group
    rate = rate if dropout.active else 0.0
    return functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype), rate)


def stepwise(group: Group, dropout: Dropout, rate: float) -> Tensor:
    query, key, value, bias = (each.flatten(0, 1) for each in group)
    scores = torch.baddbmm(bias, query, key.mT, alpha=query.shape[-1] ** -0.5)
    return dropout(scores.softmax(dim=-1), rate) @ value

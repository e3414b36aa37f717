"""Attention within each sequence of a packed batch.

Sequences of similar length are padded into a few groups for this one operation. Everything else in
a layer runs on the real tokens alone.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dialsweep.batches.shards import Ints
from dialsweep.encoder.dropout import Dropout
from dialsweep.encoder.linear import rounded
from dialsweep.encoder.packing import to_device

# A group costs some twenty kernel launches, so it must save this many attention scores.
_GROUP_COST = {"cpu": 30_000, "cuda": 2_000_000}


def group_by_length(lengths: Ints, heads: int, cost: int) -> list[Ints]:
    """The sequences' indices, longest first, split wherever that saves enough padding."""

    def split(members: Ints) -> list[Ints]:
        scores = heads * lengths[members] ** 2
        saved = (scores[0] - scores) * np.arange(len(members), 0, -1)
        cut = int(saved.argmax())
        return split(members[:cut]) + split(members[cut:]) if saved[cut] > cost else [members]

    return split(np.argsort(-lengths, kind="stable"))


class _Reorder(torch.autograd.Function):
    """`index_select` whose inverse is known, so that the backward pass needs no scatter-add."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor, back: Tensor, blank: Tensor) -> Tensor:
        ctx.indices = back, blank
        return rows.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        back, blank = ctx.indices
        return gradient.index_select(0, back).index_fill_(0, blank, 0), None, None, None


class _Layout:
    """Moves [tokens, heads * width] to and from one [sequences, heads, length, width] a group."""

    def __init__(self, counts: Ints, groups: list[Ints], heads: int, device: torch.device) -> None:
        offsets = np.cumsum(counts) - counts
        self.shapes, sources, real = [], [], []
        for members in groups:
            steps = np.arange(counts[members].max())
            inside = (steps < counts[members, None])[:, None, :]
            tokens = (offsets[members, None, None] + steps) * inside
            sources.append((tokens * heads + np.arange(heads)[:, None]).ravel())
            real.append(np.broadcast_to(inside, (len(members), heads, len(steps))).ravel())
            self.shapes.append((len(members), heads, len(steps)))
        source, is_real = np.concatenate(sources), np.concatenate(real)
        slots = np.zeros(rounded(int(counts.sum()), device) * heads, np.int64)
        slots[source[is_real]] = np.flatnonzero(is_real)
        self._heads = heads
        self._spare = to_device(np.arange(counts.sum() * heads, len(slots)), device)
        self._source, self._slots = to_device(source, device), to_device(slots, device)
        self._padding = to_device(np.flatnonzero(~is_real), device)

    def spread(self, packed: Tensor) -> list[Tensor]:
        rows = packed.view(len(packed) * self._heads, -1)
        padded = _Reorder.apply(rows, self._source, self._slots, self._spare)
        parts = padded.split([math.prod(shape) for shape in self.shapes])
        return [part.view(*shape, -1) for part, shape in zip(parts, self.shapes, strict=True)]

    def gather(self, parts: list[Tensor]) -> Tensor:
        padded = torch.cat([part.reshape(-1, part.shape[-1]) for part in parts])
        rows = _Reorder.apply(padded, self._slots, self._source, self._padding)
        return rows.view(len(rows) // self._heads, -1)


class Attention:
    """The index tables of one batch, shared by all layers."""

    def __init__(self, lengths: Ints, reads: Ints, heads: int, device: torch.device) -> None:
        groups = group_by_length(lengths, heads, _GROUP_COST[device.type])
        reads_per_sequence = np.diff(reads.searchsorted(np.cumsum(lengths)), prepend=0)
        self._all = _Layout(lengths, groups, heads, device)
        self._read = _Layout(reads_per_sequence, groups, heads, device)
        self._biases = []
        for members in groups:
            inside = np.arange(lengths[members].max()) < lengths[members, None, None, None]
            self._biases.append(to_device(np.where(inside, 0, -np.inf).astype(np.float32), device))

    def __call__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        dropout: Dropout,
        rate: float,
        *,
        reads_only: bool,
    ) -> Tensor:
        """`query` has a row for every token, or only for those that are read."""
        layout = self._read if reads_only else self._all
        if not query.is_cuda:
            # In bf16, each new shape would compile a kernel, and their cache grows to gigabytes.
            query, key, value = query.float(), key.float(), value.float()
        spread = layout.spread(query), self._all.spread(key), self._all.spread(value)
        with torch.autocast("cpu", enabled=False):
            groups = zip(*spread, self._biases, strict=True)
            return layout.gather([_attend(q, k, v, b, dropout, rate) for q, k, v, b in groups])


def _attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor, dropout: Dropout, rate: float) -> Tensor:
    bias = bias.to(q.dtype)
    if q.is_cuda or not dropout.active:
        return functional.scaled_dot_product_attention(q, k, v, bias, rate * dropout.active)
    # On a CPU the fused kernel has no dropout.
    bias = bias.expand(-1, q.shape[1], -1, -1).flatten(0, 1)
    q, k, v = q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1)
    scores = torch.baddbmm(bias, q, k.transpose(1, 2), alpha=q.shape[-1] ** -0.5)
    return torch.bmm(dropout(scores.softmax(dim=-1), rate), v)

"""Pads the sequences of a packed batch into a few groups of similar length, for attention.

Everything else in a layer runs on the real tokens alone.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from dialsweep.batches.shards import Ints
from dialsweep.encoder.linear import rounded
from dialsweep.encoder.packing import to_device

# A group costs some twenty kernel launches, so it must save this many attention scores. The groups
# decide which dropout draw falls on which score, so a new cost changes what a seed trains.
_GROUP_COST = {"cpu": 30_000, "cuda": 2_000_000}


def group_by_length(lengths: Ints, heads: int, cost: int) -> list[Ints]:
    """The sequences' indices, longest first, split wherever that saves enough padding."""

    def split(members: Ints) -> list[Ints]:
        scores = heads * lengths[members] ** 2
        saved = (scores[0] - scores) * np.arange(len(members), 0, -1)
        cut = int(saved.argmax())
        return split(members[:cut]) + split(members[cut:]) if saved[cut] > cost else [members]

    return split(np.argsort(-lengths, kind="stable"))


class Layout:
    """Moves values between their packed and their padded form.

    Packed values are [tokens, heads * width], with spare rows at the end. Padded values are one
    [sequences, heads, length, width] a group. Padding and spare rows hold copies of the first row.
    """

    def __init__(self, counts: Ints, groups: list[Ints], heads: int, device: torch.device) -> None:
        offsets = np.cumsum(counts) - counts
        self._shapes, sources, real = [], [], []
        for members in groups:
            steps = np.arange(counts[members].max())
            inside = (steps < counts[members, None])[:, None, :]
            tokens = (offsets[members, None, None] + steps) * inside
            sources.append((tokens * heads + np.arange(heads)[:, None]).ravel())
            real.append(inside.repeat(heads, axis=1).ravel())
            self._shapes.append((len(members), heads, len(steps)))
        source, is_real = np.concatenate(sources), np.concatenate(real)
        slots = np.zeros(rounded(int(counts.sum()), device) * heads, np.int64)
        slots[source[is_real]] = np.flatnonzero(is_real)
        self._heads = heads
        self._source, self._slots = to_device(source, device), to_device(slots, device)

    def pad(self, packed: Tensor) -> list[Tensor]:
        padded = packed.reshape(len(packed) * self._heads, -1).index_select(0, self._source)
        parts = padded.split([math.prod(shape) for shape in self._shapes])
        return [part.view(*shape, -1) for part, shape in zip(parts, self._shapes, strict=True)]

    def pack(self, groups: list[Tensor]) -> Tensor:
        padded = torch.cat([each.flatten(0, -2) for each in groups])
        return padded.index_select(0, self._slots).view(len(self._slots) // self._heads, -1)


@dataclass(frozen=True)
class Groups:
    """The index tables that attention needs for one batch. The layers share them."""

    queries: Layout
    keys: Layout
    biases: list[Tensor]
    """For each group, [sequences, heads, 1, length]: minus infinity where a key is padding."""

    def with_distance_bias(self, table: Tensor, positions: Ints) -> Self:
        """Adds [heads, queries, keys] to the biases, which then have a row for each query.

        `positions` holds each query's place in its own sequence.
        """
        rows = table.transpose(0, 1).index_select(0, to_device(positions, table.device))
        parts = zip(self.biases, self.queries.pad(rows), strict=True)
        return replace(self, biases=[bias + part[..., : bias.shape[-1]] for bias, part in parts])


def make_groups(
    lengths: Ints, reads: Ints, heads: int, device: torch.device
) -> tuple[Groups, Groups]:
    """The tables for a query at every token, and for queries only at the tokens that are read."""
    groups = group_by_length(lengths, heads, _GROUP_COST[device.type])
    reads_per_sequence = np.diff(reads.searchsorted(np.cumsum(lengths)), prepend=0)
    tokens, read = (Layout(each, groups, heads, device) for each in (lengths, reads_per_sequence))
    biases = []
    for members in groups:
        inside = np.arange(lengths[members].max()) < lengths[members, None, None, None]
        inside = inside.repeat(heads, axis=1)
        biases.append(to_device(np.where(inside, np.float32(0), np.float32(-np.inf)), device))
    return Groups(tokens, tokens, biases), Groups(read, tokens, biases)

"""What the encoder takes, and how several views of a batch share one forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from dialsweep.batches.batch import Batch
from dialsweep.batches.shards import Ints, Mask


def to_device(array: NDArray[np.generic], device: torch.device) -> torch.Tensor:
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    if device.type == "cuda":  # only a pinned source lets the host run on during the copy
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor


@dataclass(frozen=True)
class View:
    """A batch with the given tokens, and the positions whose final vectors are wanted."""

    batch: Batch
    tokens: Ints
    reads: Ints


@dataclass(frozen=True)
class Packed:
    """The sequences of one forward pass, laid end to end without padding."""

    lengths: Ints
    tokens: Ints
    current: Mask
    predicate: Mask
    reads: Ints
    """Sorted, without repeats."""

    @property
    def positions(self) -> Ints:
        offsets = np.cumsum(self.lengths) - self.lengths
        return np.arange(len(self.tokens)) - np.repeat(offsets, self.lengths)


def pack(views: Sequence[View]) -> tuple[Packed, Ints]:
    """The views end to end, and which output row answers each of their reads, in order.

    Views of the same token array are encoded once. Sequences that nobody reads are left out.
    """
    distinct = {id(view.tokens): view for view in views}
    sizes = [len(view.batch.passes.positions) for view in distinct.values()]
    offsets = dict(zip(distinct, np.cumsum(sizes) - sizes, strict=True))
    wanted = [view.batch.passes.outputs[view.reads] + offsets[id(view.tokens)] for view in views]
    reads, answers = np.unique(np.concatenate(wanted), return_inverse=True)

    lengths = np.concatenate([view.batch.passes.lengths for view in distinct.values()])
    used = np.zeros(len(lengths), bool)
    used[np.cumsum(lengths).searchsorted(reads, side="right")] = True
    kept = np.repeat(used, lengths)
    columns = [
        [each[v.batch.passes.positions] for each in (v.tokens, v.batch.current, v.batch.predicate)]
        for v in distinct.values()
    ]
    tokens, current, predicate = (np.concatenate(each)[kept] for each in zip(*columns, strict=True))
    return Packed(lengths[used], tokens, current, predicate, np.cumsum(kept)[reads] - 1), answers


def pack_whole(passes: Sequence[Ints]) -> Packed:
    """Passes that have no segments and no predicate, and of which every token is read."""
    tokens = np.concatenate(passes)
    unmarked = np.zeros(len(tokens), bool)
    lengths = np.array([len(each) for each in passes])
    return Packed(lengths, tokens, unmarked, unmarked, np.arange(len(tokens)))

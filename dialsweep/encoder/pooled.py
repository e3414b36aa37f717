"""Context for a model that encodes each turn alone (`model.context: pooled`)."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dialsweep.batches.batch import Batch
from dialsweep.batches.shards import Ints
from dialsweep.encoder.packing import View, to_device

_HIDDEN = 256


class ContextMixer(nn.Module):
    """Makes one vector from a turn's mean vector and those of the turns before it.

    That vector is added to each of the turn's own, so every head reads the context without knowing
    of it. It starts at zero, which leaves a pretrained encoder's vectors as they are.
    """

    def __init__(self, width: int, earlier_turns: int) -> None:
        super().__init__()
        self.earlier_turns = earlier_turns
        self.hidden = nn.Linear((1 + earlier_turns) * width, _HIDDEN)
        self.output = nn.Linear(_HIDDEN, width, bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, turns: Tensor) -> Tensor:
        """Takes [rows, 1 + earlier turns, width], with the latest turn first and 0 for none."""
        return self.output(functional.gelu(self.hidden(turns.flatten(1))))


def passes_of(batch: Batch, tokens: Ints) -> Iterator[Ints]:
    """The tokens of each of the batch's passes."""
    return iter(np.split(tokens[batch.passes.positions], np.cumsum(batch.passes.lengths)[:-1]))


def _mean_vectors(vectors: Tensor, lengths: Ints) -> Tensor:
    """Each pass's mean vector without [CLS], and then a row of zeros."""
    starts = np.cumsum(lengths) - lengths
    tokens = np.delete(np.arange(len(vectors)), starts)
    bags = np.append(starts - np.arange(len(starts)), len(tokens))
    tokens_at, bags_at = (to_device(each, vectors.device) for each in (tokens, bags))
    return functional.embedding_bag(tokens_at, vectors.float(), bags_at, mode="mean")


def read_pooled(
    views: Sequence[View], encode: Callable[[list[Ints]], Tensor], mixer: ContextMixer | None
) -> Tensor:
    """The vectors that the views read, end to end. Passes with equal tokens are encoded once."""
    distinct: dict[bytes, int] = {}
    turns: list[Ints] = []
    owners, places = [], []
    for view in views:
        passes, own = view.batch.passes, list(passes_of(view.batch, view.tokens))
        ends, outputs = np.cumsum(passes.lengths), passes.outputs[view.reads]
        read, inverse = np.unique(ends.searchsorted(outputs, "right"), return_inverse=True)
        needed = np.column_stack([read, passes.earlier[read]])
        numbers = np.full(len(own) + 1, -1)  # the last stands for no turn
        for at in np.unique(needed[needed >= 0]).tolist():
            numbers[at] = distinct.setdefault(own[at].tobytes(), len(distinct))
        owners.append(inverse + sum(map(len, turns)))
        turns.append(numbers[needed])
        places.append(outputs - (ends - passes.lengths)[read][inverse])

    sequences = [np.frombuffer(each, np.int64) for each in distinct]
    vectors, lengths = encode(sequences), np.array([len(each) for each in sequences])
    numbered, owner, device = np.concatenate(turns), np.concatenate(owners), vectors.device
    wanted = (np.cumsum(lengths) - lengths)[numbered[owner, 0]] + np.concatenate(places)
    found = torch.embedding(vectors, to_device(wanted, device))
    if mixer is None:
        return found
    means = _mean_vectors(vectors, lengths)
    context = mixer(torch.embedding(means, to_device(numbered % len(means), device)))
    return found + torch.embedding(context, to_device(owner, device))

"""The sizes that a cost depends on. `init` estimates them from text, and a sweep counts them."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cache

import numpy as np

from dialsweep.batches.examples import turn_examples
from dialsweep.data.sharding import Shards
from dialsweep.tasks import TASKS

LONGEST = 512
"""No example is taken to have more tokens than this."""


@dataclass(frozen=True)
class EncoderShape:
    """What the speed of an encoder depends on."""

    width: int
    layers: int
    _: KW_ONLY
    vocabulary: int = 30_522
    is_fast: bool = True
    """Whether it has the fast path. Any other is run with padding."""

    @property
    def weights(self) -> int:
        """The weights of its layers, without the embeddings."""
        return 12 * self.width**2 * self.layers


NO_ENCODER = EncoderShape(0, 0)
"""Stands for the encoder of a baseline, which has none."""


@dataclass(frozen=True)
class SetSize:
    """How much a model has to read in one set. Lengths are in tokens."""

    dialogues: int = 0
    turns: int = 0
    """All its turns, including those that are only context."""
    tokens: int = 0
    examples: int = 0
    own: float = 0.0
    """The mean length of an example's own turn."""
    previous: float = 0.0
    """The mean length of the turn before it."""
    whole: float = 0.0
    """The mean length of an example with all its history."""

    def part(self, share: float) -> "SetSize":
        """The size of a sample. A share above 1 gives the whole set."""
        counts = {key: getattr(self, key) for key in ("dialogues", "turns", "tokens", "examples")}
        return replace(self, **{k: min(n, max(1, round(share * n))) for k, n in counts.items()})


@cache
def size_of(shards: Shards, key: str, task: str, speakers: tuple[int, ...]) -> SetSize:
    """`key` says what the set is to a job."""
    corpus = shards.open()
    if key in ("unlabeled", "text"):  # these may be streamed, and turns are listed without reading
        examples = turn_examples(corpus, speakers, labeled=False)
    else:
        examples = TASKS[task].examples(corpus, list(speakers), labeled=key != "taught")
    sums = np.zeros(3)
    for number, shard in enumerate(corpus.shards):
        turn, first = examples[examples[:, 0] == number, 1:3].T
        start, end = shard.token_offsets[turn], shard.token_offsets[turn + 1]
        before = start - shard.token_offsets[np.maximum(turn - 1, first)]
        whole = np.minimum(1 + end - shard.token_offsets[first], LONGEST)
        sums += (1 + end - start).sum(), before.sum(), whole.sum()
    own, previous, history = (sums / max(len(examples), 1)).tolist()
    dialogues, turns, tokens = (shards.counts[key] for key in ("dialogues", "turns", "tokens"))
    return SetSize(dialogues, turns, tokens, len(examples), own, previous, history)

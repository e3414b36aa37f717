"""A batch: sequences laid end to end, with no padding."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialsweep.batches.examples import Examples
from dialsweep.batches.shards import SPECIAL, UNUSABLE, Corpus, Ints, Mask, Shard
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.serving.standalone import locate, sequence_sources


@dataclass(frozen=True)
class Framing:
    """How an example becomes a sequence."""

    vocabulary: Vocabulary
    max_length: int
    context_turns: int | None = None


class Row(NamedTuple):
    """One sequence of a batch, and where in the corpus it came from."""

    shard: Shard
    dialogue: int
    turn: int
    predicate: int
    offset: int
    """Where the sequence starts in the batch."""
    sources: Ints
    """Each token's index in the shard. They never fall."""

    @property
    def first_turn(self) -> int:
        return int(self.shard.turn_offsets[self.shard.dialogue_of(self.turn)])

    def locate(self, turn: int, first: int, stop: int) -> slice | None:
        """Where a span of a turn's tokens lies in the batch; None if any of it was cut."""
        if first == UNUSABLE:
            return None
        base = int(self.shard.token_offsets[turn])
        found = locate(self.sources, base + first, base + stop)
        return slice(self.offset + found[0], self.offset + found[1]) if found else None


@dataclass(frozen=True)
class Batch:
    """The sequences of one micro-batch, laid end to end. `make_batch` builds it.

    Heads and losses address a token by its position in `tokens`. They never change the arrays:
    masking makes a copy, so that all the losses of a step can share one batch.
    """

    corpus: Corpus
    vocabulary: Vocabulary
    rows: list[Row]
    lengths: Ints  # [rows]
    offsets: Ints  # [rows]: where each [CLS] is
    tokens: Ints  # [tokens], as are the rest
    flags: NDArray[np.uint8]
    current: Mask
    predicate: Mask

    @property
    def ordinary(self) -> Mask:
        return self.flags & SPECIAL == 0

    def row_of(self, positions: Ints) -> Ints:
        return self.offsets.searchsorted(positions, side="right") - 1


def make_batch(corpus: Corpus, examples: Examples, framing: Framing) -> Batch:
    """Each sequence is [CLS], the history and the turn, with the oldest tokens cut first.

    With a predicate, the other speaker's token follows [CLS], so that both can be arguments.
    """
    vocabulary = framing.vocabulary
    rows, columns, offset = [], [], 0
    for index, turn, earliest, predicate, dialogue in examples.tolist():
        shard = corpus.shards[index]
        added = [vocabulary.cls]
        if predicate >= 0:
            added.append(vocabulary.speakers[1 - shard.speakers[turn]])
        sources = sequence_sources(
            shard.token_offsets,
            turn,
            earliest,
            len(added),
            framing.max_length,
            framing.context_turns,
        )
        tokens, flags = shard.tokens[sources], shard.flags[sources]
        tokens[: len(added)], flags[: len(added)] = added, SPECIAL
        columns.append((tokens, flags, sources >= shard.token_offsets[turn]))
        rows.append(Row(shard, dialogue, turn, predicate, offset, sources))
        offset += len(sources)
    tokens, flags, current = map(np.concatenate, zip(*columns, strict=True))
    offsets = np.array([row.offset for row in rows])
    lengths = np.diff(offsets, append=offset)
    marks = _predicate_marks(rows, offset)
    return Batch(
        corpus, vocabulary, rows, lengths, offsets, tokens.astype(int), flags, current, marks
    )


def _predicate_marks(rows: list[Row], size: int) -> Mask:
    marks = np.zeros(size, bool)
    for row in rows:
        if row.predicate >= 0:
            predicate = row.shard.predicates[row.predicate]
            if place := row.locate(row.turn, predicate["first"].as_py(), predicate["stop"].as_py()):
                marks[place] = True
    return marks

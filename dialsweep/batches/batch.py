"""A batch: sequences laid end to end, with no padding."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialsweep.batches.examples import Examples
from dialsweep.batches.shards import SPECIAL, UNUSABLE, Corpus, Ints, Mask, Shard
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.serving.standalone import ADDED, locate, sequence_sources, windows


@dataclass(frozen=True)
class Framing:
    """How an example becomes a sequence."""

    vocabulary: Vocabulary
    max_length: int
    context_turns: int | None = None
    pooled: bool = False
    """Whether each turn is encoded alone, and not in one sequence with its context."""

    @property
    def shares_context(self) -> bool:
        """Whether a batch is cheaper when it holds consecutive turns."""
        return self.pooled and bool(self.context_turns)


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
    def turn_length(self) -> int:
        """The number of tokens in the current turn's text."""
        first, stop = self.shard.token_offsets[self.turn : self.turn + 2].tolist()
        return stop - first - 1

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


class Passes(NamedTuple):
    """The sequences that the encoder reads for a batch, laid end to end.

    Most rows are one pass. A turn that is longer than `max_length` takes several, and in a pooled
    model so does each turn of the context.
    """

    lengths: Ints  # [passes]
    positions: Ints
    """For each token of the passes, its position in the batch."""
    outputs: Ints
    """For each position in the batch, the token of the passes that gives its vector."""
    earlier: Ints
    """[passes, pooled turns]: the passes of the turns before, latest first, or -1 for none."""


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
    opening: Mask
    """The part of the current turn that its first pass reads. It gives the turn its labels."""
    passes: Passes

    @property
    def ordinary(self) -> Mask:
        return self.flags & SPECIAL == 0

    def row_of(self, positions: Ints) -> Ints:
        return self.offsets.searchsorted(positions, side="right") - 1


def _sources(shard: Shard, turn: int, earliest: int, added: int, framing: Framing) -> list[Ints]:
    """The parts of a row: its one sequence, or [CLS] and then each turn that is encoded alone."""
    starts, limit, context = shard.token_offsets, framing.max_length, framing.context_turns
    if not framing.pooled:
        return [sequence_sources(starts, turn, earliest, added, limit, context)]
    before = range(max(earliest, turn - (context or 0)), turn)
    cut = (np.arange(starts[at], starts[at + 1])[: limit - 1] for at in before)
    return [np.array([ADDED]), *cut, np.arange(starts[turn], starts[turn + 1])]


def _passes(rows: list[list[int]], current: Mask, framing: Framing) -> Passes:
    """Each row is given by the positions at which its parts start, and by its end."""
    passes: list[Ints] = []
    earlier: list[list[int]] = []
    outputs, size = np.empty(len(current), np.int64), 0
    depth = (framing.context_turns or 0) if framing.pooled else 0
    for cls, *bounds in rows:
        before = [-1] * depth
        for start, stop in pairwise(bounds if framing.pooled else [cls + 1, *bounds]):
            sequence, first = np.append(cls, np.arange(start, stop)), len(passes)
            opener = int(current[sequence].argmax())
            for at, repeated in windows(len(sequence), opener, framing.max_length):
                outputs[sequence[at[repeated:]]] = np.arange(size + repeated, size + len(at))
                passes.append(sequence[at])
                earlier.append(before)
                size += len(at)
            before = [first, *before][:depth]
    lengths = np.array([len(each) for each in passes])
    return Passes(lengths, np.concatenate(passes), outputs, np.array(earlier, np.int64))


def make_batch(corpus: Corpus, examples: Examples, framing: Framing) -> Batch:
    """Each sequence is [CLS], the history and the turn, with the history's oldest tokens cut.

    With a predicate, the other speaker's token follows [CLS], so that both can be arguments. The
    history of a pooled model is never masked, so that the rows of a dialogue can share its passes.
    """
    vocabulary = framing.vocabulary
    rows, columns, bounds, offset = [], [], [], 0
    for index, turn, earliest, predicate, dialogue in examples.tolist():
        shard = corpus.shards[index]
        added = [vocabulary.cls]
        if predicate >= 0:
            added.append(vocabulary.speakers[1 - shard.speakers[turn]])
        parts = _sources(shard, turn, earliest, len(added), framing)
        sources, opener = np.concatenate(parts), shard.token_offsets[turn]
        tokens, flags, current = shard.tokens[sources], shard.flags[sources], sources >= opener
        tokens[: len(added)], flags[: len(added)] = added, SPECIAL
        if framing.pooled:
            flags[~current] = SPECIAL
        opening = current & (sources < opener + framing.max_length - len(added))
        columns.append((tokens, flags, current, opening))
        rows.append(Row(shard, dialogue, turn, predicate, offset, sources))
        bounds.append(list(accumulate(map(len, parts), initial=offset)))
        offset += len(sources)

    tokens, flags, current, opening = map(np.concatenate, zip(*columns, strict=True))
    offsets = np.array([row.offset for row in rows])
    return Batch(
        corpus,
        vocabulary,
        rows,
        np.diff(offsets, append=offset),
        offsets,
        tokens.astype(int),
        flags,
        current,
        _predicate_marks(rows, offset),
        opening,
        _passes(bounds, current, framing),
    )


def batches_of(corpus: Corpus, examples: Examples, framing: Framing, size: int) -> Iterator[Batch]:
    """The examples in order, `size` at a time. A turn counts once for each pass that it needs."""
    start, passes = 0, 0.0
    for stop, (shard, turn) in enumerate(examples[:, :2].tolist(), 1):
        first, last = corpus.shards[shard].token_offsets[turn : turn + 2]
        passes += max(1, (last - first) / framing.max_length)
        if passes >= size or stop == len(examples):
            yield make_batch(corpus, examples[start:stop], framing)
            start, passes = stop, 0.0


def _predicate_marks(rows: list[Row], size: int) -> Mask:
    marks = np.zeros(size, bool)
    for row in rows:
        if row.predicate >= 0:
            predicate = row.shard.predicates[row.predicate]
            if place := row.locate(row.turn, predicate["first"].as_py(), predicate["stop"].as_py()):
                marks[place] = True
    return marks

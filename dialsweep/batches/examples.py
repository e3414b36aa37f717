"""Lists of examples: which turn of which shard, and how far back its context may go."""

from collections.abc import Callable, Collection
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dialsweep.batches.shards import UNUSABLE, Corpus, Ints, Shard

Examples = NDArray[np.int32]
"""[n, (shard, turn, earliest turn of its context, predicate or -1, dialogue number)]"""
DIALOGUE = 4

_Chosen = tuple[Ints, Ints | None, Ints | None]  # turns, their earliest turns, their predicates


def _collect(corpus: Corpus, choose: Callable[[Shard], _Chosen]) -> Examples:
    parts = [np.empty((0, 5), np.int32)]
    for index, shard in enumerate(corpus.shards):
        turns, earliest, predicates = choose(shard)
        dialogues = shard.dialogue_of(turns)
        columns = (
            np.full(len(turns), index),
            turns,
            shard.turn_offsets[dialogues] if earliest is None else earliest,
            np.full(len(turns), -1) if predicates is None else predicates,
            shard.numbers[dialogues],
        )
        parts.append(np.stack(columns, axis=1).astype(np.int32))
    return np.concatenate(parts)


def turn_examples(
    corpus: Corpus, speakers: Collection[int], *, labeled: bool, kinds: Collection[str] = ("acts",)
) -> Examples:
    """A turn is `labeled` if it has labels of one of the `kinds`, which are columns of a shard."""

    def choose(shard: Shard) -> _Chosen:
        wanted = np.isin(shard.speakers, list(speakers))
        if labeled:
            wanted &= shard.has_labels(kinds)
        return np.flatnonzero(wanted), None, None

    return _collect(corpus, choose)


def predicate_examples(corpus: Corpus, *, labeled: bool) -> Examples:
    def choose(shard: Shard) -> _Chosen:
        if labeled:
            wanted = np.asarray(shard.predicates.field("arguments").is_valid())
        else:
            wanted = shard.predicates.field("first").to_numpy() != UNUSABLE
        predicates = np.flatnonzero(wanted)
        return np.searchsorted(shard.predicate_offsets, predicates, "right") - 1, None, predicates

    return _collect(corpus, choose)


def window_examples(corpus: Corpus, max_length: int) -> Examples:
    """Each dialogue cut into runs of whole turns that fit, so that every turn is read once."""

    def choose(shard: Shard) -> _Chosen:
        tokens, turns = shard.token_offsets.tolist(), shard.turn_offsets.tolist()
        windows = []
        for earliest, stop in pairwise(turns):
            for turn in range(earliest, stop):
                if turn + 1 == stop or tokens[turn + 2] - tokens[earliest] >= max_length:
                    windows.append((turn, earliest))
                    earliest = turn + 1
        pairs = np.array(windows, np.int64).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1], None

    return _collect(corpus, choose)

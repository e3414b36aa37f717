"""The shard format, and views on shards that copy nothing."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Bits of a token's flags.
SPECIAL = 1
WORD_START = 2
VERB = 4
INSIDE_WORD = 8  # by `standalone.inside_words`. WORD_START goes by the tokenizer, for masking.

UNUSABLE = -1
"""The `first` of a span that cannot be tagged. It still counts as gold."""

# `start` and `end` count characters. `first` and `stop` count the turn's tokens, of which the
# speaker token is number 0. `turn` counts from the start of the dialogue.
_PLACE = [(name, pa.int32()) for name in ("start", "end", "first", "stop")]
_SPAN = pa.struct(
    [("label", pa.string()), ("turn", pa.int32()), *_PLACE, ("cuts_word", pa.bool_())]
)
_TURN = pa.struct(
    [
        ("speaker", pa.int8()),
        ("tokens", pa.list_(pa.int32())),
        ("starts", pa.list_(pa.int32())),
        ("ends", pa.list_(pa.int32())),
        ("flags", pa.list_(pa.uint8())),
        ("acts", pa.list_(pa.string())),
        ("slots", pa.list_(_SPAN)),
        ("predicates", pa.list_(pa.struct([*_PLACE, ("arguments", pa.list_(_SPAN))]))),
        ("phrases", pa.list_(pa.struct([*_PLACE[2:], ("weight", pa.float32())]))),
    ]
)
SCHEMA = pa.schema([("number", pa.int64()), ("turns", pa.list_(_TURN))])


def _offsets(lists: pa.ListArray) -> NDArray[np.int32]:
    offsets = lists.offsets.to_numpy()
    return offsets - offsets[0] if offsets[0] else offsets


class Shard:
    """Whole dialogues, with their turns, tokens and predicates each numbered straight through."""

    def __init__(self, dialogues: pa.RecordBatch) -> None:
        self.dialogues = dialogues
        self.numbers = dialogues["number"].to_numpy()
        self.turn_offsets = _offsets(dialogues["turns"])
        turns = dialogues["turns"].flatten()
        self.speakers = turns.field("speaker").to_numpy()
        self.token_offsets = _offsets(turns.field("tokens"))
        self.tokens, self.starts, self.ends, self.flags = (
            turns.field(name).flatten().to_numpy() for name in ("tokens", "starts", "ends", "flags")
        )
        self.acts = turns.field("acts")
        self.slots = turns.field("slots")
        self.predicate_offsets = _offsets(turns.field("predicates"))
        self.predicates = turns.field("predicates").flatten()
        self.phrase_offsets = _offsets(turns.field("phrases"))
        self.phrases = turns.field("phrases").flatten()

    def has_labels(self, kinds: Iterable[str]) -> Mask:
        """For each turn, whether it is labelled in one of these columns: `acts` or `slots`."""
        return np.logical_or.reduce([np.asarray(getattr(self, each).is_valid()) for each in kinds])

    def dialogue_of(self, turns: Ints | int) -> Ints:
        """The index, in this shard, of each turn's dialogue."""
        return np.asarray(np.searchsorted(self.turn_offsets, turns, side="right") - 1)


class Corpus:
    """A set of dialogues. Nothing that it gives depends on how they are split into shards."""

    def __init__(self, tables: Iterable[pa.Table]) -> None:
        shards = [Shard(part) for table in tables for part in table.to_batches() if len(part)]
        self.shards = sorted(shards, key=lambda shard: shard.numbers[0])

    def only(self, wanted: Mask) -> "Corpus":
        """The dialogues whose number is true in `wanted`."""
        parts = (shard.dialogues.filter(wanted[shard.numbers]) for shard in self.shards)
        return Corpus(pa.Table.from_batches([part]) for part in parts)

    def __add__(self, other: "Corpus") -> "Corpus":
        """Both sets' shards, in that order. Their dialogues keep their numbers."""
        both = Corpus([])
        both.shards = [*self.shards, *other.shards]
        return both

    @cached_property
    def unigram(self) -> tuple[Ints, NDArray[np.float64]]:
        """The ordinary tokens that occur, and the running total of their shares."""
        counts: Ints = np.zeros(0, np.int64)
        for shard in self.shards:
            counts = token_counts(shard, counts)
        return unigram_of(counts)


def token_counts(shard: Shard, earlier: Ints) -> Ints:
    """How often each ordinary token occurs in the shard, added to the `earlier` counts."""
    counts = np.bincount(shard.tokens[shard.flags & SPECIAL == 0], minlength=len(earlier))
    counts[: len(earlier)] += earlier
    return counts


def unigram_of(counts: Ints) -> tuple[Ints, NDArray[np.float64]]:
    tokens = np.flatnonzero(counts)
    return tokens, np.cumsum(counts[tokens]) / max(counts.sum(), 1)

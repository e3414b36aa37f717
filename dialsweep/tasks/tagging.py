"""BIO tagging of spans. Tag 0 is O; label i has B at 2i + 1 and I at 2i + 2."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from torch import Tensor, nn
from torch.nn import functional

from dialsweep.batches.batch import Batch, Row
from dialsweep.batches.shards import INSIDE_WORD, UNUSABLE, Ints
from dialsweep.core.dialogue import ABSENT, Dialogue, Json
from dialsweep.core.scoring import Item
from dialsweep.encoder.packing import View, to_device
from dialsweep.serving.standalone import SpanDecoder, covering
from dialsweep.tasks.task import Head, Logits, Scored, Term

_CUTTING_SHARE = 0.05  # where fewer of a label's spans cut a word, those are the annotator's slips
_UNLABELED = -100  # the tag that cross-entropy ignores


def span_habits(columns: Iterable[pa.ListArray]) -> dict[str, Json]:
    """`Labels.habits`, sorted by label, from columns that hold a list of spans for each example."""
    counts, cuts = Counter[str](), Counter[str]()
    followers = defaultdict[str, Counter[str]](Counter)
    for spans in (each for column in columns for each in column.to_pylist() if each):
        placed = [each for each in spans if each["first"] != UNUSABLE]
        starting = {(each["turn"], each["first"]): each["label"] for each in placed}
        counts.update(each["label"] for each in spans)
        for span in placed:
            cuts[span["label"]] += bool(span["cuts_word"])
            if following := starting.get((span["turn"], span["stop"])):
                followers[span["label"]][following] += 1
    return {
        label: {
            "count": count,
            "cuts_words": cuts[label] > _CUTTING_SHARE * count,
            "followed_by": dict(followers[label]),
        }
        for label, count in sorted(counts.items())
    }


def _as_stored(row: Row, item: Item) -> Json:
    """An item as a shard would hold it, with the tokens that its characters touch."""
    first, stop = 0, 1  # a speaker
    if item.turn != ABSENT:
        shard, turn = row.shard, row.first_turn + item.turn
        own = slice(*shard.token_offsets[turn : turn + 2])
        starts, ends = shard.starts[own].tolist(), shard.ends[own].tolist()
        first, stop = covering(starts, ends, item.start, item.end)
    return item._asdict() | {"first": first if first < stop else UNUSABLE, "stop": stop}


class SpanHead(Head):
    """Tags tokens. A subclass says which tokens, and where its gold spans are."""

    def __init__(self, width: int, labels: list[str], habits: Json | None = None) -> None:
        super().__init__()
        self.labels, self.habits = labels, habits or {}
        self._decoder = SpanDecoder(labels, self.habits)
        self._index = {label: index for index, label in enumerate(labels)}
        self.linear = nn.Linear(width, 1 + 2 * len(labels))
        nn.init.normal_(self.linear.weight, std=0.02)
        nn.init.zeros_(self.linear.bias)

    @abstractmethod
    def spans(self, row: Row) -> list[Json]:
        """The row's gold spans, as the shard holds them."""

    @abstractmethod
    def group(self, row: Row, turn: int, start: int) -> str:
        """The part of the score that a span at this place counts towards."""

    def locate(self, row: Row, span: Json) -> slice | None:
        """A stored span's positions in the batch, or None if it cannot be tagged there."""
        if span["turn"] < 0:
            return None
        return row.locate(row.first_turn + span["turn"], span["first"], span["stop"])

    def place(self, row: Row, first: int, last: int) -> tuple[int, int, int]:
        """(turn, start, end) of the span between two of the row's positions."""
        shard, (first, last) = row.shard, row.sources[[first, last]]
        turn = int(shard.token_offsets.searchsorted(first, side="right")) - 1
        return turn - row.first_turn, int(shard.starts[first]), int(shard.ends[last])

    def rows(self) -> list[tuple[str, str]]:
        return [("", "O"), *((label, tag) for label in self.labels for tag in "BI")]

    def logits(self, batch: Batch, vectors: Tensor) -> Tensor:
        return self.linear(vectors).float()

    def sequence_logits(self, vectors: Tensor, current: Tensor) -> Tensor:
        return self.linear(vectors)

    def _tags(self, batch: Batch, spans: Iterable[Iterable[Json]]) -> Ints:
        tags = np.zeros(len(batch.tokens), np.int64)
        for row, own in zip(batch.rows, spans, strict=True):
            for span in own:
                place = self.locate(row, span)
                if span["label"] in self._index and place and not tags[place].any():
                    tags[place] = 2 * self._index[span["label"]] + 2
                    tags[place.start] -= 1
        return tags[self.reads(batch)]

    def targets(self, batch: Batch) -> Ints:
        is_labeled = np.repeat([*map(self.is_labeled, batch.rows)], batch.lengths)
        tags = self._tags(batch, map(self.spans, batch.rows))
        return np.where(is_labeled[self.reads(batch)], tags, _UNLABELED)

    def term(self, batch: Batch, tokens: Ints) -> Term:
        return self._term(batch, tokens, self.targets(batch))

    def term_against(self, batch: Batch, tokens: Ints, spans: list[list[Item]]) -> Term:
        """The loss against given spans, one list for each row, as `decode` gives them.

        They may come from a model with another tokenizer. A span that is cut off, that overlaps
        an earlier one or whose label is unknown is skipped.
        """
        rows = zip(batch.rows, spans, strict=True)
        aligned = ([_as_stored(row, item) for item in items] for row, items in rows)
        return self._term(batch, tokens, self._tags(batch, aligned))

    def _term(self, batch: Batch, tokens: Ints, tags: Ints) -> Term:
        targets = to_device(tags, self.linear.weight.device)

        def total(vectors: Tensor) -> Tensor:
            return functional.cross_entropy(self.logits(batch, vectors), targets, reduction="sum")

        count = int((tags != _UNLABELED).sum())
        return Term(self.name, (View(batch, tokens, self.reads(batch)),), count, total)

    def _item(self, row: Row, label: str, turn: int, start: int, end: int) -> Item:
        return Item(self.group(row, turn, start), label, turn, start, end)

    def gold(self, row: Row) -> list[Item]:
        return [
            self._item(row, s["label"], s["turn"], s["start"], s["end"]) for s in self.spans(row)
        ]

    def in_words(self, dialogue: Dialogue, row: Row, item: Item) -> str:
        if not 0 <= item.turn < len(dialogue.turns):
            return f"{item.label}=?"
        return f"{item.label}={dialogue.turns[item.turn].text[item.start : item.end]}"

    def scored(self, batch: Batch, logits: Logits) -> list[Scored]:
        found: list[Scored] = [[] for _ in batch.rows]
        owners = batch.row_of(np.arange(len(batch.tokens)))
        inside = batch.flags & INSIDE_WORD > 0
        spans = self._decoder(logits, self.reads(batch), batch.ordinary, inside)
        for label, first, last, probability in spans:
            row = batch.rows[owners[first]]
            place = self.place(row, first - row.offset, last - row.offset)
            found[owners[first]].append((self._item(row, self.labels[label], *place), probability))
        return found

    def decode(self, batch: Batch, logits: Logits) -> list[list[Item]]:
        return [[item for item, _ in row] for row in self.scored(batch, logits)]

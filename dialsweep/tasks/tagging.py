"""BIO tagging of spans. Tag 0 is O; label i has B at 2i + 1 and I at 2i + 2."""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from dialsweep.batches.batch import Batch, Row
from dialsweep.batches.shards import Ints, Mask
from dialsweep.dialogue import Dialogue, Json
from dialsweep.encoder.packing import View, to_device
from dialsweep.scoring import Item
from dialsweep.tasks.task import Head, Logits, Term


def _viterbi(logits: Logits) -> list[int]:
    inside = np.arange(2, logits.shape[1], 2)
    best = logits[0].astype(float)
    best[inside] = -np.inf
    trail = []
    for scores in logits[1:]:
        previous = np.full(len(best), best.argmax())
        previous[inside] = inside - (best[inside - 1] >= best[inside])
        best = best[previous] + scores
        trail.append(previous)
    tags = [int(best.argmax())]
    for previous in reversed(trail):
        tags.append(int(previous[tags[-1]]))
    return tags[::-1]


def best_tags(logits: Logits, opens: Mask) -> Ints:
    """The best valid tags. `opens` marks the tokens that no span can run on into."""
    tags = logits.argmax(axis=1)
    before = np.where(opens, 0, np.roll(tags, 1))
    invalid = (tags > 0) & (tags % 2 == 0) & (before != tags) & (before != tags - 1)
    for start, stop in pairwise([*np.flatnonzero(opens).tolist(), len(tags)]):
        if invalid[start:stop].any():
            tags[start:stop] = _viterbi(logits[start:stop])
    return tags


def spans_of(tags: Ints) -> Iterator[tuple[int, int, int]]:
    """(label, first token, last token) of each span in valid tags."""
    for first in np.flatnonzero(tags % 2 == 1).tolist():
        last = first
        while last + 1 < len(tags) and tags[last + 1] == tags[first] + 1:
            last += 1
        yield int(tags[first]) // 2, first, last


class SpanHead(Head):
    """Tags tokens. A subclass says which tokens, and where its gold spans are."""

    def __init__(self, width: int, labels: list[str]) -> None:
        super().__init__()
        self.labels = labels
        self._index = {label: index for index, label in enumerate(labels)}
        self.linear = nn.Linear(width, 1 + 2 * len(labels))
        nn.init.normal_(self.linear.weight, std=0.02)
        nn.init.zeros_(self.linear.bias)

    @abstractmethod
    def spans(self, row: Row) -> list[Json]:
        """The row's gold spans, as the shard holds them."""

    @abstractmethod
    def group(self, row: Row, turn: int, start: int) -> str: ...

    def locate(self, row: Row, span: Json) -> slice | None:
        if span["turn"] < 0:
            return None
        return row.locate(row.first_turn + span["turn"], span["first"], span["stop"])

    def place(self, row: Row, first: int, last: int) -> tuple[int, int, int]:
        """(turn, start, end) of the span between two of the row's positions."""
        shard, (first, last) = row.shard, row.sources[[first, last]]
        turn = int(shard.token_offsets.searchsorted(first, side="right")) - 1
        return turn - row.first_turn, int(shard.starts[first]), int(shard.ends[last])

    def logits(self, batch: Batch, vectors: Tensor) -> Tensor:
        return self.linear(vectors).float()

    def targets(self, batch: Batch) -> Ints:
        tags = np.zeros(len(batch.tokens), np.int64)
        for row in batch.rows:
            for span in self.spans(row):
                if span["label"] in self._index and (place := self.locate(row, span)):
                    tags[place] = 2 * self._index[span["label"]] + 2
                    tags[place.start] -= 1
        return tags[self.reads(batch)]

    def term(self, batch: Batch, tokens: Ints) -> Term:
        targets = to_device(self.targets(batch), self.linear.weight.device)

        def total(vectors: Tensor) -> Tensor:
            return functional.cross_entropy(self.logits(batch, vectors), targets, reduction="sum")

        return Term(self.name, (View(batch, tokens, self.reads(batch)),), len(targets), total)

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

    def decode(self, batch: Batch, logits: Logits) -> list[list[Item]]:
        reads, ordinary = self.reads(batch), batch.ordinary
        tags = best_tags(logits, ~(ordinary[reads] & ordinary[reads - 1]))
        items: list[list[Item]] = [[] for _ in batch.rows]
        owners = batch.row_of(reads)
        for label, first, last in spans_of(tags):
            row = batch.rows[owners[first]]
            place = self.place(row, reads[first] - row.offset, reads[last] - row.offset)
            items[owners[first]].append(self._item(row, self.labels[label], *place))
        return items

"""Spoken language understanding: a turn's intents and its slots."""

from dataclasses import replace

from dialsweep.batches.batch import Batch, Row
from dialsweep.batches.shards import Corpus, Ints
from dialsweep.core.dialogue import Json, Slot, Turn
from dialsweep.core.scoring import Breakdown, Item
from dialsweep.serving.standalone import slot_positions
from dialsweep.settings.model import ModelSettings
from dialsweep.tasks.acts import Acts, TurnHead, act_counts
from dialsweep.tasks.tagging import SpanHead
from dialsweep.tasks.task import Head, Labels, Scored, count_labels


class SlotHead(SpanHead):
    """Tags the slots in the tokens of the current turn."""

    name = "slot"

    def reads(self, batch: Batch) -> Ints:
        return slot_positions(batch.ordinary, batch.current)

    def spans(self, row: Row) -> list[Json]:
        return row.shard.slots[row.turn].as_py()

    def group(self, row: Row, turn: int, start: int) -> str:
        return self.name

    def annotate(self, turn: Turn, row: Row, items: list[Item]) -> Turn:
        slots = tuple(Slot(item.label, item.start, item.end) for item in items)
        return replace(turn, acts=turn.acts or (), slots=slots)

    def add_confidence(self, turn: Json, row: Row, confidence: Scored) -> None:
        for slot, (_, value) in zip(turn.get("slots", ()), confidence, strict=True):
            slot["confidence"] = value

    def describe(self) -> Json:
        return {"kind": "slots", "labels": self.labels}


def _slot_counts(*corpora: Corpus) -> dict[str, int]:
    return count_labels(corpora, lambda shard: shard.slots.flatten().field("label"))


class Slu(Acts):
    summary = "Finds the intents and slots of each turn of a dialogue"
    annotations = ("slots",)
    breakdown = Breakdown(("intent", "slot"), prefixed=True)

    def label_counts(self, corpus: Corpus) -> dict[str, int]:
        groups = {"intent": act_counts(corpus), "slot": _slot_counts(corpus)}
        return {
            self.breakdown.name(group, label): count
            for group, counts in groups.items()
            for label, count in counts.items()
        }

    def labels(self, *corpora: Corpus) -> Labels:
        return replace(super().labels(*corpora), spans=list(_slot_counts(*corpora)))

    def heads(self, width: int, labels: Labels, settings: ModelSettings) -> list[Head]:
        intents = [TurnHead("intent", width, labels, settings)] if labels.acts else []
        return [*intents, SlotHead(width, labels.spans)]

    def suits(self, turn: Turn) -> bool:
        return bool(turn.slots)

    def to_json(self, turn: Turn) -> Json:
        fields = turn.to_json()
        return fields if turn.acts is None else fields | {"slots": fields.get("slots", [])}

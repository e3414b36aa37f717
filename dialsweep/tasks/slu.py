"""Spoken language understanding: a turn's intents and its slots."""

from collections.abc import Mapping
from dataclasses import replace

from dialsweep.batches.batch import Batch, Row
from dialsweep.batches.examples import Examples, turn_examples
from dialsweep.batches.shards import Corpus, Ints
from dialsweep.core.dialogue import Json, Slot, Turn
from dialsweep.core.scoring import Breakdown, Item
from dialsweep.serving.standalone import slot_fields, slot_positions
from dialsweep.settings.model import ModelSettings
from dialsweep.tasks.acts import Acts, TurnHead, act_counts
from dialsweep.tasks.tagging import SpanHead, span_habits
from dialsweep.tasks.task import Head, Labels, Scored, count_labels

_KINDS = ("acts", "slots")


class SlotHead(SpanHead):
    """Tags the slots in the tokens of the current turn."""

    name = "slot"
    synonyms: Mapping[str, Mapping[str, str]] = {}
    """What `standalone.slot_fields` takes. An export sets them."""

    def reads(self, batch: Batch) -> Ints:
        return slot_positions(batch.ordinary, batch.current)

    def spans(self, row: Row) -> list[Json]:
        return row.shard.slots[row.turn].as_py() or []

    def is_labeled(self, row: Row) -> bool:
        return row.shard.slots[row.turn].is_valid

    def group(self, row: Row, turn: int, start: int) -> str:
        return self.name

    def annotate(self, turn: Turn, row: Row, items: list[Item]) -> Turn:
        slots = tuple(Slot(item.label, item.start, item.end) for item in items)
        return replace(turn, acts=turn.acts or (), slots=slots)

    def add_confidence(self, turn: Json, row: Row, confidence: Scored) -> None:
        for slot, (_, value) in zip(turn.get("slots", ()), confidence, strict=True):
            slot |= slot_fields(slot, turn["text"], self.synonyms) | {"confidence": value}

    def describe(self) -> Json:
        return {
            "kind": "slots",
            **{key: getattr(self, key) for key in ("labels", "habits", "synonyms")},
        }


class Slu(Acts):
    summary = "Finds the intents and slots of each turn of a dialogue"
    needs = 'turns with "acts" or "slots"'
    annotations = ("slots",)
    breakdown = Breakdown(("intent", "slot"), prefixed=True)

    def label_counts(self, corpus: Corpus) -> dict[str, int]:
        slots = count_labels([corpus], lambda shard: shard.slots.flatten().field("label"))
        groups = {"intent": act_counts(corpus), "slot": slots}
        return {
            self.breakdown.name(group, label): count
            for group, counts in groups.items()
            for label, count in counts.items()
        }

    def labels(self, *corpora: Corpus) -> Labels:
        shards = [shard for corpus in corpora for shard in corpus.shards]
        speakers = {each for s in shards for each in s.speakers[s.has_labels(_KINDS)].tolist()}
        habits = span_habits(shard.slots for shard in shards)
        own = super().labels(*corpora)
        return replace(own, speakers=sorted(speakers), spans=list(habits), habits=habits)

    def examples(self, corpus: Corpus, speakers: list[int], *, labeled: bool) -> Examples:
        return turn_examples(corpus, speakers, labeled=labeled, kinds=_KINDS)

    def heads(self, width: int, labels: Labels, settings: ModelSettings) -> list[Head]:
        intents = [TurnHead("intent", width, labels, settings)] if labels.acts else []
        return [*intents, SlotHead(width, labels.spans, labels.habits)]

    def suits(self, turn: Turn) -> bool:
        return bool(turn.slots)

    def to_json(self, turn: Turn) -> Json:
        fields = turn.to_json()
        return fields if turn.acts is None else fields | {"slots": fields.get("slots", [])}

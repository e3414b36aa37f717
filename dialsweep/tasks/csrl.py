"""Conversational semantic role labelling: each predicate's arguments, anywhere in the history.

An argument that is a speaker has no turn, and that speaker's number as its start and end. The
predicate's own speaker is tagged on the token that opens its turn, and the other on the token
after [CLS].
"""

from dataclasses import replace

from dialsweep.batches.batch import Batch, Row
from dialsweep.batches.examples import Examples, predicate_examples
from dialsweep.batches.shards import SPECIAL, UNUSABLE, Corpus, Ints
from dialsweep.core.dialogue import ABSENT, SPEAKERS, Argument, Dialogue, Json, Turn
from dialsweep.core.scoring import Breakdown, Item
from dialsweep.serving.standalone import OTHER_SPEAKER, role_positions, tagged_speaker
from dialsweep.settings.model import ModelSettings
from dialsweep.tasks.tagging import SpanHead, span_habits
from dialsweep.tasks.task import Head, Labels, Scored, Task, count_labels


def _argument(item: Item) -> Argument:
    if item.turn == ABSENT:
        return Argument(item.label, speaker=SPEAKERS[item.start])
    return Argument(item.label, item.turn, item.start, item.end)


class RoleHead(SpanHead):
    """Tags the arguments of one predicate, in its turn and in the turns before it."""

    name = "role"

    def reads(self, batch: Batch) -> Ints:
        return role_positions(batch.ordinary, batch.current, batch.offsets)

    def spans(self, row: Row) -> list[Json]:
        return row.shard.predicates[row.predicate]["arguments"].as_py()

    def group(self, row: Row, turn: int, start: int) -> str:
        if turn == ABSENT:
            return "intra" if start == row.shard.speakers[row.turn] else "cross"
        return "intra" if row.first_turn + turn == row.turn else "cross"

    def locate(self, row: Row, span: Json) -> slice | None:
        if span["turn"] != ABSENT or span["first"] == UNUSABLE:
            return super().locate(row, span)
        if span["start"] == row.shard.speakers[row.turn]:
            return row.locate(row.turn, 0, 1)
        return slice(row.offset + OTHER_SPEAKER, row.offset + OTHER_SPEAKER + 1)

    def place(self, row: Row, first: int, last: int) -> tuple[int, int, int]:
        shard = row.shard
        ordinary = first != OTHER_SPEAKER and not shard.flags[row.sources[first]] & SPECIAL
        speaker = tagged_speaker(first, ordinary, int(shard.speakers[row.turn]))
        return super().place(row, first, last) if speaker is None else (ABSENT, speaker, speaker)

    def annotate(self, turn: Turn, row: Row, items: list[Item]) -> Turn:
        predicates = list(turn.predicates)
        index = row.predicate - row.shard.predicate_offsets[row.turn]
        predicates[index] = replace(predicates[index], arguments=tuple(map(_argument, items)))
        return replace(turn, predicates=tuple(predicates))

    def add_confidence(self, turn: Json, row: Row, confidence: Scored) -> None:
        predicate = turn["predicates"][row.predicate - row.shard.predicate_offsets[row.turn]]
        for argument, (_, value) in zip(predicate["arguments"], confidence, strict=True):
            argument["confidence"] = value

    def describe(self) -> Json:
        return {"kind": "roles", "labels": self.labels, "habits": self.habits}

    def in_words(self, dialogue: Dialogue, row: Row, item: Item) -> str:
        predicate = row.shard.predicates[row.predicate].as_py()
        text = dialogue.turns[row.turn - row.first_turn].text
        said = text[predicate["start"] : predicate["end"]]
        if item.turn == ABSENT:
            return f"{said} {item.label}={SPEAKERS[item.start]}"
        return f"{said} {super().in_words(dialogue, row, item)}"


class Csrl(Task):
    summary = "Finds the arguments of given predicates across a dialogue"
    needs = '"predicates" with "arguments"'
    has_turn_labels = False
    annotations = ("predicates", "arguments")
    breakdown = Breakdown(("intra", "cross"))

    def examples(self, corpus: Corpus, speakers: list[int], *, labeled: bool) -> Examples:
        return predicate_examples(corpus, labeled=labeled)

    def label_counts(self, corpus: Corpus) -> dict[str, int]:
        return count_labels(
            [corpus], lambda s: s.predicates.field("arguments").flatten().field("label")
        )

    def labels(self, *corpora: Corpus) -> Labels:
        habits = span_habits(s.predicates.field("arguments") for c in corpora for s in c.shards)
        return Labels([0, 1], {}, list(habits), habits=habits)

    def heads(self, width: int, labels: Labels, settings: ModelSettings) -> list[Head]:
        return [RoleHead(width, labels.spans, labels.habits)]

    def suits(self, turn: Turn) -> bool:
        return any(predicate.arguments for predicate in turn.predicates)

    def example_turn(self) -> Json:
        return {"text": "I like this film", "predicates": [{"start": 2, "end": 6}]}

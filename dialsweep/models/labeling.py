"""Writes what a model predicts into the turns of dialogues, as JSON."""

from collections.abc import Iterator

from dialsweep.batches.batch import Row
from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.models.running import Reading, Runner
from dialsweep.serving import standalone
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Head, Scored


def label_turns(runner: Runner, dialogues: list[Dialogue], probabilities: bool) -> list[list[Json]]:
    """Returns each dialogue's turns, with predicted labels in place of any that they had."""
    model = runner.model
    turns = [list(each.without_labels(keep_predicates=True).turns) for each in dialogues]
    confidences: list[tuple[Head, Row, Scored]] = []
    extras: list[tuple[Row, Json]] = []
    for reading in runner.read(dialogues, labeled=False):
        batch = reading.batch
        for head, logits in zip(model.heads, reading.logits, strict=True):
            if scored := head.scored(batch, logits):
                confidences += [(head, *each) for each in zip(batch.rows, scored, strict=True)]
            found = (
                [[item for item, _ in each] for each in scored]
                if scored
                else head.decode(batch, logits)
            )
            for row, items in zip(batch.rows, found, strict=True):
                own, at = turns[row.dialogue], row.turn - row.first_turn
                own[at] = head.annotate(own[at], row, items)
        extras += zip(batch.rows, _extra_fields(model, reading, probabilities), strict=True)

    fields = [list(map(TASKS[model.task].to_json, own)) for own in turns]
    for head, row, predicted in confidences:
        calibration = model.calibration.get(head.name)
        values = [(item, standalone.confidence(each, calibration)) for item, each in predicted]
        head.add_confidence(fields[row.dialogue][row.turn - row.first_turn], row, values)
    for row, extra in extras:
        fields[row.dialogue][row.turn - row.first_turn].update(extra)
    return [list(map(standalone.in_order, own)) for own in fields]


def _extra_fields(model: Model, reading: Reading, probabilities: bool) -> Iterator[Json]:
    """For each row, its probabilities if they were asked for, and what there is to warn of."""
    head = model.turn_head
    distances = model.scope(reading.vectors).tolist() if model.scope else None
    for index, row in enumerate(reading.batch.rows):
        fields: Json = {}
        if probabilities and head:
            logits = reading.logits[model.heads.index(head)][index]
            shares = standalone.label_probabilities(logits, head.single)
            fields |= standalone.probability_fields(head.labels, shares)
        if model.truncates(row):
            fields[standalone.TRUNCATED] = True
        yield fields | (standalone.scope_fields(distances[index]) if distances else {})

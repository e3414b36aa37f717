"""Some of the winner's errors on the dev set, for a report that was asked to hold text."""

from collections.abc import Iterator
from itertools import tee

from dialsweep.dialogue import Argument, Dialogue, Turn
from dialsweep.models.exporting import winning_predictor
from dialsweep.prepare.sets import Sets
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record
from dialsweep.report.page import Mistake

_SHOWN = 12
_MOST_CHARACTERS = 400


def _labels(task: str, dialogue: Dialogue, turn: Turn) -> set[str] | None:
    """In words. None for a turn that is not labelled."""

    def said(argument: Argument) -> str:
        if argument.speaker or not 0 <= argument.turn < len(dialogue.turns):
            return argument.speaker or "?"
        return dialogue.turns[argument.turn].text[argument.start : argument.end]

    if task == "csrl":
        return {
            f"{turn.text[predicate.start : predicate.end]} {argument.role}={said(argument)}"
            for predicate in turn.predicates
            for argument in predicate.arguments or ()
        } or (set() if any(each.arguments == () for each in turn.predicates) else None)
    slots = {f"{slot.label}={turn.text[slot.start : slot.end]}" for slot in turn.slots}
    return None if turn.acts is None else set(turn.acts) | (slots if task == "slu" else set())


def _mistakes(task: str, gold: Dialogue, predicted: Dialogue) -> Iterator[Mistake]:
    context = ""
    for right, ours in zip(gold.turns, predicted.turns, strict=True):
        wanted, given = _labels(task, gold, right), _labels(task, predicted, ours)
        text = f"{right.speaker}: {right.text[:_MOST_CHARACTERS]}"
        if wanted is not None and given is not None and wanted != given:
            yield Mistake(context, text, sorted(wanted - given), sorted(given - wanted))
        context = text


def winners_mistakes(folder: SweepFolder, record: Record) -> list[Mistake]:
    """No two of the same kind."""
    predictor, config = winning_predictor(folder, record)
    gold, given = tee(Sets(config.data.model_copy(update={"test": {}, "unlabeled": None})).dev)
    kinds: dict[str, Mistake] = {}
    for right, ours in zip(gold, predictor.stream(given), strict=True):
        for mistake in _mistakes(config.task, right, Dialogue.from_json(ours)):
            kinds.setdefault(repr((mistake.missed, mistake.spurious)), mistake)
        if len(kinds) >= _SHOWN:
            break
    return list(kinds.values())[:_SHOWN]

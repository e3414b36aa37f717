"""Some of the winner's errors on the dev set, for a report that was asked to hold text."""

from collections.abc import Iterator

from dialsweep.core.dialogue import Dialogue
from dialsweep.data.sets import Sets
from dialsweep.models.exporting import winning_predictor
from dialsweep.models.predictor import Predictor
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record
from dialsweep.report.page import Mistake

_SHOWN = 12
_MOST_CHARACTERS = 400


def _mistakes(predictor: Predictor, dialogue: Dialogue) -> Iterator[Mistake]:
    def shown(at: int) -> str:
        turn = dialogue.turns[at]
        return f"{turn.speaker}: {turn.text[:_MOST_CHARACTERS]}"

    for at, (right, ours) in predictor.compare(dialogue).items():
        if right != ours:
            context = shown(at - 1) if at else ""
            yield Mistake(context, shown(at), sorted(right - ours), sorted(ours - right))


def winners_mistakes(folder: SweepFolder, record: Record) -> list[Mistake]:
    """The first few errors on the dev set, no two of which miss and add the same labels."""
    predictor, config = winning_predictor(folder, record)
    kinds: dict[str, Mistake] = {}
    for dialogue in Sets(config.data.model_copy(update={"test": {}, "unlabeled": None})).dev:
        for mistake in _mistakes(predictor, dialogue):
            kinds.setdefault(repr((mistake.missed, mistake.spurious)), mistake)
        if len(kinds) >= _SHOWN:
            break
    return list(kinds.values())[:_SHOWN]

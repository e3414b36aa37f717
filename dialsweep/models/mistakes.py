"""Some of the winner's errors on the dev set, for a report that was asked to hold text."""

from collections.abc import Iterator

from dialsweep.core.dialogue import Dialogue
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import warn
from dialsweep.models.exporting import swept_sets, winning_model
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
    model, tokenizer, config = winning_model(folder, record)
    try:
        dev = swept_sets(record, config, ["dev"]).dev
    except InputError as error:
        warn(f"The report has no examples. {error}")
        return []
    predictor = Predictor(model, tokenizer, config.data)
    kinds: dict[str, Mistake] = {}
    for dialogue in dev:
        for mistake in _mistakes(predictor, dialogue):
            kinds.setdefault(repr((mistake.missed, mistake.spurious)), mistake)
        if len(kinds) >= _SHOWN:
            break
    return list(kinds.values())[:_SHOWN]

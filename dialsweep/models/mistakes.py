"""Some of the winner's errors on held-out turns, for a report that was asked to hold text."""

from collections import defaultdict
from collections.abc import Iterator

from dialsweep.core.dialogue import Dialogue
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import warn
from dialsweep.models.exporting import chosen_model, home_of, swept_sets, winning_model
from dialsweep.models.running import Runner
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record
from dialsweep.report.page import Mistake
from dialsweep.training.evaluation import judge
from dialsweep.training.predictions import Prediction, Predictions

_SHOWN = 12
_MOST_CHARACTERS = 400


def _mistakes(runner: Runner, dialogue: Dialogue, stored: list[Prediction]) -> Iterator[Mistake]:
    """Those of the `stored` predictions for the dialogue or, without any, the model's own."""

    def shown(at: int) -> str:
        turn = dialogue.turns[at]
        return f"{turn.speaker}: {turn.text[:_MOST_CHARACTERS]}"

    outputs = [each.output for each in runner.read([dialogue], labeled=True)]
    rows, heads = [row for batch, _ in outputs for row in batch.rows], runner.model.heads
    predictions = stored or judge(runner.model, outputs).rows
    if len(predictions) != len(rows):  # only the refitted model knows one of the speakers
        return
    for row, said in zip(rows, predictions, strict=True):
        right = {head.in_words(dialogue, row, item) for head in heads for item in head.gold(row)}
        ours = {
            h.in_words(dialogue, row, c.item) for h in heads for c in said.given if c.head == h.name
        }
        if right != ours:
            at = row.turn - row.first_turn
            context = shown(at - 1) if at else ""
            yield Mistake(context, shown(at), sorted(right - ours), sorted(ours - right))


def winners_mistakes(folder: SweepFolder, record: Record) -> list[Mistake] | None:
    """The first few errors, no two of which miss and add the same labels.

    A refitted model has learnt every turn, so its trial's held-out predictions stand in for it.
    """
    model, tokenizer, config = winning_model(folder, record)
    entry, stored = chosen_model(folder, record).entry, defaultdict(list)
    try:
        dev = swept_sets(record, config, ["dev"]).dev
        if record.refits:
            for row in Predictions.load(home_of(folder, record, entry) / "runs" / entry.name)[
                0
            ].rows:
                stored[row.dialogue].append(row)
            if not stored:
                raise InputError("Only turns from `suggest` were held out.")
    except (InputError, FileNotFoundError) as error:
        warn(f"The report has no examples. {error}")
        return None
    runner, kinds = Runner(model, tokenizer), dict[str, Mistake]()
    for number, dialogue in enumerate(dev):
        if number in stored or not record.refits:
            for mistake in _mistakes(runner, dialogue, stored[number]):
                kinds.setdefault(repr((mistake.missed, mistake.spurious)), mistake)
        if len(kinds) >= _SHOWN:
            break
    return list(kinds.values())[:_SHOWN]

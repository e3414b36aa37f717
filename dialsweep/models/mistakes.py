"""The errors in the weakest labels of the model to export, for a report that may hold text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from dialsweep.batches.batch import Row
from dialsweep.core.dialogue import Dialogue
from dialsweep.core.scoring import Item
from dialsweep.data.sets import key_of_test
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import warn
from dialsweep.models.exporting import chosen_model, home_of, swept_sets, winning_model
from dialsweep.models.running import Runner
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record
from dialsweep.report.page import LabelErrors, Mistake
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import Model
from dialsweep.training.evaluation import judge
from dialsweep.training.predictions import Prediction, Predictions

_LABELS, _EXAMPLES = 8, 3
_MOST_CHARACTERS = 400


def judged(runner: Runner, dialogues: Iterable[Dialogue]) -> Iterator[tuple[Row, Prediction]]:
    """Each labelled example of the dialogues, with what the model says of it."""
    for reading in runner.read(dialogues, labeled=True):
        yield from zip(reading.batch.rows, judge(runner.model, [reading.output]).rows, strict=True)


def in_words(model: Model, dialogue: Dialogue, row: Row, said: Prediction) -> dict[Item, str]:
    """How each of an example's right and predicted items is shown."""
    by_head = {
        head: [*head.gold(row), *(each.item for each in said.given if each.head == head.name)]
        for head in model.heads
    }
    return {i: head.in_words(dialogue, row, i) for head, items in by_head.items() for i in items}


def _held_out(
    own: Iterable[tuple[Row, Prediction]], stored: Predictions
) -> Iterator[tuple[Row, Prediction]]:
    """The rows with their stored predictions, which name their dialogue and not their turn."""
    rows, predictions = defaultdict(list), defaultdict(list)
    for row, _ in own:
        rows[row.dialogue].append(row)
    for each in stored.rows:
        predictions[each.dialogue].append(each)
    for number, said in sorted(predictions.items()):
        if len(said) == len(rows[number]):  # or only the refitted model knows one of the speakers
            yield from zip(rows[number], said, strict=True)


def errors_by_label(folder: SweepFolder, record: Record) -> list[LabelErrors] | None:
    """They are from the turns that the report's scores by label are from.

    A refitted model has learnt every turn but a test set's. Without one, its trial's held-out
    predictions stand in for its own.
    """
    (model, tokenizer, config), chosen = winning_model(folder, record), chosen_model(folder, record)
    test, labels = chosen.label_scores()
    key = key_of_test(test) if test else "dev"
    try:
        dialogues = list(swept_sets(record, config, [key]).named[key])
        examples = judged(Runner(model, tokenizer), dialogues)
        if record.refits and not test:
            home = home_of(folder, record, chosen.entry)
            if not (stored := Predictions.load(home / "runs" / chosen.entry.name)[0]).rows:
                raise InputError("Only turns from `suggest` were held out.")
            examples = _held_out(examples, stored)
    except (InputError, FileNotFoundError) as error:
        warn(f"The report has no examples. {error}")
        return None
    name, missed, added = TASKS[model.task].breakdown.name, Counter[str](), Counter[str]()
    mistakes = defaultdict[str, dict[str, Mistake]](dict)
    for row, said in examples:
        wrong = set(said.gold) - set(said.items), set(said.items) - set(said.gold)
        dialogue, at = dialogues[row.dialogue], row.turn - row.first_turn
        shown = in_words(model, dialogue, row, said)
        turns = dialogue.turns[max(at - 1, 0) : at + 1]
        speakers = [f"{each.speaker}: " * (len(dialogue.turns) > 1) for each in turns]
        *context, text = (
            a + b.text[:_MOST_CHARACTERS] for a, b in zip(speakers, turns, strict=True)
        )
        mistake = Mistake("".join(context), text, *(sorted(shown[i] for i in s) for s in wrong))
        for counts, items in zip((missed, added), wrong, strict=True):
            for label in (name(item.group, item.label) for item in items):
                counts[label] += 1
                mistakes[label].setdefault(text, mistake)
    worst = [label for label in labels if label in mistakes][:_LABELS]
    return [
        LabelErrors(each, missed[each], added[each], list(mistakes[each].values())[:_EXAMPLES])
        for each in worst
    ]

"""Label Studio's JSON export. Its JSON-MIN, CSV and CoNLL exports need no reader of their own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dialsweep.messages import hints
from dialsweep.messages.errors import InputError
from dialsweep.readers.columns import recognized
from dialsweep.readers.keys import Fields, JsonRecord, checked_list, checked_object, first_of
from dialsweep.readers.paragraphs import Conversation, paragraph_rows
from dialsweep.readers.reading import Reading
from dialsweep.readers.values import shown

_ANNOTATIONS = ("annotations", "completions")

_Results = list[tuple[str, Fields]]
"""The answers to a labelling form: the name of a control, and its value."""


def is_task(fields: Fields) -> bool:
    is_exported = any(isinstance(fields.get(key), list) for key in (*_ANNOTATIONS, "predictions"))
    is_alone = fields.keys() <= {"id", "data"}
    is_ours = any(key in fields for key in ("turns", "messages", "text"))
    return isinstance(fields.get("data"), Mapping) and (is_exported or is_alone) and not is_ours


def task_rows(tasks: Sequence[JsonRecord], reading: Reading) -> Iterator[JsonRecord]:
    """A task is one turn, or a dialogue if it is shown as paragraphs. Predictions are not read."""
    columns, conversations = reading.options.columns, []
    results = [_results(task) if reading.labels else None for task in tasks]
    answers = [answer for own in results for answer in own or ()]
    control = _acts_control(answers, tasks[0].place, reading)
    has_spans = any("start" in value for _, value in answers)
    for task, own in zip(tasks, results, strict=True):
        data = checked_object(task.fields.get("data"), "data", task.place)
        if paragraphs := _paragraphs(data, reading):
            conversations.append(Conversation(task, paragraphs, own or []))
            continue
        row = {"id": task.fields.get("id", task.default_id)}
        row |= {"text": next(iter(data.values()))} if len(data) == 1 else data
        if reading.labels:
            lists = [value["choices"] or [] for name, value in own or () if name == control]
            chosen = [act for each in lists for act in checked_list(each, "choices", task.place)]
            row[columns.name("acts")] = None if own is None else chosen
        if has_spans:
            row[columns.name("slots")] = [value for _, value in own or () if "labels" in value]
        yield task._replace(fields=row)
    yield from paragraph_rows(conversations, control, reading)


def _results(task: JsonRecord) -> _Results | None:
    """The answers of the ground truth, or else of the last annotation that still stands."""

    def objects(listed: object, name: str) -> list[Fields]:
        items = checked_list(listed or [], f"the list of {name}s", task.place)
        return [checked_object(each, f"one {name}", task.place) for each in items]

    done = [
        each
        for each in objects(first_of(task.fields, *_ANNOTATIONS), "annotation")
        if not each.get("was_cancelled") and each.get("last_action") != "rejected"
    ]
    if not done:
        return None
    chosen = ([each for each in done if each.get("ground_truth")] or done)[-1]
    return [
        (str(each.get("from_name")), _value(each.get("value") or {}, task.place))
        for each in objects(chosen.get("result"), "result")
    ]


def _value(given: object, place: str) -> Fields:
    """Its `choices` are the labels of a whole turn, and may be paths through a taxonomy."""
    value = dict(checked_object(given, "a result's value", place))
    is_of_a_slot = "start" in value and "startOffset" not in value
    return value | {"choices": None if is_of_a_slot else first_of(value, "taxonomy", "choices")}


def _acts_control(answers: _Results, place: str, reading: Reading) -> str:
    """The name of the control whose choices are the intents, or an empty one."""
    names = list(dict.fromkeys(name for name, value in answers if value["choices"]))
    wanted = reading.options.columns.name("acts")
    if len(names) > 1 and wanted not in names:
        raise InputError(
            f"{place}: each of {', '.join(map(shown, names))} could be the labels. "
            f"To choose, {hints.column('acts', *names)}."
        )
    return wanted if wanted in names else "".join(names)


def _paragraphs(data: Fields, reading: Reading) -> Any:
    """Beside a text of the task's own, a list of objects is only an aid to the annotator."""
    texts = [key for key, value in data.items() if isinstance(value, str)]
    has_text = "text" in recognized(texts, reading.options.columns)
    for value in data.values():
        items = value if isinstance(value, list) else []
        if items and all(isinstance(e, Mapping) and ("text" in e or not has_text) for e in items):
            return items
    return None

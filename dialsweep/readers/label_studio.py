"""Label Studio's JSON export. Its JSON-MIN, CSV and CoNLL exports need no reader of their own."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dialsweep.core.dialogue import Dialogue
from dialsweep.messages.errors import InputError
from dialsweep.readers import hints
from dialsweep.readers.keys import (
    Fields,
    JsonRecord,
    checked_list,
    checked_object,
    first_of,
    required,
)
from dialsweep.readers.reading import Reading
from dialsweep.readers.rows import record_rows
from dialsweep.readers.table import Table
from dialsweep.readers.values import checked_name, shown

_ANNOTATIONS = ("annotations", "completions")


class _Result(NamedTuple):
    """One answer to one control of the labelling form."""

    control: str
    value: Fields


def is_task(fields: Fields) -> bool:
    is_exported = any(isinstance(fields.get(key), list) for key in (*_ANNOTATIONS, "predictions"))
    is_alone = fields.keys() <= {"id", "data"}
    is_ours = any(key in fields for key in ("turns", "messages", "text"))
    return isinstance(fields.get("data"), Mapping) and (is_exported or is_alone) and not is_ours


def dialogues(tasks: Sequence[JsonRecord], table: Table, reading: Reading) -> Iterator[Dialogue]:
    """A task is one turn, or a dialogue if it is shown as paragraphs. Predictions are not read."""
    results = [_results(task, reading) if reading.labels else None for task in tasks]
    control = _acts_control(results, tasks[0].place, reading)
    has_spans = any("start" in each.value for own in results for each in own or ())
    rows = (
        row
        for task, own in zip(tasks, results, strict=True)
        for row in _rows(task, own, control, has_spans, reading)
    )
    return table.add_file(record_rows(rows, reading))


def _results(task: JsonRecord, reading: Reading) -> list[_Result] | None:
    """The answers of the ground truth, or else of the last annotation that was not skipped."""
    place = task.place
    listed = checked_list(first_of(task.fields, *_ANNOTATIONS) or [], "annotations", place)
    annotations = [checked_object(each, "an annotation", place) for each in listed]
    done = [each for each in annotations if not each.get("was_cancelled")]
    answers = [
        [
            _Result(
                str(checked_object(each, "a result", place).get("from_name")),
                checked_object(each.get("value") or {}, "a result's value", place),
            )
            for each in checked_list(annotation.get("result") or [], "result", place)
        ]
        for annotation in [each for each in done if each.get("ground_truth")] or done
    ]
    if len({tuple(sorted(map(_compared, each))) for each in answers}) > 1:
        problem = (
            "this task's annotations disagree, and later ones may too. The last of each is read: "
            "mark another as the ground truth to have that one read."
        )
        reading.warn(place, problem, kind="annotations")
    return answers[-1] if answers else None


def _compared(result: _Result) -> str:
    return json.dumps(result, sort_keys=True, default=str)


def _acts_control(results: Sequence[list[_Result] | None], place: str, reading: Reading) -> str:
    """The name of the control whose choices are the acts, or an empty one."""
    names = list(
        dict.fromkeys(each.control for own in results for each in own or () if _choices(each.value))
    )
    wanted = reading.options.columns.name("acts")
    if len(names) > 1 and wanted not in names:
        raise InputError(
            f"{place}: each of {', '.join(map(shown, names))} could be the labels. "
            + hints.add_one_of(*(hints.spelt(hints.column("acts", name)) for name in names))
        )
    return wanted if wanted in names else "".join(names)


def _choices(value: Fields) -> Any:
    """The labels of a whole text. Of a path through a taxonomy, the last step is the label."""
    paths = value.get("taxonomy")
    if isinstance(paths, list):
        return [path[-1] if isinstance(path, list) and path else path for path in paths]
    return None if "start" in value and "startOffset" not in value else value.get("choices")


def _rows(
    task: JsonRecord, results: list[_Result] | None, control: str, has_spans: bool, reading: Reading
) -> Iterator[JsonRecord]:
    data = dict(checked_object(required(task.fields, task.place, "data"), "data", task.place))
    name = task.fields.get("id", task.default_id)
    paragraphs = next((each for each in data.values() if _are_paragraphs(each)), None)
    if paragraphs:
        yield from _paragraph_rows(task, name, paragraphs, results or [], control, reading)
        return
    if len(data) == 1:
        data = {"text": next(iter(data.values()))}
    acts = None
    if results is not None:
        acts = [act for each in results if each.control == control for act in _acts(each, task)]
    labels: dict[str, Any] = {reading.options.columns.name("acts"): acts}
    if has_spans:
        spans = [each.value for each in results or () if "labels" in each.value]
        labels[reading.options.columns.name("slots")] = spans
    yield task._replace(fields={"id": name, **data, **(labels if reading.labels else {})})


def _acts(result: _Result, task: JsonRecord) -> Sequence[Any]:
    return checked_list(_choices(result.value) or [], "choices", task.place)


def _are_paragraphs(value: object) -> bool:
    items = value if isinstance(value, list) else []
    return bool(items) and all(isinstance(each, Mapping) and "text" in each for each in items)


def _paragraph_rows(
    task: JsonRecord,
    name: object,
    paragraphs: Sequence[Fields],
    results: list[_Result],
    control: str,
    reading: Reading,
) -> Iterator[JsonRecord]:
    """A label over a whole paragraph is an act, and one over a part of it is a slot."""
    acts, slots = defaultdict[int, list[Any]](list), defaultdict[int, list[Any]](list)
    for result in results:
        value = result.value
        if "startOffset" not in value:
            if _choices(value):
                problem = "a choice for a whole dialogue is not read. Label its paragraphs."
                reading.warn(task.place, problem)
            continue
        first, last = (_paragraph(value, key, len(paragraphs), task) for key in ("start", "end"))
        labels = checked_list(value.get("paragraphlabels") or [], "paragraphlabels", task.place)
        text = str(paragraphs[first]["text"])
        is_whole = first != last or str(value.get("text", text)).strip() == text.strip()
        for at in range(first, last + 1):
            acts[at] += _acts(result, task) if result.control == control else []
            acts[at] += labels if is_whole else []
        if labels and not is_whole:
            span = {"start": value["startOffset"], "end": value.get("endOffset")}
            slots[first].append(span | {"text": value.get("text"), "labels": list(labels)})
    columns = reading.options.columns
    for at, paragraph in enumerate(paragraphs):
        labeled = {columns.name("acts"): acts.get(at), columns.name("slots"): slots.get(at)}
        fields = {"dialogue_id": name, **paragraph, **(labeled if reading.labels else {})}
        yield JsonRecord(fields, f"{task.place}, paragraph {at}", task.default_id)


def _paragraph(value: Fields, key: str, count: int, task: JsonRecord) -> int:
    given = checked_name(required(value, task.place, key), key, task.place)
    if not (given.isdecimal() and len(given) < 10 and int(given) < count):
        raise InputError(
            f"{task.place}: a label is on paragraph {shown(given)}, and the task has {count}. "
            "Export the project again."
        )
    return int(given)

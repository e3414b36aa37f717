"""Label Studio's paragraphs, which are the turns of a dialogue.

An export lacks the labelling form. So it says neither which keys hold the text and the speaker,
nor whether a label is an intent or a slot, and both are found from all of its tasks together.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dialsweep.messages.errors import InputError
from dialsweep.readers.columns import recognized
from dialsweep.readers.keys import Fields, JsonRecord, checked_list, required
from dialsweep.readers.options import Columns
from dialsweep.readers.reading import Reading
from dialsweep.readers.spans import checked_offset
from dialsweep.readers.values import checked_name, label_path, shown

_WORD = re.compile(r"[\u3040-\u9fff]|\w+")
_WHOLE_FOR_A_PART = 4
"""A slot may fill a short answer this many times as often as it marks a part of a turn."""


class _Region(NamedTuple):
    """One label on one paragraph."""

    paragraph: int
    control: str
    label: str
    span: Fields
    is_part: bool
    """Whether the paragraph has a word outside the region."""
    is_phrase: bool
    """Whether it has several words."""


class Conversation(NamedTuple):
    """A task, its paragraphs, and the control and the value of each answer."""

    task: JsonRecord
    paragraphs: Sequence[Fields]
    results: Sequence[tuple[str, Fields]]


def paragraph_rows(
    conversations: Sequence[Conversation], choices: str, reading: Reading
) -> Iterator[JsonRecord]:
    """`choices` names the control whose choices for a region are intents."""
    columns = reading.options.columns
    text, names = _own_keys([part for each in conversations for part in each.paragraphs], columns)
    regions = [list(_regions(each, text, choices, reading)) for each in conversations]
    slot_kinds = _slot_kinds([region for own in regions for region in own], columns)
    for (task, paragraphs, _), own in zip(conversations, regions, strict=True):
        acts, slots = defaultdict[int, list[Any]](list), defaultdict[int, list[Any]](list)
        for region in own:
            is_slot = region.control != choices and (region.control, region.label) in slot_kinds
            acts[region.paragraph] += [] if is_slot else [region.label]
            slots[region.paragraph] += [{**region.span, "label": region.label}] if is_slot else []
        for at, paragraph in enumerate(paragraphs):
            fields = {"dialogue_id": task.fields.get("id", task.default_id)}
            fields |= {names.get(key, key): value for key, value in paragraph.items()}
            if reading.labels:
                fields |= {columns.name("acts"): acts.get(at), columns.name("slots"): slots.get(at)}
            yield JsonRecord(fields, f"{task.place}, paragraph {at}", task.default_id)


def _own_keys(paragraphs: Sequence[Fields], columns: Columns) -> tuple[str, dict[str, str]]:
    """The key of the text, and our names for the `textKey` and `nameKey` that a form chose."""
    lengths: Counter[str] = Counter()
    for pair in {item for each in paragraphs for item in each.items() if isinstance(item[1], str)}:
        lengths[pair[0]] += len(pair[1])
    kinds = {key: recognized([key], columns) for key in sorted(lengths)}
    usual = [key for key in kinds if "text" in kinds[key]] or list(kinds)
    text = next((key for key in (columns.text, "text") if key in kinds), None)
    text = text or max(usual, key=lengths.__getitem__, default="text")
    names = {text: columns.text}
    if len(kinds) == 2 and columns.speaker:
        names |= {key: columns.speaker for key in kinds if key != text and not kinds[key]}
    return text, names


def _regions(
    conversation: Conversation, text_key: str, choices: str, reading: Reading
) -> Iterator[_Region]:
    task, paragraphs, results = conversation
    for control, value in results:
        given = value.get("choices") if control == choices else value.get("paragraphlabels")
        labels = checked_list(given or [], "labels", task.place)
        if labels and "startOffset" not in value:
            reading.warn(task.place, "a choice for a whole dialogue is not read. Label its turns.")
        elif labels:
            first, last = (_index(value, key, len(paragraphs), task) for key in ("start", "end"))
            for at in range(first, last + 1):
                text = str(paragraphs[at].get(text_key))
                start = checked_offset(value, "startOffset", task.place) if at == first else 0
                end = checked_offset(value, "endOffset", task.place) if at == last else len(text)
                quoted = value.get("text") if first == last else None
                words = len(_WORD.findall(str(quoted or text[start:end])))
                span = {"start": start, "end": end, "text": quoted}
                # A triple click selects up to the start of the next paragraph.
                for label in labels if start < end else ():
                    name = label_path(label, task.place)
                    is_part = words < len(_WORD.findall(text))
                    yield _Region(at, control, name, span, is_part, words > 1)


def _slot_kinds(regions: Sequence[_Region], columns: Columns) -> set[tuple[str, str]]:
    """The controls and labels that mark slots. Of several controls, each is of one kind."""
    by_control = len({region.control for region in regions}) > 1
    votes: Counter[str] = Counter()
    for region in regions:
        vote = _WHOLE_FOR_A_PART if region.is_part else -region.is_phrase
        votes[region.control if by_control else region.label] += vote
    return {
        (control, label)
        for _, control, label, *_ in regions
        if control == columns.slots
        or (control != columns.acts and votes[control if by_control else label] > 0)
    }


def _index(value: Fields, key: str, count: int, task: JsonRecord) -> int:
    given = checked_name(required(value, task.place, key), key, task.place)
    if not (given.isdecimal() and len(given) < 10 and int(given) < count):
        raise InputError(f"{task.place}: a label is on paragraph {shown(given)} of {count}.")
    return int(given)

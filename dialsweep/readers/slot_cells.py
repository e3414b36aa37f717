"""The slots in a table's cell: tags, spans as annotation tools export them, or marked text."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dialsweep.core.dialogue import ABSENT, Slot
from dialsweep.messages.errors import InputError
from dialsweep.readers.cells import cell_text, printed_value
from dialsweep.readers.keys import Fields, first_of
from dialsweep.readers.markup import label_with_role, looks_broken, marked_slots
from dialsweep.readers.spans import checked_offset
from dialsweep.readers.tags import Span, tagged_slots, word_spans
from dialsweep.readers.values import NO_ACT, canonical_value, checked_label, shown
from dialsweep.serving.standalone import cuts_word

_TAG = re.compile(r"O|[BI]-.+")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_MOST_DRIFT = 20  # characters
_LABEL_KEYS = ("label", "labels", "entity", "slot", "type", "name")


def holds_slots(column: Sequence[object]) -> bool:
    """Spans are plain to see. Tags count if most cells have them."""
    return any(map(_holds_spans, column)) or 2 * sum(map(_holds_tags, column)) > len(column)


def _holds_spans(cell: object) -> bool:
    """Whether a cell is plainly a list of spans, whatever its column is called."""
    if isinstance(cell, str) and cell.startswith("["):
        cell = printed_value(cell)
    if not (isinstance(cell, list | tuple) and cell):
        return False
    if isinstance(first := cell[0], Mapping):
        has_start = "start" in first or "start_offset" in first
        return has_start and any(key in first for key in _LABEL_KEYS)
    return isinstance(first, list | tuple) and [type(each) for each in first] == [int, int, str]


def _holds_tags(cell: object) -> bool:
    """Whether a cell plainly has one tag for each of several words."""
    if isinstance(cell, str):
        cell = printed_value(cell) if cell.startswith("[") else cell.split()
    if not isinstance(cell, list | tuple) or len(cell) < 2:
        return False
    return 2 * sum(isinstance(tag, str) and bool(_TAG.fullmatch(tag)) for tag in cell) > len(cell)


def cell_slots(
    cell: object, text: str, words: Sequence[Span] | None, place: str
) -> tuple[Slot, ...] | None:
    """`words` is given where the file has split the text itself. None says that a value has no
    offsets, and could mean several places.
    """
    if not isinstance(cell, list | tuple | Mapping):
        written = cell_text(cell, "slots", place).strip()
        if written in ("", NO_ACT):
            return ()
        if (marked := _marked_copy(written, text, place)) is not None:
            return marked
        if written[0] not in "[{" and looks_broken(written):  # or its words would pass for tags
            raise _not_slots(written, place)
        cell = printed_value(written) if written[0] in "[{" else written.split()
    if isinstance(cell, Mapping):
        cell = [
            {"label": name, "value": value}
            for name, values in cell.items()
            for value in (values if isinstance(values, list) else [values])
            if value not in (None, "")
        ]
    if not isinstance(cell, list | tuple):
        raise _not_slots(written, place)
    if cell and all(isinstance(tag, str | int) for tag in cell):
        tags = [str(tag).strip() for tag in cell]
        checked = [tag and checked_label(tag, "a tag", place) for tag in tags]
        return tagged_slots(text, word_spans(text, len(tags), place, words), checked, place)
    choices = [each for given in cell for each in _span_slots(given, text, place)]
    if any(len(each) > choices.count(each) for each in choices if len(each) > 1):
        return None
    slots = (slot for each in choices for slot in each)
    return tuple(sorted(dict.fromkeys(slots), key=lambda slot: slot.start))


def _not_slots(cell: object, place: str) -> InputError:
    return InputError(
        f"{place}: {shown(cell)} is not a slot. Give a tag for each word (O O B-city), the text "
        'again with [Oslo](city), or spans like [{"label": "city", "start": 7, "end": 11}].'
    )


def _marked_copy(written: str, text: str, place: str) -> tuple[Slot, ...] | None:
    with suppress(InputError):
        plain, slots = marked_slots(written, place)
        if plain == text.strip() and (slots or not set(plain.split()) <= {"O", "o"}):
            shift = len(text) - len(text.lstrip())
            return tuple(replace(s, start=s.start + shift, end=s.end + shift) for s in slots)
    return None


def _span_slots(given: Any, text: str, place: str) -> list[list[Slot]]:
    """For each label of a span, the slots that it could mean."""
    if isinstance(given, Slot):
        return [[given]]
    if isinstance(given, list | tuple) and len(given) == 3:
        given = dict(zip(("start_offset", "end_offset", "label"), given, strict=True))
    if not isinstance(given, Mapping) or not (labels := first_of(given, *_LABEL_KEYS)):
        raise _not_slots(given, place)
    spans, value = _spans(given, text, place), canonical_value(given.get("value"))
    return [
        [Slot(label_with_role(label, given.get("role"), place), *span, value) for span in spans]
        for label in (labels if isinstance(labels, list) else [labels])
    ]


def _spans(given: Fields, text: str, place: str) -> list[Span]:
    """Tools that run in a browser may count an emoji as two. The quoted text decides, if any."""
    # doccano's offsets are `start_offset` or a triple, and count UTF-16 units.
    suffix = "_offset" if given.get("start_offset") is not None else ""
    value = first_of(given, "text", "value")
    if given.get(f"start{suffix}") is None and value not in (None, ""):
        return _occurrences(cell_text(value, "a slot's value", place).strip() or str(value), text)
    start, end = (checked_offset(given, key + suffix, place) for key in ("start", "end"))
    astral = [match.start() + before for before, match in enumerate(_ASTRAL.finditer(text))]
    converted = start - bisect_left(astral, start), end - bisect_left(astral, end)
    spans = [converted, (start, end)] if suffix else [(start, end), converted]
    if isinstance(quoted := given.get("text"), str) and quoted:
        # Offsets also drift where line breaks were converted after the text was labelled.
        starts = range(max(start - _MOST_DRIFT, 0), start + _MOST_DRIFT + 1)
        spans += [(at, at + len(quoted)) for at in sorted(starts, key=lambda at: abs(at - start))]
        return [max(spans, key=lambda s: s[1] - s[0] == len(quoted) and text[slice(*s)] == quoted)]
    return [max(spans, key=lambda span: _is_whole(span, text)) if suffix else spans[0]]


def _is_whole(span: Span, text: str) -> bool:
    """Whether a span covers whole words, with no white space at its ends."""
    value, is_cut = text[slice(*span)], any(cuts_word(text, at) for at in span)
    return span[1] <= len(text) and value == value.strip() and not is_cut


def _occurrences(value: str, text: str) -> list[Span]:
    """Where a value stands as whole words: as it is written, or else in any letter case."""
    for flags in (re.NOFLAG, re.IGNORECASE):
        found = (each.span() for each in re.finditer(re.escape(value), text, flags))
        if whole := [span for span in found if _is_whole(span, text)]:
            return whole
    return [(ABSENT, ABSENT)]

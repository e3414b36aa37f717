"""Slots that are marked inside the text, as Rasa writes them: `to [Oslo](city)`."""

import json
import re
from collections.abc import Mapping
from typing import Any

from dialsweep.core.dialogue import Slot
from dialsweep.messages.errors import InputError
from dialsweep.readers.values import canonical_value, checked_label, shown

# No part may hold its own opening bracket, which keeps the search linear.
_MARK = re.compile(
    r"""\[(?P<value>[^\[\]]+)\]
    (?: \((?P<label>[^\[():]+)(?P<synonym>:[^\[)]*)?\)
      | (?P<objects> \{[^{}]*\} | \[\s*\{[^\[\]]*\}\s*\] ) )""",
    re.VERBOSE,
)
# Two brackets that touch, or a pair that does not match: `[Oslo] (city)`, `[Oslo(city)`.
_SLIP = re.compile(r"[\])）]\s?[\[({（]|\[[^\[\]()]{1,100}[()]|\][\w.-]{1,60}\)")


def label_with_role(label: object, role: object, place: str) -> str:
    """A role makes a slot of its own, as in `city.departure`."""
    name = checked_label(label, "a slot's label", place)
    return f"{name}.{checked_label(role, 'a role', place)}" if role else name


def marked_slots(marked: str, place: str) -> tuple[str, tuple[Slot, ...]]:
    """Returns the plain text and its slots. Groups are dropped, and links are text."""
    pieces, slots, done, length = [], [], 0, 0
    for mark in _MARK.finditer(marked):
        if (mark["synonym"] or "").startswith("://") or mark["label"] == "mailto":
            continue
        pieces += [marked[done : mark.start()], mark["value"]]
        start = length + mark.start() - done
        done, length = mark.end(), start + len(mark["value"])
        slots += [Slot(label, start, length, value) for label, value in _labels(mark, place)]
    return "".join([*pieces, marked[done:]]), tuple(slots)


def looks_broken(marked: str) -> bool:
    """Whether the remains of a mark stand among the whole marks and the links."""
    return bool(_SLIP.search(_MARK.sub(" . ", marked)))


def _labels(mark: re.Match[str], place: str) -> list[tuple[str, str | None]]:
    """Each label of a mark, with the value that it gives."""
    if mark["label"]:
        value = canonical_value((mark["synonym"] or "")[1:])
        return [(label_with_role(mark["label"], None, place), value)]
    try:
        parsed: Any = json.loads(mark["objects"])
    except (ValueError, RecursionError):
        parsed = None
    objects = parsed if isinstance(parsed, list) else [parsed]
    if not all(isinstance(each, Mapping) and each.get("entity") for each in objects):
        raise InputError(
            f"{place}: {shown(mark[0])} is not a whole slot. Write [Oslo](city), or "
            '[Oslo]{"entity": "city", "role": "departure"}.'
        )
    return [
        (
            label_with_role(each["entity"], each.get("role"), place),
            canonical_value(each.get("value")),
        )
        for each in objects
    ]

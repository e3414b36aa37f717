"""The rules for a single value, which every format that users write shares."""

import json
import re
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import printable

NO_ACT = "-"
"""Stands in a table for a turn that is labelled, and has no act."""

REJECTED = ("reject", "ignore")
"""The values of `answer` with which Prodigy says that the labels are not right."""

_ESCAPE = re.compile(r"\\u(00[0189][0-9a-f]|007f|202[a-e]|206[6-9])")
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 70
_SHORT.maxlevel = 2


def shown(value: object) -> str:
    """A value as a message quotes it, cut short if it is long."""
    return _SHORT.repr(value)


def checked_text(value: object, name: str, place: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{place}: {name} is {shown(value)}. Write it as text, in quotes.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{place}: {name} holds {value[error.start]!a} at character {error.start}, a lone "
            "surrogate. It is often half of an emoji that was cut in two: remove it."
        ) from None
    return value


def checked_name(value: object, name: str, place: str) -> str:
    """An id, a speaker or a label, for which a whole number will do as well."""
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    if text := checked_text(value, name, place).strip():
        return text
    raise InputError(f"{place}: {name} is blank. Fill it in.")


def escaped_label(label: str) -> str:
    """A label for people to copy, with its control characters spelt out."""
    return printable(label).replace("\t", "\\u0009").replace("\n", "\\u000a")


def checked_label(value: object, name: str, place: str) -> str:
    """A label as it was written. One that was copied from `escaped_label` is the same label."""
    if isinstance(value, str):
        value = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
    return checked_name(value, name, place)


def distinct(acts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(acts)))


class Flags(tuple[str, ...]):
    """A list of zeros and ones in the place of labels, until `numbered_labels` has settled it."""


def checked_acts(value: object, separator: str, place: str) -> tuple[str, ...] | None:
    """Reads a list of labels, or labels joined by `separator`. Nothing at all is unlabelled.

    The items of a list are split too, but only by a separator that the user chose.
    """
    if isinstance(value, list | tuple):
        if len(value) > 1 and all(each in (0, 1) for each in value):
            return Flags(str(int(each)) for each in value)
        acts = [label_path(each, place) for each in value]
        if separator != "|":
            acts = [part for act in acts for part in _split(act, separator)]
    elif value is None or (isinstance(value, str) and not value.strip()):
        return None
    else:
        acts = _split(checked_label(value, "the label", place), separator)
    if not any(acts) and value:
        return None
    return distinct(act for act in acts if act not in ("", NO_ACT))


def label_path(item: object, place: str) -> str:
    """One label. A list is a path through a taxonomy, whose last step alone may be ambiguous."""
    steps = item if isinstance(item, list) else [item]
    return " > ".join(checked_label(step, "a label", place) for step in steps if step != "")


def _split(joined: str, separator: str) -> list[str]:
    return [act.strip() for act in re.split(re.escape(separator), joined, flags=re.IGNORECASE)]


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy's arrays and numbers
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else str(value)


def json_value(value: object, place: str) -> Any:
    """A value of any type as one that JSON can hold. Times become text, and NaN becomes null."""
    if value is None or isinstance(value, str | int):
        return value
    try:
        written = json.dumps(value, default=_plain, skipkeys=True)
        return json.loads(written, parse_constant=lambda _: None)
    except (RecursionError, ValueError):
        raise InputError(f"{place}: a value is nested too deeply. Remove it.") from None


def canonical_value(given: object) -> str | None:
    """A slot's `value`. One that is neither text nor a number, such as a parsed date, is left."""
    is_plain = type(given) in (str, int, float)
    return str(given).strip().encode(errors="replace").decode() or None if is_plain else None

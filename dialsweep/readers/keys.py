"""Looks up the keys of the JSON objects that users write."""

from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any, NamedTuple

from dialsweep.messages.errors import InputError
from dialsweep.readers.options import plain_name
from dialsweep.readers.values import shown

Fields = Mapping[str, Any]


class JsonRecord(NamedTuple):
    """One object of a file: a whole dialogue, or one row of a table."""

    fields: Fields
    place: str
    default_id: str


def checked_object(value: object, name: str, place: str) -> Fields:
    if not isinstance(value, Mapping):
        raise InputError(f"{place}: {name} is {shown(value)}. Write it as an object, in {{...}}.")
    return value


def checked_list(value: object, name: str, place: str) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise InputError(f"{place}: {name} is {shown(value)}. Write it as a list, in [...].")
    return value


def first_of(fields: Fields, *keys: str) -> Any:
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def required(fields: Fields, place: str, *keys: str) -> Any:
    value = first_of(fields, *keys)
    if value is None:
        if any(key in fields for key in keys):
            raise InputError(f"{place}: {keys[0]!r} is null. Give it a value.")
        raise InputError(f"{place}: no {keys[0]!r} among the keys {shown(list(fields))}. Add it.")
    return value


def annotation(fields: Fields, place: str, *keys: str) -> Any:
    """An optional key whose absence means "unlabelled", so that a misspelling must not pass."""
    if any(key in fields for key in keys):
        return first_of(fields, *keys)
    for given in fields:
        for key in keys:
            if _is_misspelling(str(given), key):
                raise InputError(f"{place}: unknown key {given!r}. Did you mean {key!r}?")
    return None


@lru_cache(maxsize=4096)
def _is_misspelling(given: str, key: str) -> bool:
    given, key = plain_name(given), plain_name(key)
    one_slip = 1 - 1 / max(len(key), 1)
    return given[:1] == key[:1] and SequenceMatcher(None, given, key).ratio() >= one_slip

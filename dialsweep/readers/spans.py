"""Slots, predicates and arguments. Spans are kept as given, even outside their text."""

from collections.abc import Iterator

from dialsweep.core.dialogue import Argument, Predicate, Slot
from dialsweep.messages.errors import InputError
from dialsweep.readers.keys import Fields, annotation, checked_list, checked_object, required
from dialsweep.readers.reading import Reading
from dialsweep.readers.values import canonical_value, checked_label, shown

MAX_OFFSET = 2**31 - 1  # shards store offsets in 32 bits


def parse_slots(turn: Fields, place: str) -> tuple[Slot, ...]:
    listed = annotation(turn, place, "slots")
    return tuple(
        Slot(
            checked_label(required(slot, at, "label"), "the label", at),
            *_span(slot, at),
            canonical_value(slot.get("value")),
        )
        for slot, at in _objects(listed, "slot", place)
    )


def parse_predicates(turn: Fields, reading: Reading, place: str) -> tuple[Predicate, ...]:
    listed = annotation(turn, place, "predicates")
    return tuple(
        Predicate(
            *_span(predicate, at), _arguments(predicate, reading, at) if reading.labels else None
        )
        for predicate, at in _objects(listed, "predicate", place)
    )


def _arguments(predicate: Fields, reading: Reading, place: str) -> tuple[Argument, ...] | None:
    listed = annotation(predicate, place, "arguments")
    if listed is None:
        return None
    return tuple(_argument(each, reading, at) for each, at in _objects(listed, "argument", place))


def _argument(fields: Fields, reading: Reading, place: str) -> Argument:
    role = checked_label(required(fields, place, "role"), "the role", place)
    if fields.get("speaker") is None:
        return Argument(role, checked_offset(fields, "turn", place), *_span(fields, place))
    if fields.get("start") is not None:
        raise InputError(f"{place}: it has both a speaker and a span. Keep one of them.")
    return Argument(role, speaker=reading.side(fields["speaker"], place))


def _objects(listed: object, name: str, place: str) -> Iterator[tuple[Fields, str]]:
    if listed is not None:
        for index, each in enumerate(checked_list(listed, f"{name}s", place)):
            at = f"{place}.{name}s[{index}]"
            yield checked_object(each, f"the {name}", at), at


def _span(fields: Fields, place: str) -> tuple[int, int]:
    return checked_offset(fields, "start", place), checked_offset(fields, "end", place)


def checked_offset(fields: Fields, key: str, place: str) -> int:
    value = required(fields, place, key)
    if type(value) in (int, float) and abs(value) <= MAX_OFFSET and value == int(value):
        return int(value)
    raise InputError(f"{place}: {key} is {shown(value)}, not a whole number up to {MAX_OFFSET:,}.")

"""One dialogue as a JSON object: dialsweep's own format, or a chat log."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from dialsweep.dialogue import Dialogue, Turn
from dialsweep.errors import InputError
from dialsweep.files import write_file
from dialsweep.prepare.readers import chat
from dialsweep.prepare.readers.keys import (
    Fields,
    annotation,
    checked_list,
    checked_object,
    first_of,
    required,
)
from dialsweep.prepare.readers.limits import MAX_TURNS
from dialsweep.prepare.readers.options import ReadOptions
from dialsweep.prepare.readers.spans import parse_predicates, parse_slots
from dialsweep.prepare.readers.values import (
    checked_acts,
    checked_name,
    checked_speaker,
    checked_text,
    shown,
)

log = logging.getLogger(__name__)

TURN_LISTS = ("turns", "messages")


class Record(NamedTuple):
    fields: Fields
    place: str
    default_id: str


def parse_dialogue(
    fields: Mapping[str, Any], options: ReadOptions, place: str, *, labels: bool = True
) -> Dialogue:
    """Checks one native or chat-log object. Without an id of its own, its id is `place`."""
    record = Record(checked_object(fields, "the dialogue", place), place, place)
    dialogue = _dialogue(record, options, labels)
    if not dialogue.turns:
        raise InputError(f"{place}: the dialogue has no turns. Give it at least one.")
    return dialogue


def parse_records(
    records: Iterable[Record], options: ReadOptions, *, labels: bool
) -> Iterator[Dialogue]:
    """Raw logs hold conversations in which nothing was said, and one must not stop a file."""
    empty, first = 0, ""
    for record in records:
        dialogue = _dialogue(record, options, labels)
        if dialogue.turns:
            yield dialogue
        else:
            empty, first = empty + 1, first or record.place
    if empty:
        log.warning("Dialogues left out for having no turns: %d, the first at %s.", empty, first)


def write_dialogues(path: Path, dialogues: Iterable[Dialogue]) -> None:
    lines = (json.dumps(dialogue.to_json(), ensure_ascii=False) + "\n" for dialogue in dialogues)
    write_file(path, b"".join(line.encode() for line in lines))


def _dialogue(record: Record, options: ReadOptions, labels: bool) -> Dialogue:
    fields, place, default_id = record
    given = first_of(fields, "id", options.columns.dialogue_id, "dialogue_id", "conversation_id")
    return Dialogue(
        checked_name(default_id if given in (None, "") else given, "the id", place),
        tuple(_turn(turn, options, at, labels) for turn, at in _turns(fields, options, place)),
    )


def _turns(fields: Fields, options: ReadOptions, place: str) -> Iterable[tuple[Fields, str]]:
    key = next((key for key in TURN_LISTS if fields.get(key) is not None), None)
    if key is None:
        raise InputError(
            f"{place}: no 'turns' or 'messages' among the keys {shown(list(fields))}. A dialogue "
            'looks like {"id": "d1", "turns": [{"speaker": "user", "text": "Hello"}]}.'
        )
    listed = checked_list(fields[key], key, place)
    if len(listed) > MAX_TURNS:
        raise InputError(
            f"{place}: the dialogue has {len(listed):,} turns, and the limit is {MAX_TURNS:,}. "
            "Split it into shorter dialogues."
        )
    places = (f"{place}, {key}[{index}]" for index in range(len(listed)))
    turns = [(checked_object(t, "the turn", at), at) for t, at in zip(listed, places, strict=True)]
    is_log = key == "messages" and any("role" in turn for turn, _ in turns)
    return chat.spoken(turns, options) if is_log else turns


def _turn(fields: Fields, options: ReadOptions, place: str, labels: bool) -> Turn:
    columns, speakers = options.columns, options.speakers
    return Turn(
        checked_speaker(required(fields, place, columns.speaker, "speaker"), speakers, place),
        checked_text(required(fields, place, columns.text, "text"), "the text", place),
        checked_acts(
            annotation(fields, place, columns.acts, "acts"), options.label_separator, place
        )
        if labels
        else None,
        parse_slots(fields, place) if labels else (),
        parse_predicates(fields, speakers, place, labels=labels),
    )

"""One dialogue as a JSON object: dialsweep's own format, or a chat log."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dialsweep.core.dialogue import Dialogue, Slot, Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers import chat
from dialsweep.readers.keys import (
    Fields,
    JsonRecord,
    annotation,
    checked_list,
    checked_object,
    required,
)
from dialsweep.readers.reading import MAX_TURNS, Reading
from dialsweep.readers.slot_cells import cell_slots
from dialsweep.readers.spans import parse_predicates, parse_slots
from dialsweep.readers.values import REJECTED, checked_acts, checked_name, checked_text, shown
from dialsweep.storage.files import write_file


def write_dialogues(path: Path, dialogues: Iterable[Dialogue]) -> None:
    lines = (json.dumps(dialogue.to_json(), ensure_ascii=False) + "\n" for dialogue in dialogues)
    write_file(path, b"".join(line.encode() for line in lines))


def parse_record(record: JsonRecord, reading: Reading) -> Dialogue:
    fields, place, default_id = record
    id_keys = ("id", reading.options.columns.name("dialogue_id"), "dialogue_id", "conversation_id")
    id_key = next((key for key in id_keys if fields.get(key) is not None), "id")
    name = default_id if fields.get(id_key) in (None, "") else fields[id_key]
    key, listed, used = _listed_turns(fields, place)
    if len(listed) > MAX_TURNS:
        raise InputError(f"{place}: {len(listed):,} turns are past the limit of {MAX_TURNS:,}.")
    places = (f"{place}, {key}[{index}]" for index in range(len(listed)))
    turns = [(checked_object(t, "the turn", at), at) for t, at in zip(listed, places, strict=True)]
    in_log = _is_log(key, [turn for turn, _ in turns], reading)
    spoken = chat.spoken(turns, reading) if in_log else turns
    extra = (item for item in fields.items() if item[0] != id_key and item[0] not in used)
    dialogue = Dialogue(
        checked_name(name, "the id", place),
        tuple(_turn(turn, reading, at, in_log) for turn, at in spoken),
        reading.given(place, extra),
    )
    is_rejected = fields.get("answer") in REJECTED
    return dialogue.without_labels(keep_predicates=True) if is_rejected else dialogue


def turn_list_key(fields: Fields) -> str | None:
    """The key under which an object lists its turns, if it does."""
    for key in chat.TURN_LISTS:
        value = _as_objects(fields.get(key))
        if key in chat.OWN_LISTS and value is not None:
            return key
        if isinstance(value, list | tuple) and all(isinstance(each, Mapping) for each in value):
            return key
    return None


def _as_objects(value: Any) -> Any:
    """Older versions of `datasets` store a list of objects as one object of lists."""
    if not (isinstance(value, dict) and value and all(isinstance(v, list) for v in value.values())):
        return value
    if len({len(each) for each in value.values()}) > 1:
        return value
    return [dict(zip(value, each, strict=True)) for each in zip(*value.values(), strict=True)]


def _listed_turns(fields: Fields, place: str) -> tuple[str, list[Any], set[str]]:
    """Returns the list's name for use in places, its items, and the keys that gave them."""
    if (key := turn_list_key(fields)) is None:
        if chat.pair_keys(fields):
            return "messages", *chat.pair_messages(fields)
        raise InputError(
            f"{place}: no 'turns' or 'messages' among the keys {shown(list(fields))}. A dialogue "
            'looks like {"id": "d1", "turns": [{"speaker": "user", "text": "Hello"}]}.'
        )
    listed, used = list(checked_list(_as_objects(fields[key]), key, place)), {key}
    if key == "prompt":  # TRL keeps the last answer apart
        for answer in ("completion", "chosen"):
            if isinstance(fields.get(answer), list) and len(used) == 1:
                listed, used = listed + fields[answer], {key, answer}
    if key not in chat.OWN_LISTS and listed and all(map(chat.pair_keys, listed)):
        listed = [message for pair in listed for message in chat.pair_messages(pair)[0]]
    return key, listed, used


def _is_log(key: str, turns: list[Fields], reading: Reading) -> bool:
    """In a log, unlike in our own format, `system` is usually an instruction."""
    if key == "messages" and any("role" in turn for turn in turns):
        return True
    speaker = reading.options.columns.name("speaker") if key in chat.OWN_LISTS else "speaker"
    if any(speaker in turn or "speaker" in turn for turn in turns):
        return False
    return any(name in turn for turn in turns for name in (*chat.ROLE_KEYS, "parts"))


def _turn(fields: Fields, reading: Reading, place: str, in_log: bool) -> Turn:
    options, columns = reading.options, reading.options.columns
    keys = {key: columns.name(key) for key in ("speaker", "text", "acts", "slots")}
    has_speaker = in_log or columns.speaker is not False
    speaker = required(fields, place, keys["speaker"], "speaker") if has_speaker else "user"
    side = reading.side(speaker, place, in_log=in_log)
    text = checked_text(required(fields, place, keys["text"], "text"), "the text", place)
    acts = None
    slots: tuple[Slot, ...] | None = ()
    if reading.labels:
        given = annotation(fields, place, keys["acts"], "acts")
        acts = checked_acts(given, options.label_separator, place)
        if columns.slots and fields.get(columns.slots) is not None:
            slots = cell_slots(fields[columns.slots], text, None, place)
        else:
            slots = parse_slots(fields, place)
    read = {*keys, *keys.values(), "predicates"}
    extra = (item for item in fields.items() if item[0] not in read)
    turn = reading.turn(side, text, acts, slots, reading.given(place, extra, speaker))
    if reading.labels and acts is None and fields.get(keys["slots"], fields.get("slots")) == []:
        turn = replace(turn, slots_known=True)
    predicates = parse_predicates(fields, reading, place)
    return replace(turn, predicates=predicates) if predicates else turn

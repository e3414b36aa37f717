"""Tells what kind of objects a source holds, and hands them to the reader of that kind."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from dialsweep.core.dialogue import Dialogue
from dialsweep.messages.errors import InputError
from dialsweep.readers import chat, label_studio
from dialsweep.readers.columns import TURN_KEYS, named_columns, recognized
from dialsweep.readers.json_files import item_fields
from dialsweep.readers.keys import Fields, JsonRecord
from dialsweep.readers.native import parse_record, turn_list_key
from dialsweep.readers.numbered_labels import with_real_labels
from dialsweep.readers.options import Columns, ReadOptions
from dialsweep.readers.reading import SAMPLE_ROWS, Reading
from dialsweep.readers.rows import FileRow, record_rows
from dialsweep.readers.table import Table


def parse_dialogue(
    fields: Mapping[str, Any] | Sequence[Mapping[str, Any]] | str,
    options: ReadOptions,
    place: str,
    *,
    labels: bool = True,
    keep_given: bool = False,
) -> Dialogue:
    """Checks one dialogue, chat log or utterance. Without an id of its own, its id is `place`."""
    record = JsonRecord(item_fields(fields, "the dialogue", place), place, place)
    reading = Reading(options, labels=labels, keep_given=keep_given)
    found = list(Table(reading).dialogues([read_records(iter([record]), reading)]))
    if not found:
        raise InputError(f"{place}: the dialogue has no turns. Give it at least one.")
    reading.finish()
    return next(with_real_labels(iter(found), ()))


def read_records(records: Iterator[JsonRecord], reading: Reading) -> Iterator[FileRow | Dialogue]:
    """The first object tells whether they are tasks of Label Studio, rows, or whole dialogues."""
    if (first := next(records, None)) is None:
        return
    records = chain([first], records)
    if label_studio.is_task(first.fields):
        yield from record_rows(label_studio.task_rows(list(records), reading), reading)
    elif _holds_a_turn(first.fields, reading.options.columns):
        yield from record_rows(_as_our_labels(records), reading)
    else:
        for record in records:
            if (dialogue := parse_record(record, reading)).turns:
                yield dialogue
            else:  # raw logs hold conversations in which nothing was said
                reading.warn(record.place, "the dialogue has no turns, and is left out.")


def _holds_a_turn(fields: Fields, columns: Columns) -> bool:
    """Tells a table's row from a whole dialogue, also where either is badly formed."""
    keys = list(fields)
    named = named_columns(keys, columns)
    if any(isinstance(fields.get(key), list) for key in chat.OWN_LISTS):
        return False
    if named.keys() >= set(TURN_KEYS):
        return True
    if (key := turn_list_key(fields)) and (fields[key] or "text" not in named):
        return key in chat.OWN_LISTS and "text" in named
    found = recognized(keys, columns)
    if pair := chat.pair_keys(fields):
        # Labels, ids or names of the user's own make a table of what would be a single exchange.
        is_mapped = any(name in fields for key, name in columns if name != key)
        has_text = "text" in named and pair[0] != "instruction"
        return is_mapped or has_text or bool(found - {"text"})
    return "text" in found or not any(
        key in chat.OWN_LISTS
        or (isinstance(value, list) and any(isinstance(v, dict) for v in value))
        for key, value in fields.items()
    )


def _as_our_labels(records: Iterator[JsonRecord]) -> Iterator[JsonRecord]:
    """Two tools have their own ways to say what a text's labels are.

    doccano exports an empty list for a text that nobody has labelled yet, and Prodigy lists the
    chosen options under `accept`.
    """
    sample = list(islice(records, SAMPLE_ROWS))
    keys = {key for each in sample for key in each.fields}
    classes = "cats" if "cats" in keys else "label" if "Comments" in keys else None
    listed = [each.fields.get(classes) for each in sample] if classes else []
    has_classes = any(
        isinstance(each, list) and each and isinstance(each[0], str) for each in listed
    )
    for record in chain(sample, records):
        fields = record.fields
        if "accept" in fields and "answer" in fields and "label" not in keys:
            fields = {"label": fields["accept"], **fields}
        elif classes and has_classes and not (fields.get(classes) or fields.get("entities")):
            fields = {**fields, classes: None}
        yield record._replace(fields=fields)

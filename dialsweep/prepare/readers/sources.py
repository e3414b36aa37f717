"""Finds what a source names, and hands it to the reader of its format."""

from collections.abc import Iterator
from pathlib import Path

from dialsweep.dialogue import Dialogue
from dialsweep.errors import InputError
from dialsweep.prepare.readers import corpora, json_files
from dialsweep.prepare.readers.native import parse_records
from dialsweep.prepare.readers.options import ReadOptions


def is_path(source: str) -> bool:
    return not (source == "-" or source.startswith("hf:") or corpora.is_name(source))


def read_dialogues(source: str, options: ReadOptions, *, labels: bool = True) -> Iterator[Dialogue]:
    if corpora.is_name(source):
        dialogues = corpora.read(source, labels=labels)
    else:
        records = json_files.line_records(None if source == "-" else Path(source))
        dialogues = parse_records(records, options, labels=labels)
    first = next(dialogues, None)
    if first is None:
        raise InputError(f"{source} holds no dialogues.")
    yield first
    yield from dialogues

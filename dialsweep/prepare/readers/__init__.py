"""Turns users' files and the named corpora into dialogues."""

from dialsweep.prepare.readers.limits import MAX_LABELS
from dialsweep.prepare.readers.native import parse_dialogue, write_dialogues
from dialsweep.prepare.readers.options import ReadOptions
from dialsweep.prepare.readers.sources import is_path, read_dialogues

__all__ = [
    "MAX_LABELS",
    "ReadOptions",
    "is_path",
    "parse_dialogue",
    "read_dialogues",
    "write_dialogues",
]

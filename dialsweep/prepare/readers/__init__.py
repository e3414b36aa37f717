"""Turns users' files, data frames and the named corpora into dialogues."""

from dialsweep.prepare.readers.cells import spreadsheet_safe
from dialsweep.prepare.readers.frames import is_frame, store_frames
from dialsweep.prepare.readers.limits import MAX_LABELS
from dialsweep.prepare.readers.native import write_dialogues
from dialsweep.prepare.readers.options import ReadOptions
from dialsweep.prepare.readers.reading import Notes, UnknownSpeakers
from dialsweep.prepare.readers.records import parse_dialogue
from dialsweep.prepare.readers.sources import is_path, read_dialogues
from dialsweep.prepare.readers.values import NO_ACT

__all__ = [
    "MAX_LABELS",
    "NO_ACT",
    "Notes",
    "ReadOptions",
    "UnknownSpeakers",
    "is_frame",
    "is_path",
    "parse_dialogue",
    "read_dialogues",
    "spreadsheet_safe",
    "store_frames",
    "write_dialogues",
]

"""Turns users' files, data frames and the named corpora into dialogues."""

from dialsweep.readers.cells import spreadsheet_safe
from dialsweep.readers.frames import is_frame, store_frames
from dialsweep.readers.native import write_dialogues
from dialsweep.readers.options import ReadOptions
from dialsweep.readers.reading import Notes, Synonym, UnknownSpeakers
from dialsweep.readers.records import parse_dialogue
from dialsweep.readers.sources import is_path, read_dialogues
from dialsweep.readers.values import NO_ACT

__all__ = [
    "NO_ACT",
    "Notes",
    "ReadOptions",
    "Synonym",
    "UnknownSpeakers",
    "is_frame",
    "is_path",
    "parse_dialogue",
    "read_dialogues",
    "spreadsheet_safe",
    "store_frames",
    "write_dialogues",
]

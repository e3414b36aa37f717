"""Finds what a source names, and hands it to the reader of its format."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dialsweep.core.dialogue import Dialogue
from dialsweep.messages.errors import InputError
from dialsweep.readers import arrow, conll, corpora, delimited, frames, json_files, rasa, text_files
from dialsweep.readers.numbered_labels import with_real_labels
from dialsweep.readers.options import ReadOptions
from dialsweep.readers.reading import Notes, Reading
from dialsweep.readers.records import read_records
from dialsweep.readers.rows import FileRow
from dialsweep.readers.streams import STANDARD_INPUT, format_suffix
from dialsweep.readers.table import Table

_FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson"), "lines"),
    ".json": "document",
    **dict.fromkeys((".csv", ".tsv"), "delimited"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq", ".arrow", ".feather"), "arrow"),
    **dict.fromkeys((".conll", ".bio", ".iob", ".iob2"), "conll"),
    **dict.fromkeys((".yml", ".yaml"), "rasa"),
}
_ROW_READERS = {
    "delimited": delimited.read_rows,
    "conll": conll.read_rows,
    "seq": conll.folder_rows,
    "plain": text_files.plain_rows,
}
_RECORD_READERS = {
    "lines": json_files.line_records,
    "arrow": arrow.file_records,
    "folder": arrow.folder_records,
}
_ANY_TEXT = ("", ".txt", ".log", ".train", ".dev", ".test")
_MOST_UNKNOWN_SPEAKERS = 1000


def is_path(source: str) -> bool:
    """False for a corpus, a hub set and standard input."""
    return not (source == "-" or source.startswith("hf:") or corpora.is_name(source))


def read_dialogues(
    source: str | Any,
    options: ReadOptions,
    *,
    labels: bool = True,
    keep_given: bool = False,
    notes: Notes | None = None,
    needs_context: bool = True,
    known_acts: Iterable[str] = (),
) -> Iterator[Dialogue]:
    """Yields the dialogues of a path, a pattern, a corpus, a hub set or a data frame.

    Without `labels`, no act, slot or argument is read, and predicates keep only their spans.
    With `keep_given`, each turn's and dialogue's `given` holds all that was not read. `known_acts`
    are the labels of the model or of earlier sets, so that this set is read as they were.
    Whatever is wrong with the source raises `InputError`, with its place.
    """
    reading = Reading(options, labels=labels, keep_given=keep_given, notes=notes)
    reading.needs_context = needs_context  # if not, a table may lack its dialogue ids
    reading.known_acts = {act.casefold() for act in known_acts}
    name = source if isinstance(source, str) else type(source).__name__
    dialogues, is_empty = Table(reading).dialogues(_files(source, reading)), True
    try:
        for dialogue in with_real_labels(dialogues, reading.known_acts):
            if not reading.unknown_speakers:
                is_empty = False
                yield dialogue
            elif name == "-" or len(reading.unknown_speakers) > _MOST_UNKNOWN_SPEAKERS:
                break  # otherwise reading goes on, so that the error can name them all
    except InputError:
        reading.check_speakers()
        raise
    reading.finish()
    name = STANDARD_INPUT if name == "-" else name
    if is_empty and not reading.notes.synonyms:
        raise InputError(f"{name} holds no dialogues. Check that it is the file you meant.")


def _files(source: str | Any, reading: Reading) -> Iterator[Iterator[FileRow | Dialogue]]:
    """What each of the source's files holds."""
    if not isinstance(source, str):
        yield read_records(frames.frame_records(source), reading)
    elif corpora.is_name(source):
        yield corpora.read(source, labels=reading.labels)
    elif source == "-":
        yield read_records(json_files.line_records(None), reading)
    elif source.startswith("hf:"):
        yield read_records(arrow.hub_records(source), reading)
    else:
        file, mark, part = source.rpartition("#")  # `data.json#train` names one list
        if not mark or format_suffix(Path(file)) != ".json" or os.path.exists(source):  # noqa: PTH110
            file, part = source, ""
        paths = [each for path in _paths(file) for each in rasa.project_files(path) or [path]]
        kinds = {path: _format(path, reading.options) for path in paths}
        yield rasa.read_rows([path for path in paths if kinds[path] == "rasa"], reading)
        for path, kind in kinds.items():
            if kind in _ROW_READERS:
                yield _ROW_READERS[kind](path, reading)
            elif kind == "workbook":
                from dialsweep.readers import excel

                yield excel.read_rows(path, reading)
            elif kind == "document":
                yield read_records(json_files.document_records(path, part, reading), reading)
            elif kind != "rasa":
                yield read_records(_RECORD_READERS[kind](path), reading)


def _format(path: Path, options: ReadOptions) -> str:
    suffix = format_suffix(path)
    if path.name == conll.WORDS_FILE or (path / conll.WORDS_FILE).is_file():
        return "seq"
    if path.is_dir():
        if splits := sorted(str(each.parent) for each in path.glob(f"*/{conll.WORDS_FILE}")):
            raise InputError(f"{path} holds several splits. Name one of them: {', '.join(splits)}.")
        return "folder"
    if not path.is_file():  # a pipe can be read only once, so it cannot be looked into first
        return "lines"
    if suffix == ".tsv":
        return text_files.tsv_format(path, options.columns)
    if suffix in _FORMATS:
        return _FORMATS[suffix]
    if suffix in _ANY_TEXT:
        return text_files.text_format(path, options.columns)
    raise InputError(
        f"{path}: dialsweep does not read {suffix} files. "
        f"Unpack or save it as one of {', '.join(_FORMATS)} or .txt, with or without .gz."
    )


def _paths(source: str) -> list[Path]:
    try:
        path = Path(source).expanduser()
        if path.exists():
            return [path]
    except (OSError, RuntimeError) as error:
        raise InputError(f"{source} cannot be read: {error}. Check the path.") from None
    # The folder's own name may hold brackets, and is no part of the pattern.
    root = next(parent for parent in path.absolute().parents if parent.is_dir())
    pattern = str(path.absolute().relative_to(root))
    found = sorted(glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    # Excel keeps a lock file named ~$NAME beside an open workbook.
    if paths := [root / name for name in found if not Path(name).name.startswith("~$")]:
        return paths
    names = f" A corpus name starts with one of {':, '.join(corpora.NAMES)}:" * (":" in source)
    raise InputError(f"{source}: no such file. A config's paths start from its folder.{names}")

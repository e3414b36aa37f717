"""Finds what a source names, and hands it to the reader of its format."""

import glob
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

from dialsweep.dialogue import Dialogue
from dialsweep.errors import InputError
from dialsweep.prepare.readers import corpora, delimited, json_files
from dialsweep.prepare.readers.header import holds_a_turn, record_rows
from dialsweep.prepare.readers.native import Record, parse_records
from dialsweep.prepare.readers.options import ReadOptions
from dialsweep.prepare.readers.streams import STANDARD_INPUT, format_suffix
from dialsweep.prepare.readers.table import Table

_FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson"), "lines"),
    ".json": "document",
    **dict.fromkeys((".csv", ".tsv"), "delimited"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq", ".arrow", ".feather"), "arrow"),
}
_ANY_TEXT = ("", ".txt", ".log")


def is_path(source: str) -> bool:
    """False for a corpus, a hub set and standard input."""
    return not (source == "-" or source.startswith("hf:") or corpora.is_name(source))


def read_dialogues(source: str, options: ReadOptions, *, labels: bool = True) -> Iterator[Dialogue]:
    """Without `labels`, no act, slot or argument is read. Predicates keep their spans."""
    dialogues = _dialogues(source, options, labels)
    first = next(dialogues, None)
    if first is None:
        name = STANDARD_INPUT if source == "-" else source
        raise InputError(f"{name} holds no dialogues. Check that it is the file you meant.")
    yield first
    yield from dialogues


def _dialogues(source: str, options: ReadOptions, labels: bool) -> Iterator[Dialogue]:
    table = Table(options.speakers, options.label_separator, labels)
    if corpora.is_name(source):
        yield from corpora.read(source, labels=labels)
    elif source == "-":
        yield from _from_records(json_files.line_records(None), table, options, labels)
    elif source.startswith("hf:"):
        from dialsweep.prepare.readers import hub

        yield from _from_records(hub.hub_records(source), table, options, labels)
    else:
        for path in _paths(source):
            yield from _from_path(path, table, options, labels)
    yield from table.dialogues()


def _from_path(path: Path, table: Table, options: ReadOptions, labels: bool) -> Iterator[Dialogue]:
    """Yields the dialogues that come whole. Rows of single turns go to `table`."""
    match kind := _format(path):
        case "delimited":
            table.add_file(delimited.read_rows(path, options.columns, labels))
        case "workbook":
            from dialsweep.prepare.readers import excel

            table.add_file(excel.read_rows(path, options, labels))
        case _:
            yield from _from_records(_records(path, kind), table, options, labels)


def _records(path: Path, kind: str) -> Iterator[Record]:
    if kind == "lines":
        return json_files.line_records(path)
    if kind == "document":
        return json_files.document_records(path)
    from dialsweep.prepare.readers import arrow, hub

    return hub.folder_records(path) if kind == "folder" else arrow.file_records(path)


def _from_records(
    records: Iterator[Record], table: Table, options: ReadOptions, labels: bool
) -> Iterator[Dialogue]:
    if (first := next(records, None)) is None:
        return
    records = chain([first], records)
    if holds_a_turn(first, options.columns):
        table.add_file(record_rows(records, options.columns, labels))
    else:
        yield from parse_records(records, options, labels=labels)


def _format(path: Path) -> str:
    suffix = format_suffix(path)
    if path.is_dir():
        return "folder"
    if suffix in _FORMATS and path.is_file():
        return _FORMATS[suffix]
    if not path.is_file():  # a pipe can be read only once, so it cannot be looked into first
        return "lines"
    if suffix in _ANY_TEXT:
        return "lines" if json_files.holds_lines(path) else "delimited"
    raise InputError(
        f"{path}: dialsweep does not read {suffix} files. "
        f"Unpack or save it as one of {', '.join(_FORMATS)}, with or without .gz."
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
    raise InputError(f"{source}: no such file. {_hint(source, root, pattern)}")


def _hint(source: str, root: Path, pattern: str) -> str:
    name, *rest = Path(pattern).parts
    if nearest := get_close_matches(name, [each.name for each in root.glob("*")], 1, 0.75):
        return f"Did you mean {root.joinpath(nearest[0], *rest)}?"
    if ":" in source:
        return f"A corpus name starts with one of {', '.join(f'{c}:' for c in corpora.READERS)}"
    return "Check the path. In a config, it is relative to the config's folder."

"""Turns the cells or the objects of a table into rows that say what each value is."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from dialsweep.messages import hints
from dialsweep.messages.errors import InputError
from dialsweep.readers.cells import is_blank, without_apostrophe
from dialsweep.readers.columns import (
    TURN_KEYS,
    Cells,
    Layout,
    chosen_columns,
    find_layout,
    has_usual_name,
    is_from_suggest,
    missing_column,
    named_columns,
)
from dialsweep.readers.keys import JsonRecord
from dialsweep.readers.lost_context import check_context
from dialsweep.readers.reading import SAMPLE_ROWS, Reading
from dialsweep.readers.values import REJECTED


class FileRow(NamedTuple):
    """One turn, as any reader of single turns hands it to `Table`."""

    place: str
    default_id: str
    """Names the dialogue if the row has no `dialogue_id`."""
    values: Mapping[str, object]
    """By the keys of `Columns`. A key is missing where the table has no such column."""
    layout: Layout | None = None
    cells: Cells = ()


def _row(layout: Layout, cells: Cells, place: str, default_id: str) -> FileRow:
    values = {key: cells[at] if at < len(cells) else None for key, at in layout.positions.items()}
    # Prodigy keeps the labels that were shown on a row that was rejected or ignored.
    if str(layout.cell(cells, layout.others.get("answer"))).strip().lower() in REJECTED:
        values |= {"acts": None, "slots": None}
    return FileRow(place, default_id, values, layout, cells)


def check_labels_are_found(layout: Layout, reading: Reading, place: str) -> None:
    columns, found = chosen_columns(layout.header, reading), layout.positions
    if not reading.labels:
        return
    if "dialogue_id" in found and "turn" not in found and columns.turn not in ("turn", False):
        raise missing_column("turn", layout.header, columns, place)
    if "acts" in found or columns.acts is False:
        return
    has_slots = "slots" in found or reading.options.inline_slots
    if not has_slots or is_from_suggest(layout.header):
        raise missing_column("acts", layout.header, columns, place)
    if layout.others.keys() - {"id"}:
        fix = hints.column("acts", "YOUR_COLUMN", False)
        reading.warn(place, f"only slots are read. To say which column holds the intents, {fix}.")


def cell_rows(
    layout: Layout, body: Iterable[tuple[Cells, str]], reading: Reading, stem: str, *, typed: bool
) -> Iterator[FileRow]:
    """Takes the rows under a header. `typed` says that the file tells text from numbers."""
    is_guarded = is_from_suggest(layout.header)
    for number, (cells, place) in enumerate(body, 1):
        if is_guarded:
            cells = [without_apostrophe(cell, typed=typed) for cell in cells]
        yield _row(layout, cells, place, f"{stem}:{number}")


def record_rows(records: Iterable[JsonRecord], reading: Reading) -> Iterator[FileRow]:
    """Takes one object a turn. An object may leave out its labels, so long as some have them."""
    filled = (each for each in records if not all(map(is_blank, each.fields.values())))
    if not (sample := list(islice(filled, SAMPLE_ROWS))):
        return
    header = list(dict.fromkeys(key for each in sample for key in each.fields))
    cells = [list(map(each.fields.get, header)) for each in sample]
    common = find_layout(header, cells, reading, sample[0].place)
    check_context(common, cells, reading, sample[0].place)
    layouts = lru_cache(maxsize=64)(lambda keys: _own_layout(keys, common, reading, record.place))
    seen = dict(common.positions)
    blank = dict.fromkeys(common.positions.keys() - {"slots"})
    for record in chain(sample, filled):
        layout = layouts(tuple(record.fields))
        seen = layout.positions | seen
        row = _row(layout, list(record.fields.values()), record.place, record.default_id)
        yield row._replace(values={**blank, **row.values})
    check_labels_are_found(Layout(common.header, seen), reading, sample[0].place)


def _own_layout(keys: tuple[str, ...], common: Layout, reading: Reading, place: str) -> Layout:
    """Objects need not all have the same keys, nor have them in the same order."""
    columns, names = chosen_columns(common.header, reading), tuple(map(str, keys))
    guessed = {key: common.header[common.positions[key]] for key in common.guessed}
    positions = {key: names.index(name) for key, name in guessed.items() if name in names}
    positions |= named_columns(names, columns)
    # A key of labels may first appear long after the sample.
    late = [at for at, name in enumerate(names) if name not in common.header]
    for key in ("acts", "slots"):
        usual = [at for at in late if has_usual_name(names[at], key)]
        if usual and getattr(columns, key) in (key, None):
            positions.setdefault(key, usual[0])
    if missing := [key for key in TURN_KEYS if key in common.positions and key not in positions]:
        name = common.header[common.positions[missing[0]]]
        raise InputError(f"{place}: no column {name!r}, which the other rows have. Add it.")
    return Layout(names, positions, common.guessed)

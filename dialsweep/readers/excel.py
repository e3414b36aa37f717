"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from dialsweep.messages.errors import InputError, suggest
from dialsweep.readers import hints
from dialsweep.readers.header import find_table, likeness
from dialsweep.readers.limits import SAMPLE_ROWS
from dialsweep.readers.options import Columns
from dialsweep.readers.reading import Reading
from dialsweep.readers.rows import FileRow, cell_rows
from dialsweep.readers.streams import id_stem, open_bytes


def read_rows(path: Path, reading: Reading) -> Iterator[FileRow]:
    options = reading.options
    try:
        with open_bytes(path) as stream:
            book = CalamineWorkbook.from_filelike(stream)
        names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        if options.sheet in names:
            names = [str(options.sheet)]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). "
            "Save it again as .xlsx without a password, or as CSV UTF-8."
        ) from None
    if sheets and (table := find_table(_grid(_chosen(sheets, reading, path), path), reading)):
        yield from cell_rows(*table, reading, id_stem(path), typed=True)


def _likeness(sheet: CalamineSheet, columns: Columns) -> tuple[bool, int, int]:
    return max(likeness(row, columns) for row in islice(sheet.iter_rows(), SAMPLE_ROWS))


def _chosen(sheets: list[CalamineSheet], reading: Reading, path: Path) -> CalamineSheet:
    """Takes the only sheet with a table, and warns of others that may hold turns too."""
    options = reading.options
    ranks = {sheet.name: _likeness(sheet, options.columns) for sheet in sheets}
    best = max(sheets, key=lambda sheet: ranks[sheet.name])
    is_whole, known, _ = ranks[best.name]
    names = [
        name for name, rank in ranks.items() if (rank[0] if is_whole else rank[1] == known > 0)
    ]
    if len(names) < 2:
        for sheet in sheets:
            is_alike = ranks[sheet.name][1] > 1 or sheet.width == best.width
            if sheet is not best and is_alike and sheet.height > 1:
                reading.warn(
                    f"{path}, sheet {sheet.name!r}",
                    f"its {sheet.height:,} rows are not read. To say that only {best.name!r} holds "
                    f"turns, {hints.add({'data.sheet': best.name})}.",
                )
        return best
    if options.sheet:
        raise InputError(f"{path} has no sheet {options.sheet!r}. {suggest(options.sheet, names)}")
    raise InputError(
        f"{path}: the sheets {', '.join(map(repr, names))} each hold dialogues. "
        + hints.add_one_of(*(hints.spelt({"data.sheet": name}) for name in names))
    )


def _grid(sheet: CalamineSheet, path: Path) -> Iterator[tuple[list[Any], str]]:
    left = sheet.start[1] if sheet.start else 0
    # A cell that is merged downwards has its value in its first row alone.
    merged: dict[int, list[int]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for index in range(top + 1, min(bottom, sheet.total_height) + 1):
            merged.setdefault(index, []).append(column - left)
    above: list[Any] = []
    for index, cells in enumerate(sheet.iter_rows()):
        if any(cell != "" for cell in cells):
            for column in merged.get(index, ()):
                if 0 <= column < len(above):
                    cells[column] = above[column]
            yield list(map(_whole, cells)), f"{path}, sheet {sheet.name!r}, row {index + 1}"
            above = cells


def _whole(cell: Any) -> Any:
    """A workbook stores 17 as 17.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell

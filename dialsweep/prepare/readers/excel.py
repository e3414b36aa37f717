"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from dialsweep.errors import InputError, suggest
from dialsweep.prepare.readers.header import Row, grid_rows, likeness
from dialsweep.prepare.readers.limits import MAX_TITLE_ROWS
from dialsweep.prepare.readers.options import Columns, ReadOptions
from dialsweep.prepare.readers.streams import open_bytes


def read_rows(path: Path, options: ReadOptions, labels: bool) -> Iterator[Row]:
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
    if sheets:
        yield from grid_rows(_grid(_chosen(sheets, options, path), path), options.columns, labels)


def _likeness(sheet: CalamineSheet, columns: Columns) -> tuple[bool, int, int]:
    return max(likeness(row, columns) for row in islice(sheet.iter_rows(), 4 * MAX_TITLE_ROWS))


def _chosen(sheets: list[CalamineSheet], options: ReadOptions, path: Path) -> CalamineSheet:
    names = [sheet.name for sheet in sheets if _likeness(sheet, options.columns)[0]]
    if len(names) < 2:
        return max(sheets, key=lambda sheet: _likeness(sheet, options.columns))
    if options.sheet:
        raise InputError(f"{path} has no sheet {options.sheet!r}. {suggest(options.sheet, names)}")
    raise InputError(
        f"{path}: the sheets {', '.join(map(repr, names))} each hold dialogues. "
        f"Under `data:`, choose one:\n  sheet: {names[0]}"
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
            yield cells, f"{path}, sheet {sheet.name!r}, row {index + 1}"
            above = cells

"""Excel and OpenDocument workbooks."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from python_calamine import CalamineError, CalamineWorkbook

from dialsweep.messages import hints
from dialsweep.messages.errors import InputError
from dialsweep.readers.cells import is_blank
from dialsweep.readers.header import Grid, find_table, likeness
from dialsweep.readers.reading import SAMPLE_ROWS, Reading
from dialsweep.readers.rows import FileRow, cell_rows
from dialsweep.readers.streams import id_stem, open_bytes

Sheet = dict[int, dict[int, Any]]
"""The filled cells, by row and then by column. Both count from 0."""

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def read_rows(path: Path, reading: Reading) -> Iterator[FileRow]:
    with open_bytes(path) as stream:
        sheets = _xlsx_sheets(stream) or _other_sheets(stream, path)
    if filled := {name: sheet for name, sheet in sheets.items() if sheet}:
        name = _chosen(filled, reading, path)
        if table := find_table(_grid(filled[name], f"{path}, sheet {name!r}"), reading):
            yield from cell_rows(*table, reading, id_stem(path), typed=True)


def _xlsx_sheets(stream: BinaryIO) -> dict[str, Sheet] | None:
    """openpyxl streams rows, where calamine takes memory for every place up to the last cell."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # calamine reads the rest
        reader, sheets = ExcelReader(stream, read_only=True, data_only=True), {}
        reader.read()
        files = {each.name: link.target for each, link in reader.parser.find_sheets()}
        for sheet in reader.wb.worksheets:
            sheet.reset_dimensions()
            ranges = _MERGED.findall(reader.archive.read(files[sheet.title]))
            bounds = (range_boundaries(each.decode()) for each in ranges)
            merged = [((r - 1, c - 1), (end - 1, c - 1)) for c, r, _, end in bounds]
            rows = ([c and _as_shown(c) for c in row] for row in sheet.values)
            sheets[sheet.title] = _sheet(rows, merged)
        return sheets
    return None


def _as_shown(cell: Any) -> Any:
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date()
    return unescape(cell) if isinstance(cell, str) else cell


def _other_sheets(stream: BinaryIO, path: Path) -> dict[str, Sheet]:
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        sheets = [each for each in map(book.get_sheet_by_name, book.sheet_names) if each.start]
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). "
            "Save it again as .xlsx without a password, or as CSV UTF-8."
        ) from None
    return {s.name: _sheet(s.iter_rows(), s.merged_cell_ranges or (), s.start) for s in sheets}


def _sheet(rows: Iterable[list[Any]], merged: Iterable[Any], start: Any = (0, 0)) -> Sheet:
    sheet = {
        index: {at: _whole(c) for at, c in enumerate(row, start[1]) if c not in (None, "")}
        for index, row in enumerate(rows)
        if not all(map(is_blank, row))
    }
    # A cell that is merged downwards has its value in its first row alone.
    for (top, column), (bottom, _) in merged:
        for index in filter(sheet.get, range(top + 1, bottom + 1)):
            sheet[index][column] = sheet.get(top, {}).get(column, "")
    return sheet


def _whole(cell: Any) -> Any:
    """A workbook stores 17 as 17.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _grid(sheet: Sheet, name: str) -> Grid:
    columns = sorted(set().union(*sheet.values()))
    for index, cells in sheet.items():
        if index - 1 not in sheet:
            yield [], name
        yield [cells.get(at, "") for at in columns], f"{name}, row {index + 1}"


def _chosen(sheets: dict[str, Sheet], reading: Reading, path: Path) -> str:
    """Takes the only sheet with a table, and names the others that may hold turns."""
    options = reading.options
    if options.sheet in sheets:
        return str(options.sheet)
    tops = {name: islice(_grid(sheet, name), SAMPLE_ROWS) for name, sheet in sheets.items()}
    known = {n: max(likeness(row, options.columns).known for row, _ in tops[n]) for n in sheets}
    best, *rivals = names = [name for name in sheets if known[name] == max(known.values())]
    if rivals and known[best]:
        fix = hints.add(*({"data.sheet": name} for name in names))
        raise InputError(f"{path}: several sheets hold a table. To choose one, {fix}.")
    for name, sheet in sheets.items():
        if name != best and len(sheet) > 1 and (known[name] or max(map(len, sheet.values())) > 1):
            fix = hints.add({"data.sheet": best})
            reading.warn(f"{path}, sheet {name!r}", f"it is not read. If that is right, {fix}.")
    return best

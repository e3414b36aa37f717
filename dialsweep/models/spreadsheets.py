"""Writes a table as CSV or as a workbook, in which a spreadsheet keeps users' text as text."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from dialsweep.messages.errors import InputError
from dialsweep.readers.values import NO_ACT
from dialsweep.storage.files import write_file

Rows = Sequence[Sequence[str | int]]
_NARROWEST, _WIDEST = 12, 70  # in characters

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# A spreadsheet runs the first kind of cell as a formula, and rewrites the others as values.
_NOT_KEPT_AS_TEXT = re.compile(
    rf"""\s*[=+\-@'\t\r\#].*
    | \s*(true|false)\s*
    | (?=.*\d) (?: [\W\d] | (?:{_MONTHS})[a-z]*+ | [ap]m? | [etz] )*+""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def _as_text(cell: object) -> object:
    """An apostrophe keeps a cell as it is. The table's reader takes it off again."""
    is_at_risk = isinstance(cell, str) and cell != NO_ACT and _NOT_KEPT_AS_TEXT.fullmatch(cell)
    return f"'{cell}" if is_at_risk else cell


def _csv(header: list[str], rows: Rows) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text).writerows([header, *(map(_as_text, row) for row in rows)])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel assumes a local encoding


def _workbook(header: list[str], rows: Rows) -> bytes:
    """A row with a mark in its `ask` column is bold."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font

    book = Workbook()
    sheet = book.active
    sheet.freeze_panes = "A2"
    is_bold = [True, *("ask" in header and bool(row[header.index("ask")]) for row in rows)]
    for column, values in enumerate(zip(header, *rows, strict=True), 1):
        for number, value in enumerate(values):
            cell = sheet.cell(number + 1, column)
            cell.font = Font(bold=is_bold[number])
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            if isinstance(value, str):
                cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", value) or None
                cell.number_format = "@"
                cell.data_type = "s"  # openpyxl has taken "=..." for a formula
            else:
                cell.value = value
        longest = max(len(str(each)) + 2 for each in values) if any(values[1:]) else _WIDEST // 2
        sheet.column_dimensions[cell.column_letter].width = min(max(longest, _NARROWEST), _WIDEST)
    book.save(content := io.BytesIO())
    return content.getvalue()


_FORMATS = {".csv": _csv, ".xlsx": _workbook}


def check_writable(file: Path, flag: str) -> None:
    """Refuses a file that is there already, since it may hold a user's labels."""
    if file.suffix.lower() not in _FORMATS:
        raise InputError(f"{flag} is {file}. Give a name that ends in {' or '.join(_FORMATS)}.")
    if file.exists():
        raise InputError(f"{file} exists, and may hold your labels. Give {flag} another name.")


def write_table(header: list[str], rows: Rows, file: Path) -> None:
    write_file(file, _FORMATS[file.suffix.lower()](header, rows))

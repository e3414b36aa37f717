"""What a table's cells mean. Spreadsheets and data frames give them types of their own."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from dialsweep.messages.errors import InputError
from dialsweep.readers.values import NO_ACT, checked_acts, checked_text, json_value, shown

SPREADSHEET_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#ERROR!", "#DIV/0!"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SAME_AS = {
    **dict.fromkeys(("–", "—"), NO_ACT),  # what autocorrection makes of a typed hyphen
    **dict.fromkeys(("#N/A", *SPREADSHEET_ERRORS), ""),
}
_FLAG = r"[01](?:\.0*)?"
_FLAGS = re.compile(rf"[\[(]\s*{_FLAG}(?:[\s,]+{_FLAG})+\s*[\])]|{_FLAG}(?:[\s,;|]+{_FLAG}){{2,}}")
"""Zeros and ones as numpy or a tuple prints them, or at least three without brackets."""


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_number(cell: object) -> bool:
    return type(cell) in (int, float) or (isinstance(cell, str) and cell.strip().isdecimal())


def cell_text(cell: object, name: str, place: str) -> str:
    match cell:
        case str():
            return checked_text(cell, name, place).replace("\r\n", "\n").replace("\r", "\n")
        case None:
            return ""
        case bool():
            return str(cell).upper()  # as the spreadsheet shows it
        case float():
            return "" if math.isnan(cell) else str(cell).removesuffix(".0")
        case list() | tuple() | dict() | bytes():
            raise InputError(f"{place}: {name} is {shown(cell)}. Store it as text.")
    return str(cell)


def cell_acts(cell: object, separator: str, place: str) -> tuple[str, ...] | None:
    if not isinstance(cell, list | tuple | dict):
        text = cell_text(cell, "the label", place).strip()
        if _FLAGS.fullmatch(text):
            cell = [float(each) for each in re.findall(r"[\d.]+", text)]
        elif not text.startswith(("[", '{"choices"')):
            return checked_acts(_SAME_AS.get(text, text), separator, place)
        elif not isinstance(cell := printed_value(text), list | dict):
            raise InputError(
                f"{place}: the label is {shown(text)}, which starts like a list and is not one. "
                f'Write inform{separator}request, or ["inform", "request"].'
            )
    answer = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    if isinstance(answer, dict):  # Label Studio's JSON-MIN and CSV
        cell = answer.get("choices", answer.get("taxonomy", cell))
    return checked_acts(cell, separator, place)


def printed_value(text: str) -> object:
    """Reads a list or an object that was saved as text, or returns None.

    Beside JSON, pandas writes a list to CSV as `['a', 'b']`, and an array as `['a' 'b']`.
    """
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    failures = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with suppress(*failures), warnings.catch_warnings(action="ignore"):  # of odd escapes, say
        return ast.literal_eval(text.replace("\n", "").replace("' '", "','"))
    return None


def cell_as_given(cell: object, place: str) -> str:
    """Any cell as the text that a CSV file would hold."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, list | tuple | dict):
        return json.dumps(json_value(cell, place), ensure_ascii=False)
    return str(cell) if isinstance(cell, bytes) else cell_text(cell, "a cell", place)


def spreadsheet_safe(text: str) -> str:
    """Puts an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def without_apostrophe(cell: object, *, typed: bool) -> object:
    """Undoes `spreadsheet_safe`. A workbook has such apostrophes only if it was once a CSV file."""
    if not (isinstance(cell, str) and cell.startswith("'")):
        return cell
    is_guard = not typed or cell.startswith(_FORMULA_STARTS, 1) or cell[1:2].isdigit()
    return cell[1:] if is_guard else cell


def cell_order(cell: object, place: str) -> Decimal | datetime:
    """A `turn` cell: a number or a time."""
    text = cell_text(cell, "turn", place)
    with suppress(ArithmeticError):
        if (number := Decimal(text)).is_finite():
            return number
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.strip())
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise InputError(
        f"{place}: turn is {shown(text)}. Write a number, or a time like 2024-05-31 14:07:00. "
        "Without a turn column, the rows are taken in file order."
    )

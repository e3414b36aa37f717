"""What a table's cells mean. Spreadsheets and data frames give them types of their own."""

import ast
import math
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from dialsweep.errors import InputError
from dialsweep.prepare.readers.values import checked_acts, checked_text, shown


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
        case list() | dict() | bytes():
            raise InputError(f"{place}: {name} is {shown(cell)}. Store it as text.")
    return str(cell)


def cell_acts(cell: object, separator: str, place: str) -> tuple[str, ...] | None:
    if isinstance(cell, list):
        return checked_acts(cell, separator, place)
    text = cell_text(cell, "acts", place).strip()
    return checked_acts(
        _printed_list(text, place) if text.startswith("[") else text, separator, place
    )


def _printed_list(text: str, place: str) -> object:
    """pandas writes a list to CSV as `['a', 'b']`, and an array as `['a' 'b']`."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if isinstance(
            listed := ast.literal_eval(text.replace("\n", "").replace("' '", "','")), list
        ):
            return listed
    raise InputError(
        f"{place}: acts is {shown(text)}, which starts like a list and is not one. "
        'Write inform|request, or ["inform", "request"].'
    )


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

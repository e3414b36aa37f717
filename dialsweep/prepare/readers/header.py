"""Finds a table's header, and with it the cells of each row that make a turn."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from dialsweep.errors import InputError
from dialsweep.prepare.readers.limits import MAX_TITLE_ROWS
from dialsweep.prepare.readers.native import TURN_LISTS, Record
from dialsweep.prepare.readers.options import Columns, plain_name
from dialsweep.prepare.readers.values import shown

NEEDED = ("dialogue_id", "speaker", "text")

Cells = Sequence[object]


class Row(NamedTuple):
    """After the place, the fields are those of `Columns`."""

    place: str
    dialogue_id: object
    speaker: object
    text: object
    acts: object = None
    turn: object = None


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _matches(header: Cells, columns: Columns) -> dict[str, list[int]]:
    """One config serves several files, so a column may go by its mapped name or its own."""
    names = [plain_name(str(cell)) for cell in header]
    mapped = {key: plain_name(name) for key, name in columns}
    matches = {}
    for key, name in mapped.items():
        if name not in names and plain_name(key) not in mapped.values():
            name = plain_name(key)
        if name in names:
            matches[key] = [index for index, each in enumerate(names) if each == name]
    return matches


def is_header(cells: Cells, columns: Columns) -> bool:
    return _matches(cells, columns).keys() >= set(NEEDED)


def likeness(cells: Cells, columns: Columns) -> tuple[bool, int, int]:
    """Ranks rows that might be the header, so that an error can show the right one."""
    filled = sum(not is_blank(cell) for cell in cells)
    return is_header(cells, columns), len(_matches(cells, columns)), min(filled, len(NEEDED))


def _positions(header: Cells, columns: Columns, place: str, needed: list[str]) -> dict[str, int]:
    matches = _matches(header, columns)
    if missing := [key for key in needed if key not in matches]:
        raise _missing(missing, header, columns, place)
    for first, *others in matches.values():
        if others:
            raise InputError(
                f"{place}: {len(others) + 1} columns are named {shown(header[first])}. "
                "Rename all but one."
            )
    return {key: indices[0] for key, indices in matches.items()}


def _missing(keys: list[str], header: Cells, columns: Columns, place: str) -> InputError:
    names = [str(cell).strip() for cell in header if not is_blank(cell)]
    mapping = columns.model_dump(exclude_defaults=True)
    for key in keys:
        nearest = get_close_matches(getattr(columns, key), names, n=1)
        mapping[key] = nearest[0] if nearest else "YOUR_COLUMN"
    return InputError(
        f"{place}: no column {' or '.join(repr(getattr(columns, key)) for key in keys)} among "
        f"{', '.join(map(shown, names[:40]))}. A table has a header, and one turn a row. "
        "Under `data:`, give your own names for the columns:\n"
        f"  columns: {{{', '.join(f'{key}: {name}' for key, name in mapping.items())}}}"
    )


def _needed(columns: Columns, labels: bool) -> list[str]:
    if not labels:
        return [*NEEDED]
    return [*NEEDED, "acts", "turn"] if columns.turn != "turn" else [*NEEDED, "acts"]


def grid_rows(grid: Iterable[tuple[Cells, str]], columns: Columns, labels: bool) -> Iterator[Row]:
    """Takes rows of cells, each with its place. A title and blank rows may come first."""
    filled = ((cells, place) for cells, place in grid if not all(map(is_blank, cells)))
    top = []
    for cells, place in islice(filled, MAX_TITLE_ROWS + 1):
        top.append((cells, place))
        if is_header(cells, columns):
            break
    if not top:
        return
    header, place = max(top, key=lambda row: likeness(row[0], columns))
    positions = _positions(header, columns, place, _needed(columns, labels))
    least = max(positions[key] for key in NEEDED) + 1
    for cells, place in _body(filled, header, least):
        yield Row(place, **{key: cells[at] for key, at in positions.items() if at < len(cells)})


def _body(
    rows: Iterable[tuple[Cells, str]], header: Cells, least: int
) -> Iterator[tuple[Cells, str]]:
    """Cells past the header's come from an unquoted separator, unless every row ends in blanks."""
    first: tuple[Cells, str] | None = None
    width = len(header)
    for cells, place in rows:
        if cells[1:] == header[1:]:  # joined exports repeat it, after a byte-order mark
            continue
        if len(cells) < least or not all(map(is_blank, cells[width:])):
            raise _wrong_width(cells, place, width)
        first = first or (cells, place)
        if max(len(cells), width) != max(len(first[0]), width):
            raise _wrong_width(*max(first, (cells, place), key=lambda row: len(row[0])), width)
        yield cells, place


def _wrong_width(cells: Cells, place: str, width: int) -> InputError:
    return InputError(
        f"{place}: the header has {width} cells, and this row has {len(cells)}: {shown(cells)}. "
        "Put double quotes around a text that holds the separator or a line break, and remove "
        "rows that are not turns."
    )


def holds_a_turn(record: Record, columns: Columns) -> bool:
    """Tells a table's row from a whole dialogue, also where either is badly formed."""
    fields = record.fields
    if "text" in _matches(list(fields), columns):
        return not any(isinstance(fields.get(key), list) for key in TURN_LISTS)
    return not any(
        key in TURN_LISTS or (isinstance(value, list) and any(isinstance(v, dict) for v in value))
        for key, value in fields.items()
    )


def record_rows(records: Iterable[Record], columns: Columns, labels: bool) -> Iterator[Row]:
    """Takes one object a turn. An object may leave out `acts`, so long as some have it."""

    @lru_cache(maxsize=64)
    def names_in(header: tuple[str, ...]) -> dict[str, str]:
        positions = _positions(header, columns, place, [*NEEDED])
        return {key: header[at] for key, at in positions.items()}

    seen: set[str] = set()
    for fields, place, _ in records:
        if not all(map(is_blank, fields.values())):
            names = names_in(tuple(fields))
            seen.update(names)
            yield Row(place, **{key: fields[name] for key, name in names.items()})
    if seen and (missing := [key for key in _needed(columns, labels) if key not in seen]):
        raise _missing(missing, list(fields), columns, place)

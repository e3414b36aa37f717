"""Finds the header among the first rows of a CSV file or a sheet, and checks the rows under it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from dialsweep.messages.errors import InputError
from dialsweep.readers.cells import is_blank
from dialsweep.readers.columns import (
    TURN_KEYS,
    Cells,
    Layout,
    find_layout,
    named_columns,
    recognized,
)
from dialsweep.readers.limits import MAX_TITLE_ROWS, SAMPLE_ROWS
from dialsweep.readers.options import Columns, plain_name
from dialsweep.readers.reading import Reading
from dialsweep.readers.rows import check_labels_are_found
from dialsweep.readers.values import shown

Grid = Iterable[tuple[Cells, str]]
"""Rows of cells, each with its place."""

_MOST_COLUMNS_RANKED = 1000


def _filled(cells: Cells) -> int:
    return sum(not is_blank(cell) for cell in cells)


def likeness(cells: Cells, columns: Columns) -> tuple[bool, int, int]:
    """Ranks a row as a header: is it beyond doubt, how many columns are known, is it wide."""
    is_whole = named_columns(cells, columns).keys() >= set(TURN_KEYS)
    keys = recognized(cells[:_MOST_COLUMNS_RANKED], columns)
    return is_whole, len(keys) if "text" in keys or len(keys) > 1 else 0, min(_filled(cells), 2)


def find_table(grid: Grid, reading: Reading) -> tuple[Layout, Grid] | None:
    """Returns the layout and the rows under the header. A title and blank rows may come first."""
    columns = reading.options.columns
    filled = ((cells, place) for cells, place in grid if not all(map(is_blank, cells)))
    top = []
    for cells, place in islice(filled, MAX_TITLE_ROWS + 1):
        top.append((cells, place))
        if likeness(cells, columns)[0]:
            break
    if not top:
        return None
    at = _header_index([cells for cells, _ in top], columns)
    (header, place), rest = top[at], chain(top[at + 1 :], filled)
    sample = list(islice(rest, SAMPLE_ROWS))
    values = [cells for cells, _ in sample if not _repeats(cells, header)]
    layout = find_layout(header, values, reading, place)
    check_labels_are_found(layout, reading, place)
    _check_title(top[:at], values, layout, reading, place)
    return layout, _body(chain(sample, rest), header, least_cells(layout))


def _header_index(top: Sequence[Cells], columns: Columns) -> int:
    """One usual name proves little, since a row of data may say `question` too."""
    at = max(range(len(top)), key=lambda at: likeness(top[at], columns))
    if likeness(top[at], columns)[:2] == (False, 1):
        return next(index for index, row in enumerate(top) if _filled(row) >= _filled(top[at]))
    return at


def least_cells(layout: Layout) -> int:
    """A row may leave out the cells after these."""
    return max(at for key, at in layout.positions.items() if key in TURN_KEYS) + 1


def _check_title(
    above: Sequence[tuple[Cells, str]],
    sample: Sequence[Cells],
    layout: Layout,
    reading: Reading,
    header_place: str,
) -> None:
    """Sorting a sheet together with its header leaves turns above the header."""
    key = "speaker" if "speaker" in layout.positions else "acts"
    at = layout.positions.get(key, len(layout.header))
    known = [row[at] for row in sample if at < len(row) and not is_blank(row[at])]
    wide = [each for each in above if _filled(each[0]) >= max(2, _filled(layout.header) - 1)]
    for cells, place in wide:
        if at < len(cells) and cells[at] in known:
            raise InputError(
                f"{place}: this row looks like a turn, and stands above the header "
                f"({header_place}). Move the header to the top."
            )
    if len(wide) > 3:
        problem = f"{len(above)} rows above the header ({header_place}) are skipped as a title."
        reading.warn(above[0][1], problem)


def _repeats(cells: Cells, header: Cells) -> bool:
    """Joined exports repeat the header, after a byte-order mark."""
    if cells[1:] != header[1:]:
        return False
    return len(header) > 2 or plain_name(str(cells[0])) == plain_name(str(header[0]))


def _body(rows: Grid, header: Cells, least: int) -> Iterator[tuple[Cells, str]]:
    """Cells past the header's come from an unquoted separator, unless every row ends in blanks."""
    first: tuple[Cells, str] | None = None
    width = len(header)
    for cells, place in rows:
        if _repeats(cells, header):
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

"""Finds the header among the first rows of a CSV file or a sheet, and checks the rows under it."""

from collections.abc import Iterable, Sequence
from itertools import chain, dropwhile, islice
from typing import NamedTuple

from dialsweep.messages.errors import InputError
from dialsweep.readers.cells import is_blank
from dialsweep.readers.columns import TURN_KEYS, Cells, Layout, find_layout, recognized
from dialsweep.readers.lost_context import check_context
from dialsweep.readers.options import Columns
from dialsweep.readers.reading import SAMPLE_ROWS, Reading
from dialsweep.readers.rows import check_labels_are_found
from dialsweep.readers.values import shown

Grid = Iterable[tuple[Cells, str]]
"""Rows of cells, each with its place."""

_MOST_COLUMNS_RANKED = 1000
_LONGEST_TITLE = 3  # rows that are skipped without a word


class Likeness(NamedTuple):
    """Ranks a row as a header."""

    known: int
    """How many of its cells name a column that we read, up to the three that leave no doubt."""
    is_wide: bool
    """Whether it has several cells, and not just a comma in a sentence."""


def _filled(cells: Cells) -> int:
    return sum(not is_blank(cell) for cell in cells)


def likeness(cells: Cells, columns: Columns) -> Likeness:
    keys = recognized([str(cell).strip(' "') for cell in cells[:_MOST_COLUMNS_RANKED]], columns)
    known = min(len(keys), len(TURN_KEYS)) if "text" in keys or len(keys) > 1 else 0
    return Likeness(known, _filled(cells) > 1 and not str(cells[1]).startswith(" "))


def find_table(grid: Grid, reading: Reading) -> tuple[Layout, Grid] | None:
    """Returns the layout and the rows under the header. A title and blank rows may come first."""
    rest = dropwhile(lambda row: not _filled(row[0]), grid)
    if not (top := list(islice(rest, SAMPLE_ROWS))):
        return None
    rows = [cells for cells, _ in top]
    best = max(rows, key=lambda row: likeness(row, reading.options.columns))
    if likeness(best, reading.options.columns).known == 1:  # a turn may say `question` too
        best = next(row for row in rows if _filled(row) >= _filled(best))
    at = rows.index(best)
    header, place = top[at]
    body = (row for row in chain(top[at + 1 :], rest) if _is_turn(row[0], header))
    sample = list(islice(body, SAMPLE_ROWS))
    values = [cells for cells, _ in sample]
    layout = find_layout(header, values, reading, place)
    check_labels_are_found(layout, reading, place)
    _check_title(top[:at], values, layout, reading)
    check_context(layout, values, reading, place)
    return layout, _checked_widths(chain(sample, body), layout)


def _is_turn(cells: Cells, header: Cells) -> bool:
    """Joined exports repeat the header. In a single column, only a byte-order mark shows that."""
    if cells and cells[1:] == header[1:]:
        first = str(cells[0])
        if _filled(header) > 1 or first.startswith("\ufeff"):
            return first.strip('\ufeff"') != header[0]
    return not all(map(is_blank, cells)) and cells != ["```"]  # which ends a pasted table


def _check_title(above: Grid, sample: Sequence[Cells], layout: Layout, reading: Reading) -> None:
    """Sorting a sheet with its header leaves turns above it, and a turn may look like a header."""
    known = [layout.cell(cells, layout.telling) for cells in sample]
    is_one_column = all(len(cells) == 1 for cells in sample)
    is_apart, header = False, f"the header {shown(layout.header)}"
    for count, (cells, place) in enumerate(reversed(list(above))):
        is_apart = is_apart or not _filled(cells)
        if is_blank(layout.cell(cells, layout.positions["text"])):
            continue
        is_wide = _filled(cells) > 1 and not is_apart
        if is_one_column or (is_wide and layout.cell(cells, layout.telling) in known):
            raise InputError(
                f"{place}: this row looks like a turn, and stands above {header}. Move the header "
                "to the top. A title needs a blank row under it."
            )
        if is_wide or count > _LONGEST_TITLE:
            reading.warn(place, f"the rows above {header} are skipped as a title.")


def _checked_widths(rows: Grid, layout: Layout) -> Grid:
    """Cells past the header's come from an unquoted separator, unless every row ends in blanks."""
    first: tuple[Cells, str] | None = None
    width = len(layout.header)
    for cells, place in rows:
        if len(cells) < layout.least_cells or _filled(cells[width:]):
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

"""CSV and TSV. The separator is the one that makes the header appear.

`csv.Sniffer` is misled by a title and fails on a single column, and DuckDB's reader gives no line
numbers. The names that a header may have tell more than either can.
"""

import codecs
import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from dialsweep.messages import hints
from dialsweep.messages.errors import InputError
from dialsweep.readers.columns import Layout
from dialsweep.readers.header import Grid, Likeness, find_table, likeness
from dialsweep.readers.options import Columns
from dialsweep.readers.reading import SAMPLE_ROWS, Reading
from dialsweep.readers.rows import FileRow, cell_rows
from dialsweep.readers.streams import MAX_LINE_CHARACTERS, id_stem, open_bytes, read_lines

_SEPARATORS = ",\t;|"
_ONE_COLUMN = "\x1f"  # no text holds it, so a table of one column needs no quotes around commas


def find_header(top: list[str], columns: Columns) -> tuple[Likeness, str, str]:
    """The likeness of the first line that is most like a header, the line, and its separator."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS + 1))
    candidates = (
        (likeness(next(csv.reader([line], delimiter=each)), columns), line, each)
        for line in top or [""]
        for each in _SEPARATORS
    )
    return max(candidates, key=lambda candidate: candidate[0])


def read_rows(path: Path, reading: Reading) -> Iterator[FileRow]:
    with open_bytes(path) as raw:
        reading.notes.has_byte_order_mark = raw.read(3) == codecs.BOM_UTF8
    rest = read_lines(path)
    top = list(islice(rest, SAMPLE_ROWS))
    found, header, separator = find_header(top, reading.options.columns)
    reading.notes.separator = separator
    if found.known and separator not in header:
        separator = _ONE_COLUMN
    grid = _grid(chain(top, rest), header, separator, reading.options.tsv_quotes, path)
    if table := find_table(grid, reading):
        layout, body = table
        checked = _without_joined_rows(body, layout, separator, reading)
        yield from cell_rows(layout, checked, reading, id_stem(path), typed=False)


def _grid(text: Iterable[str], header: str, separator: str, tsv_quotes: bool, path: Path) -> Grid:
    is_tsv = separator == "\t" or (separator == _ONE_COLUMN and ".tsv" in path.suffixes)
    reader = csv.reader(
        text,
        delimiter=separator,
        # A file that was typed by hand has a space after each separator, in its header too.
        skipinitialspace=0 < header.count(separator) == header.count(f"{separator} "),
        quoting=csv.QUOTE_NONE if is_tsv and not tsv_quotes else csv.QUOTE_MINIMAL,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            yield cells, f"{path}, line {line}"
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quote in this row is not closed where its cell ends "
            f"({error}). {_quote_advice(is_tsv)}"
        ) from None


def _without_joined_rows(body: Grid, layout: Layout, separator: str, reading: Reading) -> Grid:
    """A text that starts with a quote and a later one that ends with one make valid CSV.

    The rows between them become one cell. It differs from a real cell with line breaks in that
    its lines are as wide as rows, and have the table's own speakers or labels.
    """
    at, width = layout.telling, len(layout.header)
    known, suspects, is_tsv = set(), [], separator == "\t"
    for cells, place in body:
        if "\n" in (joined := separator.join(map(str, cells))):
            rows = [line.split(separator) for line in joined.split("\n") if line]
            if len(rows) > 1 and all(layout.least_cells <= len(row) <= width for row in rows):
                suspects.append((rows, place))
        known.add(layout.cell(cells, at))
        yield cells, place
    for rows, place in suspects:
        problem = (
            f"a quote opens on this line, and makes one cell of {len(rows)} lines that look like "
            f"rows. {_quote_advice(is_tsv)}"
        )
        is_exact = all(len(row) == width for row in rows)
        turns = sum(bool(cell := layout.cell(row, at)) and cell in known for row in rows)
        if turns > 1 or (is_exact and is_tsv):
            raise InputError(f"{place}: {problem}")
        if is_exact and (len(rows) > 2 or at is None):
            reading.warn(place, problem)


def _quote_advice(is_tsv: bool) -> str:
    unquoted = f" If the file quotes nothing, {hints.add({'data.tsv_quotes': False})}." * is_tsv
    return f'Put the whole text in quotes, and double each one in it: """Up"" please".{unquoted}'

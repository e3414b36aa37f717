"""CSV and TSV. The separator is the one that makes the header appear."""

import codecs
import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from dialsweep.messages.errors import InputError
from dialsweep.readers.header import find_table, likeness
from dialsweep.readers.limits import MAX_LINE_CHARACTERS, SAMPLE_ROWS
from dialsweep.readers.options import Columns
from dialsweep.readers.quotes import quote_advice, without_swallowed_rows
from dialsweep.readers.reading import Reading
from dialsweep.readers.rows import FileRow, cell_rows
from dialsweep.readers.streams import id_stem, lines, open_bytes, open_text

SEPARATORS = ",\t;|"
_ONE_COLUMN = "\x1f"  # no text holds it, so a table of one column needs no quotes around commas


class Header(NamedTuple):
    """The line that is most like a header, and the separator that makes it so."""

    likeness: tuple[bool, int, int]
    line: str
    separator: str


def find_header(top: list[str], columns: Columns) -> Header:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    best = Header((False, 0, 0), "", ",")
    for line in top:
        for separator in SEPARATORS:
            if separator in line or separator == ",":
                found = Header(likeness(_cells(line, separator), columns), line, separator)
                best = max(best, found, key=_rank)
        if best.likeness[0]:
            break
    return best


def _rank(header: Header) -> tuple[bool, int, bool]:
    is_whole, known, filled = header.likeness
    return is_whole, known, filled > 1 if not known else False


def read_rows(path: Path, reading: Reading) -> Iterator[FileRow]:
    with open_text(path) as text:
        rest = lines(text, str(path))
        top = list(islice(rest, SAMPLE_ROWS))
        (_, known, _), header, separator = find_header(top, reading.options.columns)
        with open_bytes(path) as raw:
            reading.notes.has_byte_order_mark = raw.read(3) == codecs.BOM_UTF8
        reading.notes.separator = separator
        if known and separator not in header:
            separator = _ONE_COLUMN
        grid = _grid(chain(top, rest), header, separator, reading.options.tsv_quotes, path)
        if table := find_table(grid, reading):
            layout, body = table
            checked = without_swallowed_rows(body, layout, separator, reading)
            yield from cell_rows(layout, checked, reading, id_stem(path), typed=False)


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return []


def _grid(
    text: Iterable[str], header: str, separator: str, tsv_quotes: bool, path: Path
) -> Iterator[tuple[list[str], str]]:
    # A file that was typed by hand has a space after each separator, in its header too.
    names = header.split(separator)[1:]
    padded = bool(names) and all(name.startswith(" ") for name in names)
    is_tsv = separator == "\t" or (separator == _ONE_COLUMN and ".tsv" in path.suffixes)
    reader = csv.reader(
        text,
        delimiter=separator,
        skipinitialspace=padded,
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
            f"({error}). {quote_advice(is_tsv)}"
        ) from None

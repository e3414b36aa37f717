"""CSV and TSV. The separator is the one that makes the header appear."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from dialsweep.errors import InputError
from dialsweep.prepare.readers.header import Row, grid_rows, likeness
from dialsweep.prepare.readers.limits import MAX_LINE_CHARACTERS, MAX_TITLE_ROWS
from dialsweep.prepare.readers.options import Columns
from dialsweep.prepare.readers.streams import lines, open_text

SEPARATORS = ",\t;|"


def read_rows(path: Path, columns: Columns, labels: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    with open_text(path) as text:
        rest = lines(text, str(path))
        top = list(islice(rest, 4 * MAX_TITLE_ROWS))
        separator, padded = _dialect(top, columns)
        yield from grid_rows(_grid(chain(top, rest), separator, padded, path), columns, labels)


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return []


def _dialect(top: list[str], columns: Columns) -> tuple[str, bool]:
    """The separator, and whether the header has a space after each, as hand-typed files do."""
    header, separator = max(
        ((line, separator) for line in top for separator in SEPARATORS),
        key=lambda pair: likeness(_cells(*pair), columns),
        default=("", ","),
    )
    return separator, all(name.startswith(" ") for name in header.split(separator)[1:])


def _grid(
    text: Iterable[str], separator: str, padded: bool, path: Path
) -> Iterator[tuple[list[str], str]]:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=padded, strict=True)
    line = 1
    try:
        for cells in reader:
            yield cells, f"{path}, line {line}"
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quote in this row is not closed where its cell ends "
            f"({error}). Put the whole text in double quotes, and write each quote inside it "
            'twice: """Up"" please".'
        ) from None

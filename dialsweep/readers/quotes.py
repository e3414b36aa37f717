"""Catches stray quotes that join several rows of a CSV or TSV file into one cell.

A text that starts with a quote, and a later one that ends with one, make valid CSV: everything
between them reads as a single cell with line breaks. A real cell with line breaks differs in that
its lines would not be rows of the table if they stood alone.
"""

from collections.abc import Iterator
from typing import NamedTuple

from dialsweep.messages.errors import InputError
from dialsweep.readers import hints
from dialsweep.readers.columns import Cells, Layout
from dialsweep.readers.header import Grid, least_cells
from dialsweep.readers.reading import Reading

_MOST_VALUES = 100_000


class _Suspect(NamedTuple):
    place: str
    rows: list[list[str]]
    """The rows that the cell's lines would be without the quotes."""


def quote_advice(is_tsv: bool) -> str:
    advice = (
        "Put the whole text in double quotes, and write each quote inside it twice: "
        '"""Up"" please".'
    )
    unquoted = f" If the file quotes nothing, {hints.add({'data.tsv_quotes': False})}."
    return advice + unquoted * is_tsv


def without_swallowed_rows(
    body: Grid, layout: Layout, separator: str, reading: Reading
) -> Iterator[tuple[Cells, str]]:
    """Passes the rows on, and at their end refuses or warns of a cell that swallowed some."""
    telling = [layout.positions[key] for key in ("speaker", "acts") if key in layout.positions]
    seen: set[tuple[int, object]] = set()
    suspects = []
    for cells, place in body:
        if rows := _as_rows(cells, layout, separator):
            suspects.append(_Suspect(place, rows))
        elif len(seen) < _MOST_VALUES:
            for at in telling:
                if at < len(cells) and cells[at]:
                    seen.add((at, cells[at]))
        yield cells, place

    def is_turn(row: list[str]) -> bool:
        known = [at for at in telling if at < len(row) and (at, row[at]) in seen]
        speaker = layout.positions.get("speaker")
        return bool(known or (speaker is not None and reading.listed_side(row[speaker])))

    width = len(layout.header)
    for suspect in suspects:
        rows = suspect.rows
        is_exact = all(len(row) == width for row in rows)
        are_turns = list(map(is_turn, rows))
        is_sure = (are_turns[0] and are_turns[-1]) or 2 * sum(are_turns[1:-1]) > len(rows)
        if is_sure or (is_exact and separator == "\t" and "speaker" not in layout.positions):
            raise InputError(f"{suspect.place}: {_problem(suspect, separator)}")
        if is_exact and (len(rows) > 2 or not telling):
            reading.warn(suspect.place, _problem(suspect, separator), kind="quotes")


def _as_rows(cells: Cells, layout: Layout, separator: str) -> list[list[str]] | None:
    """Splits a row at the line breaks in its cells, if each piece is as wide as a row."""
    if "\n" not in "".join(map(str, cells)):
        return None
    rows: list[list[str]] = [[]]
    for cell in map(str, cells):
        first, *others = cell.split("\n")
        rows[-1] += first.split(separator) if others else [cell]
        rows += [line.split(separator) for line in others]
    least, width = least_cells(layout), max(len(layout.header), len(cells))
    filled = [row for row in rows if any(row)]
    fits = len(filled) > 1 and all(least <= len(row) <= width for row in filled)
    return [row if any(row) else [""] * width for row in rows] if fits else None


def _problem(suspect: _Suspect, separator: str) -> str:
    first = int(suspect.place.rpartition(" ")[2])
    return (
        f"a quote opens on this line and closes on line {first + len(suspect.rows) - 1}, which "
        f"makes one cell of {len(suspect.rows)} lines that look like rows. "
        + quote_advice(separator == "\t")
    )

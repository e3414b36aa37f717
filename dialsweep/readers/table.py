"""Makes dialogues of rows. Rows may be interleaved, so no dialogue is whole before the last row."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from dialsweep.core.dialogue import Dialogue, Given, Slot, TableRow, Turn
from dialsweep.messages import hints
from dialsweep.messages.errors import InputError
from dialsweep.readers.cells import (
    SPREADSHEET_ERRORS,
    cell_acts,
    cell_as_given,
    cell_order,
    cell_text,
    is_blank,
    printed_value,
)
from dialsweep.readers.options import plain_name
from dialsweep.readers.reading import MAX_TURNS, Acts, Reading
from dialsweep.readers.rows import FileRow
from dialsweep.readers.slot_cells import cell_slots
from dialsweep.readers.tags import Span, joined_words
from dialsweep.readers.values import checked_text, shown

_OTHER_JOINS = re.compile(r"([,;\n，、])")
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")


@dataclass(slots=True)
class _Gathered:
    place: str
    file: int
    rows: list[tuple[Any, str, Turn]] = field(default_factory=list)
    """Each turn, after its place in the order and its speaker's own name."""


class Table:
    """Turns the rows of all the files of one source into dialogues.

    Every format that has one turn to a row ends here, so they all follow the same rules. A row
    without a dialogue id is a dialogue at once. The others are held until the last file has ended.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._dialogues: dict[str, _Gathered] = {}
        # The same few cells come again and again, and each is parsed once.
        self._act_cells: dict[str, tuple[Acts, str]] = {}
        self._file, self._rows, self._last_id = 0, 0, ""

    def dialogues(self, files: Iterable[Iterable[FileRow | Dialogue]]) -> Iterator[Dialogue]:
        """A file may also hold whole dialogues, which are handed on as they are."""
        for file in files:
            self._file += 1
            for each in file:
                if whole := each if isinstance(each, Dialogue) else self._add(each):
                    yield whole
        self._check_joins()
        for name in list(self._dialogues):
            gathered = self._dialogues.pop(name)
            yield Dialogue(name, _in_order(name, gathered), Given(gathered.place))

    def _add(self, row: FileRow) -> Dialogue | None:
        self._rows += 1
        speaker = cell_text(row.values.get("speaker", "user"), "speaker", row.place)
        turn = self._turn(row, speaker)
        if "dialogue_id" not in row.values:
            return Dialogue(_own_id(row), (turn,), Given(row.place))
        cell = row.values.get("turn")
        order = None if is_blank(cell) else cell_order(cell, row.place)
        self._gathered(row, order).rows.append((order, plain_name(speaker), turn))
        return None

    def _gathered(self, row: FileRow, order: Decimal | datetime | None) -> _Gathered:
        name = cell_text(row.values["dialogue_id"], "dialogue_id", row.place).strip()
        if not name:
            raise InputError(f"{row.place}: dialogue_id is blank. Fill it in on every row.")
        if _ROUNDED_ID.fullmatch(name):
            raise InputError(
                f"{row.place}: a spreadsheet has rounded the id to {name}, so different dialogues "
                "may now share one. Export the table again, with the ids formatted as text."
            )
        gathered = self._dialogues.setdefault(name, _Gathered(row.place, self._file))
        if gathered.file != self._file and order is None and name != self._last_id:
            raise InputError(
                f"{row.place}: dialogue {shown(name)} also stands at {gathered.place}. If it is "
                "one dialogue, add a turn column. If each file numbers its own dialogues, list "
                "the files one by one instead of using a pattern."
            )
        if len(gathered.rows) == MAX_TURNS:
            raise InputError(f"{row.place}: the dialogue passes the limit of {MAX_TURNS:,} turns.")
        if gathered.rows and type(order) is not type(gathered.rows[0][0]):
            raise InputError(
                f"{row.place}: turn is {shown(row.values.get('turn'))}, unlike at "
                f"{gathered.place}. Give every row of a dialogue a number, or every row a time."
            )
        gathered.file, self._last_id = self._file, name
        return gathered

    def _turn(self, row: FileRow, speaker: str) -> Turn:
        reading = self._reading
        side = reading.side(speaker, row.place)
        text, words = _text(row)
        if text in SPREADSHEET_ERRORS:
            problem = f"the text is {text}: a spreadsheet took it for a formula. Restore it."
            reading.warn(row.place, problem)
        slots, acts = self._slots(row, text, words), self._acts(row) if reading.labels else None
        return reading.turn(side, text, acts, slots, self._given(row, speaker))

    def _slots(self, row: FileRow, text: str, words: list[Span] | None) -> tuple[Slot, ...] | None:
        if not self._reading.labels or (cell := row.values.get("slots")) is None:
            return ()
        # Offsets count the text as it was given, with both halves of each line break.
        given = row.values["text"]
        if words is not None or not isinstance(given, str) or "\r\n" not in given:
            given = text
        try:
            slots = cell_slots(cell, given, words, row.place)
        except InputError as error:
            if row.layout is None or self._reading.options.columns.slots:
                raise
            fix = hints.column("slots", False)
            raise InputError(f"{error} To read the table without slots, {fix}.") from None

        def moved(offset: int) -> int:
            return offset - given.count("\r\n", 0, max(offset, 0))

        return slots and tuple(replace(s, start=moved(s.start), end=moved(s.end)) for s in slots)

    def _acts(self, row: FileRow) -> Acts:
        options = self._reading.options
        if "acts" not in row.values:  # only slots are labelled
            return () if options.inline_slots or not is_blank(row.values.get("slots")) else None
        if not isinstance(cell := row.values["acts"], str):
            return cell_acts(cell, options.label_separator, row.place)
        if cell not in self._act_cells:
            self._act_cells[cell] = cell_acts(cell, options.label_separator, row.place), row.place
        return self._act_cells[cell][0]

    def _given(self, row: FileRow, speaker: str) -> Given:
        if not (self._reading.keep_given and row.layout):
            return self._reading.given(row.place, (), speaker)
        header = row.layout.header
        cells = [*row.cells[: len(header)], *[""] * (len(header) - len(row.cells))]
        extra = ((header[at].strip(), cells[at]) for at in row.layout.handed_back)
        as_text = tuple(cell_as_given(cell, row.place) for cell in cells)
        return self._reading.given(row.place, extra, speaker, TableRow(self._rows, header, as_text))

    def _check_joins(self) -> None:
        """`a, b` could be one label, but hardly where `a` or `b` is one, here or in training."""
        places = {
            act: place
            for cell, (acts, place) in self._act_cells.items()
            if not cell.lstrip().startswith(("[", "{"))
            for act in acts or ()
        }
        separator, known = self._reading.options.label_separator, self._reading.known_acts
        for act, place in places.items():
            pieces = _OTHER_JOINS.split(act)
            parts = [part.strip() for part in pieces[::2]]
            if len(parts) == 1:
                continue
            joins_known = act.casefold() not in known and known & set(map(str.casefold, parts))
            if joins_known or any(part in places for part in parts):
                raise InputError(
                    f"{place}: the label {shown(act)} looks like several labels. Join them "
                    f"with {separator}, as in {separator.join(parts)}, or "
                    f"{hints.add({'data.label_separator': pieces[1]})}. "
                    f'If it is one label, write ["{act}"].'
                )


def _own_id(row: FileRow) -> str:
    cell = row.layout.cell(row.cells, row.layout.others.get("id")) if row.layout else ""
    return checked_text(cell_as_given(cell, row.place), "id", row.place).strip() or row.default_id


def _text(row: FileRow) -> tuple[str, list[Span] | None]:
    """The text and, where the file gives it as a list of words, the span of each."""
    cell, layout = row.values["text"], row.layout
    if isinstance(cell, str) and cell.startswith("[") and layout:
        name = plain_name(layout.header[layout.positions["text"]])
        cell = printed_value(cell) or cell if name in ("tokens", "words") else cell
    if isinstance(cell, list | tuple):
        return joined_words([checked_text(word, "a word", row.place) for word in cell])
    return cell_text(cell, "text", row.place), None


def _in_order(name: str, gathered: _Gathered) -> tuple[Turn, ...]:
    ordered = sorted(gathered.rows, key=lambda row: row[0] or 0)
    # Many exports give a question and its answer one number, and times may tie.
    seen = set()
    for order, speaker, turn in ordered:
        if isinstance(order, Decimal) and (order, speaker) in seen:
            raise InputError(
                f"{turn.given.place}: dialogue {shown(name)}, which starts at {gathered.place}, "
                f"has two {turn.speaker} rows with turn {order}. Remove the repeated row, or "
                "renumber it. If they are different dialogues, give them different ids."
            )
        seen.add((order, speaker))
    return tuple(turn for _, _, turn in ordered)

"""Makes dialogues of rows. Rows may be interleaved, so no dialogue is whole before the last row."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from dialsweep.core.dialogue import Dialogue, Given, Slot, Speaker, TableRow, Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers import hints
from dialsweep.readers.cells import (
    SPREADSHEET_ERRORS,
    cell_acts,
    cell_as_given,
    cell_order,
    cell_text,
    is_blank,
    printed_value,
)
from dialsweep.readers.limits import MAX_TURNS
from dialsweep.readers.options import plain_name
from dialsweep.readers.reading import Reading
from dialsweep.readers.rows import FileRow
from dialsweep.readers.slot_cells import cell_slots
from dialsweep.readers.tags import Span, joined_words
from dialsweep.readers.values import checked_text, shown

Acts = tuple[str, ...] | None

_OTHER_JOINS = re.compile(r"([,;\n，、])")
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")


@dataclass(slots=True)
class _Gathered:
    place: str
    file: int
    turns: list[Turn] = field(default_factory=list)
    orders: list[Any] = field(default_factory=list)
    speakers: list[str] = field(default_factory=list)


class Table:
    """Turns the rows of all the files of one source into dialogues.

    Every format that has one turn to a row ends here, so they all follow the same rules. A row
    without a dialogue id is a dialogue at once. The others are held until `dialogues` is called.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._dialogues: dict[str, _Gathered] = {}
        # The same few cells come again and again, and each is parsed once.
        self._speakers: dict[str, tuple[str, Speaker]] = {}
        self._act_cells: dict[str, tuple[Acts, str]] = {}
        self._file, self._rows, self._last_id = 0, 0, ""

    def add_file(self, rows: Iterable[FileRow]) -> Iterator[Dialogue]:
        """Yields the rows that are dialogues by themselves."""
        self._file += 1
        for row in rows:
            self._rows += 1
            speaker, side = self._speaker(row)
            if "dialogue_id" not in row.values:
                yield Dialogue(_own_id(row), (self._turn(row, speaker, side),), Given(row.place))
                continue
            cell = row.values.get("turn")
            order = None if is_blank(cell) else cell_order(cell, row.place)
            gathered = self._gathered(row, order)
            gathered.turns.append(self._turn(row, speaker, side))
            gathered.orders.append(order)
            gathered.speakers.append(speaker)

    def dialogues(self) -> Iterator[Dialogue]:
        self._check_joins()
        for name in list(self._dialogues):
            gathered = self._dialogues.pop(name)
            yield Dialogue(name, _in_order(name, gathered), Given(gathered.place))

    def _gathered(self, row: FileRow, order: Decimal | datetime | None) -> _Gathered:
        name = cell_text(row.values["dialogue_id"], "dialogue_id", row.place).strip()
        if not name:
            raise InputError(f"{row.place}: dialogue_id is blank. Fill it in on every row.")
        if _ROUNDED_ID.fullmatch(name):
            raise InputError(
                f"{row.place}: a spreadsheet has rounded the id to {name}, so different dialogues "
                "may now share one. Export the table again, with the ids formatted as text."
            )
        if name not in self._dialogues:
            self._dialogues[name] = _Gathered(row.place, self._file)
        gathered = self._dialogues[name]
        if gathered.file != self._file and order is None and name != self._last_id:
            raise InputError(
                f"{row.place}: dialogue {shown(name)} also stands at {gathered.place}. If it is "
                "one dialogue, add a turn column. If each file numbers its own dialogues, list "
                "the files one by one instead of using a pattern."
            )
        _check_room(name, gathered, order, row)
        gathered.file, self._last_id = self._file, name
        return gathered

    def _speaker(self, row: FileRow) -> tuple[str, Speaker]:
        """The speaker's own name, and their side."""
        name = cell_text(row.values.get("speaker", "user"), "speaker", row.place)
        if name not in self._speakers:
            self._speakers[name] = name, self._reading.side(name, row.place)
        return self._speakers[name]

    def _turn(self, row: FileRow, speaker: str, side: Speaker) -> Turn:
        reading = self._reading
        text, words = _text(row)
        if text in SPREADSHEET_ERRORS:
            problem = f"the text is {text}: a spreadsheet took it for a formula. Restore it."
            reading.warn(row.place, problem, kind="formula")
        text, slots = reading.unmarked(text, self._slots(row, text, words), row.place)
        acts = self._acts(row) if reading.labels else None
        return Turn(side, text, acts, slots, given=self._given(row, speaker))

    def _slots(self, row: FileRow, text: str, words: list[Span] | None) -> tuple[Slot, ...]:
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
            fix = hints.add(hints.column("slots", False))
            raise InputError(f"{error} To read the table without slots, {fix}.") from None

        def moved(offset: int) -> int:
            return offset - given.count("\r\n", 0, max(offset, 0))

        return tuple(Slot(each.label, moved(each.start), moved(each.end)) for each in slots)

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
        """`a, b` could be one label, but hardly where `a` or `b` is a label too."""
        places = {
            act: place
            for cell, (acts, place) in self._act_cells.items()
            if not cell.lstrip().startswith(("[", "{"))
            for act in acts or ()
        }
        separator = self._reading.options.label_separator
        for act, place in places.items():
            pieces = _OTHER_JOINS.split(act)
            parts = [part.strip() for part in pieces[::2]]
            if len(parts) > 1 and any(part in places for part in parts):
                raise InputError(
                    f"{place}: the label {shown(act)} looks like several labels. Join them "
                    f"with {separator}, as in {separator.join(parts)}, or "
                    f"{hints.add({'data.label_separator': pieces[1]})}. "
                    f'If it is one label, write ["{act}"].'
                )


def _own_id(row: FileRow) -> str:
    cell = row.layout.cell(row.cells, row.layout.own_id) if row.layout else ""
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


def _check_room(name: str, gathered: _Gathered, order: object, row: FileRow) -> None:
    if len(gathered.turns) == MAX_TURNS:
        raise InputError(
            f"{row.place}: dialogue {shown(name)} has more than the limit of {MAX_TURNS:,} turns. "
            "Check that dialogue_id tells the dialogues apart, or split this one."
        )
    if gathered.orders and type(order) is not type(gathered.orders[0]):
        raise InputError(
            f"{row.place}: turn is {shown(row.values.get('turn'))}, unlike at {gathered.place}. "
            "Give every row of a dialogue a number, or every row a time."
        )


def _in_order(name: str, gathered: _Gathered) -> tuple[Turn, ...]:
    if gathered.orders[0] is None:
        return tuple(gathered.turns)
    rows = zip(gathered.orders, gathered.speakers, gathered.turns, strict=True)
    ordered = sorted(rows, key=lambda row: row[0])
    # Many exports give a question and its answer one number, and times may tie.
    seen = set()
    for order, speaker, turn in ordered:
        if isinstance(order, Decimal) and (order, plain_name(speaker)) in seen:
            raise InputError(
                f"{turn.given.place}: dialogue {shown(name)}, which starts at {gathered.place}, "
                f"has two {turn.speaker} rows with turn {order}. Remove the repeated row, or "
                "renumber it. If they are different dialogues, give them different ids."
            )
        seen.add((order, plain_name(speaker)))
    return tuple(turn for _, _, turn in ordered)

"""Gathers rows into dialogues. Rows may be interleaved, so none is whole before the last row."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from dialsweep.dialogue import Dialogue, Speaker, Turn
from dialsweep.errors import InputError
from dialsweep.prepare.readers.cells import cell_acts, cell_order, cell_text
from dialsweep.prepare.readers.header import Row, is_blank
from dialsweep.prepare.readers.limits import MAX_TURNS
from dialsweep.prepare.readers.options import Speakers
from dialsweep.prepare.readers.values import checked_speaker, shown

Acts = tuple[str, ...] | None

_OTHER_JOINS = re.compile(r"\s*[,;\n，、]\s*")


@dataclass(slots=True)
class _Gathered:
    place: str
    file: int
    turns: list[Turn] = field(default_factory=list)
    orders: list[Any] = field(default_factory=list)


class Table:
    """The rows of all the files of one source."""

    def __init__(self, speakers: Speakers, separator: str, labels: bool) -> None:
        self._speakers, self._separator, self._labels = speakers, separator, labels
        self._dialogues: dict[str, _Gathered] = {}
        # The same few cells come again and again, and each is parsed once.
        self._sides: dict[str, Speaker] = {}
        self._act_cells: dict[str, tuple[Acts, str]] = {}
        self._file, self._last_id = 0, ""

    def add_file(self, rows: Iterable[Row]) -> None:
        self._file += 1
        for row in rows:
            order = None if is_blank(row.turn) else cell_order(row.turn, row.place)
            gathered = self._gathered(row, order)
            gathered.turns.append(self._turn(row))
            gathered.orders.append(order)

    def dialogues(self) -> Iterator[Dialogue]:
        self._check_joins()
        for name in list(self._dialogues):
            yield Dialogue(name, _in_order(name, self._dialogues.pop(name)))

    def _gathered(self, row: Row, order: Decimal | datetime | None) -> _Gathered:
        name = cell_text(row.dialogue_id, "dialogue_id", row.place).strip()
        if not name:
            raise InputError(f"{row.place}: dialogue_id is blank. Fill it in on every row.")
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

    def _turn(self, row: Row) -> Turn:
        speaker = cell_text(row.speaker, "speaker", row.place)
        if speaker not in self._sides:
            self._sides[speaker] = checked_speaker(speaker, self._speakers, row.place)
        return Turn(
            self._sides[speaker],
            cell_text(row.text, "text", row.place),
            self._acts(row) if self._labels else None,
        )

    def _acts(self, row: Row) -> Acts:
        if not isinstance(row.acts, str):
            return cell_acts(row.acts, self._separator, row.place)
        if row.acts not in self._act_cells:
            self._act_cells[row.acts] = cell_acts(row.acts, self._separator, row.place), row.place
        return self._act_cells[row.acts][0]

    def _check_joins(self) -> None:
        """`a, b` could be one label, but hardly where `a` or `b` is a label too."""
        places = {
            act: place
            for cell, (acts, place) in self._act_cells.items()
            if not cell.lstrip().startswith("[")
            for act in acts or ()
        }
        for act, place in places.items():
            parts = _OTHER_JOINS.split(act)
            if len(parts) > 1 and any(part in places for part in parts):
                raise InputError(
                    f"{place}: acts is {shown(act)}, which looks like several acts. Join them "
                    f'with |, as in {"|".join(parts)}. If it is one act, write ["{act}"].'
                )


def _check_room(name: str, gathered: _Gathered, order: object, row: Row) -> None:
    if len(gathered.turns) == MAX_TURNS:
        raise InputError(
            f"{row.place}: dialogue {shown(name)} has more than the limit of {MAX_TURNS:,} turns. "
            "Check that dialogue_id tells the dialogues apart, or split this one."
        )
    if gathered.orders and type(order) is not type(gathered.orders[0]):
        raise InputError(
            f"{row.place}: turn is {shown(row.turn)}, unlike at {gathered.place}. "
            "Give every row of a dialogue a number, or every row a time."
        )


def _in_order(name: str, gathered: _Gathered) -> tuple[Turn, ...]:
    if gathered.orders[0] is None:
        return tuple(gathered.turns)
    ordered = sorted(zip(gathered.orders, gathered.turns, strict=True), key=lambda pair: pair[0])
    # Many exports give a question and its answer one number, and times may tie.
    seen = set()
    for order, turn in ordered:
        if isinstance(order, Decimal) and (order, turn.speaker) in seen:
            raise InputError(
                f"{gathered.place}: dialogue {shown(name)}, which starts here, has two "
                f"{turn.speaker} rows with turn {order}. Remove the repeated row, or renumber it. "
                "If they are different dialogues, give them different ids."
            )
        seen.add((order, turn.speaker))
    return tuple(turn for _, turn in ordered)

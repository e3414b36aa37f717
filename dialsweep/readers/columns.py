"""Decides which column of a table holds the text, the labels, and so on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dialsweep.messages import hints
from dialsweep.messages.errors import InputError
from dialsweep.readers.cells import is_blank, is_number
from dialsweep.readers.options import Columns, plain_name
from dialsweep.readers.reading import Reading
from dialsweep.readers.slot_cells import holds_slots
from dialsweep.readers.values import shown

Cells = Sequence[object]

TURN_KEYS = ("dialogue_id", "speaker", "text")
"""A header that names all three is beyond doubt."""

_USUAL = {
    "dialogue_id": "(conversation|convo?|dialog(ue)?|dial|chat|session|thread)(id|no|number)?"
    "|(ticket|call|meeting)id",
    "speaker": "role|from|author|sender|participant|actor|who|side|party|direction"
    "|(speaker|sender|author)(id|name|role|type)|inbound|is(user|agent|bot|customer)",
    "text": "utterance|utterances|utt|sentence|message|content|query|question|body|input|prompt"
    "|instruction|transcript|phrase|example|tokens|words|data|(user|message|utterance)text"
    "|user(input|message|query|utterance)",
    "acts": r"(labels?|intents?)\d?|category|categories|cats|class|acts?|dialog(ue)?acts?"
    "|(intent|label)(name|text|label)",
    "turn": "(turn|utterance)(id|no|num|number|index|idx)",
    "slots": "slots|entities|spans|(slot|ner|bio|iob)(tags|labels)|bio|iob",
}
_HOLDS = {
    "dialogue_id": "the dialogue's id",
    "speaker": "the speaker",
    "text": "the text",
    "acts": "the labels",
    "turn": "the order of turns",
    "slots": "the slots",
}
_OF_SUGGEST = {"dialogueid", "speaker", "text", "ask", "guess"}


def named_columns(header: Cells, columns: Columns) -> dict[str, int]:
    """One config serves several files, so a column may go by its mapped name or its own."""
    names = [plain_name(str(cell)) for cell in header]
    mapped = {key: plain_name(name) for key, name in columns if isinstance(name, str)}
    matches = {}
    for key in (key for key, name in columns if name is not False):
        name = mapped.get(key)
        if name not in names and plain_name(key) not in mapped.values():
            name = plain_name(key)
        if name in names:
            matches[key] = names.index(name)
    return matches


def has_usual_name(cell: object, key: str) -> bool:
    return isinstance(cell, str) and bool(re.fullmatch(_USUAL[key], plain_name(cell)))


def recognized(header: Cells, columns: Columns) -> set[str]:
    """The keys of `Columns` that a row would fill if it were the header."""
    usual = {key for key in _USUAL for cell in header if has_usual_name(cell, key)}
    return usual.union(named_columns(header, columns))


def is_from_suggest(header: Cells) -> bool:
    return {plain_name(str(cell)) for cell in header} >= _OF_SUGGEST


def chosen_columns(header: Cells, reading: Reading) -> Columns:
    """A table from `suggest` has our own names, whatever the config calls its columns."""
    return Columns() if is_from_suggest(header) else reading.options.columns


def missing_column(key: str, header: Cells, columns: Columns, place: str) -> InputError:
    names = [shown(str(cell).strip()) for cell in header[:40] if not is_blank(cell)]
    return InputError(
        f"{place}: no column {columns.name(key)!r} among {', '.join(names)}. A table has a header, "
        f"and one turn a row. To name {_HOLDS[key]}, {hints.column(key, 'YOUR_COLUMN')}."
    )


@dataclass(frozen=True)
class Layout:
    """A table's header, and the position of each key of `Columns` that it has."""

    header: tuple[str, ...]
    positions: dict[str, int]
    guessed: frozenset[str] = frozenset()
    """The keys whose columns were found by a usual name or by their values."""

    @staticmethod
    def cell(cells: Cells, at: int | None) -> object:
        return cells[at] if at is not None and at < len(cells) else ""

    @cached_property
    def least_cells(self) -> int:
        """A row may leave out the cells after these."""
        return max(at for key, at in self.positions.items() if key in TURN_KEYS) + 1

    @cached_property
    def telling(self) -> int | None:
        """A column of few values, by which a turn can be told from other text."""
        return self.positions.get("speaker", self.positions.get("acts"))

    @cached_property
    def others(self) -> dict[str, int]:
        """The positions of the unread columns, by their plain names."""
        unread = set(range(len(self.header))).difference(self.positions.values())
        return {plain_name(self.header[at]): at for at in sorted(unread, reverse=True)}

    @cached_property
    def handed_back(self) -> list[int]:
        """The columns that `predict` repeats beside its own fields."""
        ours = {
            at for key, at in self.positions.items() if key in TURN_KEYS or key not in self.guessed
        } - {self.positions.get("turn")}
        return [at for at, name in enumerate(self.header) if name and at not in ours]


class _Column(NamedTuple):
    """A column that the config does not name, with its filled cells in the first rows."""

    at: int
    name: str
    values: list[object]


def _candidates(key: str, free: list[_Column], has_ids: bool, reading: Reading) -> list[_Column]:
    """The columns that could hold a key of `Columns`, by their names or their values."""
    usual = [each for each in free if has_usual_name(each.name, key)]
    if key == "text":
        whole = [each for each in usual if any(isinstance(cell, str) for cell in each.values)]
        return whole or [each for each in usual if plain_name(each.name) != "data"]
    if key == "slots":
        return [each for each in free if each in usual or holds_slots(each.values)]
    if key == "speaker":  # among single utterances, an `author` is only metadata
        known = []
        for each in free:
            sides = set(map(reading.listed_side, each.values))
            if sides == {"user", "system"} or (each in usual and any(sides)):
                known.append(each)
        return known or (usual if has_ids else [])
    if key == "turn":
        return [each for each in usual if has_ids and all(map(is_number, each.values))][:1]
    return usual


def find_layout(header: Cells, sample: Sequence[Cells], reading: Reading, place: str) -> Layout:
    """Takes the columns that the config names, and looks for the others in the first rows."""
    names = tuple("" if cell is None else str(cell) for cell in header)
    columns, plain = chosen_columns(names, reading), list(map(plain_name, names))
    positions = named_columns(names, columns)
    for at in positions.values():
        if (count := plain.count(plain[at])) > 1:
            raise InputError(f"{place}: {count} columns are named {shown(names[at])}.")
    if is_from_suggest(names):
        reading.notes.suggested = True
        return Layout(names, positions)
    free = [
        _Column(at, name.strip(), [row[at] for row in sample if not is_blank(Layout.cell(row, at))])
        for at, name in enumerate(names)
        if name.strip() and at not in positions.values()
    ]
    keys = ["text", "acts", "dialogue_id", "speaker", "turn"]
    # Slots may stand under `label`, so they are looked for before the intents are.
    keys.insert(-1 if columns.slots else 1, "slots")
    guessed = [key for key in keys if key not in positions and getattr(columns, key) is not False]
    for key in guessed:
        matters = key in TURN_KEYS or (reading.labels and key != "turn")
        # Raw text often comes with fewer columns than the labelled set whose config reads it.
        if matters and getattr(columns, key) not in (key, None) and reading.labels and free:
            raise missing_column(key, header, columns, place)
        found = _candidates(key, free, "dialogue_id" in positions, reading)
        if len(found) == 1:
            positions[key] = found[0].at
            free.remove(found[0])
        elif found and matters:
            rivals = [each.name for each in found]
            raise InputError(
                f"{place}: each of {', '.join(map(shown, rivals))} could be {_HOLDS[key]}. "
                f"To choose, {hints.column(key, *rivals)}."
            )
        elif key == "text":
            raise missing_column(key, header, columns, place)
    layout = Layout(names, positions, frozenset(guessed).intersection(positions))
    _say_what_was_found(layout, reading, place)
    return layout


def _say_what_was_found(layout: Layout, reading: Reading, place: str) -> None:
    taken = [
        f"{shown(layout.header[layout.positions[key]].strip())} as {what}"
        for key, what in _HOLDS.items()
        if key in layout.guessed and (reading.labels or key not in ("acts", "slots"))
    ]
    sentences = [f"Took {', '.join(taken)}."] if taken else []
    if "dialogue_id" not in layout.positions:
        sentences.append("There is no dialogue id, so each row is a dialogue.")
    if "speaker" not in layout.positions:
        sentences.append("There is no speaker, so every turn is the user's.")
    if sentences:
        reading.notes.found.append(f"{place}: {' '.join(sentences)}")

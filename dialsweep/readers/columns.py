"""Decides which column of a table holds the text, the labels, and so on."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from dialsweep.messages.errors import InputError
from dialsweep.readers import hints
from dialsweep.readers.cells import is_blank, is_number
from dialsweep.readers.options import Columns, plain_name
from dialsweep.readers.reading import Reading
from dialsweep.readers.slot_cells import holds_spans, holds_tags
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
_PATTERNS = {key: re.compile(pattern) for key, pattern in _USUAL.items()}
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
    return isinstance(cell, str) and bool(_PATTERNS[key].fullmatch(plain_name(cell)))


def recognized(header: Cells, columns: Columns) -> set[str]:
    """The keys of `Columns` that a row would fill if it were the header."""
    usual = {key for key in _USUAL for cell in header if has_usual_name(cell, key)}
    return usual.union(named_columns(header, columns))


def is_from_suggest(header: Cells) -> bool:
    return {plain_name(str(cell)) for cell in header} >= _OF_SUGGEST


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
    def unread(self) -> list[int]:
        return [at for at in range(len(self.header)) if at not in self.positions.values()]

    @cached_property
    def others(self) -> dict[str, int]:
        """The positions of the unread columns, by their plain names."""
        return {plain_name(self.header[at]): at for at in reversed(self.unread)}

    @cached_property
    def handed_back(self) -> list[int]:
        """The columns that `predict` repeats beside its own fields."""
        ours = {
            at for key, at in self.positions.items() if key in TURN_KEYS or key not in self.guessed
        } - {self.positions.get("turn")}
        return [at for at, name in enumerate(self.header) if name and at not in ours]


class _Search:
    """Looks for the columns that the config does not name, among those that are still free."""

    def __init__(self, header: Cells, sample: Sequence[Cells], reading: Reading, place: str):
        self.header, self.sample, self.reading, self.place = header, sample, reading, place
        self.columns = Columns() if is_from_suggest(header) else reading.options.columns
        self.positions = named_columns(header, self.columns)
        names = [plain_name(str(cell)) for cell in header]
        for at in self.positions.values():
            if (count := names.count(names[at])) > 1:
                raise InputError(f"{place}: {count} columns are named {shown(header[at])}.")
        self.guessed: set[str] = set()

    def free(self) -> list[int]:
        taken = self.positions.values()
        return [at for at, name in enumerate(self.header) if at not in taken and not is_blank(name)]

    def values(self, at: int) -> list[object]:
        return [row[at] for row in self.sample if at < len(row) and not is_blank(row[at])]

    def usual(self, key: str) -> list[int]:
        return [at for at in self.free() if has_usual_name(self.header[at], key)]

    def look_for(self, key: str, candidates: Callable[[], list[int]], *, matters: bool) -> None:
        """Takes the only candidate. If the column `matters`, any doubt is an error."""
        name = getattr(self.columns, key)
        if key in self.positions or name is False:
            return
        # Raw text often comes with fewer columns than the labelled set whose config reads it.
        if matters and name not in (key, None) and self.reading.labels and self.free():
            raise missing_column(key, self.header, self.columns, self.place)
        found = candidates()
        if len(found) == 1:
            self.positions[key] = found[0]
            self.guessed.add(key)
        elif found and matters:
            names = [str(self.header[at]).strip() for at in found]
            raise InputError(
                f"{self.place}: each of {', '.join(map(shown, names))} could be {_HOLDS[key]}. "
                f"To choose, {hints.column(key, *names)}."
            )

    def texts(self) -> list[int]:
        found = self.usual("text")
        whole = [at for at in found if any(isinstance(each, str) for each in self.values(at))]
        return whole or [at for at in found if plain_name(str(self.header[at])) != "data"]

    def speakers(self) -> list[int]:
        """A column of known speakers. Among single utterances, an `author` is only metadata."""
        known = []
        for at in self.free():
            sides = [self.reading.listed_side(each) for each in self.values(at)]
            is_usual = has_usual_name(self.header[at], "speaker")
            if (all(sides) and "system" in sides and "user" in sides) or (is_usual and any(sides)):
                known.append(at)
        return known or (self.usual("speaker") if "dialogue_id" in self.positions else [])

    def orders(self) -> list[int]:
        return [at for at in self.usual("turn") if all(map(is_number, self.values(at)))][:1]

    def slots(self) -> list[int]:
        """Spans are plain to see. Tags count if most cells have them, or the name says so."""

        def fits(at: int) -> bool:
            values = self.values(at)
            if any(map(holds_spans, values)) or 2 * sum(map(holds_tags, values)) > len(values):
                return True
            return has_usual_name(self.header[at], "slots")

        return list(filter(fits, self.free()))


def find_layout(header: Cells, sample: Sequence[Cells], reading: Reading, place: str) -> Layout:
    """`sample` is the first rows."""
    names = tuple("" if cell is None else str(cell) for cell in header)
    search = _Search(header, sample, reading, place)
    positions, labels = search.positions, reading.labels
    if is_from_suggest(header):
        reading.notes.suggested = True
        return Layout(names, positions)
    search.look_for("text", search.texts, matters=True)
    if "text" not in positions:
        raise missing_column("text", header, search.columns, place)
    if not search.columns.slots:
        search.look_for("slots", search.slots, matters=labels)
    search.look_for("acts", lambda: search.usual("acts"), matters=labels)
    search.look_for("dialogue_id", lambda: search.usual("dialogue_id"), matters=True)
    search.look_for("speaker", search.speakers, matters=True)
    search.look_for("slots", list, matters=labels)
    if "dialogue_id" in positions:
        search.look_for("turn", search.orders, matters=False)
    _say_what_was_found(search)
    return Layout(names, positions, frozenset(search.guessed))


def _say_what_was_found(search: _Search) -> None:
    taken = [
        f"{shown(str(search.header[search.positions[key]]).strip())} as {what}"
        for key, what in _HOLDS.items()
        if key in search.guessed and (search.reading.labels or key not in ("acts", "slots"))
    ]
    sentences = [f"Took {', '.join(taken)}."] if taken else []
    if "dialogue_id" not in search.positions:
        sentences.append("There is no dialogue id, so each row is a dialogue.")
    if "speaker" not in search.positions:
        sentences.append("There is no speaker, so every turn is the user's.")
    if sentences:
        search.reading.notes.found.append(f"{search.place}: {' '.join(sentences)}")

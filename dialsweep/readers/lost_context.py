"""Notices a table whose dialogue ids or speakers stand in a column that was not recognised."""

import re
from collections.abc import Sequence
from itertools import groupby

from dialsweep.messages.errors import InputError
from dialsweep.readers import hints
from dialsweep.readers.cells import is_blank
from dialsweep.readers.columns import Cells, Layout, has_usual_name
from dialsweep.readers.reading import Reading
from dialsweep.readers.values import shown

_WATCHED_ROWS = 20_000
_LONGEST_USUAL_DIALOGUE = 50  # turns
_ID_NAME = re.compile(
    r"(?i:ticket|case|call|chat|session|thread|conv|dial|meeting|episode|interaction)"
    r"|(?:(?i:id|(?:\b|_)(?:no|nr|num|number|key|ref))|[a-z](?:No|Nr|Key|Ref)|#)\W*$"
)
_NOT_AN_ID = re.compile(r"(?i)date|time|_at$|score|confidence|annotat|worker")
_CONTEXT_NAME = re.compile(r"(?i)history|context|prev(ious)?[\W_]?(turn|utterance|message|text)s?")


class ContextWatch:
    """Looks at the unread columns of a table that lacks a dialogue id or a speaker.

    Such a table is valid, so a column that goes by an unusual name would cost every turn its
    context without a word. The readers pass each row to `add`, and `finish` then warns, or refuses
    a table that plainly holds conversations.
    """

    def __init__(self, layout: Layout, reading: Reading) -> None:
        self._layout, self._reading = layout, reading
        self._lacks = [
            key
            for key in ("dialogue_id", "speaker")
            if key not in layout.positions and getattr(reading.options.columns, key) is not False
        ]
        self._rows: list[Cells] = []
        self._place = ""

    @property
    def is_needed(self) -> bool:
        return bool(self._lacks) and len(self._rows) < _WATCHED_ROWS

    def add(self, cells: Cells, place: str) -> None:
        if self.is_needed:
            self._rows.append(cells)
            self._place = self._place or place

    def finish(self) -> None:
        if "dialogue_id" in self._lacks:
            if self._reading.needs_context:
                self._check_ids()
        elif "speaker" in self._lacks and "dialogue_id" in self._layout.positions:
            self._check_speakers()

    def _column(self, at: int | None) -> list[str]:
        cells = (row[at] if at is not None and at < len(row) else None for row in self._rows)
        return ["" if is_blank(cell) else shown(cell) for cell in cells]

    def _check_ids(self) -> None:
        header, positions, unread = self._layout.header, self._layout.positions, self._layout.unread
        orders = [at for at in unread if has_usual_name(header[at], "turn")]
        acts = self._column(positions.get("acts"))
        names = [
            header[at].strip()
            for at in unread
            if at not in orders and _groups_rows(header[at], self._column(at), acts)
        ]
        has_speakers = len(set(self._column(positions.get("speaker")))) > 1
        problem = "there is no dialogue id, so each row would be read without its context."
        fix = hints.add_one_of(
            hints.spelt(hints.column("dialogue_id", names[0] if names else "YOUR_COLUMN")),
            hints.spelt(hints.column("dialogue_id", False)) + "  # each row stands alone",
        )
        if names:
            problem += f" Rows share their {' and their '.join(map(shown, names))}."
            if has_speakers or orders or "turn" in positions:
                raise InputError(f"{self._place}: {problem} {fix}")
        elif context := [header[at] for at in unread if _CONTEXT_NAME.fullmatch(header[at])]:
            problem += f" The column {shown(context[0])} is not read: give each turn a row."
        elif not has_speakers:
            return
        self._reading.warn(self._place, f"{problem} {fix}")

    def _check_speakers(self) -> None:
        ids = self._column(self._layout.positions["dialogue_id"])
        for at in self._layout.unread:
            values, name = self._column(at), self._layout.header[at].strip()
            changes_in_dialogues = len(set(zip(ids, values, strict=True))) >= 1.5 * len(set(ids))
            if len(set(values)) == 2 and all(values) and changes_in_dialogues:
                self._reading.warn(
                    self._place,
                    "there is no speaker, so every turn is read as the user's. If "
                    f"{shown(name)} says who speaks, {hints.name_or_deny('speaker', name)}.",
                    kind="speaker",
                )


def _groups_rows(name: str, values: Sequence[str], acts: Sequence[str]) -> bool:
    """Whether a column repeats its values as dialogue ids do, by its name or by their pattern."""
    filled = [value for value in values if value]
    count = len(set(filled))
    if not 0 < count < len(filled) or _NOT_AN_ID.search(name):
        return False
    if any(acts) and count == len(set(zip(values, acts, strict=True))) == len(set(acts)):
        return False  # it is the label again, as a number
    if _ID_NAME.search(name):
        return True
    if count < 3 or not 1.5 <= len(filled) / count <= _LONGEST_USUAL_DIALOGUE:
        return False
    is_in_runs = sum(1 for _ in groupby(filled)) == count
    return is_in_runs or (count >= 10 and all(re.fullmatch(r"\S*\d\S*", each) for each in filled))

"""Notices a table whose dialogue ids or speakers stand in a column that was not recognised.

Such a table is valid, so an unusual name would cost every turn its context without a word.
"""

import re
from collections.abc import Sequence
from itertools import groupby

from dialsweep.messages.errors import InputError
from dialsweep.readers import hints
from dialsweep.readers.cells import is_blank
from dialsweep.readers.columns import Cells, Layout, has_usual_name
from dialsweep.readers.reading import Reading
from dialsweep.readers.values import shown

_ID_NAME = re.compile(
    r"(?i:ticket|case|call|chat|session|thread|conv|dial|meeting|episode|interaction)"
    r"|(?:(?i:id|(?:\b|_)(?:no|nr|num|number|key|ref))|[a-z](?:No|Nr|Key|Ref)|#)\W*$"
)
_NOT_AN_ID = re.compile(r"(?i)date|time|_at$|score|confidence|annotat|worker")
_CONTEXT_NAME = re.compile(r"(?i)history|context|prev(ious)?[\W_]?(turn|utterance|message|text)s?")


def check_context(layout: Layout, sample: Sequence[Cells], reading: Reading, place: str) -> None:
    """Warns of a column that looks unread, and refuses a table that plainly holds conversations."""

    def column(at: int | None) -> list[str]:
        return ["" if is_blank(cell := layout.cell(row, at)) else shown(cell) for row in sample]

    found, named = layout.positions, reading.options.columns
    unread = {layout.header[at].strip(): column(at) for at in layout.unread}
    acts = column(found.get("acts"))
    if "dialogue_id" not in found and named.dialogue_id is not False and reading.needs_context:
        has_speakers = len(set(column(found.get("speaker")))) > 1
        unread = {name: each for name, each in unread.items() if not _restates(each, acts)}
        _check_ids(unread, has_speakers, "turn" in found, reading, place)
    elif "dialogue_id" in found and "speaker" not in found and named.speaker is not False:
        ids = column(found["dialogue_id"])
        for name, values in unread.items():
            changes_in_dialogues = len(set(zip(ids, values, strict=True))) >= 1.5 * len(set(ids))
            if len(set(values)) == 2 and all(values) and changes_in_dialogues:
                problem = (
                    "there is no speaker, so every turn is read as the user's. If "
                    f"{shown(name)} says who speaks, {hints.name_or_deny('speaker', name)}."
                )
                reading.warn(place, problem, kind="speaker")


def _check_ids(
    unread: dict[str, list[str]], has_speakers: bool, has_order: bool, reading: Reading, place: str
) -> None:
    orders = [name for name in unread if has_usual_name(name, "turn")]
    ids = [name for name in unread if name not in orders and _groups_rows(name, unread[name])]
    problem = "there is no dialogue id, so each row would be read without its context."
    fix = hints.add_one_of(
        hints.spelt(hints.column("dialogue_id", ids[0] if ids else "YOUR_COLUMN")),
        hints.spelt(hints.column("dialogue_id", False)) + "  # each row stands alone",
    )
    if ids:
        problem += f" Rows share their {' and their '.join(map(shown, ids))}."
        if has_speakers or has_order or orders:
            raise InputError(f"{place}: {problem} {fix}")
    elif context := next(filter(_CONTEXT_NAME.fullmatch, unread), None):
        problem += f" The column {shown(context)} is not read: give each turn a row."
    if ids or has_speakers or context:
        reading.warn(place, f"{problem} {fix}")


def _restates(values: Sequence[str], acts: Sequence[str]) -> bool:
    """Whether a column is the labels again, as numbers."""
    pairs = set(zip(values, acts, strict=True))
    return any(acts) and 1 < len(pairs) == len(set(values)) == len(set(acts))


def _groups_rows(name: str, values: Sequence[str]) -> bool:
    """Whether a column repeats its values as dialogue ids do, by its name or by coming in runs."""
    filled = [value for value in values if value]
    count = len(set(filled))
    if count == len(filled) or _NOT_AN_ID.search(name):
        return False
    is_in_runs = 3 <= count == sum(1 for _ in groupby(filled)) <= len(filled) / 1.5
    return is_in_runs or bool(_ID_NAME.search(name))

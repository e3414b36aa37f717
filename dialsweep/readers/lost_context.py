"""Notices a table whose dialogue ids or speakers stand in a column that was not recognised.

Such a table is valid, so an unusual name would cost every turn its context without a word.
"""

import re
from collections.abc import Sequence
from itertools import groupby

from dialsweep.messages import hints
from dialsweep.messages.errors import InputError
from dialsweep.readers.cells import is_blank
from dialsweep.readers.columns import Cells, Layout, has_usual_name
from dialsweep.readers.reading import Reading
from dialsweep.readers.values import shown

_ID_NAME = re.compile(
    r"(?i:ticket|case|call|chat|session|thread|conv|dial|meeting|episode|interaction)"
    r"|(?:(?i:id|(?:\b|_)(?:no|nr|num|number|key|ref))|[a-z](?:No|Nr|Key|Ref)|#)\W*$"
)
_NOT_AN_ID = re.compile(r"(?i)date|time|_at$|score|confidence|annotat|worker")


def check_context(layout: Layout, sample: Sequence[Cells], reading: Reading, place: str) -> None:
    """Warns of a column that looks unread, and refuses a table that plainly holds conversations."""

    def column(at: int | None) -> list[str]:
        return ["" if is_blank(cell := layout.cell(row, at)) else shown(cell) for row in sample]

    found, named = layout.positions, reading.options.columns
    unread = {layout.header[at].strip(): column(at) for at in sorted(layout.others.values())}
    acts = column(found.get("acts"))
    if "dialogue_id" not in found and named.dialogue_id is not False and reading.needs_context:
        has_speakers = len(set(column(found.get("speaker")))) > 1
        orders = [name for name in unread if has_usual_name(name, "turn")]
        ids = [n for n in unread if n not in orders and _groups_rows(n, unread[n], acts)]
        fix = hints.column("dialogue_id", *ids or ["YOUR_COLUMN"], False)
        problem = f"there is no dialogue id, so each row would lose its context. To choose, {fix}."
        if ids and (has_speakers or orders or "turn" in found):
            raise InputError(f"{place}: {problem}")
        if ids or has_speakers:
            reading.warn(place, problem)
    elif "dialogue_id" in found and "speaker" not in found and named.speaker is not False:
        ids = column(found["dialogue_id"])
        for name, values in unread.items():
            changes_in_dialogues = len(set(zip(ids, values, strict=True))) >= 1.5 * len(set(ids))
            if len(set(values)) == 2 and all(values) and changes_in_dialogues:
                fix = hints.column("speaker", name, False)
                reading.warn(place, f"every turn is read as the user's. To say who speaks, {fix}.")


def _groups_rows(name: str, values: Sequence[str], acts: Sequence[str]) -> bool:
    """Whether a column repeats its values as dialogue ids do, by its name or by coming in runs."""
    filled = [value for value in values if value]
    count, pairs = len(set(filled)), set(zip(values, acts, strict=True))
    restates_labels = any(acts) and 1 < len(pairs) == len(set(values)) == len(set(acts))
    if count == len(filled) or restates_labels or _NOT_AN_ID.search(name):
        return False
    is_in_runs = 3 <= count == sum(1 for _ in groupby(filled)) <= len(filled) / 1.5
    return is_in_runs or bool(_ID_NAME.search(name))

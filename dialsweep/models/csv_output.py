"""Predictions as a table: the user's own rows and columns, with the predicted ones added."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from dialsweep.core.dialogue import Dialogue, Json, Turn
from dialsweep.readers import NO_ACT, Notes, spreadsheet_safe

_Column = tuple[str, int]  # a header, and how many earlier columns have the same one
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _cells(pairs: Iterable[tuple[str, Any]]) -> dict[_Column, str]:
    seen: Counter[str] = Counter()
    cells = {}
    for name, value in pairs:
        cells[name, seen[name]] = _text(value)
        seen[name] += 1
    return cells


def _given(dialogue: Dialogue, turn: Turn) -> dict[_Column, str]:
    if row := turn.given.row:
        return _cells(zip(row.header, row.cells, strict=True))
    own = {"dialogue_id": dialogue.id, "speaker": turn.speaker, "text": turn.text}
    return _cells([*own.items(), *dialogue.given.extra.items(), *turn.given.extra.items()])


def _predicted(turn: Json, separator: str) -> dict[str, str]:
    """A turn whose speaker has no labels gets blank cells, and one with no act gets a dash."""
    cells = {"predicted_acts": "", "confidence": ""}
    if "acts" in turn:
        cells["predicted_acts"] = separator.join(turn["acts"]) or NO_ACT
        cells["confidence"] = separator.join(map(str, turn.get("confidence", {}).values()))
    if "slots" in turn:
        cells["predicted_slots"] = _text(turn["slots"])
    if any("arguments" in each for each in turn.get("predicates", ())):
        cells["predicted_predicates"] = _text(turn["predicates"])
    cells |= {key: _text(turn[key]) for key in ("out_of_scope", "scope_distance") if key in turn}
    return cells | {f"p({act})": str(p) for act, p in turn.get("probabilities", {}).items()}


def _safe(cell: str) -> str:
    """A number or a lone dash cannot be a formula, and an apostrophe would spoil it."""
    return cell if cell == NO_ACT or _NUMBER.fullmatch(cell) else spreadsheet_safe(cell)


def _free_names(ours: Iterable[str], taken: set[str]) -> Iterator[str]:
    for name in ours:
        free, number = name, 1
        while free in taken:
            free = f"{name}_{(number := number + 1)}"
        yield free


def write_csv(
    results: Iterable[tuple[Dialogue, list[Json]]], separator: str, saved: Notes, out: TextIO
) -> None:
    """Writes a row for each turn. Rows that came from a table keep their order there."""
    rows = [
        (
            turn.given.row.number if turn.given.row else -1,
            _given(dialogue, turn),
            _predicted(ours, separator),
        )
        for dialogue, predicted in results
        for turn, ours in zip(dialogue.turns, predicted, strict=True)
    ]
    rows.sort(key=lambda row: row[0])
    given = list(dict.fromkeys(column for _, cells, _ in rows for column in cells))
    added = list(dict.fromkeys(name for _, _, cells in rows for name in cells))
    header = [name for name, _ in given]
    # Excel saves with semicolons in many countries, and needs the mark to read UTF-8.
    out.write("\ufeff" * saved.has_byte_order_mark)
    writer = csv.writer(out, delimiter=";" if saved.separator == ";" else ",")
    writer.writerow(map(_safe, [*header, *_free_names(added, set(header))]))
    for _, theirs, ours in rows:
        cells = [*(theirs.get(each, "") for each in given), *(ours.get(each, "") for each in added)]
        writer.writerow(map(_safe, cells))

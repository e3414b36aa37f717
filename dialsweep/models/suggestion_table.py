"""The table in which a user labels suggested turns. Filled in, it is a valid `data.target`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from heapq import nlargest
from itertools import count
from pathlib import Path

from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.messages.errors import InputError
from dialsweep.models.suggesting import Suggestion
from dialsweep.readers.values import NO_ACT, escaped_label
from dialsweep.storage.files import write_file

ASK = "?"
_TEXT_WIDTH, _LABEL_WIDTH, _SHORT_WIDTH = 70, 28, 12  # in characters
_MOST_GUESSED = 10  # labels in a cell; a poor model may give thousands

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# A spreadsheet runs the first kind of cell as a formula, and rewrites the others as values.
_NOT_KEPT_AS_TEXT = re.compile(
    rf"""\s*[=+\-@'\t\r\#].*
    | \s*(true|false)\s*
    | (?=.*\d) (?: [\W\d] | (?:{_MONTHS})[a-z]*+ | [ap]m? | [etz] )*+""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def _names(dialogues: Iterable[Dialogue]) -> dict[Dialogue, str]:
    """Each dialogue's own id, with a number after it where two files used the same id."""
    ids = {each: each.id.strip() or "dialogue" for each in dialogues}
    repeats, taken = Counter(ids.values()), set(ids.values())
    for dialogue, name in ids.items():
        if repeats[name] > 1:
            numbered = (f"{name} ({number})" for number in count(1))
            ids[dialogue] = next(each for each in numbered if each not in taken)
            taken.add(ids[dialogue])
    return ids


def _marked(text: str, slots: list[Json]) -> str:
    """The text with each slot as `[value](label)`, which the `slots` column takes."""
    for slot in sorted(slots, key=lambda each: -each["start"]):
        start, end = slot["start"], slot["end"]
        text = f"{text[:start]}[{text[start:end]}]({escaped_label(slot['label'])}){text[end:]}"
    return text


def _guessed(guess: Json, separator: str) -> str:
    surest = nlargest(_MOST_GUESSED, guess["acts"], key=guess["confidence"].get)
    return separator.join(map(escaped_label, surest)) or NO_ACT


def table_rows(
    suggestions: list[Suggestion], context: int | None, separator: str
) -> Iterator[Json]:
    """The suggested turns, each after its `context` earlier turns, or all of them for None.

    Each turn is written once, and the dialogue of the best suggestion comes first.
    """
    guesses: dict[Dialogue, dict[int, Json]] = {}
    for each in suggestions:
        guesses.setdefault(each.dialogue, {})[each.index] = each.guess
    has_slots = any("slots" in each.guess for each in suggestions)
    for dialogue, name in _names(guesses).items():
        asked = guesses[dialogue]
        firsts = {at: 0 if context is None else max(at - context, 0) for at in asked}
        for index in sorted({i for at, first in firsts.items() for i in range(first, at + 1)}):
            turn, guess = dialogue.turns[index], asked.get(index)
            row = {
                "dialogue_id": name,
                "turn": index + 1,
                "speaker": turn.speaker,
                "text": turn.text,
                "ask": ASK if guess else "",
                "guess": _guessed(guess, separator) if guess else "",
                "acts": "",
            }
            if has_slots:
                marked = _marked(turn.text, guess["slots"]) if guess else ""
                row |= {"guess_slots": marked, "slots": ""}
            yield row


def _as_text(cell: object) -> object:
    """An apostrophe keeps a cell as it is. The table's reader takes it off again."""
    is_at_risk = isinstance(cell, str) and cell != NO_ACT and _NOT_KEPT_AS_TEXT.fullmatch(cell)
    return f"'{cell}" if is_at_risk else cell


def _csv(rows: list[Json]) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text).writerows([list(rows[0]), *(map(_as_text, row.values()) for row in rows)])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel assumes a local encoding


def _workbook(rows: list[Json]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font

    book = Workbook()
    sheet = book.active
    sheet.freeze_panes = "A2"
    for column, name in enumerate(rows[0], 1):
        header = sheet.cell(1, column, name)
        header.font = Font(bold=True)
        is_text = name == "text" or name.endswith("slots")
        width = _LABEL_WIDTH if name in ("guess", "acts") else _SHORT_WIDTH
        sheet.column_dimensions[header.column_letter].width = _TEXT_WIDTH if is_text else width
        for number, row in enumerate(rows, 2):
            cell, value = sheet.cell(number, column), row[name]
            cell.font = Font(bold=bool(row["ask"]))
            cell.alignment = Alignment(wrap_text=is_text, vertical="top")
            if isinstance(value, str):
                cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", value) or None
                cell.number_format = "@"
                cell.data_type = "s"  # openpyxl has taken "=..." for a formula
            else:
                cell.value = value
    book.save(content := io.BytesIO())
    return content.getvalue()


_FORMATS: dict[str, Callable[[list[Json]], bytes]] = {".csv": _csv, ".xlsx": _workbook}


def check_writable(file: Path) -> None:
    """Refuses a file that is there already, since it may hold a user's labels."""
    if file.suffix.lower() not in _FORMATS:
        raise InputError(f"--to is {file}. Give a name that ends in {' or '.join(_FORMATS)}.")
    if file.exists():
        raise InputError(f"{file} exists, and may hold your labels. Give --to another name.")


def write_table(rows: list[Json], file: Path) -> None:
    write_file(file, _FORMATS[file.suffix.lower()](rows))

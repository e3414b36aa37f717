"""JSON Lines, which is streamed, and JSON documents, which are not."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dialsweep.errors import InputError
from dialsweep.prepare.readers.keys import checked_object
from dialsweep.prepare.readers.limits import MAX_DOCUMENT_CHARACTERS
from dialsweep.prepare.readers.native import Record
from dialsweep.prepare.readers.streams import STANDARD_INPUT, check_utf8, id_stem, lines, open_text

_ONE_A_LINE = "JSON Lines has one whole dialogue on each line"


def line_records(path: Path | None) -> Iterator[Record]:
    """`None` is standard input."""
    name, stem = (STANDARD_INPUT, "line") if path is None else (str(path), id_stem(path))
    advice = f"{_ONE_A_LINE}; a file that is a single JSON document needs the ending .json."
    with open_text(path) as text:
        for number, line in enumerate(lines(text, name), 1):
            # Files that were joined with `cat` keep their byte-order marks.
            if line := line.lstrip("\ufeff").rstrip():
                place = f"{name}, line {number}"
                fields = checked_object(_parsed(line, name, number, advice), "the line", place)
                yield Record(fields, place, f"{stem}:{number}")


def document_records(path: Path) -> Iterator[Record]:
    """A list of dialogues, a single one, or JSON Lines under the name of a JSON file."""
    if holds_lines(path):
        yield from line_records(path)
        return
    with open_text(path) as text:
        content = text.read(MAX_DOCUMENT_CHARACTERS + 1)
    if len(content) > MAX_DOCUMENT_CHARACTERS:
        raise InputError(
            f"{path} is one JSON document of more than {MAX_DOCUMENT_CHARACTERS:,} characters. "
            f"Save it as .jsonl, which has no such limit: {_ONE_A_LINE}."
        )
    check_utf8(content, str(path), 1)
    document = _parsed(content, str(path), 1, "Correct it there.")
    for number, each in enumerate(document if isinstance(document, list) else [document], 1):
        place = f"{path}, item {number}"
        yield Record(checked_object(each, "the item", place), place, f"{id_stem(path)}:{number}")


def holds_lines(path: Path) -> bool:
    with open_text(path) as text:
        starts = (line.strip() for line in iter(lambda: text.readline(MAX_DOCUMENT_CHARACTERS), ""))
        first = next(filter(None, starts), "{}")
    try:
        return first.startswith("{") and isinstance(json.loads(first), dict)
    except (ValueError, RecursionError):
        return False


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} stands twice in one object")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)


def _parsed(content: str, name: str, first_line: int, advice: str) -> Any:
    try:
        return _DECODER.decode(content)
    except json.JSONDecodeError as error:
        near = content[max(error.pos - 20, 0) : error.pos + 20]
        raise InputError(
            f"{name}, line {first_line + error.lineno - 1}, column {error.colno}: not valid JSON "
            f"near {near!r} ({error.msg}). {advice}"
        ) from None
    except RecursionError:
        raise InputError(
            f"{name}, line {first_line}: the JSON is nested too deeply to be a dialogue. "
            "Remove the nested value."
        ) from None
    except ValueError as error:
        raise InputError(f"{name}, line {first_line}: {error}. Correct it there.") from None

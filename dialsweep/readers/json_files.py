"""JSON Lines, which is streamed, and JSON documents, which are not."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from dialsweep.messages.errors import InputError, suggest
from dialsweep.readers.chat import TURN_LISTS, is_bare_log
from dialsweep.readers.columns import has_usual_name
from dialsweep.readers.keys import Fields, JsonRecord, checked_object
from dialsweep.readers.options import plain_name
from dialsweep.readers.rasa import note_extras
from dialsweep.readers.reading import Reading
from dialsweep.readers.streams import STANDARD_INPUT, id_stem, read_lines, whole_text

MAX_DOCUMENT_CHARACTERS = 128_000_000
_ONE_A_LINE = "JSON Lines has one whole dialogue on each line"
_AS_LINES = f"Save it as .jsonl, which has no such limit: {_ONE_A_LINE}."
_WRAPPERS = ("data", "examples", "dialogues", "dialogs", "rows", "items", "records")


def line_records(path: Path | None) -> Iterator[JsonRecord]:
    """`None` is standard input."""
    name, stem = (STANDARD_INPUT, "line") if path is None else (str(path), id_stem(path))
    advice = f"{_ONE_A_LINE}; a file that is a single JSON document needs the ending .json."
    for number, line in enumerate(read_lines(path), 1):
        # Files that were joined with `cat` keep their byte-order marks.
        if line := line.lstrip("\ufeff").rstrip():
            place = f"{name}, line {number}"
            fields = item_fields(_parsed(line, name, number, advice), "the line", place)
            yield JsonRecord(fields, place, f"{stem}:{number}")


def document_records(path: Path, part: str, reading: Reading) -> Iterator[JsonRecord]:
    """A list of dialogues or rows, a single one, or JSON Lines under the name of a JSON file.

    `part` chooses a list from a document that holds several, as in `data.json#train`.
    """
    if holds_lines(path):
        yield from line_records(path)
        return
    content = whole_text(path, MAX_DOCUMENT_CHARACTERS, _AS_LINES)
    document = _parsed(content, str(path), 1, "Correct it there.")
    if isinstance(document, dict) and isinstance(document.get("rasa_nlu_data"), dict):
        note_extras(document["rasa_nlu_data"], str(path), reading)
        if not document["rasa_nlu_data"].get("common_examples"):
            return
    name, stem = (f"{path}#{part}", part) if part else (str(path), id_stem(path))
    for number, each in enumerate(_items(document, path, part), 1):
        place = f"{name}, item {number}"
        yield JsonRecord(item_fields(each, "the item", place), place, f"{stem}:{number}")


def _items(document: Any, path: Path, part: str | None) -> list[Any]:
    parts = _parts(document) if isinstance(document, dict) else {}
    if part:
        if part not in parts:
            raise InputError(f"{path} has no list {part!r}. {suggest(part, parts) * bool(parts)}")
        return parts[part]
    if len(parts) > 1:
        sources = ", ".join(f"{path}#{name}" for name in list(parts)[:20])
        raise InputError(f"{path} holds several lists. Name one of them: {sources}.")
    if wrapped := [items for name, items in parts.items() if name in _WRAPPERS]:
        return wrapped[0]
    return document if isinstance(document, list) and not is_bare_log(document) else [document]


def _parts(document: Fields) -> dict[str, list[Any]]:
    """The lists of examples in a document that is not itself a dialogue or a row."""
    if isinstance(rasa := document.get("rasa_nlu_data"), dict):
        document = {"examples": rasa.get("common_examples")}
    if any(plain_name(key) in (*TURN_LISTS, "text", "speaker", "annotations") for key in document):
        return {}
    if any(
        isinstance(value, str) and has_usual_name(key, "text") for key, value in document.items()
    ):
        return {}
    return {
        name: items
        for name, items in document.items()
        if isinstance(items, list) and items and isinstance(items[0], dict | list)
    }


def item_fields(item: object, name: str, place: str) -> Fields:
    """An item is an object, a list of messages, a text, or a text with its label."""
    if isinstance(item, str):
        return {"text": item}
    if isinstance(item, list) and is_bare_log(item):
        return {"messages": item}
    if isinstance(item, list) and len(item) == 2 and isinstance(item[0], str):
        return {"text": item[0], "acts": item[1]}
    return checked_object(item, name, place)


def holds_lines(path: Path) -> bool:
    """Whether a file's first line is a whole object that others follow, or it has none."""
    filled = filter(None, map(str.strip, read_lines(path, MAX_DOCUMENT_CHARACTERS)))
    top = list(islice(filled, 2))
    with suppress(ValueError, RecursionError):
        return not top or (len(top) == 2 and isinstance(json.loads(top[0]), dict))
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
    except (RecursionError, ValueError) as error:
        raise InputError(f"{name}, line {first_line}: not valid JSON ({error}).") from None

"""Damages good files at random. Each must be read, or refused with a message that names it."""

import json
import os
import random

import pytest

from dialsweep.core.dialogue import Dialogue, Slot, Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers import Notes, ReadOptions, read_dialogues
from tests.readers import formats
from tests.readers.utterance_formats import WRITERS, save

ROUNDS = int(os.environ.get("DIALSWEEP_FUZZ_ROUNDS", 60))
TURNS = [
    Turn(
        "user", "to New York 😀 today", ("ask", "book"), (Slot("city", 3, 11), Slot("day", 14, 19))
    ),
    Turn("user", "no thanks", ("no",)),
]
DIALOGUES = [Dialogue(name, (*TURNS, Turn("system", "a\nb"))) for name in "ab"]
PIECES = [
    *"\"'[](){}:,;|#-*&\t\n\r\0\\ O",
    "\n\n",
    "\ufeff",
    "B-",
    "\\ud83d",
    "²",
    "1e999",
    "9" * 5000,
]
VALUES = [
    None,
    True,
    -1,
    1.5,
    10**30,
    "",
    "x",
    "[",
    "\ud83d",
    [],
    {},
    [[]],
    [{}],
    [None],
    {"a": []},
]
SPAN = {"start": "0", "end": "0", "startOffset": 0, "endOffset": 2, "paragraphlabels": ["a"]}
OTHER_JSON = {
    "paragraphs": {
        "data": {"dialogue": [{"author": "user", "text": "hi you"}]},
        "annotations": [{"result": [{"from_name": "a", "value": SPAN | {"text": "hi"}}]}],
    },
    "alpaca": {"instruction": "a", "input": "b", "output": "c", "history": [["d", "e"]]},
    "gemini": {
        "contents": [{"role": "user", "parts": [{"text": "a"}]}, {"role": "model", "parts": []}]
    },
    "values": {"text": "to Oslo", "intents": ["a"], "slots": {"city": ["Oslo"]}},
    "splits": {"data": [["to Oslo", "book"]]},
}
IN_MEMORY = ("token parquet", "data frame", "stored data frame")
SAMPLES = {
    **{name: lambda f, w=w: w(f, TURNS) for name, w in WRITERS.items() if name not in IN_MEMORY},
    **{
        name: lambda f, name=name: ((formats.WITH_SPANS | formats.TABLES)[name](f, DIALOGUES), {})
        for name in ("document", "chat", "csv", "tsv", "json rows")
    },
    **{
        name: lambda f, each=each: (save(f / "d.json", json.dumps(each)), {})
        for name, each in OTHER_JSON.items()
    },
    "plain": lambda f: (save(f / "d.txt", "to [Oslo](city)\nno thanks\n"), {"inline_slots": True}),
}


def with_damaged_text(content, draw):
    for _ in range(draw.randint(1, 3)):
        at = draw.randint(0, len(content))
        piece = draw.choice([draw.choice(PIECES).encode(), b"", content[: draw.randint(0, 30)]])
        content = content[:at] + piece + content[at + draw.choice([0, 0, 1, 5, 40]) :]
    return content


def with_damaged_value(value, draw):
    if not value or not isinstance(value, dict | list) or draw.random() < 0.1:
        return draw.choice(VALUES)
    key = draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = value.copy()
    changed[key] = with_damaged_value(value[key], draw)
    if draw.random() < 0.1:
        del changed[key]
    return changed


def damaged(file, content, draw):
    if file.suffix not in (".json", ".jsonl") or draw.random() < 0.3:
        return with_damaged_text(content, draw)
    documents = content.splitlines() if file.suffix == ".jsonl" else [content]
    at = draw.randrange(len(documents))
    documents[at] = json.dumps(with_damaged_value(json.loads(documents[at]), draw)).encode()
    return b"\n".join(documents)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.slow
def test_a_damaged_file_is_read_or_refused_with_its_place(tmp_path, name):
    source, options = SAMPLES[name](tmp_path)
    originals = {file: file.read_bytes() for file in sorted(tmp_path.iterdir())}
    draw = random.Random(name)
    for _ in range(ROUNDS):
        file = draw.choice(list(originals))
        file.write_bytes(damaged(file, originals[file], draw))
        asked = {"labels": draw.random() < 0.8, "keep_given": True, "notes": Notes()}
        try:
            for dialogue in read_dialogues(str(source), ReadOptions(**options), **asked):
                assert json.dumps(dialogue.to_json(), ensure_ascii=False).encode()
        except InputError as error:
            assert str(error).startswith(str(tmp_path))
        file.write_bytes(originals[file])

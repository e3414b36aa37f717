"""Finds a cell's files in the folder that the benchmark is given. docs/shifts.md describes it."""

import json
from pathlib import Path

from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.readers import write_dialogues
from dialsweep.storage.files import write_file


def _texts(line: bytes) -> tuple[str, ...]:
    return tuple(turn["text"] for turn in json.loads(line)["turns"])


def shift_without_labels(source: Path, on: str, scratch: Path) -> dict[str, Path]:
    """Where a corpus is small, `heldout` is drawn from the logs, which then have to lose it."""
    scored, logs = source / f"{on}.jsonl", source / "logs.jsonl"
    if on == "heldout":
        held_out = set(map(_texts, scored.read_bytes().splitlines()))
        kept = [line for line in logs.read_bytes().splitlines() if _texts(line) not in held_out]
        write_file(logs := scratch / "logs.jsonl", b"\n".join(kept) + b"\n")
    return {"train": source / "old.jsonl", "unlabeled": logs, "scored": scored}


def shift(source: Path, on: str, scratch: Path) -> dict[str, Path]:
    return shift_without_labels(source, on, scratch) | {"target": source / "new200.jsonl"}


def intents(source: Path, on: str, scratch: Path) -> dict[str, Path]:
    """Each set is a folder, with an utterance on each line of `seq.in`, and its `label`."""
    files = {"train": scratch / "train_10.jsonl", "scored": scratch / f"{on}.jsonl"}
    for file in files.values():
        columns = ((source / file.stem / name).read_text("utf-8") for name in ("seq.in", "label"))
        rows = enumerate(zip(*(each.rstrip("\n").split("\n") for each in columns), strict=True))
        dialogues = [Dialogue(str(n), (Turn("user", text, (act,)),)) for n, (text, act) in rows]
        write_dialogues(file, dialogues)
    return files

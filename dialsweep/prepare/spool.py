"""A set of dialogues, read once into a scratch file and known by its content."""

import atexit
import fcntl
import hashlib
import json
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from shutil import rmtree

import pyarrow as pa

from dialsweep.dialogue import Dialogue

BATCH = 500  # dialogues
_PREFIX, _OWNER = "dialsweep-dialogues-", "owner"
_SCHEMA = pa.schema([("dialogue", pa.large_string())])


def text_key(dialogue: Dialogue) -> bytes:
    """Equal for dialogues with the same words, whatever their ids and labels."""
    turns = [(turn.speaker, " ".join(turn.text.casefold().split())) for turn in dialogue.turns]
    return hashlib.sha256(json.dumps(turns).encode()).digest()[:12]


def parse(lines: pa.Array) -> list[Dialogue]:
    return [Dialogue.from_json(json.loads(line)) for line in lines.to_pylist()]


@cache
def _scratch() -> Path:
    """This process's own folder. Those of killed processes hold users' text, and are deleted."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_OWNER}"):
        with suppress(OSError), lock.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            rmtree(lock.parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    held, name = tempfile.mkstemp(dir=folder)  # it stays open, and so locked, until the end
    fcntl.flock(held, fcntl.LOCK_EX)
    Path(name).rename(folder / _OWNER)
    atexit.register(rmtree, folder, ignore_errors=True)
    return folder


class Spool:
    def __init__(self, dialogues: Iterable[Dialogue]) -> None:
        folder = tempfile.mkdtemp(dir=_scratch())
        weakref.finalize(self, rmtree, folder, ignore_errors=True)
        self.file = Path(folder, "dialogues.arrow")
        self.ids: dict[bytes, str] = {}
        """By `text_key`."""
        self.labeled: set[bytes] = set()
        self.counts: Counter[str] = Counter()
        self.not_single: str | None = None
        """The first labelled turn that does not have exactly one act."""
        self._digest = hashlib.sha256()
        lines = map(self._take, dialogues)
        with pa.ipc.new_stream(str(self.file), _SCHEMA) as writer:
            while batch := list(islice(lines, BATCH)):
                writer.write_batch(pa.record_batch([batch], _SCHEMA))
        self.fingerprint = self._digest.hexdigest()[:16]

    def _take(self, dialogue: Dialogue) -> str:
        key, turns = text_key(dialogue), dialogue.turns
        self.ids.setdefault(key, dialogue.id)
        labeled = [
            turn.acts is not None or any(each.arguments is not None for each in turn.predicates)
            for turn in turns
        ]
        if any(labeled):
            self.labeled.add(key)
        self.counts.update(
            dialogues=1,
            turns=len(turns),
            unlabeled_dialogues=not any(labeled),
            unlabeled_turns=labeled.count(False),
            orphan_slots=sum(len(turn.slots) for turn in turns if turn.acts is None),
        )
        for number, turn in enumerate(turns, 1):
            if not self.not_single and turn.acts is not None and len(turn.acts) != 1:
                self.not_single = f"turn {number} of dialogue {dialogue.id!r} has {list(turn.acts)}"
        content = json.dumps([turn.to_json() for turn in turns])
        self._digest.update(content.encode())
        return f'{{"id": {json.dumps(dialogue.id)}, "turns": {content}}}'

    def split(self, share: float) -> tuple["Spool", "Spool"]:
        """The rest, and a share of the labelled dialogues. Only their text decides which."""
        held = set(sorted(self.labeled)[: max(1, round(share * len(self.labeled)))])
        return (
            Spool(each for each in self if text_key(each) not in held),
            Spool(each for each in self if text_key(each) in held),
        )

    def __iter__(self) -> Iterator[Dialogue]:
        with pa.OSFile(str(self.file)) as file:
            for batch in pa.ipc.open_stream(file):
                yield from parse(batch["dialogue"])

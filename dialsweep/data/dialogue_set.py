"""Stores a set of dialogues in a scratch file, so that it can be read again and again."""

import atexit
import fcntl
import hashlib
import json
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from shutil import rmtree

import pyarrow as pa

from dialsweep.core.dialogue import Dialogue, Given
from dialsweep.data.label_names import Label, labels_of

BATCH = 500  # dialogues
_PREFIX, _OWNER = "dialsweep-dialogues-", "owner"
_SCHEMA = pa.schema([("dialogue", pa.large_string())])


def plain_text(text: str) -> str:
    """The form in which texts are compared: letter case and spacing make no difference."""
    return " ".join(text.casefold().split())


def text_key(dialogue: Dialogue) -> bytes:
    """A hash that is equal for dialogues with the same words, whatever their ids and labels."""
    turns = [(turn.speaker, plain_text(turn.text)) for turn in dialogue.turns]
    return hashlib.sha256(json.dumps(turns).encode()).digest()[:12]


def parse(lines: pa.Array) -> list[Dialogue]:
    """The dialogues in one batch of a dialogue set's file, without their places."""
    return [Dialogue.from_json(json.loads(line)) for line in lines.to_pylist()]


def _with_places(line: str) -> Dialogue:
    fields = json.loads(line)
    own, *of_turns = map(Given, fields["places"])
    turns = zip(Dialogue.from_json(fields).turns, of_turns, strict=True)
    return Dialogue(fields["id"], tuple(replace(turn, given=given) for turn, given in turns), own)


@cache
def _scratch() -> Path:
    """Makes this process's scratch folder.

    Folders that killed processes left behind hold users' text, so they are deleted first.
    """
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


class DialogueSet:
    """A set of dialogues, kept in a scratch file rather than in memory.

    `Sets` makes one for each set. The source is read only once, so it may be a pipe, and the set
    can then be iterated any number of times. Its `fingerprint` depends on the turns and their
    labels alone: ids, places and the file's format do not change it.
    """

    def __init__(self, dialogues: Iterable[Dialogue]) -> None:
        folder = tempfile.mkdtemp(dir=_scratch())
        weakref.finalize(self, rmtree, folder, ignore_errors=True)
        self.file = Path(folder, "dialogues.arrow")
        self.ids: dict[bytes, str] = {}
        """The id of the first dialogue with each `text_key`."""
        self.labeled: set[bytes] = set()
        """The `text_key` of each dialogue that has a label."""
        self.counts: Counter[str] = Counter()
        self.labels: Counter[Label] = Counter()
        self.not_single: str | None = None
        """Describes the first labelled turn that does not have exactly one act."""
        self.several_acts: str | None = None
        """Describes the first turn that has more than one act."""
        self._digest = hashlib.sha256()
        lines = map(self._take, dialogues)
        with pa.ipc.new_stream(str(self.file), _SCHEMA) as writer:
            while batch := list(islice(lines, BATCH)):
                writer.write_batch(pa.record_batch([batch], _SCHEMA))
        self.fingerprint = self._digest.hexdigest()[:16]

    @property
    def labeled_turns(self) -> int:
        return self.counts["turns"] - self.counts["unlabeled_turns"]

    def _take(self, dialogue: Dialogue) -> str:
        key, turns = text_key(dialogue), dialogue.turns
        self.ids.setdefault(key, dialogue.id)
        labeled = [turn.is_labeled for turn in turns]
        if any(labeled):
            self.labeled.add(key)
        self.labels.update(label for turn in turns for label in labels_of(turn))
        self.counts.update(
            dialogues=1,
            turns=len(turns),
            unlabeled_dialogues=not any(labeled),
            unlabeled_turns=labeled.count(False),
            orphan_slots=sum(len(turn.slots) for turn in turns if turn.acts is None),
            slots=sum(len(turn.slots) for turn in turns),
            predicates=sum(len(turn.predicates) for turn in turns),
        )
        self.counts.update(
            f"labeled_{turn.speaker}_turns" for turn in turns if turn.acts is not None
        )
        for number, turn in enumerate(turns, 1):
            if not self.several_acts and turn.acts is not None and len(turn.acts) != 1:
                found = f"turn {number} of dialogue {dialogue.id!r} has {list(turn.acts)}"
                found += f" ({turn.given.place})" if turn.given.place else ""
                self.not_single = self.not_single or found
                self.several_acts = found if turn.acts else None
        content = json.dumps([turn.to_json() for turn in turns])
        self._digest.update(content.encode())
        places = json.dumps([dialogue.given.place, *(turn.given.place for turn in turns)])
        return f'{{"id": {json.dumps(dialogue.id)}, "turns": {content}, "places": {places}}}'

    def split(self, share: float) -> tuple["DialogueSet", "DialogueSet"]:
        """Holds out a share of the labelled dialogues, chosen by their text alone."""
        return self.hold_out(set(sorted(self.labeled)[: max(1, round(share * len(self.labeled)))]))

    def hold_out(self, held: set[bytes]) -> tuple["DialogueSet", "DialogueSet"]:
        """Returns the other dialogues, and then those whose `text_key` is in `held`."""
        return (
            DialogueSet(each for each in self if text_key(each) not in held),
            DialogueSet(each for each in self if text_key(each) in held),
        )

    def __iter__(self) -> Iterator[Dialogue]:
        with pa.OSFile(str(self.file)) as file:
            for batch in pa.ipc.open_stream(file):
                yield from map(_with_places, batch["dialogue"].to_pylist())


def acts_of(sets: Iterable[DialogueSet]) -> dict[str, None]:
    """The labels of whole turns in those sets, in the order in which they first occur."""
    return dict.fromkeys(name for each in sets for kind, name in each.labels if kind == "act")

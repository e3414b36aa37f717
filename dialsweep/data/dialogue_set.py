"""Stores a set of dialogues in a scratch file, so that it can be read again and again."""

import hashlib
import json
import mmap
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from dialsweep.core.dialogue import Dialogue, Given
from dialsweep.data.label_names import Label, labels_of

BATCH = 500  # dialogues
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


class DialogueSet:
    """A set of dialogues, kept in a scratch file rather than in memory.

    `Sets` makes one for each set. The source is read only once, so it may be a pipe, and the set
    can then be iterated any number of times. Its `fingerprint` depends on the turns and their
    labels alone: ids, places and the file's format do not change it.
    """

    def __init__(self, dialogues: Iterable[Dialogue]) -> None:
        # The file has no name, so even a killed process leaves none of the user's text behind.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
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
        with pa.ipc.new_stream(self._file, _SCHEMA) as writer:
            while batch := list(islice(lines, BATCH)):
                writer.write_batch(pa.record_batch([batch], _SCHEMA))
        self._file.flush()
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
            bare_turns=sum(t.acts is None and not t.slots and t.has_slot_labels for t in turns),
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

    def hold_out(self, held: set[bytes]) -> tuple["DialogueSet", "DialogueSet"]:
        """Returns the other dialogues, and then those whose `text_key` is in `held`."""
        return (
            DialogueSet(each for each in self if text_key(each) not in held),
            DialogueSet(each for each in self if text_key(each) in held),
        )

    def batches(self, size: int = BATCH) -> Iterator[tuple[int, pa.Array]]:
        """Consecutive lines for `parse`, each batch after the number of its first dialogue."""
        content = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        lines = pa.ipc.open_stream(pa.py_buffer(content)).read_all()["dialogue"]
        for first in range(0, len(lines), size):
            yield first, pa.concat_arrays(lines.slice(first, size).chunks)

    def __iter__(self) -> Iterator[Dialogue]:
        return (_with_places(line) for _, lines in self.batches() for line in lines.to_pylist())


def acts_of(sets: Iterable[DialogueSet]) -> dict[str, None]:
    """The labels of whole turns in those sets, in the order in which they first occur."""
    return dict.fromkeys(name for each in sets for kind, name in each.labels if kind == "act")

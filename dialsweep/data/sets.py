"""The `data` block of a config, and the sets of dialogues that it names."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dialsweep.core.dialogue import Dialogue
from dialsweep.data.dialogue_set import DialogueSet, text_key
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import counting
from dialsweep.readers import Notes, ReadOptions, UnknownSpeakers, read_dialogues
from dialsweep.settings import listed
from dialsweep.settings.recipe import SampleSettings

SET_KEYS = ("train", "target", "unlabeled", "dev", "test")
"""The keys under `data` that name sets."""
TRAINED_KEYS = SET_KEYS[:2]
"""The sets whose labels a model learns."""

HELD_OUT_SHARE = 0.1


def _named(given: Any) -> Any:
    return given if isinstance(given, dict) else {} if given is None else {"test": given}


Sources = Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]


class DataSettings(SampleSettings, ReadOptions):
    """`data`: the sources of each set, and how their files are read."""

    train: Sources
    target: Sources | None = None
    """Labelled turns of the new domain, to train on."""
    unlabeled: Sources | None = None
    dev: Sources | None = None
    test: Annotated[dict[str, Sources], BeforeValidator(_named)] = Field(default_factory=dict)


def key_of_test(name: str) -> str:
    return "test" if name == "test" else f"test.{name}"


class Sets:
    """Reads every set of a config, once.

    The `Preparer` makes one for all the trials that share their data. It guarantees that no dev or
    test dialogue reaches the unlabelled set or pretraining.
    """

    def __init__(self, data: DataSettings) -> None:
        self._data = data
        self.label_separator = data.label_separator
        self.warnings: list[str] = []
        """What the readers had to say about the files."""
        self.train = DialogueSet(self._read("train", data.train))
        self.target = DialogueSet(self._read("target", data.target)) if data.target else None
        if self.target and not self.target.labeled:
            raise InputError(
                f"data.target: {', '.join(data.target or ())} has no labels yet. Fill in the acts "
                "of some turns, with - for a turn that has no act. A `guess` is never read."
            )
        if data.dev:
            self.dev = DialogueSet(self._read("dev", data.dev))
        else:
            self.train, self.dev = _hold_out(self.train)
        self.tests = {
            name: DialogueSet(self._read(key_of_test(name), sources))
            for name, sources in data.test.items()
        }
        self._reserved = set(self.dev.ids).union(*(each.ids for each in self.tests.values()))
        self.left_out: list[Dialogue] = []
        """The unlabelled dialogues that are also in dev or test, without their turns."""
        raw = self._read_unlabeled(data.unlabeled) if data.unlabeled else None
        self.unlabeled_with_predicates = raw
        """The dialogues of `unlabeled` with their predicates' spans, for a teacher to label."""
        has_predicates = raw and raw.counts["predicates"]
        self.unlabeled = (
            DialogueSet(map(Dialogue.without_labels, raw)) if raw and has_predicates else raw
        )

    def _read(self, key: str, sources: list[str], *, labels: bool = True) -> Iterator[Dialogue]:
        notes = Notes()
        dialogues = (
            read_dialogues(each, self._data, labels=labels, notes=notes) for each in sources
        )
        try:
            yield from counting(chain.from_iterable(dialogues), f"Reading data.{key}")
        except UnknownSpeakers as error:
            raise InputError(f"data.{key}: {_in_all_sets(error, self._data)}") from None
        except InputError as error:
            raise InputError(f"data.{key}: {error}") from None
        if notes.suggested and key not in (*TRAINED_KEYS, "unlabeled"):
            notes.warnings.append(
                f"{', '.join(sources)} was written by `suggest`, which picks the hardest turns, so "
                "a score on it says little about the others. Give it as data.target."
            )
        self.warnings += [f"data.{key}: {warning}" for warning in notes.warnings]

    def _read_unlabeled(self, sources: list[str]) -> DialogueSet:
        def allowed() -> Iterator[Dialogue]:
            for dialogue in self._read("unlabeled", sources, labels=False):
                if text_key(dialogue) in self._reserved:
                    self.left_out.append(Dialogue(dialogue.id, (), dialogue.given))
                else:
                    yield dialogue

        dialogue_set = DialogueSet(allowed())
        if not dialogue_set.ids:
            raise InputError(
                "data.unlabeled: all its dialogues are in the dev or test set, which training "
                "must not read. Give other dialogues, or remove the key."
            )
        return dialogue_set

    @property
    def named(self) -> dict[str, DialogueSet]:
        """The sets by their keys under `data`."""
        sets = {"train": self.train, "target": self.target, "unlabeled": self.unlabeled}
        tests = {key_of_test(name): dialogue_set for name, dialogue_set in self.tests.items()}
        return (
            {key: dialogue_set for key, dialogue_set in sets.items() if dialogue_set}
            | {"dev": self.dev}
            | tests
        )

    @cached_property
    def text(self) -> DialogueSet:
        """The dialogues that pretraining reads.

        The target set counts only where there is no unlabelled set, so that labelling more turns
        does not outdate a stored pretraining.
        """
        labeled = chain(self.train, () if self.unlabeled else self.target or ())
        allowed = (each for each in labeled if text_key(each) not in self._reserved)
        text = DialogueSet(chain(map(Dialogue.without_labels, allowed), self.unlabeled or ()))
        if not text.ids:
            raise InputError(
                "data.train: all its dialogues are in the dev or test set, so pretraining has no "
                "text. Give data.unlabeled, or sets that do not overlap."
            )
        return text


def _in_all_sets(first: UnknownSpeakers, data: DataSettings) -> UnknownSpeakers:
    """Adds the unknown speakers of every other source, so that one edit of the config is enough."""
    places = dict(first.places)
    listed_sets = (data.train, data.target, data.unlabeled, data.dev, *data.test.values())
    for source in chain.from_iterable(each or () for each in listed_sets):
        with suppress(InputError, OSError):
            if source == "-" or Path(source).is_fifo():
                continue  # it can be read only once
            try:
                deque(read_dialogues(source, data, labels=False, notes=Notes()), maxlen=0)
            except UnknownSpeakers as error:
                places |= {name: at for name, at in error.places.items() if name not in places}
    return UnknownSpeakers(places, data.speakers)


def _hold_out(train: DialogueSet) -> tuple[DialogueSet, DialogueSet]:
    if len(train.labeled) < 2:
        raise InputError(
            f"data.train has {len(train.labeled)} labelled dialogues, too few to hold some out. "
            "Label more, or give data.dev."
        )
    return train.split(HELD_OUT_SHARE)

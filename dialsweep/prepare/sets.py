"""The `data` block, and the sets that it names."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dialsweep.dialogue import Dialogue
from dialsweep.errors import InputError
from dialsweep.prepare.readers import ReadOptions, read_dialogues
from dialsweep.prepare.spool import Spool, text_key
from dialsweep.progress import counting
from dialsweep.settings import listed
from dialsweep.training.recipe import SampleSettings

HELD_OUT_SHARE = 0.1


def _named(given: Any) -> Any:
    return given if isinstance(given, dict) else {} if given is None else {"test": given}


Sources = Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]


class DataSettings(SampleSettings, ReadOptions):
    train: Sources
    unlabeled: Sources | None = None
    dev: Sources | None = None
    test: Annotated[dict[str, Sources], BeforeValidator(_named)] = Field(default_factory=dict)


def key_of_test(name: str) -> str:
    return "test" if name == "test" else f"test.{name}"


class Sets:
    """Reads every set. No dev or test dialogue reaches the unlabelled set or pretraining."""

    def __init__(self, data: DataSettings) -> None:
        self._data = data
        self.left_out: list[str] = []
        """The ids of unlabelled dialogues that are also in dev or test."""
        self.train = Spool(self._read("train", data.train))
        if data.dev:
            self.dev = Spool(self._read("dev", data.dev))
        else:
            self.train, self.dev = _hold_out(self.train)
        self.tests = {
            name: Spool(self._read(key_of_test(name), sources))
            for name, sources in data.test.items()
        }
        self._reserved = set(self.dev.ids).union(*(each.ids for each in self.tests.values()))
        self.unlabeled = Spool(self._unlabeled(data.unlabeled)) if data.unlabeled else None
        if self.unlabeled and not self.unlabeled.ids:
            raise InputError(
                "data.unlabeled: all its dialogues are in the dev or test set, which training "
                "must not read. Give other dialogues, or remove the key."
            )

    def _read(self, key: str, sources: list[str], *, labels: bool = True) -> Iterator[Dialogue]:
        dialogues = (read_dialogues(source, self._data, labels=labels) for source in sources)
        try:
            yield from counting(chain.from_iterable(dialogues), f"Reading data.{key}")
        except InputError as error:
            raise InputError(f"data.{key}: {error}") from None

    def _unlabeled(self, sources: list[str]) -> Iterator[Dialogue]:
        for dialogue in self._read("unlabeled", sources, labels=False):
            if text_key(dialogue) in self._reserved:
                self.left_out.append(dialogue.id)
            else:
                yield dialogue.without_labels()

    @property
    def named(self) -> dict[str, Spool]:
        """By their keys under `data`."""
        unlabeled = {"unlabeled": self.unlabeled} if self.unlabeled else {}
        tests = {key_of_test(name): spool for name, spool in self.tests.items()}
        return {"train": self.train, **unlabeled, "dev": self.dev, **tests}

    @cached_property
    def text(self) -> Spool:
        """What pretraining reads."""
        allowed = (each for each in self.train if text_key(each) not in self._reserved)
        text = Spool(chain(map(Dialogue.without_labels, allowed), self.unlabeled or ()))
        if not text.ids:
            raise InputError(
                "data.train: all its dialogues are in the dev or test set, so pretraining has no "
                "text. Give data.unlabeled, or sets that do not overlap."
            )
        return text


def _hold_out(train: Spool) -> tuple[Spool, Spool]:
    if len(train.labeled) < 2:
        raise InputError(
            f"data.train has {len(train.labeled)} labelled dialogues, too few to hold some out. "
            "Label more, or give data.dev."
        )
    return train.split(HELD_OUT_SHARE)

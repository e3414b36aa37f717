"""The labelled turns of a set, and the one way in which a model's answers for them are scored.

Every method is scored here from what it stored, and never by a figure that it reports itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dialsweep.readers import ReadOptions, read_dialogues

THRESHOLDS = sorted(np.arange(1, 50) / 50, key=lambda each: abs(each - 0.5))
"""The thresholds that are tried on held-out turns. The one nearest to a half wins a tie."""
TARGET_WEIGHT = 5
"""A rival counts each labelled turn of the new domain so many times."""

Slot = tuple[str, int, int]
"""The label, the start and the end."""
Answers = dict[str, list[list]]
"""Under `acts`, `slots` or both, what a model gave each labelled turn of a set."""


@dataclass(frozen=True)
class Example:
    """One labelled turn. It has None for a kind of label that it lacks."""

    dialogue: int
    turn: int
    speaker: str
    text: str
    previous: str
    """The text of the turn before, which is empty at the start of a dialogue."""
    acts: tuple[str, ...] | None
    slots: tuple[Slot, ...] | None = None


def examples_of(source: Path | str) -> list[Example]:
    """The labelled turns of a file, or of a corpus given by name."""
    return [
        Example(
            number,
            at,
            turn.speaker,
            turn.text,
            each.turns[at - 1].text * (at > 0),
            turn.acts,
            tuple((s.label, s.start, s.end) for s in turn.slots) if turn.has_slot_labels else None,
        )
        for number, each in enumerate(read_dialogues(str(source), ReadOptions()))
        for at, turn in enumerate(each.turns)
        if turn.is_labeled
    ]


def labels_of(examples: list[Example]) -> list[str]:
    return sorted({act for each in examples for act in each.acts or ()})


def targets(examples: list[Example], labels: list[str]) -> np.ndarray:
    """[examples, labels], true where the example has the label."""
    return np.array([[label in each.acts for label in labels] for each in examples])


@dataclass(frozen=True)
class Decider:
    """Turns a rival's probabilities into labels, by the same rules as dialsweep's models do."""

    labels: list[str]
    at_least_one: bool = False
    at_most_one: bool = False

    @classmethod
    def of(cls, train: list[Example]) -> "Decider":
        counts = {len(each.acts or ()) for each in train}
        return cls(labels_of(train), at_least_one=0 not in counts, at_most_one=counts == {1})

    def decide(self, probabilities: np.ndarray, threshold: float = 0.5) -> list[list]:
        given = (probabilities >= threshold) & (not self.at_most_one)
        given[np.arange(len(given)), probabilities.argmax(axis=1)] |= self.at_least_one
        return [[self.labels[at] for at in np.flatnonzero(row)] for row in given]

    def best_threshold(self, probabilities: np.ndarray, held_out: list[Example]) -> float:
        return max(THRESHOLDS, key=lambda each: f1(held_out, self.decide(probabilities, each)))


def _without_spaces(text: str, slots: Sequence[Slot]) -> set[tuple[str, int, str]]:
    """A corpus may count a space at either end as part of a slot."""
    return {(name, b - len(text[a:b].lstrip()), text[a:b].strip()) for name, a, b in slots}


def f1(examples: list[Example], given: list[list], kind: str = "acts") -> float:
    """Micro-F1 on `acts` or `slots`. A right label that the model does not know is a miss."""
    hits = total = 0
    for each, said in zip(examples, given, strict=True):
        if (right := getattr(each, kind)) is not None:
            if kind == "slots":
                right, said = (_without_spaces(each.text, own) for own in (right, said))
            hits += len(set(right) & set(said))
            total += len(set(right)) + len(set(said))
    return 2 * hits / max(total, 1)

"""The labelled turns of a set, a model's predictions for them, and the one way they are scored.

Every method is scored here from what it stored, and never by a figure that it reports itself.
"""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from dialsweep.readers import ReadOptions, read_dialogues
from dialsweep.storage.files import write_file

THRESHOLDS = sorted(np.arange(1, 50) / 50, key=lambda each: abs(each - 0.5))
"""The thresholds that are tried on dev. The one nearest to a half wins a tie."""


@dataclass(frozen=True)
class Example:
    """One labelled turn."""

    dialogue: int
    turn: int
    speaker: str
    text: str
    previous: str
    """The text of the turn before, which is empty at the start of a dialogue."""
    acts: tuple[str, ...]


def examples_of(source: Path | str) -> list[Example]:
    """The labelled turns of a file, or of a corpus given by name."""
    return [
        Example(number, at, turn.speaker, turn.text, each.turns[at - 1].text * (at > 0), turn.acts)
        for number, each in enumerate(read_dialogues(str(source), ReadOptions()))
        for at, turn in enumerate(each.turns)
        if turn.acts is not None
    ]


def labels_of(examples: list[Example]) -> list[str]:
    return sorted({act for each in examples for act in each.acts})


def has_single_labels(examples: list[Example]) -> bool:
    return all(len(each.acts) == 1 for each in examples)


def targets(examples: list[Example], labels: list[str]) -> np.ndarray:
    """[examples, labels], true where the example has the label."""
    return np.array([[label in each.acts for label in labels] for each in examples])


@dataclass(frozen=True)
class Predictions:
    """What one model said about each labelled turn of one set, in the set's order."""

    labels: list[str]
    probabilities: np.ndarray
    """[examples, labels]"""
    chosen: np.ndarray
    """[examples, labels], true where the model gives the label."""

    @classmethod
    def decide(cls, labels: list[str], probabilities: np.ndarray, threshold: float | None) -> Self:
        """Gives each label that reaches the threshold, or without one the likeliest label."""
        if threshold is None:
            chosen = np.eye(len(labels), dtype=bool)[probabilities.argmax(axis=1)]
        else:
            chosen = probabilities >= threshold
        return cls(labels, probabilities, chosen)

    def f1(self, examples: list[Example]) -> float:
        """Micro-F1. A right label that the model does not know counts as a miss."""
        return _f1(self.chosen, targets(examples, self.labels), examples)

    def save(self, file: Path) -> None:
        content = io.BytesIO()
        probabilities = self.probabilities.astype(np.float32)
        np.savez_compressed(
            content, labels=self.labels, probabilities=probabilities, chosen=self.chosen
        )
        write_file(file, content.getvalue())

    @classmethod
    def load(cls, file: Path) -> Self:
        with np.load(file) as stored:
            return cls(stored["labels"].tolist(), stored["probabilities"], stored["chosen"])


def _f1(chosen: np.ndarray, right: np.ndarray, examples: list[Example]) -> float:
    said_and_right = chosen.sum() + sum(len(each.acts) for each in examples)
    return float(2 * (chosen & right).sum() / max(said_and_right, 1))


def decide_on_dev(
    train: list[Example], dev: list[Example], probabilities: dict[str, np.ndarray]
) -> dict[str, Predictions]:
    """Turns a model's probabilities for each set into labels, by the rule that is best on dev."""
    labels, threshold = labels_of(train), None
    if not has_single_labels(train):
        right = targets(dev, labels)
        threshold = max(THRESHOLDS, key=lambda each: _f1(probabilities["dev"] >= each, right, dev))
    return {key: Predictions.decide(labels, each, threshold) for key, each in probabilities.items()}

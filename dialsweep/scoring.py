"""Precision, recall and F1 over anything that a task predicts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialsweep.dialogue import ABSENT, Json

Metric = Literal["f1", "macro_f1"]


class Item(NamedTuple):
    """One thing said about an example. A prediction is right when it equals a gold item."""

    group: str
    """The part of the score that it counts towards: act, intent, slot, intra or cross."""
    label: str
    turn: int = ABSENT
    start: int = ABSENT
    end: int = ABSENT


def f1(counts: NDArray[np.number]) -> NDArray[np.float64]:
    """F1 from [..., (true positives, false positives, false negatives)]; 0 where all are 0."""
    return 2 * counts[..., 0] / np.maximum(counts.sum(axis=-1) + counts[..., 0], 1)


def score(counts: NDArray[np.number], metric: Metric) -> NDArray[np.float64]:
    """The metric from [..., labels, 3]. The macro mean skips labels that never came up."""
    if metric == "f1":
        return f1(counts.sum(axis=-2))
    return f1(counts).sum(axis=-1) / np.maximum((counts.sum(axis=-1) > 0).sum(axis=-1), 1)


def _rates(counts: NDArray[np.int64]) -> dict[str, float]:
    right, spurious, missed = counts.tolist()
    return {
        "f1": float(f1(counts)),
        "precision": right / max(right + spurious, 1),
        "recall": right / max(right + missed, 1),
    }


@dataclass(frozen=True)
class Tally:
    """Hits and misses by dialogue and label: enough for every score, and for a bootstrap."""

    dialogues: int
    kinds: list[tuple[str, str]]
    """(group, label)"""
    rows: NDArray[np.int64]
    """[n, (dialogue, kind, true positives, false positives, false negatives)]"""

    @classmethod
    def count(cls, examples: Iterable[tuple[int, list[Item], list[Item]]]) -> "Tally":
        """Counts (dialogue number, gold items, predicted items) triples."""
        cells: dict[tuple[int, tuple[str, str]], list[int]] = {}
        scored = set()
        for dialogue, gold_items, predicted_items in examples:
            scored.add(dialogue)
            gold, predicted = Counter(gold_items), Counter(predicted_items)
            for column, items in enumerate((gold & predicted, predicted - gold, gold - predicted)):
                for item, times in items.items():
                    cells.setdefault((dialogue, item[:2]), [0, 0, 0])[column] += times
        dialogues = {number: index for index, number in enumerate(sorted(scored))}
        kinds = {kind: index for index, kind in enumerate(sorted({kind for _, kind in cells}))}
        rows = [(dialogues[number], kinds[kind], *cell) for (number, kind), cell in cells.items()]
        return cls(len(dialogues), list(kinds), np.array(sorted(rows), np.int64).reshape(-1, 5))

    def _names(self) -> list[str]:
        """Each kind's label. Roles are one label across groups; intents and slots are not."""
        return [
            f"{group}:{label}" if group in ("intent", "slot") else label
            for group, label in self.kinds
        ]

    def _sum_by(
        self, keys: list[str], weights: NDArray[np.int64] | None = None
    ) -> tuple[list[str], NDArray[np.int64]]:
        names = sorted(set(keys))
        index = np.searchsorted(names, keys)[self.rows[:, 1]]
        cells = self.rows[:, 2:]
        if weights is not None:
            cells = cells * weights[self.rows[:, 0], None]
        sums = [np.bincount(index, column, len(names)) for column in cells.T]
        return names, np.stack(sums, axis=-1).astype(np.int64)

    def score(self, metric: Metric, weights: NDArray[np.int64] | None = None) -> float:
        """The metric, with each dialogue counted `weights` times."""
        return float(score(self._sum_by(self._names(), weights)[1], metric))

    def scores(self) -> dict[str, float]:
        overall = _rates(self.rows[:, 2:].sum(axis=0)) | {"macro_f1": self.score("macro_f1")}
        groups = zip(*self._sum_by([group for group, _ in self.kinds]), strict=True)
        return overall | {f"{name}_f1": float(f1(each)) for name, each in groups if name != "act"}

    def by_label(self) -> dict[str, dict[str, float]]:
        return {
            name: _rates(counts) | {"support": int(counts[0] + counts[2])}
            for name, counts in zip(*self._sum_by(self._names()), strict=True)
        }

    def to_json(self) -> Json:
        return {"dialogues": self.dialogues, "kinds": self.kinds, "rows": self.rows.tolist()}

    @classmethod
    def from_json(cls, fields: Json) -> "Tally":
        rows = np.array(fields["rows"], np.int64).reshape(-1, 5)
        return cls(fields["dialogues"], [(group, label) for group, label in fields["kinds"]], rows)

"""Precision, recall and F1 over anything that a task predicts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialsweep.core.dialogue import ABSENT, Json

Metric = Literal["f1", "macro_f1"]


class Item(NamedTuple):
    """One thing said about an example. A prediction is right when it equals a gold item."""

    group: str
    """The part of the score that the item counts towards. The head that made it names it."""
    label: str
    turn: int = ABSENT
    start: int = ABSENT
    end: int = ABSENT


class Breakdown(NamedTuple):
    """How a task's scores are broken down by the groups of its items."""

    parts: tuple[str, ...] = ()
    """The groups that get a score of their own, named `GROUP_f1`."""
    prefixed: bool = False
    """Whether a label is a different one in each group, and so is named `GROUP:LABEL`."""

    def name(self, group: str, label: str) -> str:
        return f"{group}:{label}" if self.prefixed else label


_PLAIN = Breakdown()


def _implied_breakdown(groups: set[str]) -> Breakdown:
    """The breakdown of a tally that was stored without one, when only three tasks existed."""
    return Breakdown(tuple(sorted(groups - {"act"})), bool(groups & {"intent", "slot"}))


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
    breakdown: Breakdown = _PLAIN

    @classmethod
    def count(
        cls, examples: Iterable[tuple[int, list[Item], list[Item]]], breakdown: Breakdown = _PLAIN
    ) -> "Tally":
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
        table = np.array(sorted(rows), np.int64).reshape(-1, 5)
        return cls(len(dialogues), list(kinds), table, breakdown)

    def _names(self) -> list[str]:
        return [self.breakdown.name(*kind) for kind in self.kinds]

    def _sum_by(self, keys: list[str]) -> tuple[list[str], NDArray[np.int64]]:
        names = sorted(set(keys))
        index = np.searchsorted(names, keys)[self.rows[:, 1]]
        sums = [np.bincount(index, column, len(names)) for column in self.rows[:, 2:].T]
        return names, np.stack(sums, axis=-1).astype(np.int64)

    def score(self, metric: Metric) -> float:
        return float(score(self._sum_by(self._names())[1], metric))

    def jackknife(self, metric: Metric) -> list[float]:
        """The metric without each of up to 20 groups of the dialogues, for `paired_error`."""
        count = min(20, self.dialogues)
        kept = np.arange(self.dialogues) % count != np.arange(count)[:, None]
        return self.weighted_scores(metric, kept.astype(np.float32)).tolist()

    def weighted_scores(self, metric: Metric, weights: NDArray[np.float32]) -> NDArray[np.float64]:
        """The metric for each row of `weights`, which says how often each dialogue counts."""
        names = self._names() if metric == "macro_f1" else [""] * len(self.kinds)
        labels = np.unique(names, return_inverse=True)[1][self.rows[:, 1]]
        own = (self.rows[labels == label] for label in np.unique(labels))
        counts = [weights[:, rows[:, 0]] @ rows[:, 2:].astype(np.float32) for rows in own]
        return (
            score(np.stack(counts, axis=1).astype(float), metric)
            if counts
            else np.zeros(len(weights))
        )

    def scores(self) -> dict[str, float]:
        overall = _rates(self.rows[:, 2:].sum(axis=0)) | {"macro_f1": self.score("macro_f1")}
        groups = zip(*self._sum_by([group for group, _ in self.kinds]), strict=True)
        parts = self.breakdown.parts
        return overall | {f"{name}_f1": float(f1(each)) for name, each in groups if name in parts}

    def by_label(self) -> dict[str, dict[str, float]]:
        return {
            name: _rates(counts) | {"support": int(counts[0] + counts[2])}
            for name, counts in zip(*self._sum_by(self._names()), strict=True)
        }

    def to_json(self) -> Json:
        return {
            "dialogues": self.dialogues,
            "kinds": self.kinds,
            "rows": self.rows.tolist(),
            "breakdown": self.breakdown,
        }

    @classmethod
    def from_json(cls, fields: Json) -> "Tally":
        rows = np.array(fields["rows"], np.int64).reshape(-1, 5)
        kinds = [(group, label) for group, label in fields["kinds"]]
        implied = _implied_breakdown({group for group, _ in kinds})
        parts, prefixed = fields.get("breakdown", implied)
        return cls(fields["dialogues"], kinds, rows, Breakdown(tuple(parts), prefixed))

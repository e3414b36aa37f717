"""What a model said of labelled turns, in a form from which every score can be worked out.

A refitted model has learnt every label, so nothing is left to score it on. Its threshold, its
calibration, its scores by label and its verdict all come from its trial's held-out predictions.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from pydantic import TypeAdapter

from dialsweep.core.criterion import Criterion
from dialsweep.core.dialogue import Json
from dialsweep.core.scoring import Breakdown, Item, Metric, Tally, score
from dialsweep.serving.standalone import Floats, choose_labels
from dialsweep.storage.files import check_format
from dialsweep.storage.location import Location

PREDICTIONS = "predictions.json"
# Nearest to one half first, so that a tie keeps the plainer threshold.
THRESHOLDS = sorted((step / 20 for step in range(1, 20)), key=lambda each: abs(each - 0.5))
_FORMAT = 1
_MOST_CONFUSIONS = 10
_THRESHOLD_PARTS = 5


class Candidate(NamedTuple):
    """An item that a model gives at some threshold."""

    head: str
    item: Item
    probability: float
    is_certain: bool
    """Whether it is given at any threshold, as a span or the only intent is."""


def label_candidates(
    head: str, labels: Sequence[str], shares: Floats, rule: Json, *, is_empty: bool
) -> list[Candidate]:
    """The labels of one turn that `choose_labels` gives, by that rule, at any threshold."""
    lowest = rule | {"threshold": min(rule["threshold"], *THRESHOLDS)}
    certain = choose_labels(shares, rule | {"threshold": 1}, is_empty)
    return [
        Candidate(head, Item(head, labels[at]), float(shares[at]), at in certain)
        for at in choose_labels(shares, lowest, is_empty)
    ]


class Prediction(NamedTuple):
    """One example. It holds labels and offsets, and no text."""

    dialogue: int
    gold: list[Item]
    candidates: list[Candidate]
    threshold: float

    @property
    def given(self) -> list[Candidate]:
        return [c for c in self.candidates if c.is_certain or c.probability > self.threshold]

    @property
    def items(self) -> list[Item]:
        return [each.item for each in self.given]


@dataclass(frozen=True)
class Predictions:
    """The predictions for some examples, from which a score at any threshold can be worked out."""

    rows: list[Prediction]
    breakdown: Breakdown

    def __add__(self, other: Self) -> Self:
        return replace(other, rows=self.rows + other.rows)

    def without(self, dialogues: Collection[int]) -> Self:
        unwanted = set(dialogues)
        return replace(self, rows=[row for row in self.rows if row.dialogue not in unwanted])

    def at(self, threshold: float) -> Self:
        return replace(self, rows=[row._replace(threshold=threshold) for row in self.rows])

    def tally(self) -> Tally:
        return Tally.count(((r.dialogue, r.gold, r.items) for r in self.rows), self.breakdown)

    def outcomes(self) -> Iterator[tuple[str, float, bool]]:
        """Each item that is given, with its head, its probability and whether it is right."""
        return ((c.head, c.probability, c.item in r.gold) for r in self.rows for c in r.given)

    def best_threshold(self, metric: Metric) -> float:
        found = [(c, c.item in row.gold) for row in self.rows for c in row.candidates]
        gold = Counter(item[:2] for row in self.rows for item in row.gold)
        kinds = {kind: at for at, kind in enumerate([*{*gold, *(c.item[:2] for c, _ in found)}])}
        cells = np.array([2 * kinds[c.item[:2]] + (not is_right) for c, is_right in found], int)
        heights = np.array([1 if c.is_certain else c.probability for c, _ in found])

        def score_at(threshold: float) -> float:
            said = np.bincount(cells[heights > threshold], minlength=2 * len(kinds)).reshape(-1, 2)
            missed = np.array([gold[kind] for kind in kinds]) - said[:, 0]
            return round(float(score(np.column_stack([said, missed]), metric)), 9)

        return Criterion.ranked(THRESHOLDS, score_at)[0]

    def with_fitted_thresholds(self, metric: Metric) -> Self:
        """Each part of the dialogues gets the threshold that is best for the other parts."""
        dialogues, chosen = sorted({row.dialogue for row in self.rows}), dict[int, float]()
        for part in range(_THRESHOLD_PARTS):
            own = dialogues[part::_THRESHOLD_PARTS]
            chosen |= dict.fromkeys(own, self.without(own).best_threshold(metric))
        rows = [row._replace(threshold=chosen[row.dialogue]) for row in self.rows]
        return replace(self, rows=rows)

    def confusions(self) -> list[Json]:
        """The pairs of labels that are most often mixed up, with the most frequent first.

        A pair counts when one label is missed and the other is wrongly given, by the same head and
        to the same turn or span.
        """
        name = self.breakdown.name
        counts = Counter(
            (name(missed.group, missed.label), name(added.group, added.label))
            for row in self.rows
            for missed in set(row.gold) - set(row.items)
            for added in set(row.items) - set(row.gold)
            if added._replace(label=missed.label) == missed
        )
        ordered = sorted(counts.items(), key=lambda each: (-each[1], each[0]))[:_MOST_CONFUSIONS]
        return [{"label": label, "taken_for": other, "count": n} for (label, other), n in ordered]

    def save(self, folder: Location, notes: Json | None = None) -> str:
        """Returns the file's name. `notes` are stored with the rows, in the same write."""
        content = {"format": _FORMAT, "notes": notes or {}, **vars(self)}
        (folder / PREDICTIONS).write(json.dumps(content).encode())
        return PREDICTIONS

    @classmethod
    def load(cls, folder: Location) -> tuple[Self, Json]:
        """The predictions and their notes."""
        content = json.loads((folder / PREDICTIONS).read())
        check_format(content["format"], _FORMAT, folder / PREDICTIONS)
        return TypeAdapter(cls).validate_python(content), content["notes"]

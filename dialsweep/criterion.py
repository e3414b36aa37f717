"""The one rule that gives a run its score and says which of two runs is better."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

METRIC_NAMES = {"f1": "F1", "macro_f1": "macro-F1"}


@dataclass(frozen=True)
class Criterion:
    """What a sweep chooses by.

    Checkpoints, early stopping, the sampler, the finalists, the teachers, the export and the report
    all ask it, so they cannot disagree. A score is a number where higher is better, and it never
    changes once it has been given.
    """

    metric: str = "f1"
    choose_by: str = "dev"

    @property
    def name(self) -> str:
        """What a score is called on screen."""
        return f"dev {METRIC_NAMES[self.metric]}"

    def score(self, measurements: Mapping[str, float]) -> float:
        """The score of one evaluation, from everything that was measured at it."""
        return measurements[self.metric]

    @staticmethod
    def best(scores: Iterable[float]) -> float:
        """The score of a run, which is that of its best evaluation."""
        return max(scores)

    @staticmethod
    def improves(score: float, earlier: Iterable[float]) -> bool:
        """Whether a score beats all the earlier ones. The earlier one wins a tie."""
        return all(score > each for each in earlier)

    @staticmethod
    def ranked(items: Iterable[T], score: Callable[[T], float]) -> list[T]:
        """The items with the best first. The earlier one wins a tie."""
        return sorted(items, key=lambda item: -score(item))

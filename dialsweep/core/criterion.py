"""The one rule that gives a run its score and says which of two runs is better."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import pstdev
from typing import TypeVar

from dialsweep.core.scoring import Metric

T = TypeVar("T")

METRIC_NAMES = {"f1": "F1", "macro_f1": "macro-F1"}


def other_metric(metric: str) -> Metric:
    """A micro-F1 can hide the rare labels, so the metric that does not choose is shown too."""
    return "macro_f1" if metric == "f1" else "f1"


@dataclass(frozen=True)
class Criterion:
    """What a sweep chooses by.

    Checkpoints, early stopping, the sampler, the finalists, the teachers, the export and the report
    all ask it, so they cannot disagree. A score is a number where higher is better, and it never
    changes once it has been given.

    With `choose_by: unlabeled` the score is measured on held-out dialogues of the old domain. No
    rule that reads predictions for the new domain has chosen better on shifts that it was not
    picked on. That score says little about the F1 in the new
    domain, so it is never called one.
    """

    metric: str = "f1"
    choose_by: str = "dev"

    @property
    def name(self) -> str:
        """What a score is called on screen."""
        if self.choose_by == "unlabeled":
            return "old-domain score"
        if self.choose_by == "target":
            return f"cross-validated {METRIC_NAMES[self.metric]}"
        return f"dev {METRIC_NAMES[self.metric]}"

    @property
    def explanation(self) -> str:
        """What a score means, for a reader of the report."""
        if self.choose_by == "unlabeled":
            return (
                "How well a run labels held-out dialogues of the old domain. It ranks the runs, "
                "and does not say how well they do in the new domain, which is usually far worse."
            )
        where = "on the dev set"
        if self.choose_by == "target":
            where = "on the new domain's labels, each part scored by a model that learnt the others"
        return (
            f"The {METRIC_NAMES[self.metric]} {where}. The search chose by it, so the winner's is "
            "a little too high."
        )

    def score(self, measurements: Mapping[str, float]) -> float:
        """The score of one evaluation, from everything that was measured at it."""
        return measurements[self.metric]

    def of_run(self, scores: Sequence[float]) -> float:
        """A run's score: that of its best evaluation or, for folds, of them all together."""
        return scores[-1] if self.choose_by == "target" else self.best(scores)

    @staticmethod
    def best(scores: Iterable[float]) -> float:
        return max(scores)

    @staticmethod
    def improves(score: float, earlier: Iterable[float]) -> bool:
        """Whether a score beats all the earlier ones. The earlier one wins a tie."""
        return all(score > each for each in earlier)

    @staticmethod
    def ranked(items: Iterable[T], score: Callable[[T], float]) -> list[T]:
        """The items with the best first. The earlier one wins a tie."""
        return sorted(items, key=lambda item: -score(item))


def paired_error(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The standard error of one model's lead over another, from `Tally.jackknife` of each."""
    leads = [first - second for first, second in zip(ours, theirs, strict=True)]
    return float(pstdev(leads) * (len(leads) - 1) ** 0.5)

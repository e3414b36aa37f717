"""Turns the probabilities of turn labels into answers, and finds the best threshold for that."""

import numpy as np
from numpy.typing import NDArray

from dialsweep.core.criterion import Criterion
from dialsweep.core.scoring import Metric, score

Floats = NDArray[np.floating]

# Nearest to one half first, so that a tie keeps the plainer threshold.
THRESHOLDS = sorted((step / 20 for step in range(1, 20)), key=lambda each: abs(each - 0.5))


def decide(probabilities: Floats, threshold: float, single: bool) -> NDArray[np.bool_]:
    """[examples, labels]: which labels are said."""
    if single:
        return np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]
    return probabilities > threshold


def best_threshold(
    probabilities: Floats, gold: Floats, single: bool, metric: Metric
) -> tuple[float, float]:
    """The threshold that scores best against `gold`, and that score."""

    def score_at(threshold: float) -> float:
        said, right = decide(probabilities, threshold, single), gold > 0
        counts = np.stack([said & right, said & ~right, ~said & right], axis=-1).sum(axis=0)
        return float(score(counts, metric))

    scores = {each: score_at(each) for each in THRESHOLDS[: 1 if single else None]}
    return Criterion.ranked(scores.items(), lambda pair: pair[1])[0]

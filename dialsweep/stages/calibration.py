"""Turns a model's probabilities into confidences that mean how often it is right.

Each head gets Platt scaling over the items that it predicts for held-out turns. The map never
falls, and no label is chosen by it, so predictions and scores stay as they were.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from dialsweep.serving.standalone import confidence, log_odds

Outcome = tuple[str, float, bool]
"""One predicted item: its head, its probability, and whether it was right."""

_BINS = 15
_LEAST_SLOPE = 0.05


def fit_calibration(results: Iterable[Outcome]) -> dict[str, list[float]]:
    by_head = defaultdict(list)
    for head, probability, is_right in results:
        by_head[head].append((log_odds(probability), is_right))
    return {head: _platt(*np.array(pairs).T) for head, pairs in by_head.items()}


def _platt(odds: np.ndarray, right: np.ndarray) -> list[float]:
    """A prior that favours no change keeps a small or faultless set from giving 0 or 1."""
    from scipy.optimize import minimize

    def loss(values: np.ndarray) -> float:
        logits = values[0] * odds + values[1]
        prior = ((values - (1, 0)) ** 2).sum() / 2
        return float((np.logaddexp(0, logits) - right * logits).sum() + prior)

    best = minimize(loss, np.array([1.0, 0.0]), bounds=[(_LEAST_SLOPE, None), (None, None)])
    return [round(each, 4) for each in best.x.tolist()]


def calibration_error(results: list[Outcome], calibration: dict[str, list[float]]) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, in 15 bins."""
    said = np.array([confidence(each, calibration.get(head)) for head, each, _ in results])
    right = np.array([is_right for *_, is_right in results])
    gaps = np.bincount(np.minimum(said * _BINS, _BINS - 1).astype(int), said - right)
    return float(np.abs(gaps).sum() / max(len(results), 1))

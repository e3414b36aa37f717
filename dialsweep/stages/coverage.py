"""How many turns can be left to a model, if it must be right on a given share of those.

The model answers a turn if it gives it a label and each `confidence` there reaches a cut. It is
right if all the turn's labels and slots are. `python -m benchmarks.coverage` checks the cuts.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from dialsweep.core.dialogue import Json
from dialsweep.serving.standalone import confidence
from dialsweep.stages.calibration import fit_calibration
from dialsweep.training.predictions import Predictions

PRECISIONS = (0.9, 0.95)
_RISK = 0.05
_GROWTH = 1.1 ** np.arange(1, 60)  # the multiples of today's labels that are tried


def _lower_bound(right: NDArray[np.number], count: NDArray[np.number]) -> NDArray[np.float64]:
    """Clopper and Pearson's one-sided bound on a share."""
    return np.nan_to_num(special.betaincinv(right, count - right + 1, _RISK))


def cut_for(
    precision: float, confidences: NDArray[np.float64], is_right: NDArray[np.bool_], turns: int
) -> Json:
    """The lowest cut at which the bound reaches `precision`, from the answers to some `turns`.

    Without one, `turns_needed` says how many such turns would show it. That is None if the model
    is not so precise at any cut.
    """
    cuts, groups = np.unique(-confidences, return_inverse=True)
    count, right = (np.bincount(groups, each, len(cuts)).cumsum() for each in (None, is_right))
    found: Json = {"precision": precision, "share": 0.0, "confidence": None, "turns_needed": None}
    if len(safe := np.flatnonzero(_lower_bound(right, count) >= precision)):
        return found | {"share": int(count[safe[-1]]) / turns, "confidence": -float(cuts[safe[-1]])}
    enough = (m for m in _GROWTH if (_lower_bound(m * right, m * count) >= precision).any())
    times = next(enough, None)
    return found | {"turns_needed": times and max(turns + 1, int(float(f"{times * turns:.2g}")))}


def coverage(held_out: Predictions) -> list[Json]:
    """A cut for each of `PRECISIONS`. The exported model is calibrated on these very turns."""
    calibration = fit_calibration(held_out.outcomes())
    answered = [row for row in held_out.rows if row.given]
    lowest = [
        min(confidence(c.probability, calibration[c.head]) for c in r.given) for r in answered
    ]
    is_right = np.array([set(row.items) == set(row.gold) for row in answered], bool)
    turns = len(held_out.rows)
    return [cut_for(each, np.array(lowest), is_right, turns) for each in PRECISIONS]

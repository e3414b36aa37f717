"""What the trials say about the settings, and what the sweep saved."""

import math
from dataclasses import dataclass
from statistics import fmean, pvariance
from typing import Any

import numpy as np

from dialsweep.record.model import Dimension, Record, Run

_FEWEST_FOR_IMPORTANCE = 5


def common_evaluation(record: Record) -> int:
    """The last evaluation that every trial reaches. Later ones would favour those left running."""
    return record.rungs[0] if record.rungs else record.evaluations


def comparable(record: Record) -> list[tuple[Run, float]]:
    """The trials that reached the common evaluation, each with its best score up to there."""
    at = common_evaluation(record)
    reached = (t for t in record.trials if t.state != "failed" and len(t.evaluations) >= at)
    return [(trial, max(trial.scores[:at])) for trial in reached]


def position(dimension: Dimension, value: Any) -> float:
    """Where a value lies in its range, from 0 to 1."""
    if dimension.kind == "choice":
        values = sorted(dimension.values, key=lambda each: (isinstance(each, str), each))
        return (values.index(value) + 0.5) / len(values)
    scale = math.log if dimension.kind == "loguniform" else float
    low, high = map(scale, dimension.values)
    return (scale(value) - low) / (high - low)


def _explained(dimension: Dimension, pairs: list[tuple[Any, float]]) -> float:
    """The sum of squares that a mean for each choice, or a parabola, explains beyond chance."""
    places = np.array([position(dimension, value) for value, _ in pairs])
    scores = np.array([score for _, score in pairs])
    is_choice = dimension.kind == "choice"
    terms = 1.0 * (places[:, None] == np.unique(places)) if is_choice else np.vander(places, 3)
    weights, _, rank, _ = np.linalg.lstsq(terms, scores)
    if len(pairs) <= rank + 1:
        return 0.0
    noise = ((scores - terms @ weights) ** 2).sum() / (len(pairs) - rank)
    return max(0.0, float(scores.var() * len(pairs) - noise * (len(pairs) - 1)))


def importances(record: Record) -> dict[str, float]:
    """The share of the scores' variance that each key explains alone, as an adjusted R².

    Optuna's PED-ANOVA looks at the best few trials only. On a small sweep it credits whichever
    range they happen to share, and misses a loss that does plain harm.
    """
    scored = [(trial, score) for trial, score in comparable(record) if not trial.row]
    if len(scored) < _FEWEST_FOR_IMPORTANCE or len({score for _, score in scored}) < 2:
        return {}
    total, shares = len(scored) * pvariance(score for _, score in scored), {}
    for key, dimension in record.dimensions.items():
        if pairs := [(trial.params[key], score) for trial, score in scored if key in trial.params]:
            shares[key] = _explained(dimension, pairs) / total
    return dict(sorted(shares.items(), key=lambda each: -each[1]))


@dataclass(frozen=True)
class Effect:
    key: str
    on: list[float]
    off: list[float]

    @property
    def difference(self) -> float:
        return fmean(self.on) - fmean(self.off)


def effects(record: Record) -> list[Effect]:
    """For each loss or objective that was tried both ways."""
    scored = comparable(record)

    def scores(key: str, value: bool) -> list[float]:
        return [score for trial, score in scored if trial.params.get(key) is value]

    switches = (key for key in record.dimensions if key.endswith(".enabled"))
    both_ways = (Effect(key, scores(key, True), scores(key, False)) for key in switches)
    return [each for each in both_ways if each.on and each.off]


def progress(record: Record) -> list[tuple[Run, float, float | None]]:
    """Each trial, with the seconds of compute spent up to its end and the best score by then."""
    unpaid = {key: each.times * each.seconds for key, each in record.pretrainings.items()}
    steps, spent, best = [], 0.0, None
    for trial in record.trials:
        spent += trial.seconds + unpaid.pop(trial.pretraining or "", 0)
        if trial.state == "complete":
            best = max(best or 0.0, *trial.scores)
        steps.append((trial, spent, best))
    return steps


@dataclass(frozen=True)
class Savings:
    """In seconds of one worker."""

    spent: float
    stopping: float
    sharing: float


def savings(record: Record) -> Savings:
    stopped = (trial for trial in record.trials if trial.state == "pruned")
    paid = sum(each.times * each.seconds for each in record.pretrainings.values())
    used = (record.pretrainings.get(trial.pretraining or "") for trial in record.trials)
    return Savings(
        paid + sum(run.seconds for run in record.runs),
        sum(trial.whole_seconds - trial.seconds for trial in stopped),
        max(0.0, sum(each.seconds for each in used if each) - paid),
    )

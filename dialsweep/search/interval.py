"""How sure a difference between two configs is."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from dialsweep.core.scoring import Metric, Tally
from dialsweep.record.model import Verdict

RESAMPLES = 1000


def resampled_scores(
    tallies: Sequence[Tally], metric: Metric, resamples: int = RESAMPLES
) -> NDArray[np.float64]:
    """[tallies, resamples]: their scores on the same draws, with replacement, of the dialogues."""
    rng, size = np.random.default_rng(0), tallies[0].dialogues
    draws = [np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(resamples)]
    weights = np.array(draws, np.float32)
    return np.array([each.weighted_scores(metric, weights) for each in tallies])


def bootstrap_variance(
    winner: Sequence[Tally], default: Sequence[Tally], metric: Metric, resamples: int = RESAMPLES
) -> float:
    """The variance of the mean difference over other draws of the same number of dialogues."""
    ours, theirs = np.split(resampled_scores([*winner, *default], metric, resamples), [len(winner)])
    return float(np.var(ours.mean(axis=0) - theirs.mean(axis=0), ddof=1))


def interval(
    winner: Sequence[float], default: Sequence[float], dialogue_variance: float
) -> tuple[float, float]:
    """A 95% interval for the difference of the means: Welch's t, widened by the dialogues' part."""
    arms = [(np.var(scores, ddof=1) / len(scores), len(scores) - 1) for scores in (winner, default)]
    seed_variance = sum(variance for variance, _ in arms)
    spread = sum(variance**2 / freedom for variance, freedom in arms)
    freedom = seed_variance**2 / spread if spread else min(freedom for _, freedom in arms)
    half = special.stdtrit(freedom, 0.975) * np.sqrt(seed_variance + dialogue_variance)
    difference = np.mean(winner) - np.mean(default)
    return float(difference - half), float(difference + half)


def paired_interval(ours: Tally, theirs: Tally, metric: Metric) -> tuple[float, float]:
    """A 95% interval for the difference of two fixed models, over draws of the same dialogues."""
    first, second = resampled_scores([ours, theirs], metric)
    size, difference = max(ours.dialogues, 2), ours.score(metric) - theirs.score(metric)
    # The bootstrap's own quantiles are too close together for a few dialogues.
    half = special.stdtrit(size - 1, 0.975) * np.sqrt(np.var(first - second) * size / (size - 1))
    return float(difference - half), float(difference + half)


def verdict_of(bounds: tuple[float, float] | None) -> Verdict:
    if bounds is None:
        return "unclear"
    return "better" if bounds[0] > 0 else "worse" if bounds[1] < 0 else "unclear"

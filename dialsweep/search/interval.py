"""How sure a difference between two configs is."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from dialsweep.core.scoring import Metric, Tally
from dialsweep.record.model import Verdict

RESAMPLES = 1000


def bootstrap_variance(
    winner: Sequence[Tally], default: Sequence[Tally], metric: Metric, resamples: int = RESAMPLES
) -> float:
    """The variance of the mean difference over other draws of the same number of dialogues."""
    rng, size = np.random.default_rng(0), winner[0].dialogues
    differences = []
    for _ in range(resamples):
        weights = np.bincount(rng.integers(size, size=size), minlength=size)
        means = [np.mean([run.score(metric, weights) for run in arm]) for arm in (winner, default)]
        differences.append(means[0] - means[1])
    return float(np.var(differences, ddof=1))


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
    rng, size = np.random.default_rng(0), ours.dialogues
    draws = (np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
    differences = [ours.score(metric, each) - theirs.score(metric, each) for each in draws]
    low, high = np.quantile(differences, [0.025, 0.975])
    return float(low), float(high)


def verdict_of(bounds: tuple[float, float] | None) -> Verdict:
    if bounds is None:
        return "unclear"
    return "better" if bounds[0] > 0 else "worse" if bounds[1] < 0 else "unclear"

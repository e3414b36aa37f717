"""Blends the answers of several models into those of one teacher."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from dialsweep.criterion import Criterion
from dialsweep.stages.labeler import Span

Floats = NDArray[np.floating]

PICKS = 8


def centred(probabilities: Floats, threshold: float) -> Floats:
    """Shifts the log-odds so that the threshold lies at one half, where a student will cut."""
    return special.expit(special.logit(probabilities.clip(0, 1)) - special.logit(threshold))


def greedy_weights(members: int, score_of: Callable[[Floats], float]) -> Floats:
    """Picks members one at a time, with replacement, taking the one that helps most each time."""
    picked: Floats = np.zeros(members)
    for _ in range(PICKS):
        options = list(picked + np.eye(members))
        picked = Criterion.ranked(options, lambda each: score_of(each / each.sum()))[0]
    return picked / PICKS


def voted_spans(members: Sequence[Sequence[Span]], weights: Floats) -> list[Span]:
    """The spans with more than half of the weight. The first member breaks a tie.

    No two of them overlap, since some member said both.
    """
    votes: defaultdict[Span, float] = defaultdict(float)
    for rank, (spans, weight) in enumerate(zip(members, weights, strict=True)):
        for span in spans:
            votes[span] += weight + (1e-6 if rank == 0 else -1e-9)
    return [span for span, vote in votes.items() if vote > 0.5]


def span_f1(said: Sequence[Span], gold: Sequence[Span]) -> float:
    return 2 * (Counter(said) & Counter(gold)).total() / max(len(said) + len(gold), 1)

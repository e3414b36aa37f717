"""How well the model to export does in the new domain, from its trials' held-out predictions.

The winner's own score is too high, since the winner is partly the luckiest trial on these very
turns. And the turns of a dialogue are right or wrong together, so 200 turns of 15 dialogues say
less than 200 utterances do. `python -m benchmarks.estimates` checks both allowances.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from dialsweep.core.scoring import Metric, Tally
from dialsweep.search.interval import resampled_scores


def luck(trials: Sequence[Tally], metric: Metric, favoured: int | None = None) -> float:
    """How much the winner of these trials gains by being chosen and scored on the same dialogues.

    Each bootstrap sample chooses its own winner, as `Record.ranked` would. That trial does better
    in the sample than it usually does, and the mean of that gain is the bootstrap's usual optimism.
    """
    scores = resampled_scores(trials, metric)
    chosen, samples = scores.argmax(axis=0), np.arange(scores.shape[1])
    if favoured is not None:
        leads = scores - scores[favoured]
        chosen = np.where(leads[chosen, samples] > leads.std(axis=1)[chosen], chosen, favoured)
    gains = scores - scores.mean(axis=1, keepdims=True)
    return max(0.0, float(gains[chosen, samples].mean()))


def estimate(winner: Tally, metric: Metric, luck: float) -> tuple[float, tuple[float, float]]:
    """The score, and Wilson's 95% interval for as many labels as the dialogues are worth."""
    score = max(0.0, winner.score(metric) - luck)
    labels = max(1, int(winner.rows[:, [2, 4]].sum()))
    variance = float(resampled_scores([winner], metric).var())
    variance *= winner.dialogues / max(winner.dialogues - 1, 1)
    worth = min(labels, score * (1 - score) / variance) if variance and 0 < score < 1 else labels
    quantile = special.stdtrit(max(winner.dialogues - 1, 1), 0.975)
    pull = quantile**2 / worth
    centre = (score + pull / 2) / (1 + pull)
    half = math.sqrt(pull * score * (1 - score) + pull**2 / 4) / (1 + pull)
    return score, (max(0.0, float(centre - half)), min(1.0, float(centre + half)))

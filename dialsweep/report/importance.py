"""Which settings the scores depend on, by more than chance would give.

The trials are ranked by score, so that one diverged trial cannot decide the matter. For each
setting, a mean for each choice or a parabola over the range is fitted to the ranks. The same fits
are made to shuffled ranks, and a setting is important only if the best of all the settings seldom
fits a shuffle as well (a permutation test with Westfall and Young's correction).

An important setting's fit is then taken out, and the others are tested on what is left. TPE tries
good values of one setting together with whatever values the others had, and would otherwise make
them all look important.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dialsweep.record.model import End, Record, Run
from dialsweep.report.ranges import Setting, is_ordered, settings

LEVEL = 0.02
"""Below the 5% that is promised, because TPE's trials are not independent draws."""
FEWEST_TRIALS = 6
_FEWEST_USING = 10
"""A setting that only some trials use can, among fewer, line up with a real cause by chance."""
_SHUFFLES = 1999
_EDGE = 0.1
"""A fitted curve peaks at an end if it does so within this share of the range."""

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Influence:
    """What the trials say of one setting."""

    setting: Setting
    share: float
    """The share of the ranks' variance that it explains beyond chance, as an adjusted R²."""
    is_important: bool
    best_end: End | None
    """The end of its range at which an important setting's fitted curve peaks, if any."""


def common_evaluation(record: Record) -> int:
    """The last evaluation that every trial reaches. Later ones would favour those left running."""
    return record.rungs[0] if record.rungs else record.evaluations


def comparable(record: Record) -> list[tuple[Run, float]]:
    """Each trial with its score up to the common evaluation. A grid's rows are left out."""
    at = common_evaluation(record)
    reached = (t for t in record.trials if t.state != "failed" and len(t.evaluations) >= at)
    return [(t, record.criterion.of_run(t.scores[:at])) for t in reached if not t.row]


def _ranks(scores: list[float]) -> Floats:
    """Tied scores share the mean of their ranks."""
    _, group, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[group]


def _basis(columns: Floats) -> Floats:
    vectors, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, sizes > 1e-8]


def _without(basis: Floats, values: Floats) -> Floats:
    return values - basis @ (basis.T @ values)


@dataclass(frozen=True)
class _Terms:
    """A setting's columns in the regression. A trial that does not use it has zeros there."""

    is_used: Floats
    positions: Floats
    columns: Floats

    @classmethod
    def of(cls, setting: Setting, trials: list[Run]) -> "_Terms":
        used = np.array([[float(setting.applies_to(trial))] for trial in trials])
        at = np.array([[setting.position(t) if setting.applies_to(t) else 0] for t in trials])
        is_choice = setting.dimension.kind == "choice"
        return cls(used, at, used * (at == np.unique(at) if is_choice else np.hstack([at, at**2])))

    def fits(self, known: Floats, values: Floats) -> tuple[Floats, float]:
        """The F statistic for each column of `values`, and what it explains of the first.

        Whether the setting is in use at all is its switch's doing, so it gets no credit for that.
        """
        base = _basis(np.hstack([known, self.is_used]))
        own = _basis(_without(base, self.columns))
        terms, spare = own.shape[1], len(values) - base.shape[1] - own.shape[1]
        if not terms or spare < 2 or self.is_used.sum() < min(len(values), _FEWEST_USING):
            return np.zeros(values.shape[1]), 0.0
        explained = ((own.T @ values) ** 2).sum(axis=0)
        noise = np.maximum((_without(base, values) ** 2).sum(axis=0) - explained, 1e-9) / spare
        # Rounding lets equal fits tie, whatever the order of the sums.
        return (explained / terms / noise).astype(np.float32), explained[0] - terms * noise[0]

    def best_end(self, known: Floats, values: Floats) -> End | None:
        design = np.hstack([self.columns, self.is_used, known])
        weights = np.linalg.lstsq(design, values)[0][: self.columns.shape[1]]
        fitted = np.where(self.is_used[:, 0] > 0, self.columns @ weights, -np.inf)
        peak = self.positions[fitted.argmax(), 0]
        tried = self.positions[self.is_used[:, 0] > 0, 0]
        if peak >= tried.max() - _EDGE and peak > 2 / 3:
            return "high"
        return "low" if peak <= tried.min() + _EDGE and peak < 1 / 3 else None


def _chances(statistics: Floats) -> Floats:
    """For each statistic, the share of them all that are at least as large."""
    return 1 - np.searchsorted(np.sort(statistics), statistics) / len(statistics)


def influences(record: Record) -> list[Influence]:
    """Every setting, with the important ones first. The same record gives the same answer."""
    scored = comparable(record)
    if len(scored) < FEWEST_TRIALS or len({score for _, score in scored}) < 2:
        return [Influence(setting, 0.0, False, None) for setting in settings(record)]
    trials, ranks = [trial for trial, _ in scored], _ranks([score for _, score in scored])
    orders = np.tile(np.arange(len(ranks)), (1 + _SHUFFLES, 1))
    orders[1:] = np.random.default_rng(0).permuted(orders[1:], axis=1)
    left = {setting: _Terms.of(setting, trials) for setting in settings(record)}
    known, total = _basis(np.ones((len(ranks), 1))), ranks.var() * len(ranks)
    found = []
    while left and ((residuals := _without(known, ranks)) ** 2).sum() > 1e-6:
        fits = {each: terms.fits(known, residuals[orders.T]) for each, terms in left.items()}
        chances = {each: _chances(statistics) for each, (statistics, _) in fits.items()}
        best = min(left, key=lambda each: (chances[each][0], -fits[each][1]))
        least = np.min(list(chances.values()), axis=0)
        if np.mean(least <= least[0]) > LEVEL:
            break
        terms = left.pop(best)
        has_ends = is_ordered(best.dimension) and not best.key.endswith(".enabled")
        end = terms.best_end(known, ranks) if has_ends else None
        found.append(Influence(best, float(fits[best][1] / total), True, end))
        known = _basis(np.hstack([known, terms.is_used, terms.columns]))
    return found + [Influence(setting, 0.0, False, None) for setting in left]

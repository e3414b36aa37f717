"""Compares ways to choose a model without labels: python -m benchmarks.choosing DIR

The first call trains a few runs for each shift and stores their predictions in DIR. Later calls
replay them in seconds. A replayed sweep is any four of the small runs, with and without the large
one, and it chooses one checkpoint and its threshold.

A figure is the F1 lost against a sweep that chooses with the new domain's labels. That sweep
chooses on one half of the dev set and is scored on the other, or it would be credited with luck.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy import sparse, special
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.choosing_runs import LARGE, stored_run, trial
from benchmarks.shifts.data import SHIFTS
from dialsweep.training.hardware import torch_resources
from dialsweep.training.thresholds import THRESHOLDS

SMALL_RUNS, RUNS_IN_A_SWEEP, HALVINGS = 6, 4, 20
Probabilities = dict[str, np.ndarray]
"""[turns, labels] on each of `source`, `sample`, `masked` and `truth`."""


def _f1(said: np.ndarray, right: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    return 2 * (said * right * weights).sum() / max(((1.0 * said + right) * weights).sum(), 1e-9)


class Shift:
    """What is fixed before any run: the labels, the linear model, and the importance weights."""

    def __init__(self, name: str, folder: Path) -> None:
        sets = trial(name, "0", folder)[1].sets
        labeled = [turn for each in sets.train for turn in each.turns if turn.acts is not None]
        speakers = {turn.speaker for turn in labeled}
        acts = sorted({act for turn in labeled for act in turn.acts})
        words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|\S")
        words.fit(turn.text for turn in labeled)
        features, self.gold = {}, {}
        for key, dialogues in {"train": sets.train, "source": sets.dev, **sets.tests}.items():
            rows = [
                (turn, each.turns[at - 1].text if at else "")
                for each in dialogues
                for at, turn in enumerate(each.turns)
                if turn.speaker in speakers and (key == "sample" or turn.acts is not None)
            ]
            texts, earlier = [turn.text for turn, _ in rows], [text for _, text in rows]
            is_user = np.array([[turn.speaker == "user"] for turn, _ in rows], float)
            blocks = [words.transform(texts), words.transform(earlier) / 2, is_user]
            features[key] = sparse.hstack(blocks, format="csr")
            self.gold[key] = np.array([[a in (t.acts or ()) for a in acts] for t, _ in rows])
            if key == "truth":
                self.right = np.array([len(turn.acts) for turn, _ in rows])
                """How many labels each dev turn has, counting those that the source lacks."""
        fits = [
            LogisticRegression(C=30, solver="liblinear").fit(features["train"], column)
            for column in self.gold["train"].T
        ]
        self.linear = {
            key: np.stack([fit.predict_proba(features[key])[:, 1] for fit in fits], axis=1)
            for key in ("source", "sample", "truth")
        }
        both = [features["train"], features["sample"]]
        is_new = np.repeat([0, 1], [each.shape[0] for each in both])
        domain = LogisticRegression(class_weight="balanced").fit(sparse.vstack(both), is_new)
        self.importance = np.exp(domain.decision_function(features["source"]))[:, None]
        self.halves = np.random.default_rng(0).random((HALVINGS, len(self.right))) < 0.5
        self.halves = np.concatenate([self.halves, ~self.halves])


@dataclass
class Checkpoint:
    shift: Shift
    on: Probabilities

    @cached_property
    def threshold(self) -> float:
        """The best on the held-out part of the source."""
        return max(
            THRESHOLDS, key=lambda at: _f1(self.on["source"] > at, self.shift.gold["source"])
        )

    def said(self, key: str) -> np.ndarray:
        return self.on[key] > self.threshold

    @cached_property
    def source(self) -> float:
        return _f1(self.said("source"), self.shift.gold["source"])

    @cached_property
    def _by_half(self) -> np.ndarray:
        """[thresholds, halves]: the F1 on each half of the new domain's dev set."""
        said = self.on["truth"] > np.array(THRESHOLDS)[:, None, None]
        hits, halves = (said & self.shift.gold["truth"]).sum(axis=2), self.shift.halves.T
        return 200 * (hits @ halves) / ((said.sum(axis=2) + self.shift.right) @ halves)

    def truth(self, threshold: float) -> float:
        return self._by_half[THRESHOLDS.index(threshold)].mean()


def _with_labels(checkpoints: list[Checkpoint]) -> float:
    """The F1 of the checkpoint and threshold that one half prefers, on the other half."""
    scores = np.concatenate([each._by_half for each in checkpoints])
    chosen = np.roll(scores, HALVINGS, axis=1).argmax(axis=0)
    return scores[chosen, np.arange(2 * HALVINGS)].mean()


def _certainty(each: Checkpoint) -> float:
    """One less the answers' entropy over that of their mean, so a collapsed model gets 0."""
    p = each.on["sample"]
    own, of_mean = ((special.entr(q) + special.entr(1 - q)).sum(axis=-1) for q in (p, p.mean(0)))
    return 1 - own.mean() / of_mean


def _like_linear(each: Checkpoint) -> float:
    linear = Checkpoint(each.shift, each.shift.linear)
    return _f1(each.said("sample"), linear.said("sample"))


def _steadiness(each: Checkpoint) -> float:
    return _f1(each.said("sample"), each.said("masked"))


CRITERIA: dict[str, Callable[[Checkpoint], float]] = {
    "the source score": lambda each: each.source,
    "that, weighted by importance": lambda each: _f1(
        each.said("source"), each.shift.gold["source"], each.shift.importance
    ),
    "low entropy, guarded": _certainty,
    "source × low entropy": lambda each: each.source * _certainty(each),
    "agreement with the linear model": _like_linear,
    "source × that agreement": lambda each: each.source * _like_linear(each),
    "agreement under masking": _steadiness,
    "source × agreement under masking": lambda each: each.source * _steadiness(each),
}
THRESHOLD_RULES: dict[str, Callable[[Checkpoint], float]] = {
    "the source's threshold": lambda each: each.threshold,
    "one half": lambda each: 0.5,
    "the best by its own probabilities": lambda each: max(
        THRESHOLDS, key=lambda at: _f1(each.on["sample"] > at, each.on["sample"])
    ),
    "as many labels a turn as in the source": lambda each: min(
        THRESHOLDS,
        key=lambda at: abs((each.on["sample"] > at).mean() - each.shift.gold["source"].mean()),
    ),
}


def _replay(name: str, folder: Path) -> dict[str, dict[str, float]]:
    """The figures of one shift, by table and row."""
    shift, runs = Shift(name, folder), {}
    for run in [*map(str, range(SMALL_RUNS)), LARGE]:
        stored = stored_run(name, run, folder)
        rows = zip(*stored.values(), strict=True)
        runs[run] = [Checkpoint(shift, dict(zip(stored, row, strict=True))) for row in rows]
    large = runs.pop(LARGE)
    small = [list(chain(*each)) for each in combinations(runs.values(), RUNS_IN_A_SWEEP)]
    sweeps = small + [each + large for each in small]
    everything = list(chain(*runs.values(), large))

    def reached(criterion: Callable, rule: Callable, among: list[list[Checkpoint]]) -> float:
        scores = {id(each): criterion(each) for each in everything}
        chosen = (max(sweep, key=lambda each: scores[id(each)]) for sweep in among)
        return fmean(each.truth(rule(each)) for each in chosen)

    labeled = fmean(map(_with_labels, sweeps))
    source, usual = CRITERIA["the source score"], THRESHOLD_RULES["the source's threshold"]
    chance = fmean(run[-1].truth(run[-1].threshold) for run in [*runs.values(), large])
    return {
        "F1 lost, by criterion": {
            **{key: labeled - reached(each, usual, sweeps) for key, each in CRITERIA.items()},
            "any run's last checkpoint": labeled - chance,
        },
        "F1 lost by the source score, by threshold": {
            key: labeled - reached(source, rule, sweeps) for key, rule in THRESHOLD_RULES.items()
        },
        "F1": {
            "chosen with labels": labeled,
            "chosen by the source score": reached(source, usual, sweeps),
            "the linear model, with labels": _with_labels([Checkpoint(shift, shift.linear)]),
        },
    }


def _print_row(title: str, figures: list[float]) -> None:
    print(title, *(f"{each:.1f}" for each in [*figures, fmean(figures)]), sep=" | ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    folder = parser.parse_args().folder
    with torch_resources(1):
        shifts = [_replay(name, folder) for name in SHIFTS]
    for table, rows in shifts[0].items():
        print(f"\n{table}", *SHIFTS, "mean", sep=" | ")
        for row in rows:
            _print_row(row, [each[table][row] for each in shifts])
    lost = np.array([[each["F1 lost, by criterion"][key] for key in CRITERIA] for each in shifts])
    picks = (lost.sum(axis=0) - lost).argmin(axis=1)
    print("\nThe other three shifts pick:", "; ".join(list(CRITERIA)[at] for at in picks))
    _print_row("F1 lost by that pick", lost[np.arange(len(shifts)), picks].tolist())


if __name__ == "__main__":
    main()

"""Replays ways to blend a sweep's runs into a teacher: python -m benchmarks.blending

It reads the teachers' stored answers in the finished cells of `benchmarks.shifts`. Whatever is
fitted to dev is fitted on three quarters of its dialogues and scored on the fourth, in turn.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.shifts.cell import Cell
from benchmarks.shifts.data import SHIFTS
from benchmarks.shifts.teachers import Members, dialogues_of, f1, members_of, stacked
from dialsweep.stages.blending import THRESHOLD_OF_A_MEAN, FittedBlend, greedy_weights
from dialsweep.storage.files import cache_folder
from dialsweep.training.thresholds import best_threshold

FOLDS, FEW_TURNS, LINEAR = 4, 50, "linear baseline"
Blend = Callable[[np.ndarray], np.ndarray]
Fit = Callable[[np.ndarray, np.ndarray], Blend]
"""Makes a blend from the members' probabilities and the gold labels."""


def _best(probabilities: np.ndarray, gold: np.ndarray) -> tuple[float, float]:
    return best_threshold(probabilities, gold, False, "f1")


def _best_member(members: np.ndarray, gold: np.ndarray) -> Blend:
    best = np.argmax([_best(each, gold)[1] for each in members])
    return lambda given: given[best]


def _greedy(members: np.ndarray, gold: np.ndarray) -> Blend:
    weights = greedy_weights(len(members), lambda w: _best(np.tensordot(w, members, 1), gold)[1])
    return lambda given: np.tensordot(weights, given, 1)


def _for_each_label(members: np.ndarray, gold: np.ndarray) -> Blend:
    return FittedBlend.fit(members, gold, single=False)


def _cross_validated(members: Members, fit: Fit, most_turns: int | None = None) -> float:
    dev, gold = stacked(members, "dev"), stacked(members, "gold")[0]
    folds, said = dialogues_of(members) % FOLDS, np.zeros_like(gold)
    for fold in range(FOLDS):
        seen = np.flatnonzero(folds != fold)[:most_turns]
        blend = fit(dev[:, seen], gold[seen])
        threshold, _ = _best(blend(dev[:, seen]), gold[seen])
        said[folds == fold] = blend(dev[:, folds == fold]) > threshold
    return f1(said, gold)


def teacher_f1(members: Members, *titles: str) -> float:
    """The cross-validated F1 of the teacher that a sweep would make from those members."""
    return _cross_validated({title: members[title] for title in titles}, _for_each_label)


def _replay(members: Members) -> dict[str, float]:
    mean, gold = stacked(members, "dev").mean(axis=0), stacked(members, "gold")[0]
    return {
        "The best member": _cross_validated(members, _best_member),
        "Equal parts and a threshold of one half": f1(mean > 0.5, gold),
        f"Equal parts and {THRESHOLD_OF_A_MEAN}": f1(mean > THRESHOLD_OF_A_MEAN, gold),
        "One weight a member, picked greedily": _cross_validated(members, _greedy),
        "Weights for each label": teacher_f1(members, *members),
        f"The same, from {FEW_TURNS} turns": _cross_validated(members, _for_each_label, FEW_TURNS),
        "The same, with the linear model alone": teacher_f1(members, LINEAR),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=SHIFTS, default=list(SHIFTS))
    parser.add_argument("--hours", type=float, default=0.5, help="of the cells")
    parser.add_argument("--out", type=Path, default=cache_folder() / "shifts", help="keeps cells")
    given = parser.parse_args()
    cells = (Cell(given.out.absolute(), name, "dialsweep", given.hours) for name in given.data)
    columns = [_replay(members_of(cell)) for cell in cells]
    print("| F1 on dev", *given.data, "Mean |", sep=" | ")
    for row in columns[0]:
        figures = [each[row] for each in columns]
        print(
            f"| {row}",
            *(f"{each:.1f}" for each in [*figures, fmean(figures)]),
            sep=" | ",
            end=" |\n",
        )


if __name__ == "__main__":
    main()

"""Checks the portfolio with each shift left out: python -m benchmarks.portfolio

The three shifts of dialogues share one portfolio. For each, entries are picked one at a time by the
teachers of the other two, and the teacher that they make is scored on the one left out. All scores
are cross-validated as in `benchmarks.blending`, on the finished cells of `benchmarks.shifts`.
"""

import argparse
import os
import tempfile
from functools import cache, partial
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.blending import LINEAR, teacher_f1
from benchmarks.runs import kept
from benchmarks.shifts.cell import Cell
from benchmarks.shifts.teachers import Members, members_of
from dialsweep.api import open_space
from dialsweep.config.schema import Config
from dialsweep.data.prepared import Preparer
from dialsweep.stages.labeler import Answers, NeuralLabeler
from dialsweep.storage.files import cache_folder
from dialsweep.storage.location import Location
from dialsweep.training.finetuning import Evaluated, finetune, load_model
from dialsweep.training.hardware import torch_resources
from dialsweep.training.pretraining import StoredEncoder

SHIFTS = ("gsim", "sgd", "multidogo")
ENTRIES = range(1, 8)
"""The trials that all three sweeps took from the portfolio."""
PICKS = 3


def _trained_again(config: Config) -> list[list[float]]:
    """A run's probabilities for dev. On a CPU they are those that the sweep's own run had."""
    ready = Preparer()(config, config.data)
    inputs = ready.inputs(
        StoredEncoder.under(None, ready.pretraining) if ready.pretraining else None
    )
    with tempfile.TemporaryDirectory() as folder, torch_resources(1):
        events = finetune(config, inputs, Location(folder), resumable=False)
        *_, last = (each for each in events if isinstance(each, Evaluated))
        run = NeuralLabeler(load_model(Location(folder) / last.weights))
        return run.answers(
            inputs.dev, run.examples(inputs.dev, labeled=True)
        ).probabilities.tolist()


def _every_entry(cell: Cell) -> Members:
    """A sweep keeps only its teachers' answers, so any other entry is trained again."""
    os.environ["DIALSWEEP_CACHE"] = str(cell.folder / "cache")  # it has the pretrained encoder
    members, space = members_of(cell), open_space(cell.folder / "space.yaml")
    gold, points = members[LINEAR]["gold"], [space.defaults, *space.starting_points()]
    for number in (0, *ENTRIES):
        if (title := f"trial {number}") not in members:
            train = partial(_trained_again, space.config(points[number]))
            found = np.array(kept(cell.folder / "portfolio" / f"{title}.json", train), np.float32)
            members[title] = {"dev": Answers(gold.places, found, None), "gold": gold}
    return members


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=0.5, help="of the cells")
    parser.add_argument("--out", type=Path, default=cache_folder() / "shifts", help="keeps cells")
    given = parser.parse_args()
    cells = (Cell(given.out.absolute(), name, "dialsweep", given.hours) for name in SHIFTS)
    members = {cell.data: _every_entry(cell) for cell in cells}

    @cache
    def score(shift: str, entries: frozenset[int]) -> float:
        titles = [LINEAR, *(f"trial {number}" for number in sorted({0, *entries}))]
        return teacher_f1(members[shift], *titles)

    def picked_without(shift: str) -> list[int]:
        others, picked = [each for each in SHIFTS if each != shift], list[int]()

        def with_entry(entry: int) -> float:
            return fmean(score(each, frozenset([*picked, entry])) for each in others)

        for _ in range(PICKS):
            picked.append(max((each for each in ENTRIES if each not in picked), key=with_entry))
        return picked

    print("| Left out | Picked | Defaults | + 1 picked | + ours | + 3 picked | + ours | + all |")
    for shift in SHIFTS:
        picked = picked_without(shift)
        sets = (), picked[:1], ENTRIES[:1], picked, ENTRIES[:PICKS], ENTRIES
        figures = (f"{score(shift, frozenset(each)):.1f}" for each in sets)
        print(
            f"| {shift}", ", ".join(map(str, picked)), *figures, sep=" | ", end=" |\n", flush=True
        )


if __name__ == "__main__":
    main()

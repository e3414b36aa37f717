"""The stored answers of a cell's teachers, from which blends and students are replayed."""

import numpy as np

from benchmarks.shifts.cell import Cell
from dialsweep.api import open_folder
from dialsweep.stages.job import Stored
from dialsweep.stages.labeler import Answers
from dialsweep.stages.teach import TEACH, load_answers

Members = dict[str, dict[str, Answers]]
"""For each run and baseline, its answers for `dev` and `taught`, and the dev set's `gold`."""


def members_of(cell: Cell) -> Members:
    sweep = cell.folder / "sweep"
    record = open_folder(sweep).read()
    return {
        record.entries[each.needs["teacher"]].title: load_answers(
            Stored(stage=each.stage, folder=str(sweep / "runs" / each.name))
        )
        for each in record.results
        if each.stage == TEACH.name and each.state == "complete"
    }


def stacked(members: Members, key: str) -> np.ndarray:
    """[members, examples, labels]"""
    return np.stack([each[key].probabilities for each in members.values()])


def dialogues_of(members: Members) -> np.ndarray:
    """The number of each dev example's dialogue. Parts of dev are cut between dialogues."""
    return np.array([place[0] for place in next(iter(members.values()))["dev"].places])


def f1(said: np.ndarray, gold: np.ndarray) -> float:
    """Micro-F1 as a percentage, over the labels that training has."""
    return float(200 * (said * gold).sum() / (said.sum() + gold.sum()))

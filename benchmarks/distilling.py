"""Compares ways to teach the small student: python -m benchmarks.distilling

It takes the teachers of a finished cell of `benchmarks.shifts`, fits their blend on every other
dialogue of dev, and scores each student on the rest. So no figure is flattered by the fit.
"""

import argparse
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.runs import kept
from benchmarks.shifts.cell import Cell
from benchmarks.shifts.data import SHIFTS
from benchmarks.shifts.teachers import Members, dialogues_of, f1, members_of, stacked
from dialsweep.api import open_space
from dialsweep.data.prepared import Preparer
from dialsweep.stages.blending import FittedBlend, centred
from dialsweep.stages.distill import DistillationSettings, PseudoLabels
from dialsweep.stages.labeler import Answers, NeuralLabeler
from dialsweep.storage.files import cache_folder
from dialsweep.training.finetuning import build_model, finetuning_trainer
from dialsweep.training.hardware import torch_resources
from dialsweep.training.pretraining import StoredEncoder
from dialsweep.training.thresholds import best_threshold


@dataclass(frozen=True)
class Variant:
    """A way to teach. The defaults are what a sweep does."""

    mask_rate: float = 0.1
    is_hard: bool = False
    rounds: int = 1
    """After each round the student joins the blend, and a new student learns from that."""


VARIANTS = {
    "Soft labels, with a tenth of the tokens masked": Variant(),
    "Hard labels": Variant(is_hard=True),
    "No masks": Variant(mask_rate=0),
    "Three tenths masked": Variant(mask_rate=0.3),
    "A second round": Variant(rounds=2),
}


class Classroom:
    """One cell's teachers, and the config of its small student."""

    def __init__(self, cell: Cell, epochs: int | None) -> None:
        self._members = members_of(cell)
        winner = open_space(cell.folder / "space.yaml").default
        changes = winner.distill.students["small"] | ({"train.epochs": epochs} if epochs else {})
        self._config = winner.with_values(changes)
        ready = Preparer()(self._config, self._config.data)
        pretrained = StoredEncoder.under(None, ready.pretraining) if ready.pretraining else None
        taught = ready.tokenize(ready.taught(winner.distill.max_turns, None)).open()
        self._inputs = replace(ready.inputs(pretrained), unlabeled=taught)
        self._gold = stacked(self._members, "gold")[0]
        self._fitted = dialogues_of(self._members) % 2 == 0

    def _threshold(self, dev: np.ndarray) -> float:
        return best_threshold(dev[self._fitted], self._gold[self._fitted], False, "f1")[0]

    def _f1(self, dev: np.ndarray) -> float:
        return f1(dev[~self._fitted] > self._threshold(dev), self._gold[~self._fitted])

    def _blend(self, members: Members) -> tuple[np.ndarray, np.ndarray]:
        """Its probabilities for dev, and for the taught turns."""
        dev = stacked(members, "dev")
        blend = FittedBlend.fit(dev[:, self._fitted], self._gold[self._fitted], single=False)
        return blend(dev), centred(blend(stacked(members, "taught")), self._threshold(blend(dev)))

    def _student(self, members: Members, variant: Variant) -> dict[str, Answers]:
        _, blend = self._blend(members)
        config, inputs = self._config, self._inputs
        places = next(iter(members.values()))["taught"].places
        labels = dict(zip(places, blend.round() if variant.is_hard else blend, strict=True))
        pseudo_labels = PseudoLabels(inputs.unlabeled, config, variant.mask_rate, labels, {})
        model, loss = build_model(config, inputs), DistillationSettings(pseudo_labels=pseudo_labels)
        trainer = finetuning_trainer(config, inputs, model, {"distill": loss})
        while trainer.step < trainer.plan.steps:
            trainer.advance()
        student = NeuralLabeler(model)
        return {
            key: student.answers(corpus, student.examples(corpus, labeled=key == "dev"))
            for key, corpus in {"dev": inputs.dev, "taught": inputs.unlabeled}.items()
        }

    def teacher_f1(self) -> float:
        return self._f1(self._blend(self._members)[0])

    def student_f1(self, variant: Variant) -> float:
        members = dict(self._members)
        for number in range(variant.rounds):
            members[f"student {number}"] = student = self._student(members, variant)
        return self._f1(student["dev"].probabilities)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", choices=SHIFTS, default="sgd")
    parser.add_argument("--hours", type=float, default=0.5, help="of the cell")
    parser.add_argument("--epochs", type=int, help="in place of the student's own")
    parser.add_argument("--out", type=Path, default=cache_folder() / "shifts", help="keeps cells")
    given = parser.parse_args()
    cell = Cell(given.out.absolute(), given.data, "dialsweep", given.hours)
    os.environ["DIALSWEEP_CACHE"] = str(cell.folder / "cache")  # it has the pretrained encoder
    classroom = Classroom(cell, given.epochs)
    print(f"| The teacher | {classroom.teacher_f1():.1f} |")
    with torch_resources(1):
        for title, variant in VARIANTS.items():
            file = cell.folder / "distilling" / f"{title}, {given.epochs} epochs.json"
            score = kept(file, partial(classroom.student_f1, variant))
            print(f"| {title} | {score:.1f} |", flush=True)


if __name__ == "__main__":
    main()

"""One method on one data set, and the folder in which its work is kept."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.shifts.data import write_files
from benchmarks.shifts.predictions import Example, Predictions, examples_of
from dialsweep.core.dialogue import Json
from dialsweep.storage.files import write_file

SCORED_SETS = ("dev", "test")


@dataclass(frozen=True)
class Cell:
    """A method's function fills the cell, and the table reads it.

    A cell is done once it has `result.json`, and is then never run again. Until then, whatever is
    in its folder is work that the method's function goes on from. A model's predictions for the
    test set are stored with those for dev, so that reading the test set needs no training.
    """

    root: Path
    data: str
    method: str
    hours: float
    seed: int = 0
    most_dialogues: int | None = None
    """Cuts every set down, to try the benchmark out. Such cells are kept apart from the rest."""
    efforts: tuple[int, ...] = ()
    """The amounts of training that a rival tries however long they take, in place of `hours`."""
    heldout: bool = False
    """Dev is then 200 turns of the new domain, and other labelled turns stand in for test."""

    @property
    def data_folder(self) -> Path:
        cut = f"-first-{self.most_dialogues}" if self.most_dialogues else ""
        return self.root / f"{self.data}{'-heldout' * self.heldout}{cut}"

    @property
    def folder(self) -> Path:
        if self.method.startswith("linear"):  # it depends on neither the time nor the seed
            return self.data_folder / self.method
        budget = "-".join(map(str, self.efforts)) or f"{self.hours:g}h"
        return self.data_folder / f"{self.method}-{budget}-seed-{self.seed}"

    @cached_property
    def files(self) -> dict[str, Path]:
        return write_files(self.data, self.data_folder / "data", self.most_dialogues, self.heldout)

    @cached_property
    def examples(self) -> dict[str, list[Example]]:
        return {key: examples_of(self.files[key]) for key in ("train", *SCORED_SETS)}

    @property
    def result(self) -> Json | None:
        """What the method's function returned. `models` names those that have predictions."""
        file = self.folder / "result.json"
        return json.loads(file.read_text()) if file.exists() else None

    def finish(self, result: Json) -> None:
        write_file(self.folder / "result.json", json.dumps(result, indent=1).encode())

    def store(self, model: str, predictions: dict[str, Predictions]) -> None:
        for key, each in predictions.items():
            each.save(self._predictions_file(model, key))

    def predictions(self, model: str, key: str) -> Predictions:
        return Predictions.load(self._predictions_file(model, key))

    def score(self, model: str, key: str) -> float:
        return self.predictions(model, key).f1(self.examples[key])

    def _predictions_file(self, model: str, key: str) -> Path:
        return self.folder / "predictions" / f"{model}.{key}.npz"

"""What the benchmarks that train single configs share: a run in this process, and a store."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from dialsweep.api import open_space
from dialsweep.core.dialogue import Json
from dialsweep.data.prepared import Prepared, Preparer
from dialsweep.settings.recipe import Recipe
from dialsweep.storage.files import write_file
from dialsweep.tasks.model import Model
from dialsweep.training.finetuning import Inputs, build_model, finetuning_trainer

TINY = "google/bert_uncased_L-2_H-128_A-2"

_preparer = Preparer()


def prepare(tree: Json, *, labeled: bool = True) -> tuple[Recipe, Prepared]:
    config = open_space(tree, None).default
    return config, _preparer(config, config.data, labeled=labeled)


def checkpoints(recipe: Recipe, inputs: Inputs) -> Iterator[Model]:
    """The model as it stands at each of the run's evaluations."""
    model = build_model(recipe, inputs)
    trainer = finetuning_trainer(recipe, inputs, model)
    for number in range(1, recipe.train.evaluations + 1):
        while trainer.step < trainer.plan.steps * number / recipe.train.evaluations:
            trainer.advance()
        yield model


def kept(file: Path, measure: Callable[[], Any]) -> Any:
    """What `measure` returns. It is stored as JSON, so a benchmark that is cut off resumes."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        write_file(file, json.dumps(measure()).encode())
    return json.loads(file.read_text())

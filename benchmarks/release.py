"""Imports the training code of another checkout, so that one process can time both."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

from dialsweep.training.finetuning import Inputs


def _take_modules() -> dict:
    names = [name for name in sys.modules if name.partition(".")[0] == "dialsweep"]
    return {name: sys.modules.pop(name) for name in names}


class Release:
    """Makes trainers with the dialsweep of `folder`, on sets that this dialsweep prepared."""

    def __init__(self, folder: Path) -> None:
        if not (folder / "dialsweep" / "training").is_dir():
            raise SystemExit(f"{folder} is not a checkout of dialsweep.")
        ours = _take_modules()
        sys.path.insert(0, str(folder))
        try:
            names = "finetuning", "pretraining", "recipe"
            modules = {
                name: importlib.import_module(f"dialsweep.training.{name}") for name in names
            }
        finally:
            del sys.path[0]
            _take_modules()
            sys.modules.update(ours)
        self._training = SimpleNamespace(**modules)

    def trainer(self, keys: dict, inputs: Inputs):
        """For pretraining if the recipe's `keys` enable it, and otherwise for fine-tuning."""
        finetuning, recipe = self._training.finetuning, self._training.recipe.Recipe(**keys)
        if recipe.pretrain.enabled:
            given = inputs.base, inputs.vocabulary, inputs.unlabeled
            return self._training.pretraining.pretraining_trainer(recipe, *given)
        return finetuning.finetuning_trainer(recipe, inputs, finetuning.build_model(recipe, inputs))

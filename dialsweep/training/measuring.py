"""Trains a config for a few steps, and reads the memory that they take."""

from dataclasses import replace

import torch

from dialsweep.batches.shards import Corpus
from dialsweep.settings.recipe import Recipe
from dialsweep.training.finetuning import Inputs, build_model, finetuning_trainer
from dialsweep.training.hardware import best_device, free_gpu_memory
from dialsweep.training.pretraining import pretraining_trainer
from dialsweep.training.trainer import Trainer


def _take_last_steps(trainer: Trainer) -> int:
    """Every loss acts in the last steps. A GPU has time for more, so it meets a long batch."""
    trainer.step = max(0, trainer.plan.steps - (8 if best_device().type == "cuda" else 2))
    while trainer.step < trainer.plan.steps:
        trainer.advance()
    return sum(each.nbytes for each in trainer.parameters.values())


def take_steps(recipe: Recipe, inputs: Inputs, text: Corpus | None = None) -> int:
    """Fine-tunes, and pretrains on any `text`. Returns the bytes of the weights that it trains."""
    trained = _take_last_steps(finetuning_trainer(recipe, inputs, build_model(recipe, inputs)))
    if recipe.adapt.enabled:
        inputs = replace(inputs, start=build_model(recipe, inputs))
        trainer = finetuning_trainer(recipe, inputs, build_model(recipe, inputs))
        trained = max(trained, _take_last_steps(trainer))
    if text is None:
        return trained
    trainer = pretraining_trainer(recipe, inputs.base, inputs.vocabulary, text)
    return max(trained, _take_last_steps(trainer))


def gpu_memory() -> tuple[int, int] | None:
    """The most bytes that this process has held on its GPU, and the most that it could hold."""
    free = free_gpu_memory()
    return None if free is None else (torch.cuda.max_memory_reserved(), free)

"""Times a few steps of a config, and reads the memory that they take."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import torch

from dialsweep.batches.shards import Corpus
from dialsweep.settings.recipe import Recipe
from dialsweep.training.evaluation import outputs, tally
from dialsweep.training.finetuning import Inputs, build_model, finetuning_trainer
from dialsweep.training.hardware import best_device
from dialsweep.training.mixing import LabeledBatches
from dialsweep.training.pretraining import pretraining_trainer
from dialsweep.training.probing import Probe
from dialsweep.training.trainer import Trainer

_BUDGET_SECONDS = 0.3
_MOST_STEPS = 8
_EVALUATED = 64


@dataclass(frozen=True)
class Cost:
    """What one fine-tuning run is expected to take."""

    training_seconds: float
    evaluation_seconds: float
    """The time of one evaluation."""
    trained_bytes: int
    """The size of the weights that get gradients."""


def _seconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    if best_device().type == "cuda":
        torch.cuda.synchronize()
    return time.monotonic() - started


def _step_seconds(trainer: Trainer, step: int) -> float:
    """The mean time of the steps before `step`. Each runs twice: a new shape is slow at first."""
    times: list[float] = []
    while sum(times) < _BUDGET_SECONDS and len(times) < _MOST_STEPS:
        for _ in range(2):
            trainer.step = max(step - len(times) - 1, 0)
            seconds = _seconds(trainer.advance)
        times.append(seconds)
    return fmean(times)


def finetuning_cost(recipe: Recipe, inputs: Inputs) -> Cost:
    started = time.monotonic()
    model = build_model(recipe, inputs)
    trainer = finetuning_trainer(recipe, inputs, model)
    setup, steps = time.monotonic() - started, trainer.plan.steps
    late = _step_seconds(trainer, steps - 1)
    early_share = recipe.train.start_share
    early = _step_seconds(trainer, int(steps * early_share) - 1) if early_share else late
    examples = model.examples(inputs.dev, labeled=True)
    sample = examples[:: max(1, len(examples) // _EVALUATED)]
    evaluation = min(
        _seconds(lambda: tally(model, outputs(model, inputs.dev, sample))) for _ in range(2)
    )
    setup = min(setup, 1.0)
    if recipe.train.probe and model.turn_head:
        probe = Probe(recipe, model, LabeledBatches(recipe, model, inputs.train, inputs.target))
        setup += evaluation * len(probe.examples) / len(sample)
    return Cost(
        setup + steps * (early_share * early + (1 - early_share) * late),
        evaluation * len(examples) / len(sample),
        sum(each.nbytes for each in trainer.parameters.values()),
    )


def pretraining_seconds(recipe: Recipe, inputs: Inputs, text: Corpus) -> float:
    trainer = pretraining_trainer(recipe, inputs.base, inputs.vocabulary, text)
    return trainer.plan.steps * _step_seconds(trainer, trainer.plan.steps - 1)


def gpu_memory() -> tuple[int, int] | None:
    """The most bytes that this process has held on its GPU, and the most that it could hold.

    The second figure leaves out what other programs hold, since trials cannot be packed into that.
    """
    if best_device().type != "cuda":
        return None
    free, _ = torch.cuda.mem_get_info()
    return torch.cuda.max_memory_reserved(), free + torch.cuda.memory_reserved()

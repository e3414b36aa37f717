"""Rough sizes of a config's work, worked out from its settings without running it."""

import math
from functools import cache

from dialsweep.prepare.prepared import Prepared
from dialsweep.prepare.sharding import Shards
from dialsweep.tasks import TASKS
from dialsweep.training.recipe import Recipe

_OVERHEAD_WEIGHTS = 0.5e6  # what a token costs outside the layers' products, as so many weights
_HEADER_BYTES = 50e3
BACKWARD = 3
"""A training pass costs this many forward passes."""


@cache
def example_count(shards: Shards, task: str, *, labeled: bool = True) -> int:
    return len(TASKS[task].examples(shards.open(), [0, 1], labeled=labeled))


def token_effort(recipe: Recipe, prepared: Prepared) -> float:
    """The multiplications of one token's forward pass."""
    base, layers = prepared.base, recipe.model.layers
    return (base.layers if layers == "all" else layers) * base.layer_parameters + _OVERHEAD_WEIGHTS


def example_effort(recipe: Recipe, prepared: Prepared) -> float:
    """The multiplications of one example's forward pass, with its context."""
    counts, context = prepared.shards["train"].counts, recipe.model.context_turns
    earlier = (counts["turns"] / counts["dialogues"] - 1) / 2
    turns = 1 + (earlier if context == "all" else min(context, earlier))
    tokens = min(1 + turns * counts["tokens"] / counts["turns"], recipe.model.max_length)
    return tokens * token_effort(recipe, prepared)


def training_effort(recipe: Recipe, prepared: Prepared, extra_losses: int = 0) -> float:
    """The multiplications of one fine-tuning, with its evaluations."""
    train, shards = recipe.train, prepared.shards
    examples: float = example_count(shards["train"], recipe.task)
    if limit := recipe.data.max_train_dialogues:
        examples *= min(1, limit / shards["train"].counts["dialogues"])
    steps = train.epochs * max(math.ceil(examples / train.batch_size), train.min_epoch_steps)
    losses = train.losses.enabled().values()
    passes = 1 + extra_losses + sum(1 - each.start_share(train.epochs) for each in losses)
    trained = BACKWARD * passes * steps * min(train.batch_size, examples)
    evaluated = train.evaluations * example_count(shards["dev"], recipe.task)
    return (trained + evaluated) * example_effort(recipe, prepared)


def model_bytes(recipe: Recipe, prepared: Prepared) -> float:
    task, base, layers = TASKS[recipe.task], prepared.base, recipe.model.layers
    dropped = 0 if layers == "all" else base.layers - layers
    heads = task.head_parameters(base.width, prepared.labels(recipe.task), recipe.model)
    return 4 * (base.parameters - dropped * base.layer_parameters + heads) + _HEADER_BYTES


def checkpoint_bytes(recipe: Recipe, prepared: Prepared) -> float:
    """A checkpoint holds the weights, AdamW's two moments, and what the losses add."""
    objectives = recipe.pretrain.objectives.enabled() if recipe.pretrain.enabled else {}
    losses, base = [*recipe.train.losses.enabled().values(), *objectives.values()], prepared.base
    own = 4 * sum(each.extra_parameters(base.width, base.vocabulary.size) for each in losses)
    return (3 + sum(each.extra_copies for each in losses)) * (model_bytes(recipe, prepared) + own)

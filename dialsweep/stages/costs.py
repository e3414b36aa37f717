"""Rough sizes of a config's work, worked out from its settings without running it."""

import math
from collections.abc import Iterable
from functools import cache

from dialsweep.data.prepared import Prepared
from dialsweep.data.sharding import Shards
from dialsweep.settings.recipe import Recipe
from dialsweep.tasks import TASKS
from dialsweep.training import probing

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


def example_effort(recipe: Recipe, prepared: Prepared, shards: Shards | None = None) -> float:
    """The multiplications of one example's forward pass. It is from `shards`, or from training."""
    counts, context = (shards or prepared.shards["train"]).counts, recipe.model.context_turns
    earlier = (counts["turns"] / counts["dialogues"] - 1) / 2
    turns = 1 + (earlier if context == "all" else min(context, earlier))
    tokens = min(1 + turns * counts["tokens"] / counts["turns"], recipe.model.max_length)
    return tokens * token_effort(recipe, prepared)


def reading_effort(recipe: Recipe, prepared: Prepared, sets: Iterable[Shards]) -> float:
    """The multiplications of predicting for every turn of those sets."""
    return sum(each.counts["turns"] * example_effort(recipe, prepared, each) for each in sets)


def training_effort(recipe: Recipe, prepared: Prepared, taught: Shards | None = None) -> float:
    """The multiplications of one fine-tuning, with its evaluations.

    A student also reads a batch of `taught` at each step, whose turns may be much longer.
    """
    train, shards = recipe.train, prepared.shards
    examples: float = example_count(shards["train"], recipe.task)
    if limit := recipe.data.max_train_dialogues:
        examples *= min(1, limit / shards["train"].counts["dialogues"])
    steps = train.epochs * max(math.ceil(examples / train.batch_size), train.min_epoch_steps)
    losses = train.losses.enabled().values()
    passes = 1 + sum(1 - each.start_share(train.epochs) for each in losses)
    row = passes * example_effort(recipe, prepared)
    row += example_effort(recipe, prepared, taught) if taught else 0
    trained = BACKWARD * row * steps * min(train.batch_size, examples)
    if train.probe:
        trained += min(examples, probing.MOST_EXAMPLES) * example_effort(recipe, prepared)
    evaluated = train.evaluations * example_count(shards["dev"], recipe.task)
    return trained + evaluated * example_effort(recipe, prepared, shards["dev"])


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

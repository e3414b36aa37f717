"""The most bytes that a config's model and its checkpoint take."""

from dialsweep.data.prepared import Prepared
from dialsweep.settings.recipe import Recipe
from dialsweep.tasks import TASKS

_HEADER_BYTES = 50e3


def model_bytes(recipe: Recipe, prepared: Prepared) -> float:
    task, base, layers = TASKS[recipe.task], prepared.base, recipe.model.layers
    dropped = 0 if layers == "all" else base.layers - layers
    heads = task.head_parameters(base.width, prepared.labels(recipe.task), recipe.model)
    return 4 * (base.parameters - dropped * base.layer_parameters + heads) + _HEADER_BYTES


def checkpoint_bytes(recipe: Recipe, prepared: Prepared) -> float:
    """A checkpoint holds the weights, AdamW's two moments, and what the losses add."""
    losses, base = recipe.losses.values(), prepared.base
    own = 4 * sum(each.extra_parameters(base.width, base.vocabulary.size) for each in losses)
    return (3 + sum(each.extra_copies for each in losses)) * (model_bytes(recipe, prepared) + own)

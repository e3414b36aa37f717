"""Chooses the turns that set the limit of `model.reject`, and refuses those that cannot."""

import math
from itertools import islice

from dialsweep.core.dialogue import SPEAKERS
from dialsweep.data.sets import DataSettings, Sets
from dialsweep.messages.errors import InputError
from dialsweep.settings.recipe import Recipe
from dialsweep.tasks.task import Labels

HELD_OUT_EVERY = 5
"""Where dev cannot set the limit, one unlabelled dialogue in so many does."""


def wrongly_rejected(recipe: Recipe) -> float:
    """The share of in-scope turns that the model may mark."""
    return 0.05 if recipe.model.reject is True else recipe.model.reject


def is_set_on_dev(recipe: Recipe, data: DataSettings) -> bool:
    """A limit from the old domain alone rejects 14 to 55% of a new domain's turns, for 5%."""
    return bool(data.dev) and recipe.choose_by == "dev" and not recipe.refit


def check_reject_limit(recipe: Recipe, data: DataSettings, sets: Sets, labels: Labels) -> None:
    """Raises `InputError` unless the data can keep the share that `model.reject` states."""
    if is_set_on_dev(recipe, data):
        place = "data.dev has"
        turns = (turn for each in sets.dev for turn in each.turns if turn.acts)
    else:
        place = "without a held-out dev set, a fifth of data.unlabeled sets it, which has"
        held_out = islice(sets.unlabeled or (), 0, None, HELD_OUT_EVERY)
        turns = (turn for each in held_out for turn in each.turns)
    # Even the farthest of n turns is exceeded by one new turn in n + 1.
    needed = math.ceil(1 / (share := wrongly_rejected(recipe))) - 1
    usable = (turn for turn in turns if SPEAKERS.index(turn.speaker) in labels.speakers)
    if (found := len(list(islice(usable, needed)))) < needed:
        raise InputError(
            f"model.reject needs {needed} turns of the domain that the model will serve, to set a "
            f"limit that wrongly rejects at most {100 * share:g}% there, and {place} {found}. Give "
            "more of that domain as data.unlabeled, or set model.reject to false."
        )

"""Checks the overrides under `distill`, which apply to a config that the search has yet to find."""

from dialsweep.config import trees
from dialsweep.config.distributions import is_distribution
from dialsweep.config.schema import Config
from dialsweep.config.validation import Origin
from dialsweep.core.dialogue import Json

_MAY_CHANGE = (*trees.SEARCHED_BLOCKS, "seed.", "threads.", "data.max_")


def check_students(config: Config, origin: Origin) -> None:
    """Raises `InputError` unless every student and teacher under `distill` suits `config`."""
    if not config.distill.enabled:
        return
    for name, overrides in config.distill.students.items():
        _check(config, overrides or {}, f"distill.students.{name}", origin)
    if isinstance(config.distill.teachers, list):
        for number, overrides in enumerate(config.distill.teachers, 1):
            _check(config, overrides, f"distill.teachers.{number}", origin)


def _check(config: Config, overrides: Json, entry: str, origin: Origin) -> None:
    for key, value in trees.leaves(overrides):
        if not f"{key}.".startswith(_MAY_CHANGE):
            problem = (
                f"{key} cannot be changed here. Give `seed`, or keys under model, pretrain, "
                "train and adapt, such as train.lr."
            )
            raise origin.refuse(entry, problem)
        if is_distribution(value):
            raise origin.refuse(entry, f"{key} cannot be searched here. Give it one value.")
    if overrides:
        config.with_values(overrides, f"{origin.place(entry)}: {entry}")

"""Reads `sweep.start_with`: the configs that a search tries first."""

from pathlib import Path

from dialsweep.config import trees
from dialsweep.config.dimensions import Params, is_switchable, switches_of
from dialsweep.config.points import Points, searchable_values
from dialsweep.config.validation import Origin
from dialsweep.config.yaml_file import one_line, read_yaml
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import say


def read_start_with(space: Points) -> list[Params]:
    """Each entry as dotted keys inside the space, so that the space opens without the files."""
    entries = []
    for number, entry in enumerate(space.default.sweep.start_with, 1):
        key = f"sweep.start_with.{number}"
        try:
            params = (
                _from_file(space, Path(entry)) if isinstance(entry, str) else _typed(space, entry)
            )
        except InputError as error:
            raise space.origin.refuse(key, str(error)) from None
        if params is not None:
            entries.append(params)
    return entries


def _from_file(space: Points, file: Path) -> Params | None:
    """The point nearest to an exported config, or to another space's defaults."""
    tree, lines = read_yaml(file)
    tree = {key: value for key, value in tree.items() if key not in ("sweep", "distill")}
    config = Points(trees.absolute_paths(tree, file.parent), Origin(str(file), lines)).default
    params = space.params_of(wanted := searchable_values(config))
    if params is None:
        say(f"{file} is left out of sweep.start_with: this space has no valid config near it.")
        return None
    taken = searchable_values(space.config(params))
    changes = [
        f"{key} {one_line(taken[key])} instead of {one_line(value)}"
        for key, value in wanted.items()
        if taken.get(key, value) != value
    ]
    if changes:
        say(f"{file} is outside this space. Its trial uses {', '.join(changes)}.")
    return params


def _typed(space: Points, entry: Json) -> Params | None:
    """The entry's searched keys. A value outside the space is refused, unless `--set` caused it."""
    given = {
        f"{key}.enabled" if isinstance(value, bool) and is_switchable(key) else key: value
        for key, value in trees.leaves(entry)
    }
    implied = {s: True for key in given for s in switches_of(key) if s in space.dimensions}
    given = implied | given
    params = space.nearest(given)
    if not _is_narrowed(space.origin):
        taken = searchable_values(space.config(params))
        for key, value in given.items():
            if key not in taken or taken[key] != value:
                raise InputError(
                    f"this space has no config with {key} {one_line(value)}. Give a searched key, "
                    "and a value in its range."
                )
    elif not space.is_valid(params):
        return None
    return {key: value for key, value in params.items() if key in given}


def _is_narrowed(origin: Origin) -> bool:
    """Whether `--set` changed the space from the one for which its entries were written."""
    if any(key in ("sweep", "sweep.start_with") for key in origin.overridden):
        return False
    return any(f"{key}.".startswith(trees.SEARCHED_BLOCKS) for key in origin.overridden)

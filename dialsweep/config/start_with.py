"""Reads `sweep.start_with`: the configs that a search tries first."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dialsweep.config import trees
from dialsweep.config.dimensions import Params, is_switchable, switches_of
from dialsweep.config.distributions import Distribution
from dialsweep.config.points import Points, searchable_values
from dialsweep.config.validation import Origin
from dialsweep.config.yaml_file import one_line, read_yaml
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError, suggest
from dialsweep.messages.progress import say

_SHOWN = 6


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


def _listed(items: Iterable[str]) -> str:
    shown = list(items)
    more = f" and {len(shown) - _SHOWN} more" if len(shown) > _SHOWN else ""
    return ", ".join(shown[:_SHOWN]) + more


def _from_file(space: Points, file: Path) -> Params | None:
    """The point nearest to an exported config, or to another space's defaults."""
    tree, lines = read_yaml(file)
    tree = {key: value for key, value in tree.items() if key not in ("sweep", "distill")}
    config = Points(trees.absolute_paths(tree, file.parent), Origin(str(file), lines)).default
    params = space.params_of(config)
    if params is None:
        say(f"{file} is left out of sweep.start_with: this space has no valid config near it.")
        return None
    wanted, taken = searchable_values(config), searchable_values(space.config(params))
    changes = [
        f"{key} {one_line(taken[key])} instead of {one_line(value)}"
        for key, value in wanted.items()
        if taken.get(key, value) != value
    ]
    if changes:
        say(f"{file} is outside this space. Its trial uses {_listed(changes)}.")
    return params


def _typed(space: Points, entry: Json) -> Params | None:
    """The entry's searched keys. A value outside the space is refused, unless `--set` caused it."""
    given = {
        f"{key}.enabled" if isinstance(value, bool) and is_switchable(key) else key: value
        for key, value in trees.leaves(entry)
    }
    implied = {s: True for key in given for s in switches_of(key) if s in space.dimensions}
    given = implied | given
    drawn: dict[str, Distribution] = {}

    def pick(key: str, distribution: Distribution) -> Any:
        drawn[key] = distribution
        return distribution.nearest(given[key]) if key in given else distribution.default

    params = space.sample(pick)
    is_narrowed = _is_narrowed(space.origin)
    if is_narrowed and not space.is_valid(params):
        return None
    taken = searchable_values(space.config(params))
    for key, value in given.items():
        if is_narrowed or (key in taken and taken[key] == value):
            continue
        if each := drawn.get(key):
            raise InputError(
                f"{key} {one_line(value)} is outside {one_line({each.kind: each.values})}. Widen "
                "that, or change the value."
            )
        if key in taken:
            raise InputError(
                f"{key} is not searched, and is always {one_line(taken[key])}. Give it a "
                "distribution, or remove it here."
            )
        if any(taken.get(switch) is False for switch in switches_of(key)):
            raise InputError(f"{key} is under a block that is off. Switch that on, or remove it.")
        raise InputError(f"{key} is not a searched key. {suggest(key, space.dimensions)}")
    return {key: value for key, value in params.items() if key in given}


def _is_narrowed(origin: Origin) -> bool:
    """Whether `--set` changed the space from the one for which its entries were written."""
    if any(key in ("sweep", "sweep.start_with") for key in origin.overridden):
        return False
    return any(f"{key}.".startswith(trees.SEARCHED_BLOCKS) for key in origin.overridden)

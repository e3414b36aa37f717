"""A space: a config in which some leaves are distributions."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from dialsweep.config import trees
from dialsweep.config.dimensions import ENCODER, Params, expand
from dialsweep.config.distributions import Distribution, is_distribution
from dialsweep.config.overrides import overridden
from dialsweep.config.plugins import load_plugins
from dialsweep.config.points import Points
from dialsweep.config.schema import Config
from dialsweep.config.start_with import read_start_with
from dialsweep.config.trees import SEARCHED_BLOCKS
from dialsweep.config.validation import Origin, listed_plugins
from dialsweep.config.yaml_file import read_yaml
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError

MAX_GRID = 10_000


class Space(Points):
    """All the configs that a sweep may try, with its starting points and a grid's rows.

    Its `tree` has absolute paths and needs no other config file, which is why a sweep can store it.
    """

    def __init__(self, tree: Json, origin: Origin) -> None:
        super().__init__(tree, origin)
        self.is_searched = bool(self.dimensions)
        """Whether it was written as a space, even if overrides have since fixed all its keys."""
        if self.default.sweep.start_with:
            self.tree = trees.with_values(self.tree, {"sweep.start_with": read_start_with(self)})
            self.default = self.config(self.defaults)
        self.sweep = self.default.sweep
        names = self.sweep.only_rows or self.sweep.rows
        self.rows = {name: self._row(name, self.sweep.rows[name] or {}) for name in names}

    @classmethod
    def load(cls, path: Path, overrides: Mapping[str, Any] | None = None) -> "Space":
        tree, lines = read_yaml(path)
        tree = trees.absolute_paths(tree, path.absolute().parent)
        return cls.with_overrides(tree, Origin(str(path), lines), overrides or {})

    @classmethod
    def with_overrides(
        cls,
        tree: Json,
        origin: Origin,
        overrides: Mapping[str, Any],
        *,
        import_plugins: bool = True,
    ) -> "Space":
        """The paths in `overrides` are relative to the working folder.

        Without `import_plugins` no user's code runs. The configs can then be read and written, with
        their plug-ins' settings unchecked, but they cannot be trained.
        """
        had_distributions = any(is_distribution(value) for _, value in trees.leaves(tree))
        tree = overridden(tree, trees.absolute_paths(dict(overrides), Path.cwd()))
        origin = replace(origin, overridden=tuple(overrides))
        if import_plugins:
            try:
                load_plugins(listed_plugins(tree))
            except InputError as error:
                raise origin.refuse("plugins", str(error)) from None
        space = cls(tree, origin)
        space.is_searched |= had_distributions
        return space

    def _row(self, name: str, overrides: Json) -> "Space":
        for key in overrides:
            if (block := key.partition(".")[0]) in ("sweep", "plugins"):
                problem = f"a row cannot change `{block}`. Move that key out."
                raise self.origin.refuse(f"sweep.rows.{name}", problem)
        no_rows: Json = {"sweep.rows": {}, "sweep.only_rows": None, "sweep.start_with": []}
        tree = trees.with_values(self.tree, dict(trees.leaves(overrides)) | no_rows)
        return Space(tree, Origin(f"{self.origin.name}, row {name!r}"))

    def row(self, name: str | None) -> "Space":
        return self if name is None else self.rows[name]

    def starting_points(self) -> list[Params]:
        """The points of `sweep.start_with` in order, without repeats and without the defaults."""
        points = [self.defaults]
        for entry in self.sweep.start_with:
            assert isinstance(entry, dict)  # files were read when the space was made
            if (params := self.params_of(entry)) and params not in points:
                points.append(params)
        return points[1:]

    def points(self, prefixes: tuple[str, ...] = SEARCHED_BLOCKS) -> list[Params] | None:
        """Every valid combination of the keys under `prefixes`, or None if there are too many."""
        points: list[Params] = []
        for branch in self._branches.values():
            values = {
                key: each.every_value()
                for key, each in branch.dimensions.items()
                if key == ENCODER or key.startswith(prefixes)
            }
            if None in values.values():
                return None
            points += islice(expand(values, {}), MAX_GRID + 1)
        return list(filter(self.is_valid, points)) if len(points) <= MAX_GRID else None

    def count(self, prefixes: tuple[str, ...]) -> float:
        """How many `points` there are. Too many count as infinite."""
        return len(self.points(prefixes) or ()) or math.inf

    def variants(self, *keys: str) -> Iterator[Config]:
        """Configs with every switch on, for each combination of the extremes of some keys."""
        for space in self.rows.values() or [self]:
            for branch in space._branches.values():
                values = {k: each.extremes() for k, each in branch.dimensions.items() if k in keys}
                for params in expand(values, {}):
                    with suppress(InputError):
                        yield space.config(branch.base | branch.all_on() | params)

    def largest(self) -> Iterator[Config]:
        """For each row and encoder, the config that needs the most memory."""
        for space in self.rows.values() or [self]:
            encoders = space.dimensions.get(ENCODER)
            for encoder in encoders.values if encoders else [space.default.model.encoder]:
                params = space._branch(encoder).sample(_most_memory)
                yield space.config(params | {ENCODER: encoder})


def _most_memory(key: str, distribution: Distribution) -> Any:
    ranked = [value for value in ("all", "ema", "fp32", "joint") if value in distribution.values]
    if ranked or isinstance(distribution.default, str):
        return ranked[0] if ranked else distribution.default
    if key.endswith("frozen_layers"):
        return min(distribution.values, key=lambda layers: layers or 0)  # `adapt` allows None
    is_size = key.endswith(("enabled", "batch_size", "max_length", "layers", "context_turns"))
    return max(distribution.values) if is_size else distribution.default

"""A space: a config in which some leaves are distributions."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path
from typing import Any

from dialsweep.config import trees
from dialsweep.config.distributions import KINDS, Distribution, is_distribution
from dialsweep.config.schema import Config
from dialsweep.config.validation import Origin, block_of, fields_along, validate
from dialsweep.config.yaml_file import read_yaml
from dialsweep.dialogue import Json
from dialsweep.errors import InputError, suggest
from dialsweep.settings import Switchable

Params = dict[str, Any]
SEARCHED_BLOCKS = ("model.", "pretrain.", "train.")
MAX_GRID = 10_000


def _switches_of(key: str) -> list[str]:
    parts = key.split(".")
    switches = (".".join([*parts[:end], "enabled"]) for end in range(1, len(parts)))
    return [switch for switch in switches if switch != key]


class Space:
    """Its paths are absolute. Making one checks every config that it can give."""

    def __init__(self, tree: Json, origin: Origin) -> None:
        self.origin = origin
        self.tree = self._spell_out_switches(tree)
        found = {
            key: self._distribution(key, value)
            for key, value in trees.leaves(self.tree)
            if is_distribution(value) and key not in ("data.test", "sweep.rows")
        }
        self._placeholders = {key: each.default for key, each in found.items()}
        live = [
            key
            for key in found
            if all(trees.get(self.tree, s) is not False for s in _switches_of(key))
        ]
        # A switch is drawn before the keys that it governs.
        live.sort(key=lambda key: key.count(".") if key.endswith(".enabled") else math.inf)
        self.dimensions = {key: found[key] for key in live}
        self.defaults = self.sample(lambda _, distribution: distribution.default)
        self.default = self.config(self.defaults)
        self.sweep = self.default.sweep
        self._check_extremes()
        names = self.sweep.only_rows or self.sweep.rows
        self.rows = {name: self._row(name, self.sweep.rows[name] or {}) for name in names}

    @classmethod
    def load(cls, path: Path, overrides: Mapping[str, Any] | None = None) -> "Space":
        tree, lines = read_yaml(path)
        tree = trees.absolute_paths(tree, path.absolute().parent)
        return cls.with_overrides(tree, Origin(str(path), lines), overrides or {})

    @classmethod
    def with_overrides(cls, tree: Json, origin: Origin, overrides: Mapping[str, Any]) -> "Space":
        """The paths in `overrides` are relative to the working folder."""
        tree = trees.with_values(tree, trees.absolute_paths(dict(overrides), Path.cwd()))
        return cls(tree, replace(origin, overridden=tuple(overrides)))

    def _refuse(self, key: str, problem: str) -> InputError:
        return InputError(self.origin.describe(key, problem))

    def _spell_out_switches(self, tree: Json) -> Json:
        """`mtl: {choice: [true, false]}` is short for a searched `mtl.enabled`."""
        short = {}
        for key, value in trees.leaves(tree):
            names = key.split(".")
            fields = fields_along(names)
            block = block_of(fields[-1]) if len(fields) == len(names) else None
            if is_distribution(value) and issubclass(block or object, Switchable):
                short[key] = {"enabled": value}
            is_below_known = key.startswith(SEARCHED_BLOCKS) and len(fields) == len(names) - 1
            if is_below_known and not block_of(fields[-1]):
                problem = f"{names[-1]!r} is not a distribution. {suggest(names[-1], KINDS)}"
                raise self._refuse(key.rsplit(".", 1)[0], problem)
        return trees.with_values(tree, short)

    def _distribution(self, key: str, value: Json) -> Distribution:
        if not key.startswith(SEARCHED_BLOCKS) or key == "train.evaluations":
            raise self._refuse(
                key,
                "this key cannot be searched. Give it one value; only keys under model, pretrain "
                "and train, apart from train.evaluations, take a distribution.",
            )
        fields = fields_along(key.split("."))
        own_default = False if key.endswith(".enabled") else fields[-1].default
        try:
            return Distribution.parse(value, own_default)
        except ValueError as error:
            raise self._refuse(key, str(error)) from None

    def _row(self, name: str, overrides: Json) -> "Space":
        if any(key.startswith("sweep") for key in overrides):
            raise self._refuse(
                f"sweep.rows.{name}", "a row cannot change `sweep`. Move that key out."
            )
        no_rows: Json = {"sweep.rows": {}, "sweep.only_rows": None}
        tree = trees.with_values(self.tree, dict(trees.leaves(overrides)) | no_rows)
        return Space(tree, Origin(f"{self.origin.name}, row {name!r}"))

    def row(self, name: str | None) -> "Space":
        return self if name is None else self.rows[name]

    def _all_on(self) -> Params:
        return {
            k: True
            for k, each in self.dimensions.items()
            if k.endswith(".enabled") and True in each
        }

    def _check_extremes(self) -> None:
        """No rule ties more than two numbers together, so pairs of extremes find every conflict."""
        all_on = self._all_on()
        others = [key for key in self.dimensions if key not in all_on]
        for keys in combinations(others, min(2, len(others))):
            for values in product(*(self.dimensions[key].extremes() for key in keys)):
                self.config(all_on | dict(zip(keys, values, strict=True)))
        for key in all_on:
            if not all(isinstance(value, bool) for value in self.dimensions[key].values):
                raise self._refuse(key, "the choices should be true and false.")

    def _is_active(self, key: str, params: Params) -> bool:
        return all(params.get(switch, True) for switch in _switches_of(key))

    def sample(self, pick: Callable[[str, Distribution], Any]) -> Params:
        """Keys under a block that is off are not drawn."""
        params: Params = {}
        for key, distribution in self.dimensions.items():
            if self._is_active(key, params):
                params[key] = pick(key, distribution)
        return params

    def config(self, params: Params, **top_level: Any) -> Config:
        values = self._placeholders | params | top_level
        return validate(trees.with_values(self.tree, values), self.origin)

    def is_valid(self, params: Params) -> bool:
        """False only where the switches together leave pretraining without an objective."""
        try:
            self.config(params)
        except InputError:
            return False
        return True

    def _expand(self, values: Mapping[str, Iterable[Any]]) -> list[Params]:
        grid: list[Params] = [{}]
        for key, options in values.items():
            grid = [
                point
                for params in grid
                for point in (
                    [params | {key: v} for v in options]
                    if self._is_active(key, params)
                    else [params]
                )
            ]
        return grid

    def points(self, prefixes: tuple[str, ...] = SEARCHED_BLOCKS) -> list[Params] | None:
        """Every combination of the keys under `prefixes`; None if there are too many to list."""
        values = {
            k: each.every_value() for k, each in self.dimensions.items() if k.startswith(prefixes)
        }
        listed = {key: each for key, each in values.items() if each is not None}
        if len(listed) < len(values) or math.prod(map(len, listed.values())) > MAX_GRID:
            return None
        return [params for params in self._expand(listed) if self.is_valid(params)]

    def variants(self, *keys: str) -> Iterator[Config]:
        """Configs with every switch on, for each combination of the extremes of some keys."""
        for space in self.rows.values() or [self]:
            values = {k: each.extremes() for k, each in space.dimensions.items() if k in keys}
            for params in space._expand(values):
                with suppress(InputError):
                    yield space.config(space._all_on() | params)

    def largest(self) -> Iterator[Config]:
        """For each row and encoder, the config that needs the most memory."""

        def most(key: str, distribution: Distribution) -> Any:
            ranked = [value for value in ("all", "ema", "fp32") if value in distribution.values]
            if ranked or isinstance(distribution.default, str):
                return ranked[0] if ranked else distribution.default
            is_size = key.endswith(
                ("enabled", "batch_size", "max_length", "layers", "context_turns")
            )
            return max(distribution.values) if is_size else distribution.default

        for space in self.rows.values() or [self]:
            encoders = space.dimensions.get("model.encoder")
            for encoder in encoders.values if encoders else [space.default.model.encoder]:
                yield space.config(space.sample(most) | {"model.encoder": encoder})

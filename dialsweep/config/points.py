"""Turns a value for each searched key into a config, and a config back into those values."""

from collections.abc import Callable, Mapping
from typing import Any

from dialsweep.config import trees
from dialsweep.config.dimensions import (
    ENCODER,
    Branch,
    Params,
    find_dimensions,
    spell_out_switches,
    switches_of,
)
from dialsweep.config.distributions import Distribution
from dialsweep.config.schema import Config
from dialsweep.config.students import check_students
from dialsweep.config.validation import Origin, validate
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError


def searchable_values(config: Config) -> Params:
    """A config's values in the blocks that can be searched, apart from those that are unused."""
    blocks = {block.rstrip(".") for block in trees.SEARCHED_BLOCKS}
    values = dict(trees.leaves(config.model_dump(mode="json", include=blocks)))
    return {k: v for k, v in values.items() if all(values.get(s, True) for s in switches_of(k))}


class Points:
    """The configs that a tree of distributions can give. `Space` adds a sweep's settings to them.

    The sampler draws params with `sample`, and `config` turns them into a `Config`. Every config
    that the tree can give is checked at the start, so no trial fails later on a setting.
    """

    def __init__(self, tree: Json, origin: Origin) -> None:
        self.origin = origin
        self.tree = spell_out_switches(tree, origin)
        self.dimensions, self._branches = find_dimensions(self.tree, origin)
        self.defaults = self.sample(lambda _, distribution: distribution.default)
        self.default = self.config(self.defaults)
        self._check_extremes()

    def _check_extremes(self) -> None:
        """No rule ties more than two numbers together, so pairs of extremes find every conflict."""
        for branch in self._branches.values():
            for params in branch.extreme_points():
                check_students(self.config(params), self.origin)
            for key in branch.all_on():
                if not all(isinstance(value, bool) for value in branch.dimensions[key].values):
                    raise self.origin.refuse(key, "the choices should be true and false.")

    def _branch(self, encoder: Any) -> Branch:
        if None in self._branches:
            return self._branches[None]
        return self._branches.get(encoder) or self._branches[self.dimensions[ENCODER].default]

    def sample(self, pick: Callable[[str, Distribution], Any]) -> Params:
        """Draws a point, asking `pick` for each key's value.

        Keys under a block that is off are not drawn. If some range depends on the encoder, the
        encoder is drawn first, and `pick` then gets that encoder's distribution for the key.
        """
        if None in self._branches:
            return self._branches[None].sample(pick)
        encoder = pick(ENCODER, self.dimensions[ENCODER])
        return self._branch(encoder).sample(
            lambda k, each: encoder if k == ENCODER else pick(k, each)
        )

    def config(self, params: Params, **top_level: Any) -> Config:
        """The config at a point. A searched key that `params` lacks takes its default."""
        values = self._branch(params.get(ENCODER)).base | params | top_level
        return validate(Config, trees.with_values(self.tree, values), self.origin)

    def is_valid(self, params: Params) -> bool:
        """False only where the switches together leave pretraining without an objective."""
        try:
            self.config(params)
        except InputError:
            return False
        return True

    def nearest(self, values: Mapping[str, Any]) -> Params:
        """The point nearest to some dotted keys, such as a config's `searchable_values`.

        A number outside its range moves to the closest one inside. A searched key that is missing
        takes its default, and keys that are not searched are ignored.
        """
        return self.sample(lambda key, each: each.nearest(values.get(key, each.default)))

    def params_of(self, values: Mapping[str, Any]) -> Params | None:
        """The nearest point, unless that is invalid."""
        return params if self.is_valid(params := self.nearest(values)) else None

    def params_giving(self, config: Config) -> Params | None:
        """The point that has the config's very `searchable_values`, if this space has one."""
        params = self.params_of(values := searchable_values(config))
        if params is None or searchable_values(self.config(params)) != values:
            return None
        return params

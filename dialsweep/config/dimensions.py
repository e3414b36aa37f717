"""The searched keys of a space, and the rules for drawing them."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo

from dialsweep.config import trees
from dialsweep.config.distributions import (
    BY_ENCODER,
    HOW_TO_SEARCH,
    OTHER_ENCODERS,
    Distribution,
    is_distribution,
    unknown_kind,
)
from dialsweep.config.schema import Config
from dialsweep.config.trees import SEARCHED_BLOCKS
from dialsweep.config.validation import Origin, block_of, fields_along
from dialsweep.core.dialogue import Json
from dialsweep.settings import Switchable

Params = dict[str, Any]
"""A point of a space: a value for each searched key that is in use."""
ENCODER = "model.encoder"


def is_switch(key: str) -> bool:
    return key.endswith(".enabled")


@cache
def switches_of(key: str) -> tuple[str, ...]:
    """The `enabled` keys of the blocks around a key. It is in use only while all of them are on."""
    parts = key.split(".")
    switches = (".".join([*parts[:end], "enabled"]) for end in range(1, len(parts)))
    return tuple(switch for switch in switches if switch != key)


def is_active(key: str, params: Params) -> bool:
    return all(params.get(switch, True) for switch in switches_of(key))


def field_of(key: str) -> FieldInfo | None:
    """The schema's field for a dotted key, if it has one."""
    names = key.split(".")
    fields = fields_along(Config, names)
    return fields[-1] if len(fields) == len(names) else None


def _own_default(key: str) -> Any:
    return field.default if (field := field_of(key)) else None


def is_switchable(key: str) -> bool:
    """Whether the key names a block that can be switched on and off."""
    field = field_of(key)
    return field is not None and issubclass(block_of(field) or object, Switchable)


def expand(values: Mapping[str, Any], start: Params) -> Iterator[Params]:
    """Every combination of the keys' values, without the keys under a switch that is off."""
    key = next((key for key in values if key not in start and is_active(key, start)), None)
    if key is None:
        yield start
        return
    for value in values[key]:
        yield from expand(values, start | {key: value})


@dataclass(frozen=True)
class Branch:
    """A part of a space in which each key has one distribution.

    A space with `by_encoder` ranges has a branch for each encoder, and any other has one branch.
    """

    dimensions: dict[str, Distribution]
    """In the order in which they are drawn."""
    base: Params
    """A value for every distribution in the tree. A trial's params replace some of them."""

    def sample(self, pick: Callable[[str, Distribution], Any]) -> Params:
        params: Params = {}
        for key, distribution in self.dimensions.items():
            if is_active(key, params):
                params[key] = pick(key, distribution)
        return params

    def all_on(self) -> Params:
        return {k: True for k, each in self.dimensions.items() if is_switch(k) and True in each}

    def extreme_points(self) -> Iterator[Params]:
        """Points with every switch on, among which each two keys meet at all their extremes."""
        all_on = self.all_on()
        extremes = {k: each.extremes() for k, each in self.dimensions.items() if k not in all_on}
        for turn in range(max(map(len, extremes.values()), default=1)):
            point = all_on | {key: values[turn % len(values)] for key, values in extremes.items()}
            yield point
            for key, values in extremes.items():
                yield from (point | {key: value} for value in values if value != point[key])


def _is_plain(field: FieldInfo) -> bool:
    """Whether a key takes one value, and not a block or a mapping of them."""
    types = (field.annotation, *get_args(field.annotation))
    return not block_of(field) and not any(dict in (each, get_origin(each)) for each in types)


def spell_out_switches(tree: Json, origin: Origin) -> Json:
    """`mtl: {choice: [true, false]}` is short for a searched `mtl.enabled`."""
    short = {}
    for key, value in trees.leaves(tree):
        if is_distribution(value) and is_switchable(key):
            short[key] = {"enabled": value}
        names = key.split(".")
        fields = fields_along(Config, names)
        if key.startswith(SEARCHED_BLOCKS) and len(fields) < len(names) and _is_plain(fields[-1]):
            raise origin.refuse(".".join(names[: len(fields)]), unknown_kind(names[len(fields)]))
    return trees.with_values(tree, short)


def _parse(key: str, value: Any) -> Distribution:
    if not is_distribution(value):
        if isinstance(value, dict | list):
            raise ValueError(f"{value!r} is not a plain value. {HOW_TO_SEARCH}")
        return Distribution.only(value)
    return Distribution.parse(value, False if is_switch(key) else _own_default(key))


def _entry(key: str, value: Json, encoder: str) -> Any:
    """What a key takes with the given encoder: a distribution as it was written, or a value."""
    if BY_ENCODER not in value:
        return value
    entries = value[BY_ENCODER]
    if key == ENCODER:
        raise ValueError("the encoder cannot depend on itself. Give it a `choice`.")
    if len(value) > 1 or not isinstance(entries, dict):
        raise ValueError(
            "by_encoder stands alone, and gives each encoder a distribution or a value, such as "
            "{by_encoder: {ENCODER: {loguniform: [1e-5, 1e-4], default: 3e-5}, other: 1e-3}}."
        )
    if encoder not in entries and OTHER_ENCODERS not in entries:
        raise ValueError(
            f"by_encoder has no entry for {encoder!r}, only for {', '.join(entries) or 'nothing'}. "
            f"Add one, or add `{OTHER_ENCODERS}` for every encoder that is not listed."
        )
    return entries[encoder if encoder in entries else OTHER_ENCODERS]


@contextmanager
def _about(key: str, origin: Origin) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise origin.refuse(key, str(error)) from None


def _branch(tree: Json, written: Json, encoder: str, origin: Origin) -> Branch:
    """The space as it is with one encoder. `written` holds the tree's distributions."""
    entries, found = {}, {}
    for key, value in written.items():
        with _about(key, origin):
            entries[key] = _entry(key, value, encoder)
            found[key] = _parse(key, entries[key])
    # With a single encoder, a plain value under `by_encoder` leaves nothing to search.
    fixed = (
        {} if ENCODER in written else {k: v for k, v in entries.items() if not is_distribution(v)}
    )
    live = [
        key
        for key in written
        if key not in fixed
        and all(fixed.get(s, trees.get(tree, s)) is not False for s in switches_of(key))
    ]
    # A switch is drawn before the keys that it governs.
    live.sort(key=lambda key: key.count(".") if is_switch(key) else math.inf)
    return Branch({key: found[key] for key in live}, {k: each.default for k, each in found.items()})


def find_dimensions(
    tree: Json, origin: Origin
) -> tuple[dict[str, Distribution], dict[str | None, Branch]]:
    """A space's searched keys, and its branches by encoder. A lone branch is under None."""
    written = {k: v for k, v in trees.leaves(tree) if is_distribution(v) and k not in trees.WHOLE}
    for key in written:
        if not key.startswith(SEARCHED_BLOCKS) or key == "train.evaluations":
            raise origin.refuse(key, "this key cannot be searched. Give it one value.")
    dependent = [key for key, value in written.items() if BY_ENCODER in value]
    if ENCODER not in written or not dependent:
        encoder = trees.get(tree, ENCODER) or _own_default(ENCODER)
        only = _branch(tree, written, str(encoder), origin)
        return only.dimensions, {None: only}

    with _about(ENCODER, origin):
        encoders = _parse(ENCODER, _entry(ENCODER, written[ENCODER], ""))
    branches: dict[Any, Branch] = {}
    for encoder in encoders.values:
        each = _branch(tree, written, encoder, origin)
        others = {key: value for key, value in each.dimensions.items() if key != ENCODER}
        own = {ENCODER: Distribution.only(encoder)}
        branches[encoder] = Branch(own | others, each.base | {ENCODER: encoder})
    dimensions = branches[encoders.default].dimensions | {ENCODER: encoders}
    for key in filter(dimensions.__contains__, dependent):
        parts = {encoder: each.dimensions[key] for encoder, each in branches.items()}
        with _about(key, origin):
            dimensions[key] = Distribution.spanning(parts, encoders.default)
    return dimensions, branches

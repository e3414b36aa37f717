"""A space's searched keys as the record holds them, for readers that cannot open the space."""

from typing import Any

from dialsweep.config.dimensions import ENCODER, is_switch
from dialsweep.config.distributions import Distribution
from dialsweep.config.space import Space
from dialsweep.record.model import Dimension, End
from dialsweep.report.ranges import is_ordered, value_beyond

_LIMITED_BY_THE_ENCODER = ("layers", "max_length")


def _accepts(space: Space, fixed: dict[str, Any]) -> bool:
    """No rule ties more than two numbers together, so the others' two ends find any conflict."""

    def is_valid_at(end: int) -> bool:
        def pick(key: str, each: Distribution) -> Any:
            if key in fixed:
                return fixed[key]
            return max(each.values) if is_switch(key) else each.extremes()[end]

        return space.is_valid(space.sample(pick))

    return is_valid_at(0) and is_valid_at(-1)


def _dimension(space: Space, key: str, each: Distribution, fixed: dict[str, Any]) -> Dimension:
    own = {name: _dimension(space, key, d, {ENCODER: name}) for name, d in each.by_encoder.items()}
    made = Dimension(kind=each.kind, values=list(each.values), default=each.default, by_encoder=own)

    def is_closed(end: End) -> bool:
        if end == "high" and key.endswith(_LIMITED_BY_THE_ENCODER):
            return True
        value = value_beyond(made, end)
        return value is None or not _accepts(space, fixed | {key: value})

    ends: tuple[End, ...] = ("low", "high") if is_ordered(made) and not own else ()
    return made.model_copy(update={"closed_ends": tuple(filter(is_closed, ends))})


def recorded_dimensions(space: Space) -> dict[str, Dimension]:
    return {key: _dimension(space, key, each, {}) for key, each in space.dimensions.items()}

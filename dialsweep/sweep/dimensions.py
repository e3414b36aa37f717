"""A space's searched keys as the record holds them, for the sampler and the charts."""

from dialsweep.config.distributions import Distribution
from dialsweep.config.space import Space
from dialsweep.record.model import Dimension


def _dimension(each: Distribution) -> Dimension:
    own = {encoder: _dimension(part) for encoder, part in each.by_encoder.items()}
    return Dimension(kind=each.kind, values=list(each.values), default=each.default, by_encoder=own)


def recorded_dimensions(space: Space) -> dict[str, Dimension]:
    return {key: _dimension(each) for key, each in space.dimensions.items()}

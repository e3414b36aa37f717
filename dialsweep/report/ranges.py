"""The range of a searched setting: where a value lies in it, and what a wider one would be."""

import math
from dataclasses import dataclass
from typing import Any

from dialsweep.config.dimensions import ENCODER
from dialsweep.config.distributions import Distribution, is_number
from dialsweep.record.model import End, Record, Run
from dialsweep.report.words import short_encoder, short_key

_LIMITED_BY_THE_ENCODER = ("layers", "max_length")


def is_ordered(dimension: Distribution) -> bool:
    return len(dimension.values) > 1 and all(map(is_number, dimension.values))


def in_order(dimension: Distribution) -> list[Any]:
    """The choices or the two ends, with numbers rising and before any words."""
    return sorted(dimension.values, key=lambda v: (0, v) if isinstance(v, int | float) else (1, 0))


def position(dimension: Distribution, value: Any) -> float:
    """Where a value lies in its range, from 0 to 1. Choices are spread evenly."""
    if dimension.kind == "choice":
        last = len(dimension.values) - 1
        return in_order(dimension).index(value) / last if last else 0.5
    scale = math.log if dimension.kind == "loguniform" else float
    low, high = map(scale, dimension.values)
    return (scale(value) - low) / (high - low)


def value_beyond(dimension: Distribution, end: End) -> float | None:
    """A round value one step past an end, or None if there is no room.

    A step is half of the range, or the gap to the next choice. A share stays between 0 and 1.
    """
    values = in_order(dimension)[:: 1 if end == "high" else -1]
    inner, edge = values[-2:]
    share = 1.0 if dimension.kind == "choice" else 0.5
    is_whole = dimension.kind in ("int", "choice") and all(isinstance(v, int) for v in values)
    if dimension.kind == "loguniform" or (dimension.kind == "choice" and min(values) > 0):
        value = edge * min(10, max(0.1, (edge / inner) ** share))
    else:
        value = max(0, edge + share * (edge - inner))
    if not is_whole and edge < 1 <= value:
        value = (edge + 1) / 2
    rounding = math.ceil if end == "high" else math.floor
    value = rounding(value) if is_whole else float(f"{value:.2g}")
    return value if (value > edge if end == "high" else value < edge) else None


@dataclass(frozen=True, eq=False)
class Setting:
    """A searched key with one range. A key whose range depends on the encoder makes several."""

    key: str
    dimension: Distribution
    encoder: str | None = None

    @property
    def name(self) -> str:
        return short_key(self.key) + (f" for {short_encoder(self.encoder)}" if self.encoder else "")

    def applies_to(self, trial: Run) -> bool:
        return self.key in trial.params and self.encoder in (None, trial.params.get(ENCODER))

    def position(self, trial: Run) -> float:
        return position(self.dimension, trial.params[self.key])


def widened(setting: Setting, end: End) -> list[Any] | None:
    """The choices or the two ends, with one end moved out. None if there is no room."""
    value = value_beyond(setting.dimension, end)
    if value is None or (end == "high" and setting.key.endswith(_LIMITED_BY_THE_ENCODER)):
        return None
    values = sorted([*setting.dimension.values, value])
    return values if setting.dimension.kind == "choice" else [values[0], values[-1]]


def settings(record: Record) -> list[Setting]:
    """Every setting that can take more than one value."""
    found = []
    for key, spanning in record.dimensions.items():
        own = spanning.by_encoder
        if all(each.values == spanning.values for each in own.values()):
            found.append(Setting(key, next(iter(own.values()), spanning)))
        else:
            found += [Setting(key, each, encoder) for encoder, each in own.items()]
    return [each for each in found if len(each.dimension.values) > 1]

"""The values that a searched key may take."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

KINDS = {
    "choice": "a list of plain values that differ",
    "uniform": "two numbers, the lower first",
    "loguniform": "two numbers above 0, the lower first",
    "int": "two whole numbers, the lower first",
}
BY_ENCODER = "by_encoder"
OTHER_ENCODERS = "other"
"""The entry of `by_encoder` for every encoder that has no entry of its own."""
HOW_TO_SEARCH = (
    "To search a key, give it `choice`, `uniform`, `loguniform` or `int`, as in "
    "`lr: {loguniform: [1e-5, 1e-3]}` or `epochs: {choice: [2, 4]}`."
)
_MAX_LISTED = 1000


def is_distribution(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in (*KINDS, BY_ENCODER, "default"))


def unknown_kind(name: str) -> str:
    """The error for a misspelt distribution, or for one that is written for another tuner."""
    return f"{name!r} is not a distribution. {HOW_TO_SEARCH}"


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


@dataclass(frozen=True)
class Distribution:
    """The values of one searched key, and the one that the defaults take."""

    kind: Literal["choice", "uniform", "loguniform", "int"]
    values: tuple[Any, ...]
    """The choices, or the low and the high end."""
    default: Any = None
    """A sweep's record of format 1 does not say."""
    by_encoder: dict[str, "Distribution"] = field(default_factory=dict, hash=False)
    """Each encoder's own distribution, if the key depends on it. The other fields span them all."""

    @classmethod
    def parse(cls, fields: dict[str, Any], own_default: Any) -> Self:
        """Raises `ValueError`, whose message the caller puts after the key's name."""
        for name in fields:
            if name not in (*KINDS, "default"):
                raise ValueError(unknown_kind(name))
        kinds: list[Any] = [kind for kind in KINDS if kind in fields]
        if len(kinds) != 1:
            raise ValueError(f"a distribution needs exactly one of {', '.join(KINDS)}.")
        kind, values = kinds[0], fields[kinds[0]]
        _check_values(kind, values)
        made = cls(kind, tuple(values))
        if "default" in fields and fields["default"] not in made:
            raise ValueError(
                f"the default {fields['default']!r} is outside {kind} {values}. Widen that, or "
                "change the default."
            )
        middle = values[0] if kind == "choice" else made.at(0.5)
        default = fields.get("default", own_default if own_default in made else middle)
        return cls(kind, tuple(values), default)

    @classmethod
    def only(cls, value: Any) -> Self:
        return cls("choice", (value,), value)

    @classmethod
    def spanning(cls, by_encoder: Mapping[str, "Distribution"], default_encoder: str) -> Self:
        """The narrowest distribution that holds every encoder's. It may raise `ValueError`."""
        parts, default = by_encoder.values(), by_encoder[default_encoder].default
        values = [value for each in parts for value in each.values]
        ranges = {each.kind for each in parts} - {"choice"}
        if ranges and all(map(is_number, values)):
            kind: Any = "uniform"
            if ranges == {"int"} and all(isinstance(value, int) for value in values):
                kind = "int"
            elif "loguniform" in ranges and min(values) > 0:
                kind = "loguniform"
            return cls(kind, (min(values), max(values)), default, dict(by_encoder))
        listed = [each.every_value() or () for each in parts]
        if not all(0 < len(each) <= _MAX_LISTED for each in listed):
            word = next(value for value in values if not is_number(value))
            raise ValueError(
                f"one encoder takes {word!r} and another a range of numbers. Make that a `choice`."
            )
        choices = tuple(dict.fromkeys(value for each in listed for value in each))
        return cls("choice", choices, default, dict(by_encoder))

    def __contains__(self, value: Any) -> bool:
        if self.kind == "choice":
            return value in self.values
        is_whole = self.kind != "int" or isinstance(value, int)
        return is_number(value) and is_whole and self.values[0] <= value <= self.values[1]

    def nearest(self, value: Any) -> Any:
        """The closest value that the key may take, or the default if closeness has no meaning."""
        if self.kind == "choice" and value in self.values:
            return self.values[self.values.index(value)]
        numbers = list(filter(is_number, self.values))
        if not numbers or not is_number(value):
            return self.default
        if self.kind == "choice":
            scale = math.log if min(value, *numbers) > 0 else float
            return min(numbers, key=lambda number: abs(scale(number) - scale(value)))
        clipped = min(max(value, self.values[0]), self.values[1])
        return round(clipped) if self.kind == "int" else float(clipped)

    def at(self, quantile: float) -> Any:
        if self.kind == "choice":
            return self.values[int(quantile * len(self.values))]
        low, high = self.values
        if self.kind == "loguniform":
            return low * (high / low) ** quantile
        value = low + quantile * (high - low)
        return math.floor(value) if self.kind == "int" else value

    def every_value(self) -> range | tuple[Any, ...] | None:
        """All the values, or None if the range is continuous."""
        if self.kind == "int":
            return range(self.values[0], self.values[1] + 1)
        return self.values if self.kind == "choice" else None

    def extremes(self) -> tuple[Any, ...]:
        """The choices, or the two ends of the range.

        A continuous range never draws its very ends, so this gives the numbers just inside them.
        Two ranges may then meet even if one key must be below the other.
        """
        if self.every_value() is not None:
            return self.values
        low, high = self.values
        return math.nextafter(low, high), math.nextafter(high, low)


def _check_values(kind: str, values: Any) -> None:
    is_plain = isinstance(values, list) and not any(isinstance(v, list | dict) for v in values)
    if kind == "choice":
        is_valid = is_plain and 0 < len(values) == len(set(values))
    else:
        is_range = is_plain and len(values) == 2 and all(map(is_number, values))
        is_valid = is_range and (0 if kind == "loguniform" else -math.inf) < values[0] < values[1]
        is_valid &= kind != "int" or (is_range and all(isinstance(v, int) for v in values))
    if not is_valid:
        raise ValueError(f"{kind} takes {KINDS[kind]}, not {values!r}.")

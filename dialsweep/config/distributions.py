"""What a searched key may take."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

from dialsweep.errors import suggest

KINDS = ("choice", "uniform", "loguniform", "int")


def is_distribution(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in (*KINDS, "default"))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


@dataclass(frozen=True)
class Distribution:
    kind: Literal["choice", "uniform", "loguniform", "int"]
    values: tuple[Any, ...]
    """The choices, or the low and the high end."""
    default: Any

    @classmethod
    def parse(cls, fields: dict[str, Any], own_default: Any) -> Self:
        """Raises `ValueError`, with the rest of a sentence that starts with the key."""
        for name in fields:
            if name not in (*KINDS, "default"):
                raise ValueError(
                    f"{name!r} is not a distribution. {suggest(name, (*KINDS, 'default'))}"
                )
        kinds: list[Any] = [kind for kind in KINDS if kind in fields]
        if len(kinds) != 1:
            raise ValueError(f"a distribution needs exactly one of {', '.join(KINDS)}.")
        kind, values = kinds[0], fields[kinds[0]]
        _check_values(kind, values)
        made = cls(kind, tuple(values), None)
        if "default" in fields and fields["default"] not in made:
            raise ValueError(
                f"the default {fields['default']!r} is outside {kind} {values}. Widen that, or "
                "change the default."
            )
        default = fields.get("default", own_default if own_default in made else made._middle())
        return cls(kind, tuple(values), default)

    def __contains__(self, value: Any) -> bool:
        if self.kind == "choice":
            return value in self.values
        is_whole = self.kind != "int" or isinstance(value, int)
        return _is_number(value) and is_whole and self.values[0] <= value <= self.values[1]

    def _middle(self) -> Any:
        return self.values[0] if self.kind == "choice" else self.at(0.5)

    def at(self, quantile: float) -> Any:
        if self.kind == "choice":
            return self.values[int(quantile * len(self.values))]
        low, high = self.values
        if self.kind == "loguniform":
            return low * (high / low) ** quantile
        value = low + quantile * (high - low)
        return math.floor(value) if self.kind == "int" else value

    def every_value(self) -> range | tuple[Any, ...] | None:
        """None for a continuous range."""
        if self.kind == "int":
            return range(self.values[0], self.values[1] + 1)
        return self.values if self.kind == "choice" else None

    def extremes(self) -> tuple[Any, ...]:
        """A continuous range never draws its very ends, so two ranges may meet there."""
        if self.every_value() is not None:
            return self.values
        low, high = self.values
        return math.nextafter(low, high), math.nextafter(high, low)


def _check_values(kind: str, values: Any) -> None:
    if kind == "choice":
        if (
            not isinstance(values, list)
            or not values
            or any(isinstance(v, list | dict) for v in values)
        ):
            raise ValueError(
                f"choice takes a list of plain values, such as [1, 3], not {values!r}."
            )
        if len(set(values)) < len(values):
            raise ValueError(f"choice {values} lists a value twice. Remove one.")
        return
    if not isinstance(values, list) or len(values) != 2 or not all(map(_is_number, values)):
        raise ValueError(f"{kind} takes two numbers, [low, high], not {values!r}.")
    if values[0] >= values[1]:
        raise ValueError(f"{kind} {values} must go from low to high.")
    if kind == "loguniform" and values[0] <= 0:
        raise ValueError(
            f"loguniform {values} must start above 0. Use uniform, or raise the low end."
        )
    if kind == "int" and not all(isinstance(value, int) for value in values):
        raise ValueError(f"int {values} takes whole numbers.")

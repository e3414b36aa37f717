"""Checks a tree against the schema, with errors that give the place, the value and the fix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from dialsweep.config.schema import Config
from dialsweep.config.trees import get, with_values
from dialsweep.dialogue import Json
from dialsweep.errors import InputError
from dialsweep.prepare.readers import ReadOptions
from dialsweep.settings import Settings, UnknownKey

_SHOWN = 5


@dataclass(frozen=True)
class Origin:
    """Where a tree came from."""

    name: str
    lines: dict[str, int] = field(default_factory=dict)
    overridden: tuple[str, ...] = ()

    def describe(self, key: str, problem: str) -> str:
        parts = key.split(".")
        ancestors = [".".join(parts[:end]) for end in range(len(parts), 0, -1)]
        line = next((self.lines[each] for each in ancestors if each in self.lines), None)
        place = f"{self.name}, line {line}" if line else self.name
        if any(
            f"{each}.".startswith(f"{key}.") and key not in self.lines for each in self.overridden
        ) or any(each in self.overridden for each in ancestors):
            place = "--set"
        return f"{place}: {key}: {problem}" if key else f"{self.name}: {problem}"


def block_of(info: FieldInfo) -> type[Settings] | None:
    types = (info.annotation, *get_args(info.annotation))
    return next(
        (each for each in types if isinstance(each, type) and issubclass(each, Settings)), None
    )


def fields_along(names: list[Any]) -> list[FieldInfo]:
    """The schema's field for each name, as far as the names lead."""
    block: type[Settings] | None = Config
    found = []
    for name in names:
        if block is None or name not in block.model_fields:
            break
        found.append(block.model_fields[name])
        block = block_of(found[-1])
    return found


def _problems(error: ValidationError, tree: Json) -> dict[str, str]:
    rules: dict[str, list[str]] = {}
    problems = {}
    for each in error.errors():
        # pydantic adds the name of each alternative of a union to the place.
        names = [name for name in each["loc"] if str(name).isidentifier() and str(name).islower()]
        key = ".".join(map(str, names[: len(fields_along(names))]))
        cause = each.get("ctx", {}).get("error")
        if isinstance(cause, UnknownKey):
            problems[f"{key}.{cause.key}".lstrip(".")] = str(cause)
        elif each["type"] == "missing":
            problems[key] = "this key is required. Add it."
        elif cause and isinstance(each["input"], dict):
            problems[key] = str(cause)
        else:
            rule = (
                "should be a block of keys"
                if each["type"] == "model_type"
                else str(cause or each["msg"])
            )
            rules.setdefault(key, []).append(rule.split("should ", 1)[-1])
    for key, alternatives in rules.items():
        if not any(other.startswith(f"{key}.") for other in (*problems, *rules)):
            problems[key] = f"{get(tree, key)!r} should {' or '.join(dict.fromkeys(alternatives))}."
    return problems


def validate(tree: Json, origin: Origin) -> Config:
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        problems = list(_problems(error, tree).items())[:_SHOWN]
        raise InputError("\n".join(origin.describe(*each) for each in problems)) from None


def with_reading(options: ReadOptions, overrides: Mapping[str, Any]) -> ReadOptions:
    """A model's way of reading files, with some of its keys changed."""
    allowed = [f"data.{name}" for name in ReadOptions.model_fields]
    for key in overrides:
        if ".".join(key.split(".")[:2]) not in allowed:
            raise InputError(f"--set: {key}: a trained model takes only {', '.join(allowed)}.")
    tree = {"task": "acts", "data": {"train": "-", **options.model_dump(mode="json")}}
    return validate(with_values(tree, overrides), Origin("--set", overridden=tuple(overrides))).data

"""Checks a tree against the schema, with errors that give the place, the value and the fix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from dialsweep.config.distributions import HOW_TO_SEARCH
from dialsweep.config.plugins import are_loaded
from dialsweep.config.trees import SEARCHED_BLOCKS, get, with_values
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.readers import ReadOptions
from dialsweep.settings import Settings, UnknownKey
from dialsweep.settings.recipe import HeadWeights
from dialsweep.settings.registry import KEEP_UNREGISTERED, Registry

S = TypeVar("S", bound=Settings)
_SHOWN = 5


@dataclass(frozen=True)
class Origin:
    """Where a tree came from, so that an error can name the line or the `--set` at fault."""

    name: str
    lines: dict[str, int] = field(default_factory=dict)
    overridden: tuple[str, ...] = ()

    def place(self, key: str) -> str:
        parts = key.split(".")
        ancestors = [".".join(parts[:end]) for end in range(len(parts), 0, -1)]
        if any(
            f"{each}.".startswith(f"{key}.") and key not in self.lines for each in self.overridden
        ) or any(each in self.overridden for each in ancestors):
            return "--set"
        line = next((self.lines[each] for each in ancestors if each in self.lines), None)
        return f"{self.name}, line {line}" if line else self.name

    def describe(self, key: str, problem: str) -> str:
        return f"{self.place(key)}: {key}: {problem}" if key else f"{self.name}: {problem}"

    def refuse(self, key: str, problem: str) -> InputError:
        return InputError(self.describe(key, problem))


def block_of(info: FieldInfo) -> type[Settings] | None:
    types = (info.annotation, *get_args(info.annotation))
    return next(
        (each for each in types if isinstance(each, type) and issubclass(each, Settings)), None
    )


def fields_along(schema: type[Settings], names: list[Any]) -> list[FieldInfo]:
    """The schema's field for each name, as far as the names lead."""
    block: type[Settings] | None = schema
    found = []
    for name in names:
        if block and issubclass(block, Registry | HeadWeights):
            found.append(block.field(name))
        elif block and name in block.model_fields:
            found.append(block.model_fields[name])
        else:
            break
        block = block_of(found[-1])
    return found


def _looks_like_a_range(value: Any) -> bool:
    """Other tuners take a list, an object, or a call such as `tune.uniform(0, 1)`."""
    return "(" in value if isinstance(value, str) else not isinstance(value, int | float | None)


def _problems(schema: type[Settings], error: ValidationError, tree: Json) -> dict[str, str]:
    rules: dict[str, list[str]] = {}
    problems = {}
    for each in error.errors():
        # pydantic adds the name of each alternative of a union to the place.
        names = [name for name in each["loc"] if str(name).isidentifier() and str(name).islower()]
        key = ".".join(map(str, names[: len(fields_along(schema, names))]))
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
            problem = f"{get(tree, key)!r} should {' or '.join(dict.fromkeys(alternatives))}"
            problems[key] = problem if problem.endswith((".", "?")) else f"{problem}."
            if key.startswith(SEARCHED_BLOCKS) and _looks_like_a_range(get(tree, key)):
                problems[key] += f" {HOW_TO_SEARCH}"
    return problems


def listed_plugins(tree: Json) -> list[str]:
    """The names under `plugins`. Anything else there is left for the schema to refuse."""
    given = tree.get("plugins")
    return [
        each for each in (given if isinstance(given, list) else [given]) if isinstance(each, str)
    ]


def validate(schema: type[S], tree: Json, origin: Origin) -> S:
    """The losses of plug-ins that were not imported are kept as they are written."""
    context = None if are_loaded(listed_plugins(tree)) else KEEP_UNREGISTERED
    try:
        return schema.model_validate(tree, context=context)
    except ValidationError as error:
        problems = list(_problems(schema, error, tree).items())[:_SHOWN]
        raise InputError("\n".join(origin.describe(*each) for each in problems)) from None


class _Reading(Settings):
    data: ReadOptions


def with_reading(options: ReadOptions, overrides: Mapping[str, Any]) -> ReadOptions:
    """A model's way of reading files, with some of its keys changed."""
    allowed = [f"data.{name}" for name in ReadOptions.model_fields]
    for key in overrides:
        if ".".join(key.split(".")[:2]) not in allowed:
            raise InputError(f"--set: {key}: a trained model takes only {', '.join(allowed)}.")
    kept = options.model_dump(mode="json", include=set(ReadOptions.model_fields))
    tree = with_values({"data": kept}, overrides)
    return validate(_Reading, tree, Origin("--set", overridden=tuple(overrides))).data

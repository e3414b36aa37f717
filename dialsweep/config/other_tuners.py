"""Recognises ranges in the spellings of W&B, Ray Tune and Optuna, to show them in ours.

They are refused and not read, because the tuners disagree on what a range means: Ray Tune's
`randint` leaves out its upper end, and W&B's `log_uniform` takes exponents.
"""

import ast
import math
import re
from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from dialsweep.config.dimensions import SEARCHED_BLOCKS
from dialsweep.config.distributions import BY_ENCODER, KINDS, is_distribution, is_number
from dialsweep.config.validation import Origin, block_of, fields_along
from dialsweep.config.yaml_file import one_line
from dialsweep.core.dialogue import Json

_SYNONYMS = {
    **dict.fromkeys(("min", "low", "lower"), "low"),
    **dict.fromkeys(("max", "high", "upper"), "high"),
    **dict.fromkeys(("values", "choices", "categories", "grid_search"), "choices"),
    **dict.fromkeys(("distribution", "type", "space", "name"), "kind"),
    **dict.fromkeys(("step", "q"), "step"),
    **dict.fromkeys(("mu", "mean"), "mean"),
    **dict.fromkeys(("sigma", "sd"), "sd"),
}
_FUNCTION = re.compile(
    r"(?:[\w.]+\.)?(\w*(?:uniform|randint|randn|choice|grid_search|suggest_|Distribution)\w*)"
)
_EXPONENT_KINDS = ("log_uniform", "q_log_uniform")  # W&B's, with `min` and `max`
_MAX_CHOICES = 12


def refuse_other_spellings(tree: Json, origin: Origin, prefix: str = "") -> None:
    for name, value in _rejoined(tree):
        key = f"{prefix}{name}"
        names = key.split(".")
        fields = fields_along(names)
        is_known = len(fields) == len(names)
        if name == "parameters" and not is_known and isinstance(value, dict):
            raise origin.refuse(key, _about_parameters(value))
        if not is_known or not f"{key}.".startswith(SEARCHED_BLOCKS):
            continue
        entries = value.get(BY_ENCODER) if isinstance(value, dict) else None
        for each in entries.values() if isinstance(entries, dict) else [value]:
            if (advice := _advice(each)) and not _accepts(fields[-1], each):
                raise origin.refuse(key, f"this is not how dialsweep spells that. Write {advice}.")
        if isinstance(value, dict) and not is_distribution(value) and block_of(fields[-1]):
            refuse_other_spellings(value, origin, f"{key}.")


def _rejoined(block: Json) -> Iterator[tuple[str, Any]]:
    """YAML cuts `{lr: tune.uniform(0, 1)}` at the comma, and takes `1)` for the next key."""
    items = iter(block.items())
    for name, value in items:
        if isinstance(value, str) and _FUNCTION.fullmatch(value.partition("(")[0]):
            while value.count("(") > value.count(")") and (more := next(items, None)):
                value += f", {more[0]}"
        yield name, value


def _accepts(field: FieldInfo, value: Any) -> bool:
    """A plug-in's loss may really take a list, or have settings named `low` and `high`."""
    try:
        TypeAdapter(field.annotation or Any).validate_python(value)
    except ValidationError:
        return False
    return not (isinstance(value, str) and "(" in value)


def _about_parameters(parameters: Json) -> str:
    ranges = [
        f"{name}: {one_line(ours[0])}" for name, each in parameters.items() if (ours := _ours(each))
    ]
    return (
        "a space has no such block. Put each range at its own key under model, pretrain or train, "
        "as in `train: {lr: {loguniform: [1e-5, 1e-3]}}`."
        + (f" Yours are spelt {'; '.join(ranges)}." if ranges else "")
    )


def _advice(value: Any) -> str | None:
    ours = _ours(value)
    if not ours:
        return None
    if isinstance(value, dict) and "default" in value and isinstance(ours[0], dict):
        ours = [each | {"default": value["default"]} for each in ours]
    return ", or ".join(map(one_line, ours)) + (" for a log scale" if len(ours) > 1 else "")


def _ours(value: Any) -> list[Any]:
    """The same range in our spelling, then its log-scale form where that is likely to be meant."""
    given = _fields(value)
    fields = {_SYNONYMS.get(name, name): each for name, each in given.items()}
    if isinstance(choices := fields.get("choices"), list | tuple):
        is_plain = all(isinstance(each, str | int | float | None) for each in choices)
        return [{"choice": list(choices)}] if choices and is_plain else []
    if "value" in fields and isinstance(fields["value"], str | int | float):
        return [fields["value"]]
    kind = str(fields.get("kind", "")).lower()
    low: Any = fields.get("low")
    high: Any = fields.get("high")
    is_log = "log" in kind or fields.get("log") is True
    if "norm" in kind or "randn" in kind:  # we have none, so take two standard deviations each way
        mean, spread = fields.get("mean", low or 0), fields.get("sd", high or 1)
        if is_number(mean) and is_number(spread):
            low, high = round(mean - 2 * spread, 12), round(mean + 2 * spread, 12)
    if not (is_number(low) and is_number(high)):
        return []
    has_exponents = ("min" in given and kind in _EXPONENT_KINDS) or (is_log and "norm" in kind)
    if has_exponents and high < 100:
        low, high = (float(f"{math.exp(each):.3g}") for each in (low, high))
    return _range(kind, low, high, fields.get("step"), is_log=is_log)


def _range(kind: str, low: Any, high: Any, step: Any, *, is_log: bool) -> list[Any]:
    is_whole = "int" in kind or (not kind and isinstance(low, int) and isinstance(high, int))
    if kind.startswith("q") and is_log and isinstance(low, int) and isinstance(high, int):
        is_whole = True
    if kind in ("randint", "lograndint", "integer"):  # Ray Tune's leave out the upper end
        high -= 1
    if is_number(step) and step > 0 and (step != 1 or not is_whole) and not is_log:
        steps = math.floor((high - low) / step + 1e-9)
        if 0 < steps < _MAX_CHOICES:
            return [{"choice": [round(low + n * step, 12) for n in range(steps + 1)]}]
    if is_whole:
        return [{"int": [int(low), int(high)]}]
    ours = [{"loguniform" if is_log else "uniform": [low, high]}]
    if not is_log and "uniform" not in kind and 0 < 10 * low <= high:
        ours.append({"loguniform": [low, high]})
    return ours


def _fields(value: Any) -> Json:
    """Any tuner's range as a mapping, with its own names for the fields."""
    if isinstance(value, list | tuple):
        return {"choices": value}
    if isinstance(value, str):
        return _from_call(value)
    if type(value).__module__.startswith(("ray.tune", "optuna")):
        return _from_object(value)
    if not isinstance(value, dict) or value.keys() & {*KINDS, BY_ENCODER}:
        return {}
    if isinstance(value.get("attributes"), dict):  # Optuna's JSON
        return {"kind": value.get("name"), **value["attributes"]}
    for name, arguments in value.items():  # such as {randint: [1, 5]}
        if _FUNCTION.fullmatch(str(name)) and isinstance(arguments, list) and name not in _SYNONYMS:
            return {"kind": name, **dict(zip(("low", "high", "step"), arguments, strict=False))}
    return value


def _from_object(value: Any) -> Json:
    fields = {"kind": type(value).__name__, **vars(value)}
    sampler: Any = fields.get("sampler")
    if hasattr(sampler, "q"):  # Ray Tune wraps the sampler of a range with steps
        fields |= {"kind": f"q{fields['kind']}", "step": sampler.q}
        sampler = sampler.sampler
    if hasattr(sampler, "sd"):
        return {"kind": "normal", **vars(sampler)}
    return fields | ({"log": "Log" in str(sampler)} if sampler else {})


def _from_call(text: str) -> Json:
    """Reads `tune.uniform(0, 1)` or `trial.suggest_int("epochs", 1, 4)`. Nothing is run."""
    function = _FUNCTION.fullmatch(text.partition("(")[0])
    if not function or len(text) > 1000:
        return {}
    try:
        call = ast.parse(text, mode="eval").body
        if not isinstance(call, ast.Call):
            return {}
        arguments = [ast.literal_eval(each) for each in call.args]
        keywords = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    except (SyntaxError, ValueError, TypeError):
        return {}
    if arguments and isinstance(arguments[0], str):  # Optuna's first argument is the key's name
        del arguments[0]
    keywords.pop("name", None)
    is_list = bool(arguments) and isinstance(arguments[0], list | tuple)
    names = ("choices",) if is_list else ("low", "high", "step")
    return {"kind": function[1], **dict(zip(names, arguments, strict=False)), **keywords}

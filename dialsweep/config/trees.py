"""Nested settings addressed by dotted keys, and the paths among them."""

import copy
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from dialsweep.config.distributions import is_distribution
from dialsweep.dialogue import Json
from dialsweep.prepare.readers import is_path

_DATA_KEYS = ("data.train", "data.unlabeled", "data.dev", "data.test")
_WHOLE = ("data.test", "sweep.rows")  # mappings whose keys are the user's own names


def leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        key = prefix + name
        if isinstance(value, dict) and value and not is_distribution(value) and key not in _WHOLE:
            yield from leaves(value, f"{key}.")
        else:
            yield key, value


def get(tree: Json, key: str) -> Any:
    value: Any = tree
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def with_values(tree: Json, values: Mapping[str, Any]) -> Json:
    tree = copy.deepcopy(tree)
    for key, value in values.items():
        *blocks, last = key.split(".")
        block = tree
        for name in blocks:
            inner = block.get(name)
            if not isinstance(inner, dict) or is_distribution(inner):
                is_switch = isinstance(inner, bool) or is_distribution(inner)
                block[name] = {"enabled": inner} if is_switch else {}
            block = block[name]
        block[last] = copy.deepcopy(value)
    return tree


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: each_text(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def change_paths(tree: Json, change: Callable[[str], str], base: Path = Path()) -> Json:
    """The tree with `change` applied to each path in it. Its keys may be nested or dotted."""

    def data(text: str) -> str:
        return change(text) if is_path(text) and text != "-" else text

    def encoder(text: str) -> str:
        is_folder = text.startswith((".", "/", "~")) or (base / text).is_dir()
        return change(text) if is_folder else text

    def storage(text: str) -> str:
        return text if "://" in text else change(text)

    kinds = dict.fromkeys(_DATA_KEYS, data) | {"model.encoder": encoder, "sweep.storage": storage}

    def visit(key: str, value: Any) -> Any:
        if kind := kinds.get(".".join(key.split(".")[:2])):
            return each_text(value, kind)
        if not isinstance(value, dict):
            return value
        if key == "sweep.rows":
            return {name: visit("", row) for name, row in value.items()}
        return {name: visit(f"{key}.{name}".lstrip("."), each) for name, each in value.items()}

    return visit("", tree)


def absolute_paths(tree: Json, base: Path) -> Json:
    return change_paths(tree, lambda text: os.path.abspath(base / Path(text).expanduser()), base)  # noqa: PTH100


def relative_paths(tree: Json, base: Path) -> Json:
    def relative(text: str) -> str:
        path = os.path.relpath(text, base)
        return path if path.startswith(".") else f"./{path}"

    return change_paths(tree, relative)

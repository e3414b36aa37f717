"""Nested settings addressed by dotted keys, and the paths among them."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from dialsweep.config.distributions import BY_ENCODER, OTHER_ENCODERS, is_distribution
from dialsweep.config.plugins import is_file
from dialsweep.core.dialogue import Json
from dialsweep.data.sets import SET_KEYS
from dialsweep.readers import is_path

SEARCHED_BLOCKS = ("model.", "pretrain.", "train.", "adapt.")
"""The blocks whose keys may be distributions."""
_NAMED_OVERRIDES = ("sweep.rows", "distill.students")
_LISTED_OVERRIDES = ("sweep.start_with", "distill.teachers")
WHOLE = ("data.test", *_NAMED_OVERRIDES, *_LISTED_OVERRIDES)
"""Keys whose values hold the user's own names or dotted keys, and so are never taken apart."""
_OVERRIDE = re.compile(rf"^(({'|'.join(_NAMED_OVERRIDES)})\.[^.]+|{'|'.join(_LISTED_OVERRIDES)})\.")
"""What stands before a key inside a row, a student, a starting point or a teacher."""


def leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key with its value. A distribution counts as one value."""
    for name, value in tree.items():
        key = prefix + name
        if isinstance(value, dict) and value and not is_distribution(value) and key not in WHOLE:
            yield from leaves(value, f"{key}.")
        else:
            yield key, value


def get(tree: Json, key: str) -> Any:
    value: Any = tree
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def with_values(tree: Json, values: Mapping[str, Any]) -> Json:
    """A new tree with the given dotted keys set. It shares the blocks that did not change."""
    tree = dict(tree)
    for key, value in values.items():
        *blocks, last = _names(key)
        block = tree
        for end, name in enumerate(blocks, 1):
            inner = block.get(name)
            is_searched = is_distribution(inner) and ".".join(blocks[:end]) not in WHOLE
            if isinstance(inner, bool) or is_searched:
                inner = {"enabled": inner}
            block[name] = dict(inner) if isinstance(inner, dict) else {}
            block = block[name]
        block[last] = value
    return tree


def _names(key: str) -> list[str]:
    """In `distill.students.small.train.lr`, the student's own dotted key stays in one piece."""
    is_override = key.startswith(tuple(f"{each}." for each in _NAMED_OVERRIDES))
    return key.split(".", 3 if is_override else -1)


def change_texts(value: Any, changes: Mapping[str, Callable[[str], str]], key: str = "") -> Any:
    """Applies to the text under each key that key's function, inside overrides too.

    The function of `model.encoder` also renames the entries of each `by_encoder`.
    """
    key = _OVERRIDE.sub("", key)
    if isinstance(value, list):
        return [change_texts(each, changes, key) for each in value]
    if not isinstance(value, dict):
        change = changes.get(".".join(key.split(".")[:2]))
        return change(value) if change and isinstance(value, str) else value
    if key.endswith(BY_ENCODER):
        return {changes["model.encoder"](str(name)): each for name, each in value.items()}
    changed = {}
    for name, each in value.items():
        part = "named" if key in _NAMED_OVERRIDES else name  # a row's name may have dots
        changed[name] = change_texts(each, changes, f"{key}.{part}".lstrip("."))
    return changed


def change_paths(tree: Json, change: Callable[[str], str], base: Path = Path()) -> Json:
    """The tree with `change` applied to each path in it. Its keys may be nested or dotted."""

    def data(text: str) -> str:
        return change(text) if is_path(text) and text != "-" else text

    def encoder(text: str) -> str:
        is_folder = text.startswith((".", "/", "~")) or (base / text).is_dir()
        return change(text) if is_folder and text != OTHER_ENCODERS else text

    def storage(text: str) -> str:
        return text if "://" in text else change(text)

    def plugin(text: str) -> str:
        return change(text) if is_file(text) else text

    changes = {f"data.{name}": data for name in SET_KEYS} | {
        "model.encoder": encoder,
        "plugins": plugin,
        "sweep.start_with": change,
        "sweep.storage": storage,
    }
    return change_texts(tree, changes)


def absolute_paths(tree: Json, base: Path) -> Json:
    return change_paths(tree, lambda text: os.path.abspath(base / Path(text).expanduser()), base)  # noqa: PTH100


def relative_paths(tree: Json, base: Path) -> Json:
    def relative(text: str) -> str:
        path = os.path.relpath(text, base)
        return path if path.startswith(".") else f"./{path}"

    return change_paths(tree, relative)

"""Spells a change of settings in the way that the user at hand can make it.

A reader does not know who called it, and `predict` and `init` have no config to edit. So a hint
gives `overrides` in Python, `--set` on the command line, and a command's own flag where it has one.
"""

import json
import re
import shlex
from collections.abc import Mapping

import yaml

from dialsweep.messages.spelling import command_flags

Changes = Mapping[str, object]
"""Values by their dotted keys, such as `data.columns.text`."""


def _as_yaml(value: object) -> str:
    """Quotes any text that `--set` might read as something else, such as `no` or `Ticket #`."""
    is_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w ]*", value)
    if is_word and yaml.safe_load(str(value)) == value:
        return str(value)
    return json.dumps(value, ensure_ascii=False)


def spelt(changes: Changes) -> str:
    """What to type, ready to be pasted."""
    if (flags := command_flags()) is None:
        return f"overrides={dict(changes)!r}"
    words = []
    for key, value in changes.items():
        has_flag = key in flags and isinstance(value, str)
        words += [flags[key], str(value)] if has_flag else ["--set", f"{key}={_as_yaml(value)}"]
    return shlex.join(words)


def add(*choices: Changes) -> str:
    """The end of a sentence such as "To split them, add ... to the command"."""
    where = "your call of load, check, train or run" if command_flags() is None else "the command"
    return f"add `{'` or `'.join(map(spelt, choices))}` to {where}"


def column(key: str, *names: str | bool) -> str:
    """Like `add`, with a choice of columns for one key. False says that there is none."""
    return add(*({f"data.columns.{key}": name} for name in names))

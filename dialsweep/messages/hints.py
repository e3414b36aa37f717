"""Spells a change of settings in the way that the user at hand can make it.

A reader does not know who called it, and `predict` and `init` have no config to edit. So a hint
gives `overrides` in Python, `--set` on the command line, and a command's own flag where it has one.
"""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

Changes = Mapping[str, object]
"""Values by their dotted keys, such as `data.columns.text`."""

_PLAIN_WORDS = re.compile(r"(?i)(?!(yes|no|on|off|true|false|null)$)[a-z][\w ]*(?<! )")
# It holds for the whole process, since a command may read its data on another thread.
_commands: list[Mapping[str, str]] = []


@contextmanager
def on_command_line(flags: Mapping[str, str] | None = None) -> Iterator[None]:
    """`flags` gives the command's own flag for each dotted key that has one."""
    _commands.append(flags or {})
    try:
        yield
    finally:
        _commands.pop()


def _as_yaml(value: object) -> str:
    """Quotes any text that `--set` might read as something else, such as `no` or `Ticket #`."""
    is_plain = isinstance(value, str) and _PLAIN_WORDS.fullmatch(value)
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)


def spelt(changes: Changes) -> str:
    """What to type, ready to be pasted."""
    if not _commands:
        return f"overrides={dict(changes)!r}"
    words, flags = [], _commands[-1]
    for key, value in changes.items():
        has_flag = key in flags and isinstance(value, str)
        words += [flags[key], str(value)] if has_flag else ["--set", f"{key}={_as_yaml(value)}"]
    return shlex.join(words)


def add(*choices: Changes) -> str:
    """The end of a sentence such as "To split them, add ... to the command"."""
    where = "the command" if _commands else "your call of load, check, train or run"
    return f"add `{'` or `'.join(map(spelt, choices))}` to {where}"


def column(key: str, *names: str | bool) -> str:
    """Like `add`, with a choice of columns for one key. False says that there is none."""
    return add(*({f"data.columns.{key}": name} for name in names))

"""Remembers whether the user typed a command or called a function, so that hints can fit."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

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


def command_flags() -> Mapping[str, str] | None:
    """The flags of the running command, or None where dialsweep was called from Python."""
    return _commands[-1] if _commands else None

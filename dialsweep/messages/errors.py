"""The errors that reach a user as a message, without a traceback."""

import difflib
import errno
import sys
from collections.abc import Iterable


class DialsweepError(Exception):
    """Something went wrong that is not a fault in dialsweep."""

    exit_status = 1


class InputError(DialsweepError):
    """A user's mistake. The message gives the place, the value and the fix."""

    exit_status = 2


class BadLoss(InputError):
    """A plug-in's loss gave something that cannot be trained on."""


class SweepFailed(DialsweepError):
    """The sweep has no result, and running it again unchanged would not give one."""


class Stalled(DialsweepError):
    """The sweep cannot go on until something outside it is put right. It can then resume."""


class Interrupted(KeyboardInterrupt):
    """The sweep was stopped by a signal or by its time limit, and can resume."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.exit_status = status


class Diverged(DialsweepError):
    """A loss or a gradient stopped being finite."""


def require_supported_system() -> None:
    """Folders are locked with `flock` and processes are ended by group. Windows has neither."""
    if sys.platform == "win32":
        raise DialsweepError(
            "dialsweep runs on Linux and macOS, and not on Windows itself. Use WSL 2 or Docker."
        )


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def suggest(name: str, valid: Iterable[str]) -> str:
    """The sentence that ends an error about a misspelt name."""
    options = list(valid)
    nearest = difflib.get_close_matches(name.lower(), options, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Valid names: {', '.join(options)}."

"""Finds the best way to adapt a dialogue-understanding model to a new domain."""

from typing import TYPE_CHECKING, Any

from dialsweep.messages import errors
from dialsweep.messages.errors import DialsweepError, InputError, Interrupted, SweepFailed

if TYPE_CHECKING:
    from dialsweep.api import (
        check,
        compare,
        export,
        load,
        pretrain,
        run,
        status,
        stop,
        suggest,
        train,
        write_report,
    )

__all__ = [
    "DialsweepError",
    "InputError",
    "Interrupted",
    "SweepFailed",
    "check",
    "compare",
    "export",
    "load",
    "pretrain",
    "run",
    "status",
    "stop",
    "suggest",
    "train",
    "write_report",
]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that training alone needs none of its dependencies."""
    if name not in __all__:
        raise AttributeError(f"module 'dialsweep' has no attribute {name!r}")
    errors.require_supported_system()
    from dialsweep import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return sorted([*__all__, *(name for name in globals() if name.startswith("__"))])

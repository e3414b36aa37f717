"""What the client and the head say to each other over SSH: a request, then a message a line."""

from typing import Literal

from pydantic import BaseModel

from dialsweep.core.dialogue import Json
from dialsweep.record.model import Record

VERSION = 2
MARK = "dialsweep> "
"""Starts each message. A login shell may print anything."""


class Request(BaseModel):
    version: int = VERSION
    action: Literal["run", "peek", "stop"]
    folder: str
    """Below the home folder."""
    space: Json | None = None
    """With paths relative to the sweep's folder."""
    hours: float | None = None
    sweep_id: str | None = None
    """Of the sweep that the client's folder holds."""
    storage: str | None = None
    """With `peek`, the head first checks that it can write there."""
    environment: dict[str, str] = {}
    """The logins for wandb and the hub. They pass through pipes only."""


class Message(BaseModel):
    line: str | None = None
    is_event: bool = False
    """Whether the live table shows this line's news anyway."""
    record: Record | None = None
    active: dict[str, bool] | None = None
    seconds_left: float | None = None
    error: str | None = None
    status: int | None = None
    """In the last message only."""

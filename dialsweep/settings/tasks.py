"""What the schema knows of each task. The tasks themselves need torch."""

from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from dialsweep.messages.errors import suggest


class TaskOutline(NamedTuple):
    """The facts about a task that decide whether a config is valid for it."""

    heads: tuple[str, ...]
    """The names that `train.head_weights` may use."""
    has_turn_labels: bool = True


TASK_OUTLINES = {
    "acts": TaskOutline(("act",)),
    "slu": TaskOutline(("intent", "slot")),
    "csrl": TaskOutline(("role",), has_turn_labels=False),
}
"""By the task's name. `register_task` adds to it."""


def _registered(name: str) -> str:
    if name not in TASK_OUTLINES:
        raise ValueError(f"should be the name of a task. {suggest(name, TASK_OUTLINES)}")
    return name


TaskName = Annotated[str, AfterValidator(_registered)]

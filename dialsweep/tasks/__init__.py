"""The registry of tasks. A new task is a `Task` and a call to `register_task`."""

from collections.abc import Iterable

from dialsweep.core.dialogue import Turn
from dialsweep.messages.errors import InputError
from dialsweep.settings.tasks import TASK_OUTLINES
from dialsweep.tasks.acts import Acts
from dialsweep.tasks.csrl import Csrl
from dialsweep.tasks.slu import Slu
from dialsweep.tasks.task import Task

TASKS: dict[str, Task] = {"acts": Acts(), "slu": Slu(), "csrl": Csrl()}


def register_task(name: str, task: Task) -> None:
    """Makes `task: NAME` valid in every config that this process reads."""
    if name in TASKS:
        raise InputError(f"There is already a task named {name!r}. Choose another name.")
    TASKS[name] = task
    TASK_OUTLINES[name] = task.outline()


def task_for(turns: Iterable[Turn]) -> str:
    """The name of the task that uses the most of what these turns are labelled with."""
    suited = {name for turn in turns for name, task in TASKS.items() if task.suits(turn)}
    return max(TASKS, key=lambda name: (name in suited) * (1 + len(TASKS[name].annotations)))

"""The registry of tasks. A new task is a `Task` and a call to `register_task`."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

from dialsweep.dialogue import Turn
from dialsweep.errors import InputError, suggest
from dialsweep.tasks.acts import Acts
from dialsweep.tasks.csrl import Csrl
from dialsweep.tasks.slu import Slu
from dialsweep.tasks.task import Task

TASKS: dict[str, Task] = {}


def register_task(name: str, task: Task) -> None:
    """Makes `task: NAME` valid in every config that this process reads."""
    if name in TASKS:
        raise InputError(f"There is already a task named {name!r}. Choose another name.")
    TASKS[name] = task


def task_for(turns: Iterable[Turn]) -> str:
    """The name of the task that uses the most of what these turns are labelled with."""
    suited = {name for turn in turns for name, task in TASKS.items() if task.suits(turn)}
    return max(TASKS, key=lambda name: (name in suited) * (1 + len(TASKS[name].annotations)))


def _registered(name: str) -> str:
    if name not in TASKS:
        raise ValueError(f"should be the name of a task. {suggest(name, TASKS)}")
    return name


TaskName = Annotated[str, AfterValidator(_registered)]

register_task("acts", Acts())
register_task("slu", Slu())
register_task("csrl", Csrl())

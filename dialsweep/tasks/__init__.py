"""The tasks. Each is a choice of examples and of heads; a new one is a file and a line here."""

from typing import Literal

from dialsweep.tasks.acts import Acts
from dialsweep.tasks.csrl import Csrl
from dialsweep.tasks.slu import Slu
from dialsweep.tasks.task import Task

TaskName = Literal["acts", "slu", "csrl"]
TASKS: dict[str, Task] = {"acts": Acts(), "slu": Slu(), "csrl": Csrl()}

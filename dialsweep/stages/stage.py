"""What a stage must provide, and the registry of stages."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from dialsweep.core.dialogue import Json
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.prepared import Prepared
from dialsweep.data.sharding import Shards
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.job import Finished, Job, StageContext, Stored, Work
from dialsweep.stages.labeler import Labeler, NeuralLabeler
from dialsweep.storage.files import fingerprint
from dialsweep.storage.location import Location
from dialsweep.training.finetuning import Evaluated, load_model
from dialsweep.training.loop import Notice, Progress

Events = Iterator[Progress | Notice | Evaluated | Finished]

_BUILT_IN = (
    "pretrain",
    "old_domain",
    "finetune",
    "folds",
    "refit",
    "linear",
    "crf",
    "teach",
    "distill",
    "score",
    "measure",
)


class Stage(ABC):
    """One kind of work in a sweep. It says what it needs, stores and costs, and how it runs.

    The plan asks every registered stage for jobs at three moments, and the scheduler runs them
    without knowing any stage by name. A stage that only serves others, as pretraining does, asks
    for none: its jobs are listed under the `needs` of theirs.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise this when the same inputs give another result, so that none stored is reused."""

    @abstractmethod
    def run(self, work: Work) -> Events:
        """Does one job on a worker. It may be cut off and run again at any point.

        A job counts as waiting for a worker until it first yields, so a long one reports progress.
        """

    def at_start(self, context: StageContext) -> list[Job]:
        """Jobs that run beside the search."""
        return []

    def after_choice(self, context: StageContext) -> list[Job]:
        """Jobs that run once there is a winner, and before the test set is read."""
        return []

    def at_end(self, context: StageContext) -> list[Job]:
        """Jobs that run last. Every choice has been made, so they may read the test set."""
        return []

    def seconds(self, load: Workload) -> float:
        """About how long one job takes. `init`, `check`, `--hours` and the time left ask this."""
        return 0.0

    def stored_bytes(self, job: Job) -> float:
        """The most that the job keeps on disk once it is complete."""
        return 0.0

    def shared_folder(self, name: str, storage: str | None) -> Location | None:
        """Where the job's result goes, if other sweeps are to find it. None is the sweep's own."""
        return None

    def find(self, folder: Location) -> Json | None:
        """The output of a shared result, if the folder holds all of it."""
        return None

    def tokenize(self, prepared: Prepared, dialogue_set: DialogueSet) -> Shards:
        """A set in the form that this stage's models read."""
        return prepared.tokenize(dialogue_set)

    def labeler(self, stored: Stored) -> Labeler:
        """Loads the model that one of this stage's jobs made."""
        return NeuralLabeler(load_model(stored.file(stored.weights)))

    def job_name(self, *inputs: Any) -> str:
        """A name that changes with anything in `inputs`, and with the stage's version."""
        return f"{self.name}-{fingerprint([self.version, *inputs])}"


_stages: dict[str, Stage] = {}


def register_stage(stage: Stage) -> None:
    if stage.name in _stages:
        raise ValueError(f"There is already a stage named {stage.name!r}.")
    _stages[stage.name] = stage


def stages() -> dict[str, Stage]:
    """Every stage by its name. The built-in ones register when they are imported."""
    for name in _BUILT_IN:
        importlib.import_module(f"{__package__}.{name}")
    return _stages


def jobs_at(
    moment: Literal["at_start", "after_choice", "at_end"], context: StageContext
) -> list[Job]:
    """The jobs that all the stages ask for at one moment of a sweep."""
    return [job for stage in stages().values() for job in getattr(stage, moment)(context)]

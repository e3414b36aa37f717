"""A job as the driver plans it, and as a worker receives it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from dialsweep.batches.shards import Corpus
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.config.schema import Config
from dialsweep.core.dialogue import Json
from dialsweep.data.folds import Folds
from dialsweep.data.prepared import Prepared
from dialsweep.data.sharding import Shards
from dialsweep.record.model import Run
from dialsweep.settings.recipe import Recipe
from dialsweep.storage.location import Location


@dataclass(frozen=True)
class Job:
    """One node of a sweep's graph: a stage, with all that it needs to run once.

    A stage makes its own jobs. The scheduler starts a job when the jobs that it `needs` are
    complete, and the executor delivers the `shards` that it lists and no others.
    """

    stage: str
    name: str
    """Jobs with the same name have the same result, so a sweep does only one of them."""
    title: str
    """What the job is called on screen."""
    config: Config
    prepared: Prepared
    shards: Mapping[str, Shards] = field(default_factory=dict)
    """The sets that it reads, by what they are to it."""
    needs: Mapping[str, "Job"] = field(default_factory=dict)
    """The jobs whose results it reads, by what they are to it."""
    settings: Json = field(default_factory=dict)
    """Whatever else the stage wants to know when it runs. The record keeps this too."""
    role: Literal["model", "baseline", "measurement"] | None = None
    """A model can be exported, and is compared with the baselines. Both have a `name` setting."""
    run: Run | None = None
    """The trial, or the trial on a fresh seed, that this job trains."""

    @property
    def model_title(self) -> str:
        """What the job's model is called on screen."""
        return f"the {self.settings['name']}" if self.role == "model" else self.title


@dataclass(frozen=True)
class StageContext:
    """What a stage knows of a sweep when it is asked for jobs."""

    config: Config
    """The winner's config. Until there is a winner, it is the first trial's."""
    prepare: Callable[[Config], Prepared]
    trial: int | None = None
    """The winner's number."""
    winner: Job | None = None
    """The job of the winner's trial."""
    best_runs: tuple[Job, ...] = ()
    """The best complete runs whose models are kept, with the best first."""
    baselines: Mapping[str, Job] = field(default_factory=dict)
    models: Mapping[str, Job] = field(default_factory=dict)
    """The winner's model and the students, once they are complete."""


class Stored(BaseModel):
    """Where a worker finds the result of a job that it needs."""

    stage: str
    folder: str
    weights: str | None = None
    output: Json = Field(default_factory=dict)

    def file(self, name: str | None) -> Location:
        return Location(self.folder) / str(name)


class Assignment(BaseModel):
    """A job in the form that is sent to a worker, which may be on another machine."""

    stage: str
    name: str
    recipe: Json
    """The worker validates this once it has imported the `plugins`."""
    plugins: list[Any] = Field(default_factory=list)
    base: str
    vocabulary: Vocabulary
    shards: dict[str, str]
    """The key of each of the job's shards."""
    needs: dict[str, Stored]
    settings: Json
    folds: Folds = Folds()
    dev_is_from_train: bool = False
    """Whether the dev set is a part that was held out of the training set."""
    folder: str
    driver_file: str
    """A file that the driver wrote. A worker that cannot see it does not share its storage."""
    resumable: bool = True
    cpu: int
    gpu: float


@dataclass(frozen=True)
class Work:
    """What a stage is given on the worker."""

    assignment: Assignment
    recipe: Recipe
    open_shards: Callable[[str], Corpus]

    @property
    def folder(self) -> Location:
        """Where the job stores its result, and its checkpoints until then."""
        return Location(self.assignment.folder)

    @property
    def base(self) -> Path:
        """The files of the encoder that the job starts from."""
        return Location(self.assignment.base).local_folder()

    @property
    def settings(self) -> Json:
        return self.assignment.settings

    @property
    def needs(self) -> Mapping[str, Stored]:
        return self.assignment.needs

    @property
    def folds(self) -> Folds:
        return self.assignment.folds

    def checkpoint(self, name: str = "checkpoint") -> Location | None:
        """Where a run of this job keeps its state, if the job can resume at all."""
        return self.folder / f"{name}.safetensors" if self.assignment.resumable else None

    def has(self, shards: str) -> bool:
        return shards in self.assignment.shards

    def corpus(self, shards: str) -> Corpus:
        return self.open_shards(self.assignment.shards[shards])


@dataclass(frozen=True)
class Finished:
    """A stage yields this last, once all that it names is safely stored."""

    output: Json = field(default_factory=dict)
    """Goes into the record, so it must hold no dialogue text."""
    files: tuple[str, ...] = ()
    """The files in the job's folder that are kept. All others there are deleted."""
    findings: tuple[str, ...] = ()
    """Sentences for the report and the model card."""

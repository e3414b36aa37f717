"""The work that the driver hands to a worker, and the events that come back."""

import json
from collections.abc import Callable, Iterator
from typing import Literal

import torch
from pydantic import BaseModel, Field

from dialsweep.batches.shards import Corpus
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.dialogue import Json
from dialsweep.location import Location
from dialsweep.training.evaluation import evaluate
from dialsweep.training.finetuning import Evaluated, Inputs, finetune, load_model
from dialsweep.training.hardware import borrowed_torch
from dialsweep.training.loop import Notice, Progress
from dialsweep.training.measuring import finetuning_cost, gpu_memory, pretraining_seconds
from dialsweep.training.pretraining import StoredEncoder, pretrain
from dialsweep.training.recipe import Recipe

TALLIES = "tallies.json"


class Job(BaseModel):
    kind: Literal["finetune", "pretrain", "measure"]
    name: str
    recipe: Recipe
    base: str
    vocabulary: Vocabulary
    shards: dict[str, str]
    """The key of the shards for train, unlabeled, dev and, with pretraining, text."""
    scored: dict[str, str] = Field(default_factory=dict)
    """The shards on which the finished model is scored, by the set's name."""
    pretrained: str | None = None
    folder: str = ""
    witness: str
    """A file that the driver wrote: a worker that cannot see it does not share its storage."""
    cpu: int
    gpu: float


class Event(BaseModel):
    progress: Progress | None = None
    notice: Notice | None = None
    evaluated: Evaluated | None = None
    finished: Json | None = None
    error: str | None = None
    fault: Literal["trial", "memory", "storage"] = "trial"

    @property
    def is_last(self) -> bool:
        return self.finished is not None or self.error is not None


Corpora = Callable[[str], Corpus]


def _event(happened: Progress | Notice | Evaluated) -> Event:
    if isinstance(happened, Progress):
        return Event(progress=happened)
    return Event(notice=happened) if isinstance(happened, Notice) else Event(evaluated=happened)


def _finetune(job: Job, inputs: Inputs, corpora: Corpora) -> Iterator[Event]:
    folder, weights = Location(job.folder), ""
    for happened in finetune(job.recipe, inputs, folder):
        weights = happened.weights if isinstance(happened, Evaluated) else weights
        yield _event(happened)
    tallies = {}
    if job.scored:
        model = load_model(folder / weights)
        tallies = {name: evaluate(model, corpora(key)) for name, key in job.scored.items()}
        content = {"format": 1, "sets": {name: each.to_json() for name, each in tallies.items()}}
        (folder / TALLIES).write(json.dumps(content).encode())
    yield Event(finished={name: each.scores() for name, each in tallies.items()})


def _measure(job: Job, inputs: Inputs, corpora: Corpora) -> Json:
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    finetuning_cost(job.recipe, inputs)
    if "text" in job.shards:
        pretraining_seconds(job.recipe, inputs, corpora(job.shards["text"]))
    return {"gpu_memory": gpu_memory()}


def perform(job: Job, corpora: Corpora) -> Iterator[Event]:
    if Location(job.witness).size() is None:
        raise FileNotFoundError(f"{job.witness} is not there")
    base = Location(job.base).local_folder()
    if not base.is_dir():
        raise FileNotFoundError(f"{base} is not there")
    stored = StoredEncoder(Location(job.pretrained)) if job.pretrained else None
    with borrowed_torch(job.recipe.threads):
        if job.kind == "pretrain":
            assert stored
            text = corpora(job.shards["text"])
            yield from map(_event, pretrain(job.recipe, base, job.vocabulary, text, stored))
            yield Event(finished={"seconds": stored.seconds()})
            return
        train, unlabeled, dev = (corpora(job.shards[key]) for key in ("train", "unlabeled", "dev"))
        inputs = Inputs(base, job.vocabulary, train, unlabeled, dev, stored)
        if job.kind == "measure":
            yield Event(finished=_measure(job, inputs, corpora))
        else:
            yield from _finetune(job, inputs, corpora)

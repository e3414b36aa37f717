"""The stage that adapts an encoder to the text. Every run that needs it shares the result."""

import math
from typing import TYPE_CHECKING

from dialsweep.core.dialogue import Json
from dialsweep.data.prepared import Prepared
from dialsweep.stages import costs
from dialsweep.stages.job import Finished, Job, Work
from dialsweep.stages.stage import Events, Stage, register_stage
from dialsweep.storage.location import Location
from dialsweep.training import pretraining
from dialsweep.training.pretraining import StoredEncoder

if TYPE_CHECKING:
    from dialsweep.config.schema import Config

KEYS = (
    "pretrain.",
    *(f"model.{key}" for key in ("encoder", "init", "layers", "max_length", "precision")),
)
"""The keys that shape a pretraining begin with one of these."""


class Pretrain(Stage):
    name = "pretrain"
    version = pretraining.VERSION

    def job(self, config: "Config", prepared: Prepared) -> Job:
        key = prepared.pretraining
        assert key
        shards = {"text": prepared.shards["text"]}
        return Job(self.name, key, f"pretraining {key[:6]}", config, prepared, shards)

    def run(self, work: Work) -> Events:
        stored, vocabulary = StoredEncoder(work.folder), work.assignment.vocabulary
        text = work.corpus("text")
        yield from pretraining.pretrain(work.recipe, work.base, vocabulary, text, stored)
        yield Finished({"seconds": stored.seconds()})

    def shared_folder(self, name: str, storage: str | None) -> Location:
        return StoredEncoder.under(storage, name).folder

    def find(self, folder: Location) -> Json | None:
        seconds = StoredEncoder(folder).seconds()
        return None if seconds is None else {"seconds": seconds}

    def effort(self, job: Job) -> float:
        settings, counts, base = job.config.pretrain, job.shards["text"].counts, job.prepared.base
        windows = max(counts["dialogues"], counts["tokens"] / job.config.model.max_length)
        epochs = min(settings.epochs, settings.max_steps / math.ceil(windows / settings.batch_size))
        softmax = settings.mask_rate * base.width * base.vocabulary.size
        each = costs.token_effort(job.config, job.prepared) + softmax
        return costs.BACKWARD * epochs * counts["tokens"] * each

    def stored_bytes(self, job: Job) -> float:
        return costs.model_bytes(job.config, job.prepared)


register_stage(PRETRAIN := Pretrain())

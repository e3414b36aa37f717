"""The stage that adapts an encoder to the text. Every run that needs it shares the result."""

import math

from dialsweep.config.schema import Config
from dialsweep.core.dialogue import Json
from dialsweep.data.prepared import Prepared
from dialsweep.stages.costs.disk import model_bytes
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.job import Finished, Job, Work
from dialsweep.stages.stage import Events, Stage, register_stage
from dialsweep.storage.location import Location
from dialsweep.training import pretraining
from dialsweep.training.pretraining import StoredEncoder

KEYS = (
    "pretrain.",
    *(f"model.{key}" for key in ("encoder", "init", "layers", "max_length", "precision")),
)
"""The keys that shape a pretraining begin with one of these."""


def _windows(load: Workload) -> float:
    """How many rows the text is cut into. A row holds whole turns, so it is seldom full."""
    text = load.sets["text"]
    return max(text.dialogues, 1.3 * text.tokens / load.recipe.model.max_length)


class Pretrain(Stage):
    name = "pretrain"
    version = pretraining.VERSION

    def job(self, config: Config, prepared: Prepared) -> Job:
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

    def seconds(self, load: Workload) -> float:
        return self.steps(load) * self.step_seconds(load)

    def steps(self, load: Workload) -> int:
        settings = load.recipe.pretrain
        one_pass = math.ceil(_windows(load) / settings.batch_size)
        return min(settings.epochs * one_pass, settings.max_steps)

    def step_seconds(self, load: Workload) -> float:
        """The objectives that predict tokens share a pass, and any other has one of its own."""
        settings, text = load.recipe.pretrain, load.sets["text"]
        objectives = settings.objectives.enabled().values()
        tokens = text.tokens * min(1, settings.batch_size / _windows(load))
        passes = 1 + sum(not each.predicts_tokens for each in objectives)
        softmax = sum(load.softmax(each, settings.mask_rate * tokens, text) for each in objectives)
        return 3 * passes * load.forward(tokens) + softmax + load.update(load.encoder.weights)

    def stored_bytes(self, job: Job) -> float:
        return model_bytes(job.config, job.prepared)


register_stage(PRETRAIN := Pretrain())

"""The stage that trains one config on the task. Trials and their fresh seeds are its jobs."""

from collections.abc import Mapping
from typing import Any

from dialsweep.config.schema import Config
from dialsweep.data.prepared import Prepared
from dialsweep.data.sharding import Shards
from dialsweep.settings.registry import LossSettings
from dialsweep.stages.costs.disk import model_bytes
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.job import Finished, Job, Work
from dialsweep.stages.pretrain import PRETRAIN
from dialsweep.stages.stage import Events, Stage, register_stage
from dialsweep.stages.tallies import SCORED, save_tallies, scored_sets
from dialsweep.storage.location import Location
from dialsweep.training.evaluation import evaluate
from dialsweep.training.finetuning import Evaluated, Inputs, finetune, load_model
from dialsweep.training.pretraining import StoredEncoder


def training_shards(config: Config, prepared: Prepared) -> dict[str, Shards]:
    """The sets that fine-tuning reads. The unlabelled set may be large, so a loss must ask."""
    keys = ["train", "dev", "target"]
    if any(each.reads_unlabeled for each in config.train.losses.enabled().values()):
        keys.append("unlabeled")
    return {key: prepared.shards[key] for key in keys if key in prepared.shards}


def training_needs(config: Config, prepared: Prepared) -> dict[str, Job]:
    return {"pretraining": PRETRAIN.job(config, prepared)} if prepared.pretraining else {}


def training_key(config: Config, prepared: Prepared) -> list[Any]:
    """All that decides a fine-tuned model. It has no path in it, so a sweep can be moved."""
    keys = {"task", "seed", "metric", "choose_by", "model", "train"}
    settings = config.model_dump(mode="json", include=keys)
    del settings["model"]["encoder"]
    return [
        settings,
        [config.data.max_train_dialogues, config.data.max_unlabeled_dialogues],
        {key: each.key for key, each in training_shards(config, prepared).items()},
        {name: type(each).version for name, each in config.train.losses.enabled().items()},
        [prepared.base.fingerprint, prepared.pretraining, Finetune.version],
    ]


def inputs_of(work: Work) -> Inputs:
    keys = ("unlabeled", "target")
    unlabeled, target = (work.corpus(key) if work.has(key) else None for key in keys)
    train, dev, need = work.corpus("train"), work.corpus("dev"), work.needs.get("pretraining")
    pretrained = StoredEncoder(Location(need.folder)) if need else None
    vocabulary = work.assignment.vocabulary
    return Inputs(work.base, vocabulary, train, unlabeled or train, dev, pretrained, target)


class Finetune(Stage):
    name = "finetune"

    def job(
        self,
        config: Config,
        prepared: Prepared,
        title: str,
        scored: Mapping[str, Shards] | None = None,
    ) -> Job:
        """The finished model is scored on the `scored` sets, which are given by name."""
        shards = training_shards(config, prepared)
        shards |= {SCORED + name: each for name, each in (scored or {}).items()}
        name = self.job_name(training_key(config, prepared), list(scored or ()))
        return Job(
            self.name, name, title, config, prepared, shards, training_needs(config, prepared)
        )

    def run(self, work: Work) -> Events:
        return self.train(work, {})

    def train(self, work: Work, extra_losses: Mapping[str, LossSettings]) -> Events:
        options = work.recipe, inputs_of(work), work.folder
        resumable, weights = work.assignment.resumable, ""
        for event in finetune(*options, resumable=resumable, extra_losses=extra_losses):
            weights = event.weights if isinstance(event, Evaluated) else weights
            yield event
        if sets := scored_sets(work):
            model = load_model(work.folder / weights)
            tallies = {name: evaluate(model, corpus) for name, corpus in sets.items()}
            scores = {name: each.scores() for name, each in tallies.items()}
            yield Finished({"tests": scores}, (save_tallies(work.folder, tallies),))
        else:
            yield Finished()

    def seconds(self, load: Workload) -> float:
        scored = (size for key, size in load.sets.items() if key.startswith(SCORED))
        return load.finetuning() + load.reading(scored)

    def stored_bytes(self, job: Job) -> float:
        return model_bytes(job.config, job.prepared)


register_stage(FINETUNE := Finetune())

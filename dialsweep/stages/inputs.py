"""What a job that fine-tunes reads, on the driver's side and on the worker's."""

from collections.abc import Mapping
from typing import Any

from dialsweep.config.schema import Config
from dialsweep.data.prepared import Prepared
from dialsweep.data.sharding import Shards
from dialsweep.stages.job import Work
from dialsweep.storage.location import Location
from dialsweep.training.finetuning import Inputs, load_model
from dialsweep.training.pretraining import StoredEncoder

MODEL = "model.safetensors"
"""The file of a job that keeps its last weights."""

FINETUNING_VERSION = 2
"""Raise this when the same inputs are fine-tuned into another model, in any stage."""


def training_shards(config: Config, prepared: Prepared) -> dict[str, Shards]:
    """The sets that fine-tuning reads. The unlabelled set may be large, so a loss must ask."""
    losses = (config.adapt if config.adapt.enabled else config.train).losses
    keys = ["train", "dev", "target", *["unlabeled"] * losses.reads_unlabeled]
    return {key: prepared.shards[key] for key in keys if key in prepared.shards}


def training_key(config: Config, prepared: Prepared, shards: Mapping[str, Shards]) -> list[Any]:
    """All that decides a fine-tuned model. It has no path in it, so a sweep can be moved."""
    keys = {"task", "seed", "metric", "choose_by", "folds", "refit", "model", "train", "adapt"}
    settings = config.model_dump(mode="json", include=keys)
    del settings["model"]["encoder"]
    return [
        settings,
        [config.data.max_train_dialogues, config.data.max_unlabeled_dialogues],
        {key: each.key for key, each in shards.items()},
        {name: type(each).version for name, each in config.losses.items()},
        [prepared.base.fingerprint, prepared.pretraining, FINETUNING_VERSION],
    ]


def inputs_of(work: Work) -> Inputs:
    train, needs = work.corpus("train"), work.needs
    dev, unlabeled, target = (
        work.corpus(key) if work.has(key) else None for key in ("dev", "unlabeled", "target")
    )
    pretrained, start = needs.get("pretraining"), needs.get("old domain")
    return Inputs(
        work.base,
        work.assignment.vocabulary,
        train,
        unlabeled or train,
        dev or train,
        StoredEncoder(Location(pretrained.folder)) if pretrained else None,
        target,
        load_model(Location(str(Location(start.folder).local_folder() / MODEL))) if start else None,
    )

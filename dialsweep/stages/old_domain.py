"""The stage that fine-tunes on the old domain alone. Every run that adapts it shares the result."""

from dialsweep.config.schema import Config
from dialsweep.core.dialogue import Json
from dialsweep.data.prepared import Prepared
from dialsweep.stages.costs.disk import model_bytes
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.inputs import (
    FINETUNING_VERSION,
    MODEL,
    inputs_of,
    training_key,
    training_shards,
)
from dialsweep.stages.job import Finished, Job, Work
from dialsweep.stages.pretrain import PRETRAIN
from dialsweep.stages.stage import Events, Stage, register_stage
from dialsweep.storage.files import cache_folder
from dialsweep.storage.location import Location
from dialsweep.training.finetuning import CHECKPOINT, save_model, train_model
from dialsweep.training.tensors import read_description

_WITHOUT_A_SAY = {
    "adapt": False,
    "metric": "f1",
    "choose_by": "dev",
    "folds": 2,
    "refit": False,
    "model.threshold": 0.5,
    "model.reject": False,
    "model.keep_labels": None,
    "train.evaluations": 1,
    "train.target_share": 0,
}
"""Fixes the keys that do not shape this run, so that trials that differ in them share it."""


def training_needs(config: Config, prepared: Prepared) -> dict[str, Job]:
    """The stored result that a config's own training starts from."""
    if config.adapt.enabled:
        return {"old domain": OLD_DOMAIN.job(config, prepared)}
    return {"pretraining": PRETRAIN.job(config, prepared)} if prepared.pretraining else {}


class OldDomain(Stage):
    """It reads no turn and no label of `data.target`, so every fold may start from it."""

    name = "old_domain"
    version = FINETUNING_VERSION

    def job(self, config: Config, prepared: Prepared) -> Job:
        config = config.with_values(_WITHOUT_A_SAY)
        read = training_shards(config, prepared).items()
        shards = {key: each for key, each in read if key not in ("dev", "target")}
        name = self.job_name(training_key(config, prepared, shards))
        title, needs = f"old-domain run {name[-16:-10]}", training_needs(config, prepared)
        return Job(self.name, name, title, config, prepared, shards, needs)

    def run(self, work: Work) -> Events:
        if self.find(work.folder) is None:
            inputs, checkpoint = inputs_of(work), work.folder / CHECKPOINT
            model, facts = yield from train_model(work.recipe, inputs, checkpoint)
            save_model(model, work.folder / MODEL, seconds=facts["seconds"])
        (work.folder / CHECKPOINT).delete()
        yield Finished(self.find(work.folder) or {})

    def shared_folder(self, name: str, storage: str | None) -> Location:
        return Location(storage or str(cache_folder())) / "encoders" / name

    def find(self, folder: Location) -> Json | None:
        description = read_description(folder / MODEL)
        return description and {"seconds": description["seconds"]}

    def seconds(self, load: Workload) -> float:
        return load.training()

    def stored_bytes(self, job: Job) -> float:
        return model_bytes(job.config, job.prepared)


register_stage(OLD_DOMAIN := OldDomain())

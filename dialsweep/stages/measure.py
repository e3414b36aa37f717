"""The stage that finds how much of a GPU a config takes, so that trials can share one."""

from typing import TYPE_CHECKING

import torch

from dialsweep.data.prepared import Prepared
from dialsweep.stages.finetune import inputs_of, training_key, training_shards
from dialsweep.stages.job import Finished, Job, Work
from dialsweep.stages.stage import Events, Stage, register_stage
from dialsweep.training.hardware import best_device
from dialsweep.training.measuring import finetuning_cost, gpu_memory, pretraining_seconds

if TYPE_CHECKING:
    from dialsweep.config.schema import Config


class Measure(Stage):
    name = "measure"

    def job(self, config: "Config", prepared: Prepared) -> Job:
        shards = training_shards(config, prepared)
        shards |= {"text": prepared.shards["text"]} if prepared.pretraining else {}
        name = self.job_name(training_key(config, prepared))
        return Job(self.name, name, "measuring the largest config", config, prepared, shards)

    def run(self, work: Work) -> Events:
        if best_device().type == "cuda":
            torch.cuda.reset_peak_memory_stats()
            finetuning_cost(work.recipe, inputs := inputs_of(work))
            if work.has("text"):
                pretraining_seconds(work.recipe, inputs, work.corpus("text"))
        yield Finished({"gpu_memory": gpu_memory()})


register_stage(MEASURE := Measure())

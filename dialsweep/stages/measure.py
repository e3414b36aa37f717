"""The stage that finds how much of a GPU a config takes, so that trials can share one."""

import torch

from dialsweep.config.schema import Config
from dialsweep.data.prepared import Prepared
from dialsweep.stages.inputs import inputs_of, training_key, training_shards
from dialsweep.stages.job import Finished, Job, Work
from dialsweep.stages.stage import Events, Stage, register_stage
from dialsweep.training.hardware import best_device
from dialsweep.training.measuring import gpu_memory, take_steps


class Measure(Stage):
    name = "measure"

    def job(self, config: Config, prepared: Prepared) -> Job:
        shards = training_shards(config, prepared)
        shards |= {"text": prepared.shards["text"]} if prepared.pretraining else {}
        name = self.job_name(training_key(config, prepared, shards))
        return Job(self.name, name, "measuring the largest config", config, prepared, shards)

    def run(self, work: Work) -> Events:
        if best_device().type == "cuda":
            torch.cuda.reset_peak_memory_stats()
            text = work.corpus("text") if work.has("text") else None
            take_steps(work.recipe, inputs_of(work), text)
        yield Finished({"gpu_memory": gpu_memory()})


register_stage(MEASURE := Measure())

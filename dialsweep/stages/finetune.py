"""The stage that trains one config on the task. Trials and their fresh seeds are its jobs."""

from collections.abc import Mapping
from dataclasses import replace

from dialsweep.config.schema import Config
from dialsweep.data.prepared import Prepared
from dialsweep.data.sharding import Shards
from dialsweep.settings.registry import LossSettings
from dialsweep.stages.costs.disk import model_bytes
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.inputs import FINETUNING_VERSION, inputs_of, training_key, training_shards
from dialsweep.stages.job import Finished, Job, Work
from dialsweep.stages.old_domain import training_needs
from dialsweep.stages.stage import Events, Stage, register_stage
from dialsweep.stages.tallies import SCORED, scored, scored_sets, scored_sizes
from dialsweep.training.evaluation import predict
from dialsweep.training.finetuning import Evaluated, finetune, load_model


class Finetune(Stage):
    """Keeps the model of the best evaluation on dev."""

    name = "finetune"
    version = FINETUNING_VERSION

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
        name = self.job_name(training_key(config, prepared, shards))
        return Job(
            self.name, name, title, config, prepared, shards, training_needs(config, prepared)
        )

    def run(self, work: Work) -> Events:
        return self.train(work, {})

    def train(self, work: Work, extra_losses: Mapping[str, LossSettings]) -> Events:
        options = work.recipe, inputs_of(work), work.folder
        resumable, weights = work.assignment.resumable, None
        for event in finetune(*options, resumable=resumable, extra_losses=extra_losses):
            weights = event.weights if isinstance(event, Evaluated) else weights
            yield event
        sets, refits = scored_sets(work), work.recipe.refit
        if not (sets or refits):
            yield Finished()
            return
        model, files, output = load_model(work.folder / str(weights)), [], {}
        if refits:  # its threshold may have been chosen on these turns, so they are scored without
            held_out = predict(model, work.corpus("dev")).at(work.recipe.model.first_threshold)
            files.append(held_out.save(work.folder))
            output["jackknife"] = held_out.tally().jackknife(work.recipe.metric)
        tallies = {name: predict(model, each).tally() for name, each in sets.items()}
        finished = scored(work, tallies, files)
        yield replace(finished, output=finished.output | output)

    def seconds(self, load: Workload) -> float:
        return load.finetuning() + load.reading(scored_sizes(load))

    def stored_bytes(self, job: Job) -> float:
        return model_bytes(job.config, job.prepared)


register_stage(FINETUNE := Finetune())

"""The stage that trains the winner once more, on every label. Its model is the one to export."""

from collections.abc import Generator
from dataclasses import replace

from dialsweep.batches.shards import Corpus
from dialsweep.core.dialogue import Json
from dialsweep.settings.distill import WINNER
from dialsweep.settings.recipe import Recipe
from dialsweep.stages.calibration import fit_calibration
from dialsweep.stages.costs.disk import model_bytes
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.folds import as_part, trial_stage
from dialsweep.stages.inputs import (
    FINETUNING_VERSION,
    MODEL,
    inputs_of,
    training_key,
    training_shards,
)
from dialsweep.stages.job import Finished, Job, StageContext, Work
from dialsweep.stages.old_domain import training_needs
from dialsweep.stages.stage import Events, Stage, register_stage
from dialsweep.storage.location import Location
from dialsweep.tasks.model import Model
from dialsweep.training.finetuning import Evaluated, Inputs, save_model, train_model
from dialsweep.training.loop import Notice, Progress
from dialsweep.training.predictions import Predictions
from dialsweep.training.tensors import load_tensors, load_weights, read_description, save_tensors

_MEAN = "mean.safetensors"


def with_dev(work: Work, train: Corpus, target: Corpus | None) -> tuple[Corpus, Corpus | None]:
    """The old and the new domain's labelled sets, with dev added to that of its own domain."""
    if work.recipe.choose_by == "target":  # the target set stands in for dev
        return train, target
    dev = work.corpus("dev")
    if work.assignment.dev_is_from_train or work.recipe.choose_by == "unlabeled":
        return train + dev, target
    return train, target + dev if target else dev


def every_label(work: Work) -> Inputs:
    inputs = inputs_of(work)
    train, target = with_dev(work, inputs.train, inputs.target)
    return replace(inputs, train=train, target=target)


def _runs(recipe: Recipe) -> int:
    return recipe.adapt.averaged_runs if recipe.adapt.enabled else 1


def _averaged(work: Work) -> Generator[Progress | Notice, None, tuple[Model, Json]]:
    """Runs that adapt one model stay so close to it that their weights can be averaged."""
    recipe, inputs, file = work.recipe, every_label(work), work.folder / _MEAN
    history = (read_description(file) or {}).get("runs", [])
    for done in range(len(history), runs := _runs(recipe)):
        seeded = recipe.model_copy(update={"seed": (recipe.seed + done) % 2**31})
        checkpoint = work.checkpoint(f"run-{done}")
        model, facts = yield from as_part(train_model(seeded, inputs, checkpoint), history, runs)
        history.append(facts)
        if done:
            own, (mean, _) = model.weights(), load_tensors(file)
            share = 1 / len(history)
            load_weights(own, {k: mean[k].lerp(each.cpu(), share) for k, each in own.items()})
        if len(history) < runs:
            save_tensors(file, model.weights(), {"runs": history})
            if checkpoint:
                checkpoint.delete()
    return model, facts


class Refit(Stage):
    """No turn is left that this model has not learnt, so it is never scored on its own.

    It takes its threshold, its calibration and its scores from its trial's held-out predictions,
    and keeps a copy of those that may score a model.
    """

    name = "refit"
    version = FINETUNING_VERSION

    def job(self, context: StageContext) -> Job:
        config, prepared = context.config, context.prepare(context.config)
        trial = context.winner or trial_stage(config).job(
            config, prepared, "the run that is scored"
        )
        shards, needs = training_shards(config, prepared), training_needs(config, prepared)
        name = self.job_name(training_key(config, prepared, shards), context.trial)
        settings, title = {"name": WINNER, "trial": context.trial}, "training on every label"
        return Job(
            self.name,
            name,
            title,
            config,
            prepared,
            shards,
            needs | {"trial": trial},
            settings,
            "model",
        )

    def after_choice(self, context: StageContext) -> list[Job]:
        return [self.job(context)] if context.config.is_refitted else []

    def run(self, work: Work) -> Events:
        recipe, (held_out, _) = work.recipe, Predictions.load(Location(work.needs["trial"].folder))
        model, facts = yield from _averaged(work)
        scores = held_out.tally().scores()
        evaluation = {"score": recipe.criterion.score(scores), "scores": scores, **facts}
        fair = held_out.without(work.folds.suggested)
        if recipe.model.threshold == "dev" and model.turn_head:
            model.turn_head.threshold = fair.best_threshold(recipe.metric)
            fair = fair.with_fitted_thresholds(recipe.metric)
        model.calibration = fit_calibration(fair.outcomes())
        save_model(model, work.folder / MODEL)
        tally = fair.tally()
        yield Evaluated([evaluation], MODEL, tally.by_label())
        yield Finished({"scores": tally.scores() if fair.rows else {}}, (fair.save(work.folder),))

    def seconds(self, load: Workload) -> float:
        return _runs(load.recipe) * load.training()

    def stored_bytes(self, job: Job) -> float:
        return min(2, _runs(job.config)) * model_bytes(job.config, job.prepared)


register_stage(REFIT := Refit())

"""The stage that scores a trial by cross-validation, under `choose_by: target`."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from dialsweep.batches.shards import Corpus
from dialsweep.config.schema import Config
from dialsweep.core.dialogue import Json
from dialsweep.core.scoring import Breakdown
from dialsweep.data.folds import Folds
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.finetune import FINETUNE, Finetune
from dialsweep.stages.inputs import inputs_of
from dialsweep.stages.job import Job, Work
from dialsweep.stages.stage import Events, register_stage
from dialsweep.stages.tallies import DEV, scored, scored_sets, scored_sizes
from dialsweep.tasks.model import Model
from dialsweep.training.evaluation import predict
from dialsweep.training.finetuning import Evaluated, train_model
from dialsweep.training.loop import Notice, Progress
from dialsweep.training.predictions import PREDICTIONS, Predictions

_FOLD_STEPS = 1000  # a fold's progress is counted in these, since folds may differ in steps


def split(target: Corpus, folds: Folds, fold: int) -> tuple[Corpus, Corpus]:
    """The dialogues that a fold's model trains on, and those that it is scored on."""
    is_held_out = np.array(folds.of_dialogues) == fold
    return target.only(~is_held_out), target.only(is_held_out)


def as_part(
    run: Generator[Progress | Notice, None, tuple[Model, Json]], history: list[Json], parts: int
) -> Generator[Progress | Notice, None, tuple[Model, Json]]:
    """Counts one model's progress and time as a part of the whole job's, after its `history`."""
    step, seconds = len(history) * _FOLD_STEPS, history[-1]["seconds"] if history else 0.0
    while True:
        try:
            event = next(run)
        except StopIteration as ended:
            model, facts = ended.value
            return model, facts | {
                "step": step + _FOLD_STEPS,
                "seconds": seconds + facts["seconds"],
            }
        if isinstance(event, Progress):
            done = step + _FOLD_STEPS * event.step // event.steps
            event = Progress(done, parts * _FOLD_STEPS, seconds + event.seconds)
        yield event


class CrossValidation(Finetune):
    """Trains one model for each fold, and keeps only its predictions for that fold.

    Each fold is an evaluation, whose score is that of all the folds so far. A fold's model gets
    the other folds as its whole target set, so no label of its own fold can reach it.
    """

    name = "folds"

    def run(self, work: Work) -> Events:
        recipe, inputs, tests = work.recipe, inputs_of(work), scored_sets(work)
        scores_dev = tests.pop(DEV, None) is not None
        parts, held_out = work.folds.count + bool(tests), Predictions([], Breakdown())
        notes: Json = {}
        with suppress(FileNotFoundError, ValueError):
            held_out, notes = Predictions.load(work.folder)
        if history := notes.get("evaluations", []):
            yield Progress(history[-1]["step"], parts * _FOLD_STEPS, history[-1]["seconds"])
            yield Evaluated(list(history), None, held_out.tally().by_label())
        for fold in range(len(history), work.folds.count):
            trained, own = split(work.corpus("target"), work.folds, fold)
            checkpoint = work.checkpoint(f"fold-{fold}")
            run = train_model(recipe, replace(inputs, target=trained), checkpoint)
            model, facts = yield from as_part(run, history, parts)
            held_out += predict(model, own)
            scores = (tally := held_out.tally()).scores()
            score = recipe.criterion.score(scores)
            history.append({"score": score, "scores": scores, "is_fold": True, **facts})
            held_out.save(work.folder, {"evaluations": history})
            if checkpoint:
                checkpoint.delete()
            yield Evaluated(list(history), None, tally.by_label())

        whole = held_out.tally()
        tallies = {DEV: whole} if scores_dev else {}
        if tests:
            run = train_model(recipe, inputs, work.checkpoint())
            model, _ = yield from as_part(run, history, parts)
            tallies |= {name: predict(model, each).tally() for name, each in tests.items()}
        finished = scored(work, tallies, [PREDICTIONS])
        jackknife = whole.jackknife(recipe.metric)
        yield replace(finished, output=finished.output | {"jackknife": jackknife})

    def seconds(self, load: Workload) -> float:
        tests = scored_sizes(load)
        runs = load.recipe.folds + bool(tests)
        return runs * load.training() + load.reading([load.sets["target"], *tests])

    def stored_bytes(self, job: Job) -> float:
        return 300 * job.shards["target"].counts["turns"]


def trial_stage(config: Config) -> Finetune:
    """The stage that scores a config."""
    return FOLDS if config.choose_by == "target" else FINETUNE


register_stage(FOLDS := CrossValidation())

"""Fine-tuning on a task, with evaluations on the dev set."""

import math
import time
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import MappingProxyType

import numpy as np
import torch

from dialsweep.batches.batch import Batch, batches_of, make_batch
from dialsweep.batches.examples import turn_examples
from dialsweep.batches.sampling import sample_dialogues, sampler_for
from dialsweep.batches.shards import Corpus
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.core.dialogue import Json
from dialsweep.encoder.loading import load_transformer
from dialsweep.objectives.objective import FinetuneDraw
from dialsweep.settings.losses import StlSettings
from dialsweep.settings.recipe import HeadWeights, Recipe
from dialsweep.settings.registry import LossSettings
from dialsweep.storage.location import Location
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Head
from dialsweep.training.adapting import discourage_unseen, with_labels
from dialsweep.training.evaluation import evaluate_on_dev
from dialsweep.training.hardware import best_device
from dialsweep.training.loop import PROGRESS_SECONDS, Loop, Notice, Progress
from dialsweep.training.mixing import LabeledBatches
from dialsweep.training.pretraining import StoredEncoder
from dialsweep.training.probing import Probe
from dialsweep.training.tensors import load_tensors, load_weights, read_description, save_tensors
from dialsweep.training.trainer import Trainer, TrainingPlan

CHECKPOINT = "checkpoint.safetensors"
_NO_LOSSES: Mapping[str, LossSettings] = MappingProxyType({})


@dataclass(frozen=True)
class Inputs:
    """The encoder and the tokenized sets that one run reads."""

    base: Path
    vocabulary: Vocabulary
    train: Corpus
    unlabeled: Corpus
    dev: Corpus
    pretrained: StoredEncoder | None = None
    target: Corpus | None = None
    """Labelled turns of the new domain, to train on."""
    start: Model | None = None
    """The model of the old domain, for a run that adapts it."""

    @property
    def labeled(self) -> list[Corpus]:
        """The sets whose labels a model learns."""
        return [self.train, self.target] if self.target else [self.train]


@dataclass(frozen=True)
class Evaluated:
    """Reports that an evaluation is done and stored.

    It carries all of the run's evaluations, so a listener that missed an event loses nothing.
    """

    evaluations: list[Json]
    weights: str | None
    """The file, in the run's folder, with the best evaluation's model. Folds keep no model."""
    labels: Json
    """That model's scores by label."""


def build_model(recipe: Recipe, inputs: Inputs) -> Model:
    """An untrained model for the task, on the base encoder or on its pretrained weights."""
    torch.manual_seed(recipe.seed)
    labels = TASKS[recipe.task].labels(*inputs.labeled).among(recipe.model.keep_labels)
    if inputs.start:
        return with_labels(inputs.start, recipe.model, labels)
    transformer = load_transformer(inputs.base, recipe.model, inputs.vocabulary)
    if inputs.pretrained:
        inputs.pretrained.load_into(transformer)
    model = Model(recipe.task, transformer, recipe.model, labels, inputs.vocabulary)
    return model.to(best_device())


def save_model(model: Model, file: Location, **notes: float) -> None:
    save_tensors(file, model.weights(), model.describe() | notes)


def load_model(file: Location) -> Model:
    """The model that `save_model` stored in that file."""
    weights, description = load_tensors(file)
    model = Model.from_description(description)
    load_weights(model.weights(), weights)
    return model.to(best_device())


def head_factors(weights: HeadWeights, heads: list[Head]) -> dict[str, float]:
    """What each head's loss is multiplied by. A lone head has nothing to be balanced with."""
    if len(heads) == 1:
        return {}
    given = {head: dict(weights).get(head.name, 1.0) for head in heads}
    return {
        head.name: 1.0 if weight == "mean" else weight * head.parts**0.5
        for head, weight in given.items()
    }


def finetuning_trainer(
    recipe: Recipe,
    inputs: Inputs,
    model: Model,
    extra_losses: Mapping[str, LossSettings] = _NO_LOSSES,
) -> Trainer:
    """The trainer of a recipe. `extra_losses` are added to those that the recipe lists."""
    settings, seed = recipe.adapting if inputs.start else recipe.train, recipe.seed
    losses = {"stl": StlSettings(), **settings.losses.enabled(), **extra_losses}
    labeled = LabeledBatches(recipe, settings, model, inputs.train, inputs.target)
    model.encoder.freeze(settings.frozen_layers)
    if not any(each.trains_every_embedding for each in losses.values()):
        tokens = [np.array(inputs.vocabulary.specials), labeled.corpus.unigram[0]]
        if any(each.reads_unlabeled for each in losses.values()):
            tokens.append(inputs.unlabeled.unigram[0])
        token_head = any(each.predicts_tokens for each in losses.values())
        model.encoder.train_only(np.unique(np.concatenate(tokens)), token_head=token_head)

    examples = turn_examples(inputs.unlabeled, model.labels.speakers, labeled=False)
    examples = sample_dialogues(examples, recipe.data.max_unlabeled_dialogues, seed)
    size, in_runs = settings.batch_size, model.framing.shares_context
    unlabeled = sampler_for(inputs.unlabeled, examples, size, seed, "unlabeled", in_runs=in_runs)

    def unlabeled_batch(step: int, part: int, parts: int) -> Batch:
        chosen = unlabeled.at(step)
        share = chosen[part::parts] if len(chosen) >= parts else chosen
        return make_batch(inputs.unlabeled, share, model.framing)

    def draws(step: int) -> list[FinetuneDraw]:
        chosen = labeled.at(step)
        parts = math.ceil(len(chosen) / settings.micro_batch_size)
        return [
            FinetuneDraw(
                seed,
                step,
                part,
                math.inf if inputs.start else step / labeled.epoch_steps,
                make_batch(labeled.corpus, chosen[part::parts], model.framing),
                partial(unlabeled_batch, step, part, parts),
            )
            for part in range(parts)
        ]

    plan = TrainingPlan(
        draws,
        recipe.adapt.steps if inputs.start else settings.epochs * labeled.epoch_steps,
        settings.lr,
        settings.schedule,
        recipe.model.precision,
        warmup=settings.warmup,
        head_lr=settings.head_lr,
        weight_decay=settings.weight_decay,
        term_weights=head_factors(settings.head_weights, model.heads),
    )
    trainer = Trainer(model, losses, plan)
    model.encoder.cache(batches_of(labeled.corpus, labeled.repeated(plan.steps), model.framing, 64))
    return trainer


def _drop_unusable_checkpoint(folder: Location) -> Iterator[Notice]:
    saved = read_description(folder / CHECKPOINT)
    weights = saved and saved["notes"].get("weights")
    if weights and read_description(folder / weights) is None:
        yield Notice(f"{folder / weights} is missing or damaged, so that run starts again.")
        folder.delete()


def _probe(
    recipe: Recipe, inputs: Inputs, model: Model, checkpoint: Location | None, started: float
) -> Generator[Progress, None, int]:
    """Returns how many steps the probe is worth. A checkpoint already holds what it fitted."""
    if inputs.start or not (recipe.train.probe and model.turn_head):
        return 0
    labeled = LabeledBatches(recipe, recipe.train, model, inputs.train, inputs.target)
    probe, reported = Probe(recipe, model, labeled), started
    steps = probe.steps + recipe.train.epochs * labeled.epoch_steps
    resumes = checkpoint is not None and read_description(checkpoint) is not None
    for done in () if resumes else probe.fit():
        if (now := time.monotonic()) > reported + PROGRESS_SECONDS:
            yield Progress(done, steps, (reported := now) - started)
    return probe.steps


def _begin(
    recipe: Recipe,
    inputs: Inputs,
    checkpoint: Location | None,
    extra_losses: Mapping[str, LossSettings],
) -> Generator[Progress | Notice, None, tuple[Model, Loop]]:
    """Sets a run up, at its checkpoint if it has one."""
    started, model = time.monotonic(), build_model(recipe, inputs)
    # The probe comes before the trainer, since a loss may copy the model when it is set up.
    lead = yield from _probe(recipe, inputs, model, checkpoint, started)
    loop = Loop(finetuning_trainer(recipe, inputs, model, extra_losses), checkpoint, started, lead)
    yield from loop.resume()
    yield loop.progress()
    return model, loop


def _end(recipe: Recipe, inputs: Inputs, model: Model) -> None:
    if inputs.start and inputs.target and not recipe.model.keep_labels:
        discourage_unseen(model, inputs.train, inputs.target, recipe.adapt.target_share)


def train_model(
    recipe: Recipe,
    inputs: Inputs,
    checkpoint: Location | None,
    extra_losses: Mapping[str, LossSettings] = _NO_LOSSES,
) -> Generator[Progress | Notice, None, tuple[Model, Json]]:
    """Trains without looking at dev. Returns the last weights, and the steps, time and losses."""
    model, loop = yield from _begin(recipe, inputs, checkpoint, extra_losses)
    yield from loop.train_to(loop.trainer.plan.steps)
    _end(recipe, inputs, model)
    return model, {
        "step": loop.progress().step,
        "seconds": loop.seconds,
        "losses": loop.trainer.losses(),
    }


def finetune(
    recipe: Recipe,
    inputs: Inputs,
    folder: Location,
    *,
    resumable: bool = True,
    extra_losses: Mapping[str, LossSettings] = _NO_LOSSES,
) -> Iterator[Progress | Notice | Evaluated]:
    """Trains, and keeps the best evaluation's model in `folder`.

    An evaluation is yielded only once it is safely stored. Adapting is short, and has only one.
    """
    yield from _drop_unusable_checkpoint(folder)
    checkpoint = folder / CHECKPOINT if resumable else None
    model, loop = yield from _begin(recipe, inputs, checkpoint, extra_losses)
    trainer, history = loop.trainer, loop.notes.setdefault("evaluations", [])
    if history:
        yield Evaluated(**loop.notes)

    last = recipe.evaluations
    for number in range(len(history) + 1, last + 1):
        yield from loop.train_to(math.ceil(trainer.plan.steps * number / last))
        _end(recipe, inputs, model)
        losses = trainer.losses()
        trainer.forget_losses()
        result = evaluate_on_dev(model, inputs.dev, recipe.metric)
        scores = result.scores()
        score = recipe.criterion.score(scores)
        if recipe.criterion.improves(score, (earlier["score"] for earlier in history)):
            loop.notes |= {"weights": f"model-{number}.safetensors", "labels": result.by_label()}
            save_model(model, folder / loop.notes["weights"])
        progress = {"step": trainer.step, "seconds": loop.seconds}
        history.append({"score": score, "scores": scores, "losses": losses, **progress})
        loop.save(final=number == last)
        for name in folder.files().keys() - {CHECKPOINT, loop.notes["weights"]}:
            (folder / name).delete()
        yield Evaluated(list(history), loop.notes["weights"], loop.notes["labels"])

"""The stage that trains a student on the labelled sets and on a teacher's labels for raw turns.

The teacher is the refitted winner or, without one, the mean of the best runs and the baseline. The
student learns its probabilities of turn labels, and the spans that most of it agrees on. It reads
those turns with some tokens masked, which the teacher saw whole.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import InstanceOf

from dialsweep.batches.batch import make_batch
from dialsweep.batches.masking import mask_tokens
from dialsweep.batches.sampling import sampler_for
from dialsweep.batches.shards import Corpus
from dialsweep.config.schema import Config
from dialsweep.core.dialogue import Json
from dialsweep.encoder.packing import to_device
from dialsweep.objectives.objective import FinetuneDraw, Objective
from dialsweep.settings.recipe import Recipe
from dialsweep.settings.registry import LossSettings
from dialsweep.stages.costs.disk import model_bytes
from dialsweep.stages.costs.machine import TYPICAL
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.finetune import FINETUNE
from dialsweep.stages.inputs import MODEL, training_key, training_shards
from dialsweep.stages.job import Finished, Job, StageContext, Work
from dialsweep.stages.labeler import NeuralLabeler, place_of
from dialsweep.stages.old_domain import training_needs
from dialsweep.stages.pseudo_labels import PseudoLabels
from dialsweep.stages.refit import REFIT, every_label
from dialsweep.stages.stage import Events, Stage, register_stage
from dialsweep.stages.teach import TEACH, load_answers
from dialsweep.tasks.acts import TurnHead
from dialsweep.tasks.model import Model
from dialsweep.tasks.tagging import SpanHead
from dialsweep.tasks.task import Term
from dialsweep.training.finetuning import Evaluated, save_model, train_model

_TEACHER = "teacher "  # begins the key of each need that is a member of the teacher
_UNTAUGHT = 10  # a refitted sweep's student does not learn one raw dialogue in so many


class Distillation(Objective):
    settings: "DistillationSettings"

    def __init__(self, settings: "DistillationSettings", model: Model) -> None:
        super().__init__(settings, model)
        recipe, examples = settings.recipe, model.examples(settings.corpus, labeled=False)
        size, in_runs = recipe.train.batch_size, model.framing.shares_context
        self._sampler = sampler_for(
            settings.corpus, examples, size, recipe.seed, "taught", in_runs=in_runs
        )
        self._parts = math.ceil(recipe.train.batch_size / recipe.train.micro_batch_size)

    def terms(self, model: Model, draw: FinetuneDraw) -> list[Term]:
        pseudo_labels = self.settings.pseudo_labels
        chosen = self._sampler.at(draw.step)[draw.part :: self._parts]
        if not len(chosen):
            return []
        batch = make_batch(self.settings.corpus, chosen, model.framing)
        tokens = mask_tokens(batch, self.settings.mask_rate, draw.rng("distill")).tokens
        places, terms = [place_of(row) for row in batch.rows], []
        for head in model.heads:
            if isinstance(head, TurnHead):
                wanted = np.array(
                    [pseudo_labels.probabilities[place] for place in places], np.float32
                )
                terms.append(
                    head.term_against(batch, tokens, to_device(wanted, model.encoder.device))
                )
            elif isinstance(head, SpanHead):
                spans = [pseudo_labels.spans.get((place, head.name), []) for place in places]
                terms.append(head.term_against(batch, tokens, spans))
        return terms


class DistillationSettings(LossSettings):
    objective = Distillation
    title = "distillation"
    explanation = "A student learns the labels that a stronger model gives to raw turns."
    reads_unlabeled = True

    pseudo_labels: InstanceOf[PseudoLabels]
    corpus: InstanceOf[Corpus]
    recipe: InstanceOf[Recipe]
    mask_rate: float


def _changes(new: Json, old: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted keys that turn one config's tree into another's."""
    for key in new if new.get("enabled") is False else old | new:
        if isinstance(value := new.get(key), dict):
            yield from _changes(value, old.get(key) or {}, f"{prefix}{key}.")
        elif value != old.get(key):
            yield prefix + key, value


def _overrides(teacher: Config, winner: Config) -> Json:
    """What an exported config lists for a teacher, so that `train` makes the same one."""
    blocks = ("model", "pretrain", "train", "adapt")
    trees = (config.to_tree() for config in (teacher, winner))
    new, old = ({key: tree.get(key, {"enabled": False}) for key in blocks} for tree in trees)
    limits = {"max_train_dialogues", "max_unlabeled_dialogues"}
    new["data"], old["data"] = (each.data.model_dump(include=limits) for each in (teacher, winner))
    threads = {"threads": teacher.threads} if teacher.threads else {}
    return {"seed": teacher.seed, **threads, **dict(_changes(new, old))}


class Distill(Stage):
    name = "distill"
    version = 4

    def _teachers(self, context: StageContext) -> list[Job]:
        config, listed = context.config, context.config.distill.teachers
        if config.is_refitted:
            return [REFIT.job(context)]
        if isinstance(listed, int):
            if context.best_runs:
                return list(context.best_runs[:listed])
            listed = [{"seed": (config.seed + more) % 2**31} for more in range(listed)]
        configs = enumerate(map(config.with_values, listed), 1)
        return [FINETUNE.job(c, context.prepare(c), f"teacher {number}") for number, c in configs]

    def after_choice(self, context: StageContext) -> list[Job]:
        winner, settings = context.config, context.config.distill
        if not settings.enabled:
            return []
        teachers = self._teachers(context)
        taught = context.prepare(winner).taught(
            settings.max_turns, winner.data.max_unlabeled_dialogues
        )
        linear = context.baselines.get("linear")
        baselines = [linear] if linear and not winner.is_refitted else []
        members = [TEACH.job(each, taught) for each in (*teachers, *baselines)]
        blend = {_TEACHER + each.needs["teacher"].model_title: each for each in members}
        shared = {"trial": context.trial, "mask_rate": settings.mask_rate}
        students = []
        for name, changes in settings.students.items():
            config = winner.with_values(changes)
            prepared = context.prepare(config)
            shards = training_shards(config, prepared) | {"unlabeled": prepared.tokenize(taught)}
            remake = settings.model_dump(mode="json") | {
                "teachers": [_overrides(each.config, winner) for each in teachers],
                "students": {name: changes or {}},
            }
            inputs = training_key(config, prepared, shards), [each.name for each in members]
            students.append(
                Job(
                    self.name,
                    self.job_name(name, *inputs, settings.mask_rate),
                    f"student “{name}”",
                    config,
                    prepared,
                    shards,
                    training_needs(config, prepared) | blend,
                    shared | {"name": name, "changes": changes or {}, "distill": remake},
                    "model",
                )
            )
        # The longest should start first.
        return sorted(students, key=lambda job: -self.seconds(Workload.of(job, TYPICAL)))

    def run(self, work: Work) -> Events:
        needs = {
            k.removeprefix(_TEACHER): v for k, v in work.needs.items() if k.startswith(_TEACHER)
        }
        recipe, corpus = work.recipe, work.corpus("unlabeled")
        pseudo_labels = PseudoLabels.of(map(load_answers, needs.values()), recipe)
        taught = untaught = corpus
        dialogues = np.arange(sum(len(shard.numbers) for shard in corpus.shards))
        if recipe.is_refitted and len(dialogues) >= _UNTAUGHT:
            is_taught = dialogues % _UNTAUGHT > 0
            taught, untaught = corpus.only(is_taught), corpus.only(~is_taught)
        facts = {"recipe": recipe, "mask_rate": work.settings["mask_rate"]}
        losses = {
            self.name: DistillationSettings(pseudo_labels=pseudo_labels, corpus=taught, **facts)
        }
        findings = (f"The students learnt raw turns as labelled by {', '.join(needs)}.",)
        if not recipe.is_refitted:
            for event in FINETUNE.train(work, losses):
                yield replace(event, findings=findings) if isinstance(event, Finished) else event
            return

        # Its teacher has learnt every label, so none of them can score it.
        inputs = every_label(work)
        model, facts = yield from train_model(recipe, inputs, work.checkpoint(), losses)
        save_model(model, work.folder / MODEL)
        answers = NeuralLabeler(model).answers(untaught, model.examples(untaught, labeled=False))
        agreement = pseudo_labels.agreement(answers, model.turn_head)
        yield Evaluated([{"score": agreement, "scores": {}, **facts}], MODEL, {})
        yield Finished({"agreement": agreement}, findings=findings)

    def seconds(self, load: Workload) -> float:
        return (load.training if load.recipe.is_refitted else load.finetuning)(is_student=True)

    def stored_bytes(self, job: Job) -> float:
        return model_bytes(job.config, job.prepared)


register_stage(Distill())

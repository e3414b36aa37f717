"""The stage that trains a student on the labelled set and on a teacher's labels for raw turns.

The teacher is a blend of a sweep's best runs and its baselines. Turn labels are soft: the student
learns the blend's probabilities. Spans are those that most of the blend agrees on. The student
reads its turns with some tokens masked, which the teacher saw whole.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import InstanceOf

from dialsweep.batches.batch import make_batch
from dialsweep.batches.masking import mask_tokens
from dialsweep.batches.sampling import Sampler
from dialsweep.batches.shards import Corpus
from dialsweep.config.schema import Config
from dialsweep.core.dialogue import Json
from dialsweep.core.scoring import Item
from dialsweep.encoder.packing import to_device
from dialsweep.objectives.objective import FinetuneDraw, Objective
from dialsweep.settings.recipe import Recipe
from dialsweep.settings.registry import LossSettings
from dialsweep.stages import blending
from dialsweep.stages.costs.disk import model_bytes
from dialsweep.stages.costs.machine import TYPICAL
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.finetune import FINETUNE, training_key, training_needs, training_shards
from dialsweep.stages.job import Finished, Job, StageContext, Work
from dialsweep.stages.labeler import Answers, Place, place_of
from dialsweep.stages.stage import Events, Stage, register_stage
from dialsweep.stages.teach import TEACH, load_answers
from dialsweep.tasks.acts import TurnHead
from dialsweep.tasks.model import Model
from dialsweep.tasks.tagging import SpanHead
from dialsweep.tasks.task import Term
from dialsweep.training.thresholds import best_threshold

_TEACHER = "teacher "  # begins the key of each need that is a member of the blend


@dataclass(frozen=True)
class PseudoLabels:
    """The blend's labels for the taught turns."""

    corpus: Corpus
    recipe: Recipe
    mask_rate: float
    probabilities: Mapping[Place, blending.Floats]
    spans: Mapping[tuple[Place, str], list[Item]]


class Distillation(Objective):
    settings: "DistillationSettings"

    def __init__(self, settings: "DistillationSettings", model: Model) -> None:
        super().__init__(settings, model)
        recipe = settings.pseudo_labels.recipe
        examples = model.examples(settings.pseudo_labels.corpus, labeled=False)
        self._sampler = Sampler(examples, recipe.train.batch_size, recipe.seed, "taught")
        self._parts = math.ceil(recipe.train.batch_size / recipe.train.micro_batch_size)

    def terms(self, model: Model, draw: FinetuneDraw) -> list[Term]:
        pseudo_labels, chosen = (
            self.settings.pseudo_labels,
            self._sampler.at(draw.step)[draw.part :: self._parts],
        )
        if not len(chosen):
            return []
        batch = make_batch(pseudo_labels.corpus, chosen, model.framing)
        tokens = mask_tokens(batch, pseudo_labels.mask_rate, draw.rng("distill")).tokens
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
    explanation = "A student learns the labels that a blend of the best runs gives to raw turns."
    reads_unlabeled = True

    pseudo_labels: InstanceOf[PseudoLabels]


def _dev_has_a_say(recipe: Recipe) -> bool:
    """A dev set from the old domain would favour whatever fits the old domain."""
    return recipe.choose_by == "dev"


def _blend_turn_labels(
    recipe: Recipe, members: Mapping[str, dict[str, Answers]]
) -> tuple[dict[Place, blending.Floats], str]:
    """The teacher's probabilities for each taught turn, and a sentence about the blend."""
    dev, taught = (
        np.stack([each[key].probabilities for each in members.values()])
        for key in ("dev", "taught")
    )
    first, single = next(iter(members.values())), recipe.model.labels == "single"
    if _dev_has_a_say(recipe):
        gold, weighting = first["gold"].probabilities, "weighted for each label on dev"
        fitted = blending.FittedBlend.fit(dev, gold, single)
        threshold, _ = best_threshold(fitted(dev), gold, single, recipe.metric)
        blend = fitted(taught)
    else:
        blend, threshold = taught.mean(axis=0), blending.THRESHOLD_OF_A_MEAN
        weighting = "in equal parts"
    if not single:
        blend = blending.centred(blend, threshold)
    finding = f"The teacher of turn labels is a blend of {', '.join(members)}, {weighting}."
    return dict(zip(first["taught"].places, blend, strict=True)), finding


def _blend_spans(
    recipe: Recipe, members: Mapping[str, dict[str, Answers]]
) -> tuple[dict[tuple[Place, str], list[Item]], str]:
    dev, taught, gold = (
        [each[key].spans or [] for each in members.values()] for key in ("dev", "taught", "gold")
    )

    def on_dev(weights: blending.Floats) -> float:
        return blending.span_f1(blending.voted_spans(dev, weights), gold[0])

    weights, spans = np.full(len(members), 1 / len(members)), defaultdict(list)
    if _dev_has_a_say(recipe):
        weights = blending.greedy_weights(len(members), on_dev)
    for place, head, item in blending.voted_spans(taught, weights):
        spans[place, head].append(item)
    shares = (
        f"{name} ({share:.0%})" for name, share in zip(members, weights, strict=True) if share
    )
    return spans, f"The teacher of spans is a blend of {', '.join(shares)}."


def _changes(new: Json, old: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted keys that turn one config's tree into another's."""
    for key in new if new.get("enabled") is False else old | new:
        if isinstance(value := new.get(key), dict):
            yield from _changes(value, old.get(key) or {}, f"{prefix}{key}.")
        elif value != old.get(key):
            yield prefix + key, value


def _overrides(teacher: Config, winner: Config) -> Json:
    """What an exported config lists for a teacher, so that `train` makes the same one."""
    blocks = ("model", "pretrain", "train")
    new, old = ({key: config.to_tree()[key] for key in blocks} for config in (teacher, winner))
    limits = {"max_train_dialogues", "max_unlabeled_dialogues"}
    new["data"], old["data"] = (each.data.model_dump(include=limits) for each in (teacher, winner))
    threads = {"threads": teacher.threads} if teacher.threads else {}
    return {"seed": teacher.seed, **threads, **dict(_changes(new, old))}


class Distill(Stage):
    name = "distill"
    version = 2

    def _teachers(self, context: StageContext) -> list[Job]:
        config, listed = context.config, context.config.distill.teachers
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
        members = [TEACH.job(each, taught) for each in (*teachers, *context.baselines.values())]
        blend = {_TEACHER + each.needs["teacher"].title: each for each in members}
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
            inputs = training_key(config, prepared), [each.name for each in members]
            students.append(
                Job(
                    self.name,
                    self.job_name(name, *inputs, settings.mask_rate),
                    f"student {name}",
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
        members = {
            key.removeprefix(_TEACHER): load_answers(stored)
            for key, stored in work.needs.items()
            if key.startswith(_TEACHER)
        }
        taggers = {name: each for name, each in members.items() if each["dev"].spans is not None}
        probabilities: dict[Place, blending.Floats] = {}
        spans: dict[tuple[Place, str], list[Item]] = {}
        findings = []
        if next(iter(members.values()))["dev"].probabilities.size:
            probabilities, finding = _blend_turn_labels(work.recipe, members)
            findings.append(finding)
        if taggers:
            spans, finding = _blend_spans(work.recipe, taggers)
            findings.append(finding)
        corpus, mask_rate = work.corpus("unlabeled"), work.settings["mask_rate"]
        pseudo_labels = PseudoLabels(corpus, work.recipe, mask_rate, probabilities, spans)
        for event in FINETUNE.train(
            work, {self.name: DistillationSettings(pseudo_labels=pseudo_labels)}
        ):
            if isinstance(event, Finished):
                event = Finished(findings=tuple(findings))
            yield event

    def seconds(self, load: Workload) -> float:
        return load.finetuning(is_student=True)

    def stored_bytes(self, job: Job) -> float:
        return model_bytes(job.config, job.prepared)


register_stage(Distill())

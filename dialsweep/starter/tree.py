"""Spells a design as the tree of a space.

With a target set, the search is under `adapt`, so that the trials share a run on the old domain.
The defaults there come from all-MiniLM-L6-v2 with 200 labelled turns.
"""

import math
from collections.abc import Callable
from typing import Any

from dialsweep.config import trees
from dialsweep.config.distributions import BY_ENCODER, OTHER_ENCODERS
from dialsweep.core.dialogue import Json
from dialsweep.settings.distill import DistillSettings
from dialsweep.starter.design import BATCH_SIZE, MIN_EPOCH_STEPS, Design
from dialsweep.starter.encoders import BASE
from dialsweep.tasks import TASKS

MOST_TRIALS = 1000
MOST_TEACHERS = 8
_MOST_LR_AFTER_A_PROBE = 3e-4
_HEAD_LR = 2e-3
_ADAPT_HEAD_LR = 1e-2
"""Labels that the old domain lacks must be learnt in a few steps.

On NLU++'s hotels this gave 76 F1, against 66 at `_HEAD_LR`. On two other shifts it cost 0.4.
"""
_SLOT_WEIGHT = 3  # most tokens are outside every slot, so the mean over tokens is small


def _rounded(lr: float) -> float:
    return float(f"{lr:.1g}")


def _switch(*, on: bool) -> Json:
    return {"choice": [False, True], "default": on}


def _rates(lr: float) -> Json:
    return {"loguniform": [_rounded(lr / 3), _rounded(lr * 2)], "default": lr}


def _frozen_layers(design: Design) -> int:
    return design.encoder.layers // 2 if design.trains_upper_layers or design.starts_ahead else 0


def _usual_rate(design: Design) -> float:
    """An encoder takes a higher rate in a short run, or with its lower half frozen."""
    lr = design.encoder.lr
    if design.adapt_steps or design.trains_upper_layers:
        return _rounded(2 * lr)
    return _rounded(min(2.5 * lr, _MOST_LR_AFTER_A_PROBE) if design.starts_ahead else lr)


def _learning_rate(lr: float, design: Design, spell: Callable[[float], Any] = _rates) -> Any:
    """A small encoder's rate would harm a large one that `--set` put in its place."""
    if lr <= 2 * BASE.lr:
        return spell(lr)
    return {BY_ENCODER: {design.encoder.name: spell(lr), OTHER_ENCODERS: spell(BASE.lr)}}


def _model(design: Design) -> Json:
    facts, encoder = design.facts, design.encoder
    model: Json = {"encoder": encoder.name} | ({"layers": encoder.layers} if encoder.is_cut else {})
    if (max_length := min(facts.max_length, encoder.max_length)) != 128:
        model["max_length"] = max_length
    if design.machine.bf16_gain > 1:
        model["precision"] = "bf16"
    if not design.adapt_steps:
        model["dropout"] = {"choice": [0.1, 0.2], "default": 0.1}
    if not TASKS[facts.task].has_turn_labels:
        return model
    if facts.has_turn_labels:
        model |= {"labels": "single" if facts.is_single else "multi", "pooling": "turn_mean"}
    if facts.has_turn_labels and not facts.is_single:
        model["threshold"] = 0.5 if design.adapt_steps else "dev"
    if design.trains_upper_layers:
        searched = {"choice": [0, 1, 2], "default": 2}
        earlier = searched if design.has_cheap_teachers else 2 * facts.has_context
        return model | {"context": "pooled", "context_turns": earlier}
    turns = 1 if design.adapt_steps else {"choice": [0, 1, 3], "default": 1}
    return model | {"context_turns": turns if facts.has_context else 0}


def _pretrain(design: Design) -> Json:
    """A sentence encoder has more to lose than a masked language model, and so goes slowly.

    Masking random spans, as SBO and PMO do at an α of 0, left slots far worse than no pretraining.
    """
    is_tagged, encoder = design.facts.language != "other", design.encoder
    has_slots = design.facts.has_slots
    alphas = [0.8, 0.5] if has_slots else [0, 0.5, 0.8]
    objectives = {
        "mlm": {"softmax": "corpus"},
        "sbo": {"enabled": _switch(on=has_slots), "softmax": "corpus"},
        **({"pmo": _switch(on=has_slots)} if is_tagged else {}),
    }
    return {
        "enabled": _switch(on=False),
        "epochs": 10,
        "max_steps": design.pretraining_steps,
        "batch_size": BATCH_SIZE,
        "lr": _rounded(encoder.lr * (3 if encoder.is_masked_lm else 0.5)),
        "mask_rate": 0.3,
        "objectives": objectives,
        "noun_phrase_ratio": {"choice": alphas, "default": alphas[0]},
        **({} if is_tagged else {"noun_phrases": "induced"}),
    }


def _losses(design: Design) -> Json:
    """Masks teach a model to do without the old domain's words. An utterance has few to spare."""
    facts, adapts = design.facts, bool(design.adapt_steps)
    mtl = _switch(on=design.has_masks and (adapts or (facts.has_context and facts.has_turn_labels)))
    rate = {"uniform": [0.05, 0.4], "default": 0.15 if adapts else 0.2}
    losses: Json = {"mtl": {"enabled": mtl, "mask_rate": rate}}
    if design.has_cheap_teachers:  # without masks, such a model transfers badly
        losses["mtl"] = {"mask_rate": rate | {"uniform": [0.15, 0.4]}}
    if "DAL" in design.parts:
        losses["dal"] = {
            "enabled": _switch(on=False),
            "teacher_mask_rate": {"uniform": [0, 0.1], "default": 0.05},
            "student_mask_rate": {"uniform": [0.15, 0.5], "default": 0.3},
            **({} if adapts else {"start_after": design.dal_start}),
        }
    if "MLM" in design.parts:
        weight = {"loguniform": [0.01, 0.3], "default": 0.1}
        losses["mlm"] = {"enabled": _switch(on=False), "weight": weight, "softmax": "corpus"}
    return losses


def _train(design: Design) -> Json:
    facts, encoder, is_pooled = design.facts, design.encoder, design.trains_upper_layers
    train: Json = {"epochs": design.epochs, "warmup": 0.1}
    if design.epoch_steps < 2 * MIN_EPOCH_STEPS:  # a longer pass surely fills an epoch
        train["min_epoch_steps"] = min(design.epoch_steps, MIN_EPOCH_STEPS)
    if half := encoder.layers // 2:
        frozen = _frozen_layers(design)
        own = (
            frozen if is_pooled or design.adapt_steps else {"choice": [0, half], "default": frozen}
        )
        for_each = {BY_ENCODER: {encoder.name: own, OTHER_ENCODERS: 0}}
        train["frozen_layers"] = for_each if frozen else own
    if facts.suits_a_probe:
        train["probe"] = True
    if design.adapt_steps or is_pooled or facts.has_slots:
        train["head_lr"] = _HEAD_LR
    if facts.has_turn_labels and facts.has_slots:
        searched = {"intent": {"loguniform": [0.3, 3], "default": 1}}
        train["head_weights"] = {"slot": _SLOT_WEIGHT} if design.adapt_steps else searched
    if design.adapt_steps:
        own_rate = _usual_rate(design) if is_pooled else encoder.lr
        return train | {"lr": _learning_rate(own_rate, design, float)}
    train |= {"lr": _learning_rate(_usual_rate(design), design), "evaluations": design.evaluations}
    return train | {"losses": _losses(design)}


def _adapt(design: Design) -> Json:
    steps, head_lr = design.adapt_steps, _ADAPT_HEAD_LR / (2 if design.facts.has_slots else 1)
    return {
        "lr": _learning_rate(_usual_rate(design), design),
        "head_lr": {"loguniform": [_HEAD_LR, 2 * head_lr], "default": head_lr},
        "steps": {"choice": [steps // 2, 2 * steps // 3, steps, 4 * steps // 3], "default": steps},
        "target_share": {"uniform": [0.3, 0.8], "default": design.target_share},
        **({"averaged_runs": design.averaged_runs} if design.averaged_runs > 1 else {}),
        "losses": _losses(design),
    }


def recipe_tree(design: Design) -> Json:
    """The part of the space that training reads."""
    facts = design.facts
    tree: Json = {"task": facts.task, "metric": "f1"}
    if facts.choose_by != "dev":
        tree["choose_by"] = facts.choose_by
    if design.refits:
        tree |= {"folds": design.folds} if design.folds else {"refit": True}
    sample = design.train_dialogues
    tree |= {"data": {"max_train_dialogues": sample} if sample else {}, "model": _model(design)}
    if "pretraining" in design.parts:
        tree["pretrain"] = _pretrain(design)
    tree["train"] = _train(design)
    return tree | ({"adapt": _adapt(design)} if design.adapt_steps else {})


def _student_epochs(design: Design) -> int:
    """With plenty of the teacher's labels, a student has matched the teacher in half the steps."""
    facts = design.facts
    if design.has_cheap_teachers:  # its steps are cheap too
        return design.epochs
    is_quick = facts.unlabeled.examples >= facts.train.examples and not facts.span_labels
    return math.ceil(design.epochs / 2) if is_quick else design.epochs


def student_overrides(design: Design, name: str) -> Json:
    """They set all that decides the student's cost, so it is the same whichever trial wins."""
    main, epochs = design.encoder, _student_epochs(design)
    values: Json = {"train.lr": _usual_rate(design), "train.frozen_layers": _frozen_layers(design)}
    if name == "small" and (small := design.lineup.small):
        epochs = max(1, round(1.5 * epochs * small.pace / main.pace))
        lr = _rounded(small.lr * (1.5 if small.pace > 1 else 1))
        values = {"model.encoder": small.name, "train.lr": lr, "train.frozen_layers": 0}
        values |= {"model.layers": small.layers} if small.is_cut or main.is_cut else {}
        values |= {"pretrain": False} if "pretraining" in design.parts else {}
    values["train.epochs"] = epochs
    if design.adapt_steps:
        return values | {"adapt": False}
    if design.facts.has_context and design.facts.has_turn_labels:
        values["model.context_turns"] = 2 if design.trains_upper_layers else 1
    return values | {"train.losses": {}}


def _most_trials(design: Design) -> int:
    """The cap on a search, which the time should reach first. A GPU's speed is only a guess."""
    if not (design.facts.can_search and (design.trials > 1 or design.machine.gpus)):
        return 1
    return min(MOST_TRIALS, 10 * design.trials if design.machine.gpus else 2 * design.trials + 4)


def taught_turns(design: Design) -> int:
    """The most unlabelled turns that teachers read: enough for a new batch at every step."""
    epochs = min(student_overrides(design, name)["train.epochs"] for name in design.students)
    raw, examples = design.facts.unlabeled, epochs * design.epoch_steps * BATCH_SIZE
    return 100 * math.ceil(examples * raw.turns / raw.examples / 100)


def _distill(design: Design) -> Json:
    distill: Json = {} if design.refits else {"teachers": min(MOST_TEACHERS, _most_trials(design))}
    if design.facts.unlabeled.turns > min(taught_turns(design), DistillSettings().max_turns):
        distill["max_turns"] = taught_turns(design)
    return distill | {"students": {n: student_overrides(design, n) for n in design.students}}


def _sweep(design: Design, chosen: Json) -> Json:
    """A block that the user has set a key in is not switched off."""
    sweep: Json = {"trials": 1, "max_concurrent": 1}
    if (trials := _most_trials(design)) > 1:
        sweep = {"hours": round(design.hours, 4), "trials": trials}
    if trees.get(chosen, "sweep.trials"):
        sweep = {}
    if not design.stops_early and not trees.get(chosen, "sweep.stopping"):
        sweep["stopping"] = False
    elif design.folds:
        sweep["stopping"] = {"first_rung": 1}
    if not design.confirm and not trees.get(chosen, "sweep.confirm"):
        return sweep | {"confirm": False}
    finalists, seeds = design.confirm or (1, 3)
    return sweep | {"confirm": {"finalists": finalists, "seeds": seeds}}


def starter_tree(design: Design, data: Json, chosen: Json) -> Json:
    """`data` names the sets. `chosen` holds the keys that the user set, which the caller adds."""
    tree = recipe_tree(design)
    tree["data"] = data | tree["data"]
    if design.students:
        tree["distill"] = _distill(design)
    return tree | {"sweep": _sweep(design, chosen)}

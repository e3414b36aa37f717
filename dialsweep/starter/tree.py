"""Spells a sized plan as the tree of a space."""

from collections.abc import Callable
from typing import Any

from dialsweep.config import trees
from dialsweep.config.distributions import BY_ENCODER, OTHER_ENCODERS
from dialsweep.core.dialogue import Json
from dialsweep.settings.distill import DistillSettings
from dialsweep.starter import adapting, portfolio
from dialsweep.starter.encoders import BASE
from dialsweep.starter.portfolio import Candidate, rounded, switch
from dialsweep.starter.sizing import SizedSweep
from dialsweep.tasks import TASKS


def _rates(lr: float) -> Json:
    return {"loguniform": [rounded(lr / 3), rounded(lr * 2)], "default": lr}


def _partner(plan: SizedSweep) -> Candidate | None:
    """The run of the space's second encoder, if it has one."""
    run = plan.pretrained
    return run if run and run.encoder != plan.defaults.encoder else None


def _for_each_encoder(plan: SizedSweep, value: Callable[[Candidate], Any]) -> Any:
    partner, main = _partner(plan), value(plan.defaults)
    if partner is None or value(partner) == main:
        return main
    return {BY_ENCODER: {partner.encoder.name: value(partner), OTHER_ENCODERS: main}}


def _model(plan: SizedSweep) -> Json:
    facts, main, partner = plan.facts, plan.defaults.encoder, _partner(plan)
    model: Json = {"encoder": main.name}
    if partner:
        model["encoder"] = {"choice": [main.name, partner.encoder.name], "default": main.name}
    if main.is_cut:
        model["layers"] = main.layers
    if (max_length := min(facts.max_length, main.max_length)) != 128:
        model["max_length"] = max_length
    if plan.machine.bf16_gain > 1:
        model["precision"] = "bf16"
    model |= TASKS[facts.task].starter_settings(single=facts.is_single)
    if "pooling" in model and not main.is_masked_lm:
        model["pooling"] = "turn_mean"  # a sentence encoder was trained to be read that way
    if "context_turns" in model and (plan.defaults.adapt_steps or not facts.has_context):
        model["context_turns"] = plan.defaults.context
    return model


def _losses(plan: SizedSweep) -> Json:
    best = plan.defaults
    mask_rate = {"uniform": [0.05, 0.4], "default": best.mtl or 0.15}
    losses = {"mtl": {"enabled": switch(on=bool(best.mtl)), "mask_rate": mask_rate}}
    if portfolio.uses_dal(plan.facts):
        losses["dal"] = {
            "enabled": switch(on=False),
            "student_mask_rate": {"uniform": [0.1, 0.5], "default": 0.3},
            "start_after": _for_each_encoder(plan, lambda run: run.dal_start),
        }
    return losses


def _learning_rate(plan: SizedSweep, spell: Callable[[float], Any] = _rates) -> Any:
    """A small encoder's rate would harm a large one that `--set` put in its place.

    Only then, or where the space's two encoders differ in rate, does it go under `by_encoder`.
    """
    rates = {each.encoder.name: each.lr for each in (plan.defaults, _partner(plan)) if each}
    if set(rates.values()) == {plan.defaults.lr} and plan.defaults.lr <= 2 * BASE.lr:
        return spell(plan.defaults.lr)
    return {BY_ENCODER: {k: spell(lr) for k, lr in (rates | {OTHER_ENCODERS: BASE.lr}).items()}}


def _train(plan: SizedSweep) -> Json:
    facts, best = plan.facts, plan.defaults
    train: Json = {"epochs": _for_each_encoder(plan, lambda run: run.epochs), "warmup": 0.1}
    if best.epoch_steps < 2 * portfolio.MIN_EPOCH_STEPS:  # a longer pass surely fills an epoch
        train["min_epoch_steps"] = min(best.epoch_steps, portfolio.MIN_EPOCH_STEPS)
    if half := best.encoder.layers // 2:
        own = half if best.adapt_steps else {"choice": [0, half], "default": best.frozen_layers}
        for_each = {BY_ENCODER: {best.encoder.name: own, OTHER_ENCODERS: 0}}
        train["frozen_layers"] = for_each if _partner(plan) or best.frozen_layers else own
    if facts.suits_a_probe:
        train["probe"] = True
    if best.adapt_steps:
        return train | {"lr": _learning_rate(plan, float)}
    train |= {"lr": _learning_rate(plan), "evaluations": plan.evaluations}
    if len(heads := TASKS[facts.task].outline().heads) > 1:
        train["head_weights"] = {heads[0]: {"loguniform": [0.3, 3], "default": 1}}
    return train | {"losses": _losses(plan)}


def _starting_point(run: Candidate, best: Candidate) -> Json:
    """The keys in which a run differs from the defaults. A loss's rate implies that it is on."""
    usual = best.searched_values()
    if run.encoder != best.encoder:  # the space freezes no layer of a second encoder
        usual["train.frozen_layers"] = 0
    changed = {k: value for k, value in run.searched_values().items() if usual.get(k) != value}
    return {k: v for k, v in changed.items() if not (k.startswith("train.losses.") and v is True)}


def _student(plan: SizedSweep, run: Candidate) -> Json:
    """It sets all that decides its cost, so it takes the same time whichever trial wins."""
    best, values = plan.defaults, dict[str, Any]()
    if names_encoder := run.encoder != best.encoder or _partner(plan):
        values |= {"model.encoder": run.encoder.name, "train.epochs": run.epochs}
    if names_encoder or run.frozen_layers:
        values |= {"train.lr": run.lr, "train.frozen_layers": run.frozen_layers}
    if run.epochs != best.epochs:
        values["train.epochs"] = run.epochs
    if run.encoder.is_cut or best.encoder.is_cut:
        values["model.layers"] = run.encoder.layers
    if run.context and not best.adapt_steps:
        values["model.context_turns"] = run.context
    if run.is_pretrained and plan.pretrained:  # the same keys, so that the encoder is shared
        values["pretrain"] = {"enabled": True} | plan.pretraining
    elif plan.pretrained and "model.encoder" in values:
        values["pretrain"] = False
    return {**values, "adapt": False} if best.adapt_steps else {**values, "train.losses": {}}


def _sweep(plan: SizedSweep, chosen: Json) -> Json:
    """A block that the user has set a key in is not switched off."""
    sweep: Json = {"trials": plan.trials}
    if entries := [_starting_point(each, plan.defaults) for each in plan.listed[1:]]:
        sweep["start_with"] = entries
    if not plan.stops_early and not trees.get(chosen, "sweep.stopping"):
        sweep["stopping"] = False
    if not plan.confirm and not trees.get(chosen, "sweep.confirm"):
        return sweep | {"confirm": False}
    finalists, seeds = plan.confirm or (1, 3)
    return sweep | {"confirm": {"finalists": finalists, "seeds": seeds}}


def starter_tree(plan: SizedSweep, data: Json, chosen: Json) -> Json:
    """`data` names the sets. `chosen` holds the keys that the user set, which the caller adds."""
    facts = plan.facts
    tree: Json = {"task": facts.task, "metric": "f1"}
    if facts.choose_by != "dev":
        tree["choose_by"] = facts.choose_by
    if plan.refits:
        tree |= {"folds": plan.folds} if plan.folds else {"refit": True}
    if plan.train_dialogues:
        data = data | {"max_train_dialogues": plan.train_dialogues}
    tree |= {"data": data, "model": _model(plan)}
    if run := plan.pretrained:
        enabled = switch(on=False)
        if _partner(plan):
            enabled = {BY_ENCODER: {run.encoder.name: True, OTHER_ENCODERS: False}}
        tree["pretrain"] = {"enabled": enabled} | plan.pretraining
    tree["train"] = _train(plan)
    if (best := plan.defaults).adapt_steps:
        tree = trees.with_values(tree, adapting.fixed(best, facts))
        tree["adapt"] = {"lr": _learning_rate(plan)} | adapting.searched(best, facts)
    else:
        tree["model"]["dropout"] = {"choice": [0.1, 0.2], "default": 0.1}
    if students := plan.students:
        listed = {name: _student(plan, each) for name, each in students.items()}
        limit = {} if plan.refits else {"teachers": plan.teachers}
        if facts.unlabeled.turns > min(plan.taught_turns, DistillSettings().max_turns):
            limit["max_turns"] = plan.taught_turns
        tree["distill"] = limit | {"students": listed}
    return tree | {"sweep": _sweep(plan, chosen)}

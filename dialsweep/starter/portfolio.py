"""Our best guess at a config, and the few others that are worth trying before any search."""

import math
from dataclasses import dataclass, replace

from dialsweep.core.dialogue import Json
from dialsweep.starter.encoders import KnownEncoder, Lineup
from dialsweep.starter.facts import Facts

BATCH_SIZE = 16
MIN_EPOCH_STEPS = 50
_LEAST_STEPS = 300
_MOST_LR_AFTER_A_PROBE = 3e-4
_LEAST_PRETRAINING_TOKENS = 50_000  # less text than this teaches an encoder nothing new


@dataclass(frozen=True)
class Candidate:
    """One fine-tuning run, in the few terms in which the runs of a starter space differ."""

    encoder: KnownEncoder
    epochs: int
    epoch_steps: int
    lr: float
    context: int | None
    """How many earlier turns it reads. None stands for all."""
    frozen_layers: int = 0
    mtl: float | None = None
    """The mask rate of MTL, if that loss is on."""
    dal: float | None = None
    """The heavier of DAL's two mask rates, if that loss is on."""
    is_pretrained: bool = False
    adapt_steps: int = 0
    """The steps on the target set that follow. 0 leaves `adapt` off."""

    @property
    def steps(self) -> int:
        return self.epochs * self.epoch_steps

    @property
    def dal_start(self) -> float:
        """The epochs before DAL acts. Pretraining gives the model enough of a start."""
        return 0 if self.is_pretrained else min(1, round(self.epochs / 3, 1))

    def searched_values(self) -> Json:
        values = {
            "model.encoder": self.encoder.name,
            "model.context_turns": self.context,
            "pretrain.enabled": self.is_pretrained,
            "train.lr": self.lr,
            "train.frozen_layers": self.frozen_layers,
            "train.losses.mtl.enabled": bool(self.mtl),
            "train.losses.mtl.mask_rate": self.mtl,
            "train.losses.dal.enabled": bool(self.dal),
            "train.losses.dal.student_mask_rate": self.dal,
        }
        return {key: value for key, value in values.items() if value is not None}

    def pretraining(self, most_steps: int) -> Json:
        """The keys of its `pretrain` block."""
        sizes = {"epochs": 10, "max_steps": most_steps, "batch_size": 32}
        objectives = {"mlm": {"softmax": "corpus"}}
        return sizes | {"lr": rounded(3 * self.lr), "mask_rate": 0.3, "objectives": objectives}


def rounded(lr: float) -> float:
    return float(f"{lr:.1g}")


def switch(*, on: bool) -> Json:
    return {"choice": [False, True], "default": on}


def pass_steps(facts: Facts) -> int:
    return math.ceil(facts.train.examples / BATCH_SIZE)


def starts_ahead(encoder: KnownEncoder, facts: Facts) -> bool:
    """Whether a probe alone learns the labels, so that fine-tuning only has to refine them."""
    return facts.suits_a_probe and not encoder.is_masked_lm


def needed_steps(facts: Facts) -> int:
    """The steps that it takes to learn the labels. A softmax learns faster than sigmoids do."""
    by_labels = facts.labels * (30 if facts.is_single and facts.has_turn_labels else 50)
    return max(_LEAST_STEPS, min(by_labels, 12 * pass_steps(facts)))


def wanted_steps(encoder: KnownEncoder, facts: Facts) -> int:
    """The steps of a run when time is no object: a large set is also read a few times."""
    needed = _LEAST_STEPS if starts_ahead(encoder, facts) else needed_steps(facts)
    return max(needed, (3 if facts.has_context else 4) * pass_steps(facts))


def _run_of(encoder: KnownEncoder, facts: Facts, steps: float, epoch_steps: int) -> Candidate:
    context = int(facts.has_context) if facts.has_turn_labels else None
    epochs = max(1, round(steps * encoder.pace / epoch_steps))
    return Candidate(encoder, epochs, epoch_steps, rounded(encoder.lr), context)


def plain_run(encoder: KnownEncoder, facts: Facts, steps: float) -> Candidate:
    """With fewer steps than one pass takes, it trains on a sample of the set."""
    epoch_steps = max(pass_steps(facts), MIN_EPOCH_STEPS)
    if (own_steps := steps * encoder.pace) < 0.8 * epoch_steps:
        epoch_steps = math.ceil(own_steps)
    return _run_of(encoder, facts, steps, epoch_steps)


def defaults(lineup: Lineup, facts: Facts, steps: float) -> Candidate:
    run = plain_run(lineup.main, facts, steps)
    if starts_ahead(lineup.main, facts):
        lr = rounded(min(2.5 * run.lr, _MOST_LR_AFTER_A_PROBE))
        return replace(run, frozen_layers=lineup.main.layers // 2, lr=lr)
    # Masks teach a model to do without the old domain's words. A lone utterance has few to spare.
    return replace(run, mtl=0.2 if facts.has_context and facts.has_turn_labels else None)


def uses_dal(facts: Facts) -> bool:
    """DAL can ruin a model for the new domain, and only that domain's labels would show it."""
    return facts.has_turn_labels and facts.unlabeled.examples > 0 and facts.choose_by != "unlabeled"


def _pretrained(lineup: Lineup, facts: Facts, best: Candidate) -> list[Candidate]:
    """Strong pretraining and then heavy masks, which gave the best BERT-tiny that we know of."""
    encoder = lineup.partner or lineup.main
    tokens = facts.train.tokens + facts.unlabeled.tokens
    if not (encoder.is_masked_lm and facts.unlabeled.tokens) or tokens < _LEAST_PRETRAINING_TOKENS:
        return []
    run = _run_of(encoder, facts, best.steps / best.encoder.pace, best.epoch_steps)
    mtl, dal = 0.4 if facts.has_turn_labels else None, 0.45 if uses_dal(facts) else None
    return [replace(run, is_pretrained=True, mtl=mtl, dal=dal)]


def portfolio(lineup: Lineup, facts: Facts, best: Candidate) -> list[Candidate]:
    """The first trials after the defaults, with the most promising first."""
    slower = replace(best, lr=rounded(best.lr / 2))
    frozen = replace(best, frozen_layers=best.encoder.layers // 2, lr=rounded(best.lr * 1.5))
    with_dal = [replace(best, mtl=0.3, dal=0.3)] if uses_dal(facts) else []
    pretrained = _pretrained(lineup, facts, best)
    if best.mtl is None:
        unfrozen = replace(best, frozen_layers=0, lr=rounded(best.encoder.lr))
        other_depth = unfrozen if best.frozen_layers else frozen
        return [other_depth, slower, *pretrained, replace(best, mtl=0.1), *with_dal]
    return [
        *pretrained,
        *with_dal,
        replace(frozen, mtl=0.35),
        replace(slower, mtl=None),
        replace(best, context=0, mtl=0.35),
        replace(slower, context=3),
    ]


def students(lineup: Lineup, facts: Facts, trials: list[Candidate]) -> dict[str, Candidate]:
    """They learn from the teacher alone, without MTL or DAL. `trials` starts with the defaults."""
    if not facts.unlabeled.examples:
        return {}
    best = trials[0]
    # With plenty of the teacher's labels, a student has matched the teacher in half the steps.
    is_quick = facts.unlabeled.examples >= facts.train.examples and facts.has_turn_labels
    epochs = math.ceil(best.epochs / 2) if is_quick else best.epochs
    same = replace(best, epochs=epochs, mtl=None)
    if lineup.small is None:
        return {"same": same}
    small = _run_of(lineup.small, facts, 1.5 * same.steps, best.epoch_steps)
    reuses = any(each.is_pretrained and each.encoder == lineup.small for each in trials)
    lr = rounded(1.5 * small.lr) if lineup.small.pace > 1 else small.lr
    return {"same": same, "small": replace(small, lr=lr, is_pretrained=reuses)}

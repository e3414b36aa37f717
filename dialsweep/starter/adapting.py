"""The space for a user who has labels from the new domain, with all of its numbers.

Nothing under `model` or `train` is searched, so all trials adapt one run on the old domain. The
defaults come from all-MiniLM-L6-v2 with 200 labelled turns.
"""

import math
from dataclasses import replace

from dialsweep.core.dialogue import Json
from dialsweep.starter import portfolio
from dialsweep.starter.encoders import KnownEncoder
from dialsweep.starter.facts import Facts
from dialsweep.starter.portfolio import Candidate, rounded

FOLDS = 4
LARGE_TARGET = 1500
CONTEXT_TURNS = 2
LR_FACTOR = 2
"""With its lower half frozen, an encoder takes so many times its usual rate."""
HEAD_LR = 2e-3
ADAPT_HEAD_LR = 1e-2
"""Labels that the old domain lacks must be learnt in a few steps.

On NLU++'s hotels this gave 76 F1, against 66 at `HEAD_LR`. On two other shifts it cost 0.4.
"""
DIALOGUE_STEPS = 400
UTTERANCE_STEPS = 800
ADAPT_STEPS = 120
TARGET_PASSES = 2
TARGET_SHARE = 0.5
MTL_RATE = 0.15


def first_run(encoder: KnownEncoder, facts: Facts, scale: float, least: float = 1) -> Candidate:
    """The defaults. `scale` shortens both stages, down to `least` times their usual steps."""
    usual = DIALOGUE_STEPS if facts.has_context else UTTERANCE_STEPS
    wanted = max(portfolio.pass_steps(facts), portfolio.needed_steps(facts) / 2)
    passes = TARGET_PASSES * facts.new_examples / (TARGET_SHARE * portfolio.BATCH_SIZE)
    adapt_steps = max(least * ADAPT_STEPS * encoder.pace, scale * passes)
    return replace(
        portfolio.plain_run(encoder, facts, max(least * usual, scale * wanted)),
        lr=rounded(LR_FACTOR * encoder.lr),
        context=CONTEXT_TURNS * facts.has_context if facts.has_turn_labels else None,
        frozen_layers=encoder.layers // 2,
        adapt_steps=10 * math.ceil(adapt_steps / 10),
    )


def folds(facts: Facts, *, is_short: bool) -> int:
    """A large target set gives a sure score from fewer folds, and each of them takes longer."""
    is_large = facts.target.examples >= LARGE_TARGET
    return min(facts.folds, FOLDS - is_short - is_large)


def fixed(run: Candidate, facts: Facts) -> Json:
    """The keys that set this space apart, as trial 0 has them."""
    values: Json = {"train.head_lr": HEAD_LR, "adapt.steps": run.adapt_steps}
    if facts.has_turn_labels:
        values |= {"model.context": "pooled", "model.pooling": "turn_mean"}
        values |= {} if facts.is_single else {"model.threshold": 0.5}
    return values | {"adapt.losses.mtl.mask_rate": MTL_RATE}


def searched(run: Candidate, facts: Facts) -> Json:
    """The `adapt` block, apart from its `lr`."""
    steps = run.adapt_steps
    mtl_rate = {"uniform": [0.05, 0.35], "default": MTL_RATE}
    losses = {"mtl": {"enabled": portfolio.switch(on=True), "mask_rate": mtl_rate}}
    if portfolio.uses_dal(facts):
        losses["dal"] = {
            "enabled": portfolio.switch(on=False),
            "teacher_mask_rate": {"uniform": [0, 0.1], "default": 0.05},
            "student_mask_rate": {"uniform": [0.15, 0.5], "default": 0.3},
        }
    return {
        "head_lr": {"loguniform": [HEAD_LR, 2 * ADAPT_HEAD_LR], "default": ADAPT_HEAD_LR},
        "steps": {"choice": [2 * steps // 3, steps, 3 * steps // 2], "default": steps},
        "target_share": {"uniform": [0.3, 0.8], "default": TARGET_SHARE},
        "losses": losses,
    }

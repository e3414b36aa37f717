"""Made-up sweeps, for measuring and testing what the report says of a known truth.

The ledger, the sampler and the early stopping are the real ones. Only training is replaced, by a
function that gives each trial its score.
"""

import math

import numpy as np

from dialsweep.config.distributions import Distribution
from dialsweep.config.trees import with_values
from dialsweep.record.ledger import Ledger
from dialsweep.record.model import LossWords, Record, Run
from dialsweep.search.sampler import proposals
from dialsweep.search.stopping import Asha

LR, SWITCH, RATE = "train.lr", "train.losses.mtl.enabled", "train.losses.mtl.mask_rate"
DIMENSIONS = {
    SWITCH: Distribution("choice", (False, True), default=False),
    "model.pooling": Distribution("choice", ("cls", "turn_mean"), default="cls"),
    "model.context_turns": Distribution("choice", (0, 1, 3), default=1),
    "model.dropout": Distribution("uniform", (0.05, 0.3), default=0.1),
    LR: Distribution("loguniform", (1e-5, 1e-3), default=1e-4),
    RATE: Distribution("uniform", (0.05, 0.4), default=0.15),
}
SPACE = with_values(
    {"task": "acts", "data": {"train": "../a.jsonl", "unlabeled": "../b", "dev": "../c.jsonl"}},
    {k: {each.kind: list(each.values), "default": each.default} for k, each in DIMENSIONS.items()},
)
NOISE = 0.01
"""The standard deviation of one config's score from seed to seed."""
_LEARNING_CURVE = (-0.1, -0.03, -0.002, 0.0)


def _sample(pick):
    params = {}
    for key, dimension in DIMENSIONS.items():
        if key != RATE or params[SWITCH]:
            params[key] = pick(key, dimension)
    return params


def _draw(rng, dimension):
    if dimension.kind == "choice":
        return dimension.values[rng.integers(len(dimension.values))]
    if dimension.kind == "loguniform":
        return math.exp(rng.uniform(*map(math.log, dimension.values)))
    return rng.uniform(*dimension.values)


def train(ledger, run, scores, labels=None, should_stop=lambda scores: False):
    """Adds a run to the ledger, and takes it through its evaluations."""
    ledger.added(run)
    seconds, history = 20 + 7 * (run.trial * 5 % 11), []
    ledger.progressed(run.name, 0, len(scores), 0)
    for step, score in enumerate(scores, 1):
        timing = {"step": step, "seconds": seconds * step / len(scores)}
        history.append({"score": score, "scores": {"f1": score}, "losses": {}, **timing})
        stop = should_stop(scores[:step])
        ledger.evaluated(run.name, history, "model.safetensors", labels or {}, stop=stop)
        if stop:
            return
    ledger.finished(run.name, {})


def sweep(truth, trials, seed=0, search="random", curve=_LEARNING_CURVE, labels=None, **fields):
    """A finished sweep in which a trial scores `truth(params)`, and the seed's noise."""
    words = {"train.losses.mtl": LossWords(title="MTL", explanation="It learns masked turns too.")}
    known = {"name": "made-up", "dev": "dev.jsonl", "dimensions": DIMENSIONS, "losses": words}
    plan = {"search": search, "asked": trials, "evaluations": len(curve), "rungs": (2,)}
    ledger = Ledger(Record(**{"space": SPACE} | known | plan | fields))
    rng, asha = np.random.default_rng(seed), Asha(ledger.record.rungs, 2, ledger.record.criterion)
    for number in range(trials):
        if number == 0:
            params = _sample(lambda _, dimension: dimension.default)
        elif search == "tpe":
            params = next(proposals(ledger.record, seed, _sample, lambda _: True))
        else:
            params = _sample(lambda _, dimension: _draw(rng, dimension))
        score = truth(params) + rng.normal(0, NOISE)
        run, scores = Run(trial=number, params=params, seed=0), [score + each for each in curve]
        train(ledger, run, scores, labels, lambda so_far, n=number: asha.should_stop(n, so_far))
    ledger.closed(None)
    return ledger.record

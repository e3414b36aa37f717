"""The balance of intents and slots in `slu`: python -m benchmarks.heads DIR [--corpus NAME]

Each row trains one config at one `train.head_weights`, and scores its last checkpoint on the dev
set. The rows "alone" show what each head reaches when the other has a weight of 0. DIR keeps the
finished runs.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.runs import TINY, checkpoints, kept, prepare
from dialsweep.core.dialogue import Json
from dialsweep.training.evaluation import evaluate_on_dev
from dialsweep.training.hardware import torch_resources

CORPORA = {
    "nlupp": {
        "data": {"train": "nlupp:banking/0-17", "dev": "nlupp:banking/18-19"},
        "model": {"encoder": TINY},
        "train": {"epochs": 10, "lr": 1e-3},
    },
}
BALANCES = {
    "intents alone": {"slot": 0},
    "slots alone": {"intent": 0},
    "mean": {"intent": "mean"},
    **{f"{weight:g}": {"intent": weight} for weight in (1, 7)},
}


def _scores(corpus: Json, weights: Json, seed: int) -> dict[str, float]:
    model = corpus["model"] | {"pooling": "turn_mean", "threshold": "dev"}
    train = corpus["train"] | {"head_weights": weights, "evaluations": 1}
    recipe, ready = prepare(corpus | {"task": "slu", "seed": seed, "model": model, "train": train})
    inputs = ready.inputs()
    (trained,) = checkpoints(recipe, inputs)
    return evaluate_on_dev(trained, inputs.dev, "f1").scores()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--corpus", choices=CORPORA, default="nlupp")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--rows", nargs="+", choices=BALANCES, default=list(BALANCES))
    given = parser.parse_args()
    print("intent's weight | intent F1 | slot F1 | both")
    for name in given.rows:
        measure = partial(_scores, CORPORA[given.corpus], BALANCES[name])
        with torch_resources(1):
            runs = [
                kept(given.folder / f"{given.corpus}-{name}-{seed}.json", partial(measure, seed))
                for seed in range(given.seeds)
            ]
        columns = ([100 * run[key] for run in runs] for key in ("intent_f1", "slot_f1", "f1"))
        cells = (f"{fmean(each):.1f} ({min(each):.1f} to {max(each):.1f})" for each in columns)
        print(name, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()

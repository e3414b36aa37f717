"""Times an epoch with two earlier turns, joint and pooled, at the same frozen layers.

python -m benchmarks.context TRAIN [--dialogues 60]

Each figure is one core's CPU time over two epochs, halved. Filling the cache is counted.
"""

import argparse
import time

from dialsweep.api.opening import open_space
from dialsweep.data.prepared import Preparer
from dialsweep.training.finetuning import build_model, finetuning_trainer
from dialsweep.training.hardware import torch_resources

EPOCHS = 2


def epoch_seconds(source, dialogues, context, frozen_layers):
    model = {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "pooling": "turn_mean"}
    config = {
        "task": "acts",
        "data": {"train": source, "max_train_dialogues": dialogues},
        "model": model | {"context": context, "context_turns": 2},
        "train": {"epochs": EPOCHS, "frozen_layers": frozen_layers},
    }
    recipe = open_space(config).default
    inputs = Preparer()(recipe, recipe.data).inputs()
    built, started = build_model(recipe, inputs), time.thread_time()
    trainer = finetuning_trainer(recipe, inputs, built)
    while trainer.step < trainer.plan.steps:
        trainer.advance()
    return (time.thread_time() - started) / EPOCHS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("--dialogues", type=int, default=60)
    parser.add_argument("--frozen", type=int, nargs="+", default=[3])
    given = parser.parse_args()
    with torch_resources(1):
        for frozen in given.frozen:
            joint, pooled = (
                epoch_seconds(given.train, given.dialogues, context, frozen)
                for context in ("joint", "pooled")
            )
            print(f"{frozen}: {joint:.1f} s joint, {pooled:.1f} s pooled, {joint / pooled:.2f}x")

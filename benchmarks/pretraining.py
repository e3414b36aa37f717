"""What `softmax: corpus` saves, and the F1 afterwards: python -m benchmarks.pretraining

BERT-tiny is pretrained on GSim's text with each softmax, fine-tuned on the movies and scored on the
restaurants' dev set. The two pretrainings take turns, a step at a time, on one thread.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.release import Release
from benchmarks.steps import ENCODERS, GSIM, machine
from dialsweep.api import open_space
from dialsweep.data.prepared import Preparer
from dialsweep.settings.recipe import Recipe
from dialsweep.storage.location import Location
from dialsweep.training.finetuning import Inputs, finetune
from dialsweep.training.hardware import torch_resources
from dialsweep.training.pretraining import StoredEncoder, pretraining_trainer
from dialsweep.training.tensors import save_tensors

MODEL = {
    "encoder": ENCODERS["tiny"],
    "context_turns": 1,
    "pooling": "turn_mean",
    "threshold": "dev",
}
PRETRAIN = {"batch_size": 32, "lr": 2e-3, "mask_rate": 0.3}
TRAIN = {"epochs": 2, "evaluations": 1, "lr": 6e-4}


def dev_f1(recipe: Recipe, inputs: Inputs, transformer=None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        stored = None
        if transformer is not None:
            stored = StoredEncoder.under(folder, "key")
            save_tensors(stored.weights, dict(transformer.named_parameters()), {"seconds": 0})
        given = recipe, replace(inputs, pretrained=stored), Location(folder) / "run"
        *_, last = finetune(*given, resumable=False)
    return 100 * last.evaluations[-1]["score"]


def measure(seed: int, epochs: int, release: Release | None) -> dict[str, float]:
    settings = PRETRAIN | {"seed": seed, "epochs": epochs}
    keys = {"task": "acts", "seed": seed, "model": MODEL, "train": TRAIN, "pretrain": settings}
    config = open_space(keys | {"data": GSIM}).default
    ready = Preparer()(config, config.data)
    inputs, text = ready.inputs(), ready.shards["text"].open()

    def ours(softmax: str):
        objectives = {"objectives": {"mlm": {"softmax": softmax}}}
        recipe = Recipe(**keys | {"pretrain": settings | objectives})
        return pretraining_trainer(recipe, inputs.base, inputs.vocabulary, text)

    full = release.trainer(keys, replace(inputs, unlabeled=text)) if release else ours("full")
    trainers = {"full": full, "corpus": ours("corpus")}
    seconds = dict.fromkeys(trainers, 0.0)
    for _ in range(full.plan.steps):
        for name, trainer in trainers.items():
            started = time.process_time()
            trainer.advance()
            seconds[name] += time.process_time() - started
    found = {f"{name}, s": each for name, each in seconds.items()}
    found["ratio"] = seconds["full"] / seconds["corpus"]
    found["F1 with none"] = dev_f1(config, inputs)
    for name, trainer in trainers.items():
        encoder = trainer.model["encoder"]
        encoder.settle()
        found[f"F1 with {name}"] = dev_f1(config, inputs, encoder.transformer)
    return found


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--release", type=Path, metavar="FOLDER", help="runs the full softmax")
    given = parser.parse_args(arguments)
    release, rows = given.release and Release(given.release), []
    with torch_resources(1, gpu=False):
        print(machine())
        for seed in given.seeds:
            rows.append(measure(seed, given.epochs, release))
            cells = (f"{name}: {value:.2f}" for name, value in rows[-1].items())
            print(" | ".join([f"seed {seed}", *cells]), flush=True)
    for name in rows[0] if len(rows) > 1 else ():
        values = [row[name] for row in rows]
        print(f"{name}: {fmean(values):.2f} ± {stdev(values):.2f}")


if __name__ == "__main__":
    main()

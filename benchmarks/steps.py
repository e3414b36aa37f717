"""Training steps against the stock loop: python -m benchmarks.steps [--gsim] [ROW...]

Without --gsim it takes synthetic dialogues and random weights, and so needs only training's own
packages and no download. The contenders take turns, a fifth of the batches at a time.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from benchmarks import synthetic
from benchmarks.stock import Sequences, Stock
from dialsweep.batches.batch import Framing
from dialsweep.batches.examples import window_examples
from dialsweep.batches.sampling import Sampler
from dialsweep.training.finetuning import Inputs, build_model, finetuning_trainer
from dialsweep.training.hardware import best_device, borrowed_torch
from dialsweep.training.pretraining import pretraining_trainer
from dialsweep.training.recipe import Recipe

ROUNDS = 5
GSIM = {"train": "gsim:sim-M/train", "unlabeled": "gsim:sim-R/train", "dev": "gsim:sim-R/dev"}
ENCODERS = {
    "tiny": "google/bert_uncased_L-2_H-128_A-2",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "base": "google-bert/bert-base-uncased",
}
# The encoder, the recipe's own keys, and the most batches on a CPU.
ROWS = {
    "stl-tiny": ("tiny", {}, None),
    "stl-minilm": ("minilm", {}, 20),
    "stl-base": ("base", {}, 10),
    "all-losses-tiny": (
        "tiny",
        {"train": {"losses": {"mtl": True, "dal": {"start_after": 0}, "mlm": True}}},
        None,
    ),
    "pretraining-tiny": ("tiny", {"pretrain": {"batch_size": 32}}, None),
}


def _given(shape: str, keys: dict, gsim: bool, folder: Path) -> tuple[Recipe, Inputs]:
    if not gsim:
        return Recipe(task="acts", model={"init": "random"}, **keys), synthetic.inputs(
            folder, shape
        )
    from dialsweep.api import open_space
    from dialsweep.prepare.prepared import Preparer

    tree = {"task": "acts", "data": GSIM, "model": {"encoder": ENCODERS[shape]}, **keys}
    config = open_space(tree).default
    return config, Preparer()(config, config.data).inputs()


def _typical(batches: list[list[int]], sequences: Sequences, count: int) -> list[list[int]]:
    """Evenly spaced in length, in a random order."""
    by_length = sorted(batches, key=lambda each: max(len(sequences.rows[i]) for i in each))
    return [
        by_length[int((n + 0.5) * len(batches) / count)] for n in torch.randperm(count).tolist()
    ]


def _contenders(
    recipe: Recipe, inputs: Inputs, most: int | None
) -> tuple[dict[str, Callable], int]:
    """Each takes a step's number. The padded loop gets the very batches that dialsweep does."""
    model, is_pretraining = build_model(recipe, inputs), recipe.pretrain.enabled
    acts = model.labels.acts
    if is_pretraining:
        corpus, size = inputs.unlabeled, recipe.pretrain.batch_size
        examples, framing = window_examples(corpus, 128), Framing(inputs.vocabulary, 128)
        trainer = pretraining_trainer(recipe, inputs.base, inputs.vocabulary, corpus)
    else:
        corpus, size = inputs.train, recipe.train.batch_size
        examples, framing = model.examples(corpus, labeled=True), model.framing
        trainer = finetuning_trainer(recipe, inputs, model)
    main = Sequences.of(corpus, examples, framing, list(acts))
    raw = Sequences.of(
        inputs.unlabeled, model.examples(inputs.unlabeled, labeled=False), framing, []
    )
    sampler = Sampler(np.arange(len(examples)), size, 0, "text" if is_pretraining else "labeled")
    steps = min(most or len(examples), sampler.steps_per_pass)

    def stock(*, grouped: bool) -> Callable[[int], None]:
        loop = Stock(recipe, inputs, list(acts.values()))
        loop.start(recipe.train.lr, trainer.plan.steps)
        batches = [sampler.at(step).tolist() for step in range(steps)]
        others = raw.epoch(size, grouped=grouped)
        if grouped:
            batches = _typical(main.epoch(size, grouped=True), main, steps)
            others = _typical(others, raw, steps)
        if is_pretraining:
            return lambda step: loop.pretrain(main.collate(batches[step]))
        reads_raw = recipe.train.losses.reads_unlabeled
        return lambda step: loop.finetune(
            main.collate(batches[step]), raw.collate(others[step]) if reads_raw else None
        )

    def ours(step: int) -> None:
        trainer.step = step
        trainer.advance()

    return {
        "padded": stock(grouped=False),
        "grouped": stock(grouped=True),
        "dialsweep": ours,
    }, steps


def _clock() -> float:
    """On one CPU thread, its own time, so that other work on the machine counts for little."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    elif torch.get_num_threads() == 1:
        return time.process_time()
    return time.perf_counter()


def measure(name: str, gsim: bool, limit: int | None) -> str:
    shape, keys, most = ROWS[name]
    with tempfile.TemporaryDirectory() as folder:
        recipe, inputs = _given(shape, keys, gsim, Path(folder))
        most = limit or (most if best_device().type == "cpu" else None)
        contenders, steps = _contenders(recipe, inputs, most)
    seconds = {contender: np.zeros(ROUNDS) for contender in contenders}
    for take_step in contenders.values():
        take_step(0)  # the optimiser allocates its state
    for number, part in enumerate(np.array_split(np.arange(steps), ROUNDS)):
        for contender, take_step in contenders.items():
            started = _clock()
            for step in part.tolist():
                take_step(step)
            seconds[contender][number] = _clock() - started

    def ratio(baseline: str) -> str:
        rounds = seconds[baseline] / seconds["dialsweep"]
        whole = seconds[baseline].sum() / seconds["dialsweep"].sum()
        return f"{whole:.2f}× ({rounds.min():.1f} to {rounds.max():.1f})"

    times = [f"{1000 * each.sum() / steps:.0f}" for each in seconds.values()]
    return " | ".join([name, str(steps), *times, ratio("padded"), ratio("grouped")])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--gsim", action="store_true")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--batches", type=int, help="at most this many a row; 5 or more")
    parser.add_argument("--no-onednn", action="store_true", help="for every contender")
    given = parser.parse_args(arguments)
    torch.backends.mkldnn.enabled = not given.no_onednn
    print("row | batches | padded ms | grouped ms | dialsweep ms | to padded | to grouped")
    with borrowed_torch(given.threads):
        for name in given.rows or ROWS:
            print(measure(name, given.gsim, given.batches), flush=True)


if __name__ == "__main__":
    main()

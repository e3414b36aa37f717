"""The speed of a training step: python -m benchmarks.steps [--real] [ROW...]

It is compared with the stock loop and with a bare matrix product. The contenders take turns, so
that a change in the machine's load reaches all of them alike.

Without --real it takes synthetic dialogues and random weights, and so needs only training's own
packages and no download.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks import synthetic
from benchmarks.stock import Sequences, Stock
from dialsweep.batches.batch import Framing
from dialsweep.batches.examples import window_examples
from dialsweep.batches.sampling import Sampler
from dialsweep.encoder.linear import product
from dialsweep.settings.recipe import Recipe
from dialsweep.training.finetuning import Inputs, build_model, finetuning_trainer
from dialsweep.training.hardware import best_device, compute_type, torch_resources
from dialsweep.training.pretraining import pretraining_trainer
from dialsweep.training.trainer import Trainer

ROUNDS = 10
GSIM = {"train": "gsim:sim-M/train", "unlabeled": "gsim:sim-R/train", "dev": "gsim:sim-R/dev"}
NLUPP = {
    "train": "nlupp:banking/general",
    "unlabeled": "nlupp:hotels/0-9/general",
    "dev": "nlupp:hotels/10-13/general",
}
ENCODERS = {
    "tiny": "google/bert_uncased_L-2_H-128_A-2",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "base": "google-bert/bert-base-uncased",
}
STOCK = ("padded", "grouped")
Step = Callable[[int], object]


@dataclass(frozen=True)
class Row:
    encoder: str
    batches: int
    """How many are timed on a CPU."""
    short: bool = False
    """Whether it reads single utterances (NLU++), and not a turn and the one before it (GSim)."""
    keys: dict = field(default_factory=dict)


_ALL_LOSSES = {"mtl": True, "dal": {"start_after": 0, "guard": False}, "mlm": True}
_PRETRAINING = {"batch_size": 32}
_CORPUS = {"objectives": {"mlm": {"softmax": "corpus"}}}
ROWS = {
    "tiny": Row("tiny", 100),
    "minilm": Row("minilm", 30),
    "minilm-short": Row("minilm", 30, short=True),
    "base": Row("base", 5),
    "base-short": Row("base", 5, short=True),
    "all-losses": Row("tiny", 20, keys={"train": {"losses": _ALL_LOSSES}}),
    "pretraining": Row("tiny", 10, keys={"pretrain": _PRETRAINING}),
    "pretraining-corpus": Row("tiny", 20, keys={"pretrain": _PRETRAINING | _CORPUS}),
}


@dataclass(frozen=True)
class Timing:
    seconds: dict[str, np.ndarray]
    """For each contender, the time of each round."""
    steps: int
    operations: float | None
    """Six a token for each weight of the layers. Only plain supervised rows count them."""
    bare_rate: float
    """The operations a second of a large matrix product."""

    def milliseconds(self, contender: str) -> float:
        return 1000 * self.seconds[contender].sum() / self.steps

    def speedup(self, baseline: str) -> float:
        return self.milliseconds(baseline) / self.milliseconds("dialsweep")

    @property
    def rate(self) -> float | None:
        return self.operations and self.operations / self.seconds["dialsweep"].sum()


def _inputs(row: Row, real: bool, folder: Path) -> Inputs:
    if not real:
        return synthetic.inputs(folder, row.encoder)
    from dialsweep.api import open_space
    from dialsweep.data.prepared import Preparer

    data, model = NLUPP if row.short else GSIM, {"encoder": ENCODERS[row.encoder]}
    config = open_space({"task": "acts", "data": data, "model": model}).default
    return Preparer()(config, config.data).inputs()


def _typical(batches: list[list[int]], sequences: Sequences, count: int) -> list[list[int]]:
    """Evenly spaced in length, in a random order."""
    by_length = sorted(batches, key=lambda each: max(len(sequences.rows[i]) for i in each))
    return [
        by_length[int((n + 0.5) * len(batches) / count)] for n in torch.randperm(count).tolist()
    ]


def _stock(recipe: Recipe, inputs: Inputs, steps: int, *, grouped: bool) -> Step:
    """The padded loop gets the very batches that dialsweep does."""
    model, is_pretraining = build_model(recipe, inputs), recipe.pretrain.enabled
    acts = model.labels.acts
    if is_pretraining:
        corpus, size = inputs.unlabeled, recipe.pretrain.batch_size
        examples, framing = window_examples(corpus, 128), Framing(inputs.vocabulary, 128)
    else:
        corpus, size = inputs.train, recipe.train.batch_size
        examples, framing = model.examples(corpus, labeled=True), model.framing
    main = Sequences.of(corpus, examples, framing, list(acts))
    if grouped:
        batches = _typical(main.epoch(size, grouped=True), main, steps)
    else:
        purpose = "text" if is_pretraining else "labeled"
        sampler = Sampler(np.arange(len(examples)), size, 0, purpose)
        batches = [sampler.at(step).tolist() for step in range(steps)]
    loop = Stock(recipe, inputs, list(acts.values()))
    loop.start(recipe.train.lr, 10 * steps)
    if is_pretraining:
        return lambda step: loop.pretrain(main.collate(batches[step]))
    if not recipe.train.losses.reads_unlabeled:
        return lambda step: loop.finetune(main.collate(batches[step]), None)
    examples = model.examples(inputs.unlabeled, labeled=False)
    raw = Sequences.of(inputs.unlabeled, examples, framing, [])
    others = _typical(raw.epoch(size, grouped=grouped), raw, steps)
    return lambda step: loop.finetune(main.collate(batches[step]), raw.collate(others[step]))


def _advance(trainer: Trainer, step: int) -> None:
    trainer.step = step
    trainer.advance()


def _operations(trainer: Trainer, steps: int) -> float:
    weights = sum(each.numel() for each in trainer.encoder.transformer.bert.encoder.parameters())
    draws = (draw for step in range(steps) for draw in trainer.plan.draws(step))
    return 6.0 * weights * sum(len(draw.labeled.tokens) for draw in draws)


def _timed(work: Callable[..., object], arguments: Sequence) -> float:
    """On one CPU thread it is that thread's own time, so that other programs count for little."""
    on_gpu = best_device().type == "cuda"
    clock = time.perf_counter if on_gpu or torch.get_num_threads() > 1 else time.process_time
    started = clock()
    for each in arguments:
        work(each)
    if on_gpu:
        torch.cuda.synchronize()
    return clock() - started


def _bare_seconds(precision: str) -> float:
    """The time of one operation in a large product, with the faster of torch's two libraries."""
    device = best_device()
    size = 1024 if device.type == "cpu" else 4096
    square = torch.ones(size, size, device=device, dtype=compute_type(device, precision))
    times = []
    for multiply in (torch.mm, product) if device.type == "cpu" else (torch.mm,):
        _timed(partial(multiply, square), [square])
        times.append(_timed(partial(multiply, square), [square] * 3))
    return min(times) / (3 * 2 * size**3)


def measure(
    row: Row,
    *,
    real: bool = False,
    precision: str = "auto",
    batches: int | None = None,
    stock: Sequence[str] = STOCK,
) -> Timing:
    model = {"context_turns": int(not row.short), "pooling": "turn_mean", "precision": precision}
    keys = {
        "task": "acts",
        "model": model | {"init": "pretrained" if real else "random"},
    } | row.keys
    recipe = Recipe(**keys)
    steps = batches or (row.batches if best_device().type == "cpu" else 100)
    with tempfile.TemporaryDirectory() as folder:
        inputs = _inputs(row, real, Path(folder))
        if recipe.pretrain.enabled:
            trainer = pretraining_trainer(recipe, inputs.base, inputs.vocabulary, inputs.unlabeled)
        else:
            trainer = finetuning_trainer(recipe, inputs, build_model(recipe, inputs))
        steps = min(steps, trainer.plan.steps)
        operations = None if row.keys else _operations(trainer, steps)
        contenders = {
            name: _stock(recipe, inputs, steps, grouped=name == "grouped") for name in stock
        }
        contenders["dialsweep"] = partial(_advance, trainer)
    for take_step in contenders.values():
        _timed(take_step, [0])  # the optimiser allocates its state
    seconds, bare = {name: [] for name in contenders}, []
    for part in np.array_split(np.arange(steps), min(ROUNDS, steps)):
        for name, take_step in contenders.items():
            seconds[name].append(_timed(take_step, part.tolist()))
        bare.append(_bare_seconds(precision))
    seconds = {name: np.array(each) for name, each in seconds.items()}
    return Timing(seconds, steps, operations, 1 / np.mean(bare))


def machine() -> str:
    device = best_device()
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    name, level = (
        torch.cpu.get_capabilities().get("cpu_name"),
        torch.backends.cpu.get_cpu_capability(),
    )
    return f"{name} ({level}), threads: {torch.get_num_threads()}, torch {torch.__version__}"


def _cells(timing: Timing, baselines: Sequence[str]) -> list[str]:
    cells = [f"{timing.milliseconds('dialsweep'):.1f}"]
    for name in baselines:
        rounds = timing.seconds[name] / timing.seconds["dialsweep"]
        cells.append(f"{timing.speedup(name):.2f}× ({rounds.min():.1f} to {rounds.max():.1f})")
    if not timing.rate:
        return [*cells, "", ""]
    rates = f"{timing.rate / 1e9:.0f} of {timing.bare_rate / 1e9:.0f}"
    return [*cells, rates, f"{timing.rate / timing.bare_rate:.0%}"]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--real", action="store_true", help="real corpora and encoders")
    parser.add_argument("--stock", nargs="*", choices=STOCK, default=STOCK)
    parser.add_argument("--precision", choices=["auto", "fp32", "bf16"], default="auto")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--batches", type=int, help="how many to time in each row")
    parser.add_argument("--no-onednn", action="store_true", help="for every contender")
    given = parser.parse_args(arguments)
    if unknown := set(given.rows) - ROWS.keys():
        parser.error(f"there is no row {min(unknown)}. The rows are {', '.join(ROWS)}.")
    if given.precision == "bf16" and compute_type(best_device(), "bf16") != torch.bfloat16:
        parser.error("this machine has no native bf16.")
    torch.backends.mkldnn.enabled = not given.no_onednn
    header = ["row", "batches", "ms", *(f"to {name}" for name in given.stock), "GFLOP/s", "share"]
    with torch_resources(given.threads):
        print(f"{machine()}, {compute_type(best_device(), given.precision)}")
        print(" | ".join(header))
        for name in given.rows or ROWS:
            timing = measure(
                ROWS[name],
                real=given.real,
                precision=given.precision,
                batches=given.batches,
                stock=given.stock,
            )
            print(" | ".join([name, str(timing.steps), *_cells(timing, given.stock)]), flush=True)


if __name__ == "__main__":
    main()

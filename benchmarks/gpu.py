"""Checks all that needs a GPU, and prints a table to paste: python -m benchmarks.gpu

It downloads nothing. Without a GPU it runs what it can on the CPU. It exits with 1 if a row failed.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from benchmarks import steps, synthetic
from benchmarks.gpu_checks import CHECKS, Skipped
from dialsweep.settings.recipe import Recipe
from dialsweep.training.finetuning import build_model, finetuning_trainer
from dialsweep.training.hardware import best_device, torch_resources

Check = Callable[[Path], str]
# For each device, the rows of `benchmarks.steps` with their numbers of batches.
STEPS = {
    "cuda": {"tiny": 100, "minilm": 100, "base": 50, "pretraining": 50, "pretraining-corpus": 50},
    "cpu": {"tiny": 3},
}
SHARING = {"cuda": (1, 2, 4, 8), "cpu": (1, 2)}
SHARING_SECONDS = {"cuda": 5.0, "cpu": 0.5}


def step_speed(name: str, batches: int, _folder: Path) -> str:
    timing = steps.measure(steps.ROWS[name], batches=batches)
    ratios = (f"{timing.speedup(each):.1f}× {each}" for each in steps.STOCK)
    return ", ".join([f"{timing.milliseconds('dialsweep'):.1f} ms", *ratios])


def _trial(folder: Path, parent: Connection) -> None:
    """Trains for as many seconds as it is sent, and answers with its steps a second."""
    model = {"init": "random", "context_turns": 1}
    recipe = Recipe(task="acts", model=model, train={"epochs": 10_000})
    with torch_resources(1):
        inputs = synthetic.inputs(folder, "tiny", dialogues=24)
        trainer = finetuning_trainer(recipe, inputs, build_model(recipe, inputs))
        while seconds := parent.recv():
            started, first = time.perf_counter(), trainer.step
            while time.perf_counter() < started + seconds:
                trainer.advance()
            trainer.losses()  # this waits for the GPU
            parent.send((trainer.step - first) / (time.perf_counter() - started))


def sharing_speed(folder: Path) -> str:
    device = best_device().type
    context = multiprocessing.get_context("forkserver")  # CUDA does not survive a plain fork
    context.set_forkserver_preload(["benchmarks.gpu"])

    def total_rate(trials: list[Connection]) -> float:
        for trial in trials:
            trial.send(SHARING_SECONDS[device])
        return sum(trial.recv() for trial in trials)

    with ExitStack() as stack:
        trials = []
        for number in range(max(SHARING[device])):
            ours, theirs = context.Pipe()
            process = context.Process(target=_trial, args=(folder / str(number), theirs))
            process.start()
            stack.callback(process.join)
            stack.callback(process.terminate)
            theirs.close()  # or the death of the process would go unseen
            trials.append(ours)
        total_rate(trials)  # they all start, and warm up
        return ", ".join(f"{n}: {total_rate(trials[:n]):.0f}" for n in SHARING[device])


def rows() -> Iterator[tuple[str, Check]]:
    for check in CHECKS:
        yield check.__doc__, check
    for name, batches in STEPS[best_device().type].items():
        yield f"The step's speed: {name}", partial(step_speed, name, batches)
    yield "Steps a second, summed over N tiny trials at once", sharing_speed


def outcome(check: Check) -> tuple[str, str]:
    """A check's result, and what it found. A failure's traceback goes to standard error."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            return "ok", check(Path(folder))
    except Skipped as reason:
        return "skipped", str(reason)
    except Exception as error:
        traceback.print_exc()
        text = " ".join(str(error).replace("|", "/").split())
        return "FAILED", f"{type(error).__name__}: {text[:200]}"


def main(arguments: list[str] | None = None) -> int:
    argparse.ArgumentParser(description=__doc__).parse_args(arguments)
    started, table = time.monotonic(), []
    with torch_resources(1):
        for title, check in rows():
            print(f"{title} ...", file=sys.stderr)
            table.append((title, *outcome(check)))
        cuda = f"CUDA {torch.version.cuda}" if best_device().type == "cuda" else "no GPU"
        print(f"{steps.machine()}, {cuda}. It took {time.monotonic() - started:.0f} s.\n")
    print("| Check | Result | Found |\n|---|---|---|")
    for cells in table:
        print(f"| {' | '.join(cells)} |")
    return int(any(result == "FAILED" for _, result, _ in table))


if __name__ == "__main__":
    sys.exit(main())

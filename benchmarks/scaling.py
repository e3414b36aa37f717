"""How the cost grows with the data and the trials: python -m benchmarks.scaling [--million]"""

import argparse
import csv
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import psutil

import dialsweep
from benchmarks.steps import ENCODERS, GSIM
from dialsweep.api import open_folder, open_space
from dialsweep.data.prepared import Preparer
from dialsweep.readers import ReadOptions, read_dialogues
from dialsweep.training.finetuning import build_model, finetuning_trainer
from dialsweep.training.hardware import torch_resources

_TRAIN_TURNS = 3562


def _config(folder: Path, turns: int) -> dict:
    """GSim's movie dialogues, repeated in a CSV file. Each copy's first turn gets a number."""
    dialogues = enumerate(cycle(read_dialogues(GSIM["train"], ReadOptions())))
    rows = (
        (number, turn.speaker, turn.text + f" {number}" * (at == 0), "|".join(turn.acts) or "-")
        for number, dialogue in dialogues
        for at, turn in enumerate(dialogue.turns)
    )
    with (folder / "turns.csv").open("w", newline="") as file:
        csv.writer(file).writerow(["dialogue_id", "speaker", "text", "acts"])
        csv.writer(file).writerows(islice(rows, turns))
    data = {"train": str(folder / "turns.csv"), "dev": GSIM["dev"]}
    model = {"encoder": ENCODERS["tiny"], "context_turns": 1}
    return {"task": "acts", "threads": 1, "data": data, "model": model, "train": {"epochs": 1}}


def _prepare(tree: dict) -> tuple[float, float]:
    config, started = open_space(tree).default, time.process_time()
    Preparer()(config, config.data)
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _epoch(tree: dict) -> tuple[float, float]:
    config = open_space(tree).default
    inputs = Preparer()(config, config.data).inputs()
    with torch_resources(1):
        trainer = finetuning_trainer(config, inputs, build_model(config, inputs))
        started = time.process_time()
        for _ in range(trainer.plan.steps):
            trainer.advance()
    memory = psutil.Process().memory_info()
    return time.process_time() - started, (memory.rss - memory.shared) / 1e9


def _alone(function, tree: dict) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, tree).result()


def _command_seconds(*arguments: str) -> float:
    def once() -> float:
        started = time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "dialsweep", *arguments], check=True, capture_output=True
        )
        return time.monotonic() - started

    return sorted(once() for _ in range(5))[2]


def _in_a_sweep_and_alone(folder: Path) -> None:
    tree = _config(folder, _TRAIN_TURNS) | {"train": {"epochs": 4}, "sweep": {"confirm": False}}
    (trial,) = dialsweep.run(tree, folder / "sweep")["trials"]
    alone = dialsweep.train(tree, folder / "alone")
    print(f"A trial: {trial['seconds']:.1f} s in a sweep, {alone['seconds']:.1f} s with `train`")
    sweep = open_folder(folder / "sweep")
    record = sweep.read()
    trials = (record.trials[0].model_copy(update={"trial": n, "labels": {}}) for n in range(1000))
    sweep.publish(record.model_copy(update={"trials": tuple(trials)}))
    print(f"`status` on 1,000 trials: {_command_seconds('status', str(sweep.path)):.2f} s")
    print(f"`--help`: {_command_seconds('--help'):.2f} s")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million", action="store_true", help="only prepares a million turns")
    is_million = parser.parse_args(arguments).million
    for turns in [10**6] if is_million else [_TRAIN_TURNS, 10 * _TRAIN_TURNS]:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["DIALSWEEP_CACHE"] = folder
            tree = _config(Path(folder), turns)
            print(
                "{:,} turns: prepared in {:.1f} s and {:.2f} GB".format(
                    turns, *_alone(_prepare, tree)
                )
            )
            if not is_million:
                print(
                    "  an epoch in {:.1f} s, with {:.2f} GB of private memory".format(
                        *_alone(_epoch, tree)
                    )
                )
    if not is_million:
        with tempfile.TemporaryDirectory() as folder:
            os.environ |= {"DIALSWEEP_CACHE": folder, "WANDB_MODE": "offline"}
            _in_a_sweep_and_alone(Path(folder))


if __name__ == "__main__":
    main()

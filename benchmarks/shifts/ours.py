"""dialsweep's own cells. They type the commands that a user would, and name no corpus.

The test set is given to none of them. Only the finished models see its text.
"""

import json
import os
import sys
import time
from collections.abc import Collection
from pathlib import Path

import numpy as np

import dialsweep
from benchmarks.shifts.cell import SCORED_SETS, Cell
from benchmarks.shifts.predictions import Predictions
from benchmarks.shifts.processes import run_logged
from dialsweep.api import open_folder
from dialsweep.core.dialogue import Json

COMMAND = [sys.executable, "-m", "dialsweep"]
OUT_OF_TIME = 3
"""The exit status of a sweep that its time limit stopped."""
_PLAIN_EPOCHS = {"gsim": 3, "sgd": 3, "nlupp": 8, "multidogo": 2}


def environment(cell: Cell) -> dict[str, str]:
    """Each cell has its own cache, so that none is handed an encoder that another pretrained."""
    return os.environ | {"DIALSWEEP_CACHE": str(cell.folder / "cache"), "WANDB_MODE": "disabled"}


def _dialsweep(cell: Cell, *arguments: object, expected: Collection[int] = (0,)) -> None:
    run_logged([*COMMAND, *arguments], cell.folder / "log.txt", environment(cell), expected)


def init_arguments(cell: Cell, dev_flag: str | None) -> list[object]:
    """The arguments of the `init` that writes `space.yaml` in the cell's folder."""
    flags = {"train": "--data", "unlabeled": "--unlabeled", "dev": dev_flag}
    sets = [
        f"{flag}={cell.files[key]}" for key, flag in flags.items() if flag and key in cell.files
    ]
    out = cell.folder / "space.yaml"
    return ["init", *sets, "--hours", cell.hours, f"--set=seed={cell.seed}", "--out", out]


def predict(cell: Cell, model: Path) -> dict[str, Predictions]:
    """What an exported model says about the labelled turns of dev and test."""
    predictor, predictions = dialsweep.load(model), {}
    for key in SCORED_SETS:
        dialogues = predictor.predict(cell.files[key], probabilities=True)
        turns = [dialogues[each.dialogue]["turns"][each.turn] for each in cell.examples[key]]
        labels = sorted(turns[0]["probabilities"])
        predictions[key] = Predictions(
            labels,
            np.array([[turn["probabilities"][label] for label in labels] for turn in turns]),
            np.array([[label in turn["acts"] for label in labels] for turn in turns]),
        )
    return predictions


def _run(cell: Cell, space: Path, sweep: Path) -> None:
    """Starts the sweep, or resumes it with the time that it has left."""
    status = dialsweep.status(sweep) if open_folder(sweep).find() else {"seconds": 0, "state": None}
    hours = cell.hours - status["seconds"] / 3600
    if status["state"] != "finished" and hours > 0:
        _dialsweep(cell, "run", space, "--out", sweep, "--hours", hours, expected=(0, OUT_OF_TIME))


def _curves(sweep: Path) -> Json:
    """Every job of the sweep, with what it tried, what it cost and each of its evaluations."""
    fields = {"state", "phase", "stage", "params", "seed", "seconds", "evaluations"}
    entries = open_folder(sweep).read().entries
    return {name: each.model_dump(mode="json", include=fields) for name, each in entries.items()}


def run_sweep(cell: Cell, dev_flag: str | None = "--target") -> Json:
    """Without dev, the sweep has no label of the new domain, and must choose its model blind."""
    space, sweep = cell.folder / "space.yaml", cell.folder / "sweep"
    if not space.exists():
        _dialsweep(cell, *init_arguments(cell, dev_flag))
    _run(cell, space, sweep)
    status = dialsweep.status(sweep)
    (cell.folder / "curves.json").write_text(json.dumps(_curves(sweep)))
    offered = [each["name"] for each in status["models"]]
    for name in offered:
        dialsweep.export(sweep, cell.folder / "models" / name, model=name)
        cell.store(name, predict(cell, cell.folder / "models" / name))
    cell.store("export", {key: cell.predictions(status["exported"], key) for key in SCORED_SETS})
    return {
        "models": ["export", *offered],
        "seconds": status["seconds"],
        "ran_out_of_time": status["state"] != "finished",
        "learnt_dev": bool(dev_flag),
        "status": status,
    }


def run_plain(cell: Cell) -> Json:
    """Fine-tunes once on both domains' labels, with no search and no other loss."""
    model = {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "pooling": "turn_mean"}
    config = {
        "task": "acts",
        "seed": cell.seed,
        "data": {"train": str(cell.files["train"]), "target": str(cell.files["dev"])},
        "model": model | {"context_turns": 1},
        "train": {"epochs": _PLAIN_EPOCHS[cell.data], "lr": 2e-4, "warmup": 0.1},
        "refit": True,
    }
    started = time.monotonic()
    trained = dialsweep.train(config, cell.folder / "trained")["model"]
    seconds = time.monotonic() - started
    cell.store("plain", predict(cell, trained))
    return {"models": ["plain"], "seconds": seconds, "learnt_dev": True}

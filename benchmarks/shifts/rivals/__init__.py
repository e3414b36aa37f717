"""Runs SetFit and AutoIntent, each in an environment of its own and within a cell's time.

Neither has a time limit, and both take one text for each example. So short tries show how fast each
one trains, and a last try is sized to the whole time. Dialogues are tried both with and without the
previous turn in the text, for half of the time each. The try that is best on dev stands for the
rival.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.shifts.cell import SCORED_SETS, Cell
from benchmarks.shifts.predictions import (
    Example,
    decide_on_dev,
    has_single_labels,
    labels_of,
    targets,
)
from benchmarks.shifts.processes import run_logged
from dialsweep.core.dialogue import Json

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Rival:
    requirement: str
    first_efforts: tuple[int, ...]
    """An effort is an amount of training, in a unit that the rival's script defines."""
    most_effort: int


RIVALS = {
    "setfit": Rival("setfit==1.2.0", (20, 80), 50_000),
    "autointent": Rival("autointent[sentence-transformers,transformers]==0.4.0", (0, 1, 3), 30),
}


def efforts(rival: Rival, seconds: float, cost: Callable[[int], float]) -> Iterator[int]:
    """The efforts to try. `cost` gives the seconds that an earlier one took.

    The first ones are free. The last two of them tell the cost of a unit of effort apart from the
    cost of any try, such as tuning thresholds, so that the final try can take all of `seconds`.
    """
    yield from rival.first_efforts
    less, more = rival.first_efforts[-2:]
    unit_cost = (cost(more) - cost(less)) / (more - less)
    if unit_cost <= 0:  # on a very small set, training is lost in the noise
        unit_cost = cost(more) / more
    most = min(more + int((seconds - cost(more)) / unit_cost), rival.most_effort)
    if most > more:
        yield most


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def _python(name: str, root: Path) -> Path:
    """The interpreter of the rival's environment, which is made on first use with our torch."""
    folder, requirement = root / "environments" / name, RIVALS[name].requirement
    python, installed, log = folder / "bin/python", folder / "installed", folder / "install.log"
    if not installed.exists() or installed.read_text() != requirement:
        torch = f"torch=={version('torch').partition('+')[0]}"
        run_logged([sys.executable, "-m", "venv", folder], log, _environment())
        run_logged([python, "-m", "pip", "install", torch, requirement], log, _environment())
        installed.write_text(requirement)
    return python


def _forms(train: list[Example]) -> dict[str, Callable[[Example], str]]:
    """The ways to write an example as one text."""
    names_speaker = len({each.speaker for each in train}) > 1

    def alone(each: Example) -> str:
        return f"{each.speaker}: {each.text}" if names_speaker else each.text

    forms = {"turn": alone}
    if any(each.previous for each in train):
        forms["context"] = lambda each: f"{each.previous} [SEP] {alone(each)}"
    return forms


def _task(cell: Cell, write: Callable[[Example], str]) -> Json:
    """What a rival's script reads. It is not given the labels of the test set."""
    train = cell.examples["train"]
    return {
        "encoder": ENCODER,
        "seed": cell.seed,
        "single": has_single_labels(train),
        "texts": {key: list(map(write, each)) for key, each in cell.examples.items()},
        "targets": {
            key: targets(cell.examples[key], labels_of(train)).astype(int).tolist()
            for key in ("train", "dev")
        },
    }


def _attempt(cell: Cell, task: Json, name: str, effort: int) -> Json:
    """Runs the rival's script, unless it has been run, and stores the predictions of its models."""
    given, answer = cell.folder / "task.json", cell.folder / f"{name}.npz"
    if not answer.exists():
        cell.folder.mkdir(parents=True, exist_ok=True)
        given.write_text(json.dumps(task))
        script = Path(__file__).with_name(f"with_{cell.method}.py")
        unfinished = cell.folder / "unfinished.npz"
        command = [_python(cell.method, cell.root), script, given, effort, unfinished]
        run_logged(command, cell.folder / "log.txt", _environment())
        unfinished.rename(answer)
    with np.load(answer) as stored:
        scores = {}
        for output in (key.removesuffix(".dev") for key in stored if key.endswith(".dev")):
            probabilities = {key: stored[f"{output}.{key}"] for key in SCORED_SETS}
            decided = decide_on_dev(cell.examples["train"], cell.examples["dev"], probabilities)
            cell.store(f"{name}-{output}", decided)
            scores[f"{name}-{output}"] = decided["dev"].f1(cell.examples["dev"])
        return {"seconds": float(stored["seconds"]), "dev": scores}


def _attempts(cell: Cell, form: str, task: Json, seconds: float) -> list[Json]:
    done: dict[int, Json] = {}
    in_time = efforts(RIVALS[cell.method], seconds, lambda each: done[each]["seconds"])
    for effort in cell.efforts or in_time:
        done[effort] = _attempt(cell, task, f"{form}-{effort}", effort)
    return list(done.values())


def run_rival(cell: Cell) -> Json:
    forms = _forms(cell.examples["train"])
    attempts = [
        attempt
        for form, write in forms.items()
        for attempt in _attempts(cell, form, _task(cell, write), 3600 * cell.hours / len(forms))
    ]
    scores = {name: score for each in attempts for name, score in each["dev"].items()}
    best = max(scores, key=scores.__getitem__)
    cell.store(cell.method, {key: cell.predictions(best, key) for key in SCORED_SETS})
    return {
        "models": [cell.method],
        "seconds": sum(each["seconds"] for each in attempts),
        "requirement": RIVALS[cell.method].requirement,
        "best": best,
        "attempts": attempts,
    }

"""dialsweep's own cells. They type the commands that a user would.

Only the finished models see the scored set, and they read no more than its text.
"""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.shifts.cell import ENCODER, Cell
from benchmarks.shifts.predictions import Answers
from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.readers import ReadOptions, read_dialogues, write_dialogues

COMMAND = [sys.executable, "-m", "dialsweep"]
OUT_OF_TIME = 3
"""The exit status of a sweep that its time limit stopped."""
_FLAGS = {"train": "--data", "unlabeled": "--unlabeled", "target": "--target", "dev": "--dev"}
_DEFAULTS_ALONE = ["--trials=1", "--set=distill=false", "--set=sweep.confirm=false"]
_PLAIN_EPOCHS = {"gsim": 3, "sgd": 3, "multidogo": 2}
_PLAIN_EPOCHS_ON_UTTERANCES = 8


def init_command(cell: Cell) -> list[object]:
    """The command that writes `space.yaml` in the cell's folder."""
    sets = [f"{flag}={cell.files[key]}" for key, flag in _FLAGS.items() if key in cell.files]
    keys = [
        f"--set=seed={cell.seed}",
        *[f"--set=model.encoder={cell.encoder}"] * bool(cell.encoder),
    ]
    return [
        *COMMAND,
        "init",
        *sets,
        "--hours",
        cell.hours,
        *keys,
        "--out",
        cell.folder / "space.yaml",
    ]


def answers(cell: Cell, model: Path) -> Answers:
    lines = cell.run(*COMMAND, "predict", model, cell.files["scored"]).rstrip("\n").split("\n")
    dialogues = list(map(json.loads, lines))
    turns = [dialogues[each.dialogue]["turns"][each.turn] for each in cell.examples("scored")]
    slots = [[(s["label"], s["start"], s["end"]) for s in turn.get("slots", ())] for turn in turns]
    return {"acts": [turn.get("acts", []) for turn in turns], "slots": slots}


def _status(cell: Cell, sweep: Path) -> Json:
    return json.loads(cell.run(*COMMAND, "status", sweep, "--json"))


def _exported(cell: Cell, sweep: Path, name: str) -> Answers:
    out = cell.folder / "models" / f"{sweep.name}-{name}"
    cell.run(*COMMAND, "export", sweep, "--to", out, "--model", name)
    return answers(cell, out)


def run_sweep(cell: Cell) -> Json:
    """A sweep that was interrupted resumes with the time that it has left.

    Defaults that did not win are then trained alone, off the clock, to show what the search adds.
    """
    space, sweep, defaults = (cell.folder / name for name in ("space.yaml", "sweep", "defaults"))
    if not space.exists():
        cell.run(*init_command(cell))
    status = _status(cell, sweep) if (sweep / "record.json").exists() else {"seconds": 0}
    if status.get("state") != "finished" and (hours := cell.hours - status["seconds"] / 3600) > 0:
        cell.run(
            *COMMAND, "run", space, "--out", sweep, "--hours", hours, expected=(0, OUT_OF_TIME)
        )
        status = _status(cell, sweep)
    names = [each["name"] for each in status["models"]] or ["winner"]  # `export` then says why not
    given = {name: _exported(cell, sweep, name) for name in names}
    rows = {"dialsweep's export": given[status["exported"]], "Its winner": given["winner"]}
    rows |= {f"Its student `{name}`": given[name] for name in names[1:]}
    if status["best"]:
        cell.run(*COMMAND, "run", space, "--out", defaults, *_DEFAULTS_ALONE)
        given["winner"] = _exported(cell, defaults, "winner")
    rows["Its defaults, with no search"] = given["winner"]
    return {"answers": rows, "seconds": status["seconds"], "status": status}


def _unused_dev(cell: Cell) -> Path:
    """Writes a dev set of one turn. With none, `train` would hold labels out, or train twice."""
    dialogues = read_dialogues(str(cell.files["train"]), ReadOptions())
    turn = next(turn for each in dialogues for turn in each.turns if turn.acts or turn.slots)
    unlike_any = replace(turn, text=f"{turn.text} (nothing is chosen by this turn)")
    write_dialogues(file := cell.folder / "dev.jsonl", [Dialogue("dev", (unlike_any,))])
    return file


def run_plain(cell: Cell) -> Json:
    """Fine-tunes once on every label, with no search and no other loss, and keeps the last step."""
    epochs = _PLAIN_EPOCHS.get(cell.files["train"].parent.name, _PLAIN_EPOCHS_ON_UTTERANCES)
    cell.folder.mkdir(parents=True, exist_ok=True)
    sets = {**cell.files, "dev": _unused_dev(cell)}
    config = {
        "task": "slu" if any(each.slots for each in cell.examples("train")) else "acts",
        "seed": cell.seed,
        "data": {key: str(sets[key]) for key in ("train", "target", "dev") if key in sets},
        "model": {"encoder": cell.encoder or ENCODER, "pooling": "turn_mean", "context_turns": 1},
        "train": {"epochs": epochs, "lr": 2e-4, "warmup": 0.1, "evaluations": 1},
        "refit": False,
    }
    (file := cell.folder / "config.yaml").write_text(json.dumps(config))
    started = time.monotonic()
    cell.run(*COMMAND, "train", file, "--out", cell.folder / "trained")
    seconds = time.monotonic() - started
    return {
        "answers": {"One plain run": answers(cell, cell.folder / "trained")},
        "seconds": seconds,
    }

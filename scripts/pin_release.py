"""Has a release write the fixtures in tests/released/, which later versions must go on opening.

Run it with the release's code, not with today's:

    git worktree add ../release COMMIT
    PYTHONPATH=../release python scripts/pin_release.py tests/released/COMMIT

It trains a tiny random encoder on the quick start's synthetic dialogues, without Ray. Every path
that a fixture needs is relative, so a copy of the whole folder works anywhere.
"""

import csv
import json
import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dialsweep
from tests import support
from tests.in_process import Workers

Json = dict[str, Any]


def write_inputs() -> None:
    """Writes the encoder and the data. Without dropout, a run depends on no kernel's draws."""
    support.save_small_encoder(
        "encoder",
        hidden_size=16,
        intermediate_size=32,
        max_position_embeddings=64,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    Path("data").mkdir()
    config = support.small_config("encoder", Path("data"), dialogues=8)
    support.with_spans(config, "csrl")  # gives each turn predicates, beside its acts and a slot
    support.write_lines("data/sample.jsonl", support.read_lines("data/train.jsonl")[:2])


def config_for(task: str, **blocks: Json) -> Json:
    config: Json = {
        "task": task,
        "threads": 1,
        "data": {key: f"data/{key}.jsonl" for key in ("train", "unlabeled", "dev", "test")},
        "model": {
            "encoder": "./encoder",
            "max_length": 64,
            "context_turns": 1,
            "precision": "fp32",
            "pooling": "turn_mean",
            "threshold": 0.3,
        },
        "train": {"lr": 2e-2, "epochs": 6, "evaluations": 3},
        "sweep": {"confirm": False, "stopping": False, "wandb": False},
    }
    return config | {name: config.get(name, {}) | block for name, block in blocks.items()}


def run(name: str, space: Json, workers: Workers | None = None) -> Json:
    """Writes NAME.yaml, and runs it into the folder NAME."""
    with patch("dialsweep.sweep.run.open_executor", workers or Workers()):
        return dialsweep.run(support.write_space(f"{name}.yaml", space), name)


def behaviour_of(folder: str) -> Json:
    """What the model in an export's folder predicts and scores."""
    model = dialsweep.load(folder)
    return {
        "predict": model.predict("data/sample.jsonl", probabilities=model.task != "csrl"),
        "evaluate": model.evaluate("data/dev.jsonl"),
    }


def results_of(sweep: str) -> Json:
    """A finished sweep's status, and what its export is and does."""
    exported = dialsweep.export(sweep, "best")
    results = {"status": dialsweep.status(sweep), "export": exported, **behaviour_of("best")}
    shutil.rmtree("best")
    return results


def finished_sweep() -> Json:
    space = config_for(
        "acts",
        pretrain={"epochs": 1, "batch_size": 16, "lr": 1e-3},
        train={"lr": {"loguniform": [3e-3, 3e-2], "default": 3e-3}, "losses": {"dal": {}}},
        sweep={"trials": 3, "confirm": {"finalists": 1, "seeds": 2}},
        distill={"teachers": 2, "students": {"same": {}, "small": {"model.layers": 1}}},
    )
    status = run("finished", space)
    assert status["best"] != 0, "the confirmation must compare two configs"
    assert len(status["models"]) == 3, "both students must be on offer"
    return results_of("finished")


def fill_in_suggestions(sweep: str, table: Path) -> None:
    """Fills in the table that `suggest` writes, with a new act, no act, two acts and a guess."""
    dialsweep.suggest(sweep, table, count=4)
    with table.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    first, *_, last = asked = [row for row in rows if row["ask"]]
    for row, acts in zip(asked, ["book_table", "-", "inform|request", last["guess"]], strict=True):
        row["acts"] = acts
    word, _, rest = first["text"].partition(" ")
    first["slots"], last["slots"] = f"[{word}](first) {rest}", last["guess_slots"]
    with table.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


def killed_sweep() -> Json:
    """Copies a sweep in mid-trial, as `kill -9` would leave it, and lets the original finish."""

    def copy_once(_job: Any, event: Any) -> None:
        if event.evaluated and not Path("copy").exists():
            shutil.copytree("killed", "copy")

    workers = Workers()
    workers.after_event = copy_once
    space = config_for(
        "slu",
        train={"lr": {"choice": [2e-2, 3e-3], "default": 2e-2}, "losses": {"mtl": {}}},
        sweep={"trials": 2, "max_concurrent": 1},
    )
    status = run("killed", space, workers)
    first, second = status["trials"]
    assert status["best"] == 0 and first["params"] != second["params"]
    assert first["score"] > first["scores"][0], "the best model must come after the kill"
    unbroken = results_of("killed")
    fill_in_suggestions("killed", Path("data/filled.csv"))
    shutil.rmtree("killed")
    Path("copy").rename("killed")
    return {"status": dialsweep.status("killed"), "unbroken": unbroken}


def grid_sweep() -> Json:
    rows = {"all": {}, "few": {"data.max_train_dialogues": 4}}
    run("grid", config_for("acts", sweep={"search": "grid", "rows": rows, "seeds": 2}))
    return results_of("grid")


def table_sweep() -> Json:
    """A sweep on a table with labels in camel case, rows labelled -1, and a column of slots."""
    requests = {"GetRefund": "not the tickets", "BookTable": "book a table", "-1": "maybe a film"}
    days = ["monday", "tuesday", "friday", "saturday", "sunday", "today", "tonight", "tomorrow"]
    for name, ends in {"intents": ["please", "thanks"], "intents.test": ["okay"]}.items():
        rows = [
            f"{request} {day} {end},{label},O O O B-day O\n"
            for end in ends
            for day in days
            for label, request in requests.items()
        ]
        Path(f"data/{name}.csv").write_text("".join(["text,label,slots\n", *rows]))
    space = config_for(
        "slu",
        model={"labels": "single", "context_turns": 0},
        train={"lr": {"choice": [2e-2, 3e-3], "default": 2e-2}},
        sweep={"trials": 2},
    )
    data = {"train": "data/intents.csv", "test": "data/intents.test.csv"}
    status = run("table", space | {"data": data})
    exported = dialsweep.export("table", "exports/table")
    model = dialsweep.load("exports/table")
    return {"status": status, "export": exported, "predict": model.predict(data["test"])}


def exported_model(task: str) -> Json:
    """The model of acts also rejects turns, and the one with slots comes with an ONNX folder."""
    status = run(task, config_for(task, model={"reject": task == "acts"}))
    dialsweep.export(task, f"exports/{task}", onnx=task == "slu")
    shutil.rmtree(task)
    Path(f"{task}.yaml").unlink()
    return {"scores": status["trials"][0]["scores"], **behaviour_of(f"exports/{task}")}


def main(destination: Path) -> None:
    # A record notes where its folder was, so the work is done in a place that names no one.
    with tempfile.TemporaryDirectory(prefix="release-", dir="/tmp") as scratch:
        os.environ["DIALSWEEP_CACHE"] = f"{scratch}/cache"
        folder = Path(scratch, "fixtures")
        (folder / "expected").mkdir(parents=True)
        with chdir(folder):
            write_inputs()
            expected = {"finished": finished_sweep(), "killed": killed_sweep()}
            expected |= {"grid": grid_sweep(), "table": table_sweep()}
            expected |= {task: exported_model(task) for task in ("acts", "slu", "csrl")}
        for name, content in expected.items():
            (folder / "expected" / f"{name}.json").write_text(json.dumps(content) + "\n")
        # A report holds megabytes of plotly.js, and is written again on demand.
        left_out = shutil.ignore_patterns("report.html", "__pycache__")
        shutil.copytree(folder, destination, ignore=left_out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

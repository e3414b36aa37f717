"""The tutorial's commands, as the page has them, with a small encoder and without Ray."""

import csv
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import dialsweep
from dialsweep.cli.commands import app
from tests.support import CORPUS, read_lines, write_lines

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
SHORTER = ["sweep.trials=2", "sweep.wandb=false", "train.min_epoch_steps=0", "adapt.steps=8"]


def write_table(file, dialogues):
    with file.open("w", newline="", encoding="utf-8-sig") as opened:
        writer = csv.writer(opened)
        writer.writerow(["Ticket", "From", "Message", "Intent"])
        for dialogue in dialogues:
            for turn in dialogue["turns"]:
                labels = "|".join(turn["acts"]) or "-"
                who, acts = ("Customer", labels) if turn["speaker"] == "user" else ("Agent", "")
                writer.writerow([dialogue["id"], who, turn["text"], acts])


def write_logs(file, dialogues):
    roles = {"user": "user", "system": "assistant"}
    logs = [
        {"messages": [{"role": roles[t["speaker"]], "content": t["text"]} for t in each["turns"]]}
        for each in dialogues
    ]
    write_lines(file, logs)


def fill_in(file):
    """Does the reader's part: a new label for the first turns, and the guess for the others."""
    with file.open(newline="", encoding="utf-8-sig") as opened:
        rows = list(csv.DictReader(opened))
    asked = [row for row in rows if row["ask"] == "?"]
    assert len(asked) == 50
    assert {row["speaker"] for row in asked} == {"user"}
    for number, row in enumerate(asked):
        row["acts"] = "book_table" if number < 5 else row["guess"]
    with file.open("w", newline="") as opened:
        csv.writer(opened).writerows([rows[0], *(row.values() for row in rows)])


@pytest.mark.slow
def test_the_pages_commands_lead_from_the_users_files_to_a_second_model(
    tmp_path, encoder, workers, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "tickets.csv", read_lines(CORPUS / "cinema.train.jsonl")[:30])
    write_table(tmp_path / "sample.csv", read_lines(CORPUS / "restaurant.dev.jsonl")[:12])
    write_table(tmp_path / "fresh.csv", read_lines(CORPUS / "restaurant.test.jsonl")[:12])
    write_logs(tmp_path / "logs.jsonl", logs := read_lines(CORPUS / "restaurant.unlabeled.jsonl"))
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).replace("\\\n", "")
    for line in script.replace("--hours 0.5", "--hours 0.03").splitlines():
        command, _, output = line.partition(" > ")
        _, *words = shlex.split(command)
        if words[0] == "init":
            words += [f"--set={each}" for each in (f"model.encoder={encoder}", *SHORTER)]
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        if output:
            Path(output).write_text(done.stdout)
        if words[0] == "suggest":
            fill_in(tmp_path / "ask.csv")
    first, second = (dialsweep.status(name)["estimate"] for name in ("first", "second"))
    assert (first["by"], first["dialogues"]) == ("cross-validation", second["dialogues"])
    assert len(workers.names("old_domain")) == 1
    assert Path("changes.csv").read_text("utf-8-sig").startswith("change,dialogue_id")

    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(code, names := {})
    assert "book_table" in names["dialogue"]["turns"][0]["probabilities"]
    labelled = read_lines(tmp_path / "labelled.jsonl")
    assert len(labelled) == len(logs)
    assert all(("acts" in turn) == (turn["speaker"] == "user") for turn in labelled[0]["turns"])

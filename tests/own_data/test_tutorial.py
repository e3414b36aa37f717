import csv
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import CORPUS, read_lines, write_lines

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
PAGE = PAGE.replace("dialsweep init ", "dialsweep init --hours 0.03 ")  # a reader in a hurry


def write_table(file, dialogues):
    with file.open("w", newline="", encoding="utf-8-sig") as opened:
        writer = csv.writer(opened)
        writer.writerow(["Ticket", "From", "Message", "Intent"])
        for dialogue in dialogues:
            for turn in dialogue["turns"]:
                labels = "|".join(turn["acts"]) or "-"
                who, acts = ("Customer", labels) if turn["speaker"] == "user" else ("Agent", "")
                writer.writerow([dialogue["id"], who, turn["text"], acts])


def test_the_pages_commands_lead_from_a_csv_to_predictions(tmp_path):
    write_table(tmp_path / "tickets.csv", read_lines(CORPUS / "cinema.train.jsonl")[:30])
    write_table(tmp_path / "sample.csv", read_lines(CORPUS / "restaurant.dev.jsonl"))
    roles = {"user": "user", "system": "assistant"}
    logs = [
        {"messages": [{"role": roles[t["speaker"]], "content": t["text"]} for t in each["turns"]]}
        for each in read_lines(CORPUS / "restaurant.unlabeled.jsonl")
    ]
    write_lines(tmp_path / "logs.jsonl", logs)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    blocks = re.findall(r"```(sh|python)\n(.*?)```", PAGE, re.DOTALL)
    for language, code in blocks:
        command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    assert len(blocks) == 5
    assert "'inform'" in done.stdout
    labelled = read_lines(tmp_path / "labelled.jsonl")
    assert len(labelled) == len(logs)
    assert all(("acts" in turn) == (turn["speaker"] == "user") for turn in labelled[0]["turns"])

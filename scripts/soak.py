"""Kills one sweep at 20 random moments, and checks that it lost and repeated nothing.

python scripts/soak.py [SEED]. Each kill follows a line of the sweep's output by a random
delay, so that the kills reach every phase of the sweep on any machine.
"""

import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import dialsweep
from dialsweep.api import open_folder, open_space
from dialsweep.config.shipped import QUICKSTART
from dialsweep.config.yaml_file import dump_yaml

TRIALS = 6
CUES = [
    *["^(pretraining|trial)"] * 3,
    *["^Running", *["^trial .*(evaluation|seed)"] * 2] * 3,  # the search, unless it has ended
    *[r"^trial \d+ seed .* complete", r"^trial \d+ seed"] * 3,  # confirmation
    *["^student .* (started|resumed)"] * 2,
]
CHANGES = {
    "threads": 1,
    "choose_by": "dev",
    "data.target": None,
    "data.dev": str(QUICKSTART.with_name("restaurant.dev.jsonl")),
    "model.context": "joint",
    "train": {
        "lr": {"loguniform": [3e-4, 3e-3], "default": 1e-3},
        "losses": {"mtl": {"choice": [True, False]}, "dal": {"choice": [True, False]}},
    },
    "adapt": False,
    "data.max_train_dialogues": 30,
    "pretrain": {"max_steps": 6, "batch_size": 8, "lr": {"choice": [1e-4, 3e-4]}},
    "distill": {"teachers": 2, "students": {"same": {"train.epochs": 8}}},
    "sweep": {"trials": TRIALS, "confirm": {"finalists": 2, "seeds": 4}},
}


def stage(record) -> str:
    if record is None or not record.trials:
        return "start"
    if any(each.state == "running" for each in record.pretrainings.values()):
        return "pretraining"
    if any(each.state == "running" for each in record.results if each.stage != "linear"):
        return "distilling"
    return "confirmation" if record.reruns else "search"


def run_and_kill(command: list[str], rng: random.Random, cue: str) -> None:
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        assert any(re.search(cue, line) for line in run.stderr), "the sweep ended too soon"
        time.sleep(rng.uniform(0, 3))
        run.send_signal(rng.choice([signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT]))
        run.communicate(timeout=120)


def main(folder: Path, seed: int) -> None:
    os.environ |= {"DIALSWEEP_CACHE": str(folder / "cache"), "WANDB_MODE": "offline"}
    space, sweep = folder / "space.yaml", open_folder(folder / "sweep")
    space.write_text(dump_yaml(open_space(QUICKSTART, CHANGES).tree))
    command = [sys.executable, "-m", "dialsweep", "run", str(space), "--out", str(sweep.path)]
    rng, ended, stages = random.Random(seed), {}, Counter()
    for kill, cue in enumerate(CUES):
        run_and_kill(command, rng, cue)
        record = sweep.find()
        stages[stage(record)] += 1
        for run in record.runs if record else ():
            if run.state != "running":
                ended.setdefault(run.name, (run.state, run.evaluations))
        print(f"kill {kill + 1}: in {stage(record)}, {len(ended)} runs have ended", flush=True)
    subprocess.run(command, check=True, capture_output=True)

    record = sweep.read()
    runs = {run.name: (run.state, run.evaluations) for run in record.runs}
    assert len(runs) == len(record.runs) and ended.items() <= runs.items(), "lost or repeated"
    assert [trial.trial for trial in record.trials] == list(range(TRIALS)) and record.confirmation
    assert {each.times for each in record.pretrainings.values()} == {1}
    assert len(list(sweep.path.glob("wandb/offline-run-*"))) == TRIALS + 1
    assert {"pretraining", "search", "confirmation", "distilling"} <= stages.keys(), stages
    os.environ["DIALSWEEP_CACHE"] = str(folder / "empty-cache")
    for run in record.runs:
        alone = dialsweep.train(space, folder / "alone", overrides=run.params | {"seed": run.seed})
        assert alone["scores"][: len(run.scores)] == run.scores, run.name
    student = dialsweep.export(sweep.path, folder / "student", model="same")
    assert dialsweep.train(student["config"], folder / "alone")["score"] == student["score"]
    print(f"Kills: {dict(stages)}. All {len(runs)} runs and the student score as if unbroken.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 0)

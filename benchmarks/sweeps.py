"""Whole sweeps against the stock stack, start-up included: python -m benchmarks.sweeps

Each contender is a process of its own, and starts with an empty cache. The sweeps are cut down to
a quarter of GSim by default, which makes the start-up weigh more.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.steps import GSIM
from dialsweep.api import open_folder
from dialsweep.config.shipped import shipped_spaces
from dialsweep.config.yaml_file import dump_yaml, parse_yaml
from dialsweep.readers import ReadOptions, read_dialogues, write_dialogues

SPACE = shipped_spaces()["gsim_movies_to_restaurants_tiny"]
PRETRAINING = {"batch_size": 32, "max_steps": 10, "lr": {"choice": [1e-4, 3e-4]}}


def _space(folder: Path, *, pretrained: bool, dialogues: int) -> dict:
    """The tiny GSim space's first 12 random trials, for two epochs each."""
    data = {key: folder / f"{key}.jsonl" for key in GSIM}
    for key, share in (("train", 1), ("unlabeled", 3), ("dev", 0.5)):
        write_dialogues(
            data[key], islice(read_dialogues(GSIM[key], ReadOptions()), int(share * dialogues))
        )
    space, _ = parse_yaml(SPACE.read_text(), SPACE.name)
    return space | {
        "threads": 1,
        "data": {key: str(file) for key, file in data.items()},
        "train": space["train"] | {"epochs": 2, "evaluations": 2},
        "pretrain": PRETRAINING if pretrained else False,
        "sweep": {
            "search": "random",
            "trials": 12,
            "stopping": False,
            "confirm": False,
            "max_concurrent": 2,
        },
    }


def _timed(folder: Path, *arguments: object) -> tuple[float, str]:
    cache = tempfile.mkdtemp(dir=folder)
    environment = os.environ | {"DIALSWEEP_CACHE": cache, "WANDB_MODE": "offline"}
    started = time.monotonic()
    command = [sys.executable, "-m", *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.monotonic() - started, done.stdout


def _show(name: str, seconds: float, ours: float, scores: list[float]) -> None:
    f1 = f"dev F1 {100 * fmean(scores):.1f} ± {100 * stdev(scores):.1f} over {len(scores)} trials"
    print(f"  {name}: {seconds:.0f} s, {seconds / ours:.2f}×, {f1}", flush=True)


def compare(folder: Path, space: dict) -> None:
    file, out = folder / "space.yaml", folder / "sweep"
    file.write_text(dump_yaml(space))
    ours, _ = _timed(folder, "dialsweep", "run", file, "--out", out)
    trials = open_folder(out).read().trials
    _show("dialsweep", ours, ours, [trial.score for trial in trials])
    params = json.dumps([trial.params for trial in trials])
    for kind in ("padded", "grouped"):
        seconds, printed = _timed(folder, "benchmarks.stock_sweep", file, params, kind)
        _show(kind, seconds, ours, json.loads(printed.splitlines()[-1]))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--dialogues", type=int, default=96, help="labelled; GSim has 384")
    given = parser.parse_args(arguments)
    for pretrained in (False, True) * given.rounds:
        print("12 trials" + " over 2 pretrainings" * pretrained, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            compare(
                Path(folder), _space(Path(folder), pretrained=pretrained, dialogues=given.dialogues)
            )


if __name__ == "__main__":
    main()

"""A short sweep against a long stock search: python -m benchmarks.time_to_quality SHIFT...

Each SHIFT is a folder with old, logs, new200 and heldout, as `docs/shifts.md` describes them. Both
sides get the labels of new200, and their last model is scored on heldout. The stock side's last run
comes on top of its time, and all of ours is within it. A side that has finished is not run again.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import dialsweep
from benchmarks import stock_search
from dialsweep.starter.encoders import MINI_6
from dialsweep.storage.files import cache_folder


def _texts(line: str) -> list[str]:
    return [turn["text"] for turn in json.loads(line)["turns"]]


def sets_of(shift: Path, folder: Path) -> dict[str, Path]:
    """The logs lose the dialogues that are scored."""
    logs, heldout = (
        (shift / f"{name}.jsonl").read_text("utf-8").splitlines() for name in ("logs", "heldout")
    )
    scored = {tuple(_texts(line)) for line in heldout}
    kept = (f"{line}\n" for line in logs if tuple(_texts(line)) not in scored)
    (raw := folder / "logs.jsonl").write_text("".join(kept), "utf-8")
    return {"train": shift / "old.jsonl", "target": shift / "new200.jsonl", "unlabeled": raw}


def ours(shift: Path, folder: Path, given: argparse.Namespace) -> dict:
    """The cache starts empty, so that no stored run on the old domain saves any time."""

    def command(*words: object) -> None:
        variables = os.environ | {"DIALSWEEP_CACHE": str(folder / "cache")}
        line = [sys.executable, "-m", "dialsweep", *map(str, words)]
        subprocess.run(line, cwd=folder, env=variables, check=True, stdout=sys.stderr)

    sets, hours = sets_of(shift, folder), f"--hours={given.our_minutes / 60}"
    flags = [f"--{key.replace('train', 'data')}={file}" for key, file in sets.items()]
    command("init", *flags, hours, f"--set=seed={given.seed}")
    started = time.monotonic()
    command("run", "space.yaml", "--out=sweep")
    seconds = time.monotonic() - started
    command("export", "sweep", "--to=best")
    scores = dialsweep.load(folder / "best/model").evaluate(shift / "heldout.jsonl")
    return {"f1": scores["f1"], "seconds": seconds}


def stock(shift: Path, folder: Path, given: argparse.Namespace) -> dict:
    started, hours = time.monotonic(), given.stock_minutes / 60
    sets, heldout = sets_of(shift, folder), shift / "heldout.jsonl"
    result = stock_search.search(sets, heldout, MINI_6.name, hours, given.seed)
    return result | {"seconds": time.monotonic() - started}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shifts", nargs="+", type=Path)
    parser.add_argument("--sides", nargs="+", choices=["ours", "stock"], default=["ours", "stock"])
    parser.add_argument("--our-minutes", type=float, default=3)
    parser.add_argument("--stock-minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=cache_folder() / "time-to-quality")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    sides = {"ours": (ours, given.our_minutes), "stock": (stock, given.stock_minutes)}
    print("| Shift | Side | Held-out F1 | Seconds |\n|---|---|---|---|")
    for shift in given.shifts:
        for name in given.sides:
            side, minutes = sides[name]
            file = given.out / f"{shift.name}-{name}-{minutes:g}-{given.seed}.json"
            if not file.exists():
                with TemporaryDirectory() as folder:
                    file.write_text(json.dumps(side(shift.absolute(), Path(folder), given)))
            result = json.loads(file.read_text())
            print(f"| {shift.name} | {name} | {100 * result['f1']:.1f} | {result['seconds']:.0f} |")


if __name__ == "__main__":
    main()

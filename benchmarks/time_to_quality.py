"""The CPU time that dialsweep needs to match a stock search: python -m benchmarks.time_to_quality

The stock stack searches for the whole time. dialsweep then runs the space that `init` writes for
the same time and encoder, and is stopped once any of its models has matched the stock stack's best
dev F1. Both are watched from outside in the same way, from their start, with all their processes.
"""

import argparse
import json
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.datasets import write_files
from benchmarks.shifts.cell import ENCODER, Cell
from benchmarks.shifts.ours import COMMAND, OUT_OF_TIME, init_command
from dialsweep.api import open_folder
from dialsweep.storage.files import cache_folder


class Point(NamedTuple):
    """The CPU seconds that had been used when a dev F1 was first seen."""

    seconds: float
    f1: float


class Watcher:
    """Runs commands one after another, and draws the best score against their CPU time.

    Ray's workers are not waited for by their parents, so the system does not add up their time.
    It is read once a second instead, which loses less than a second for each process.
    """

    def __init__(self, cell: Cell, best_f1: Callable[[], float], enough: float) -> None:
        self._cell, self._best_f1, self._enough = cell, best_f1, enough
        self._seconds: dict[psutil.Process, float] = {}
        self.curve = [Point(0.0, 0.0)]

    @property
    def seconds(self) -> float:
        return sum(self._seconds.values())

    def run(self, command: list[object]) -> None:
        log = self._cell.folder / "log.txt"
        with log.open("a") as opened:
            words, variables = list(map(str, command)), self._cell.environment
            process = psutil.Popen(words, env=variables, stdout=opened, stderr=subprocess.STDOUT)
        while process.poll() is None:
            time.sleep(1)
            self._look(process)
            if self.curve[-1].f1 >= self._enough:
                process.send_signal(signal.SIGINT)
                process.wait()
                return
        if process.returncode not in (0, OUT_OF_TIME):
            sys.exit(f"A command ended with exit status {process.returncode}. See {log}.")

    def _look(self, root: psutil.Process) -> None:
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                self._seconds[process] = times.user + times.system
        if (f1 := self._best_f1()) > self.curve[-1].f1:
            self.curve.append(Point(self.seconds, f1))


def _measure(
    cell: Cell, commands: list[list[object]], best_f1: Callable[[], float], enough: float
) -> tuple[list[Point], float]:
    """The curve and the total CPU time. An unfinished cell starts again, to be timed whole."""
    if not cell.result:
        shutil.rmtree(cell.folder, ignore_errors=True)
        cell.folder.mkdir(parents=True)
        watcher = Watcher(cell, best_f1, enough)
        for command in commands:
            watcher.run(command)
        cell.finish({"curve": watcher.curve, "seconds": watcher.seconds})
    return [Point(*each) for each in cell.result["curve"]], cell.result["seconds"]


def _stock(cell: Cell, encoder: str) -> tuple[list[Point], float]:
    scores = cell.folder / "scores.jsonl"

    def best_f1() -> float:
        lines = scores.read_text().split("\n")[:-1] if scores.exists() else []
        return max((json.loads(line)["f1"] for line in lines), default=0.0)

    arguments = [cell.files["train"].parent, encoder, cell.hours, cell.seed, scores]
    command = [sys.executable, "-m", "benchmarks.stock_search", *arguments]
    return _measure(cell, [command], best_f1, enough=float("inf"))


def _ours(cell: Cell, enough: float) -> tuple[list[Point], float]:
    space, sweep = cell.folder / "space.yaml", cell.folder / "sweep"

    def best_f1() -> float:
        record = open_folder(sweep).find()
        entries = record.entries.values() if record else ()
        return max((each.score or 0.0 for each in entries), default=0.0)

    run = [*COMMAND, "run", space, "--out", sweep, "--hours", cell.hours]
    return _measure(cell, [init_command(cell), run], best_f1, enough)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=["gsim", "sgd"], default=["gsim", "sgd"])
    parser.add_argument("--encoder", default=ENCODER)
    parser.add_argument("--hours", type=float, default=0.5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=cache_folder() / "shifts", help="keeps cells")
    parser.add_argument("--dialogues", type=int, help="cuts every set down, for a quick try")
    given = parser.parse_args()
    print("| | Stock's dev F1 | Its CPU seconds | To its best | Ours, to match it | Share |")
    print("|---|---|---|---|---|---|")
    for data in given.data:
        folder = given.out.absolute() / f"{data}-{given.dialogues or 'all'}"
        files = write_files(data, folder / "data", given.dialogues)
        name = f"{Path(given.encoder).name}-{given.hours:g}h-seed-{given.seed}"
        theirs, ours = (
            Cell(folder / f"{side}-{name}", files, given.hours, given.seed, given.encoder)
            for side in ("stock", "ours")
        )
        (*_, target), total = _stock(theirs, given.encoder)
        if not target.f1:
            sys.exit(f"The stock search scored nothing in the time. See {theirs.folder}/log.txt.")
        (*_, reached), _ = _ours(ours, target.f1)
        outcome = f"{reached.seconds:.0f} | {reached.seconds / total:.0%}"
        if reached.f1 < target.f1:
            outcome = f"never: its best was {100 * reached.f1:.1f} | –"
        stock = f"{100 * target.f1:.1f} | {total:.0f} | {target.seconds:.0f}"
        print(f"| {data} | {stock} | {outcome} |", flush=True)


if __name__ == "__main__":
    main()

"""Runs the cells that are not done yet, and prints the table: python -m benchmarks.shifts"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.shifts.cell import SCORED_SETS, Cell
from benchmarks.shifts.data import DATA, SHIFTS
from benchmarks.shifts.linear import run_linear, run_linear_with_dev
from benchmarks.shifts.ours import run_plain, run_sweep
from benchmarks.shifts.processes import CommandFailed
from benchmarks.shifts.rivals import RIVALS, run_rival
from benchmarks.shifts.table import table
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import DialsweepError
from dialsweep.storage.files import cache_folder

METHODS: dict[str, Callable[[Cell], Json]] = {
    "linear": run_linear,
    "linear-with-dev": run_linear_with_dev,
    **dict.fromkeys(RIVALS, run_rival),
    "plain": run_plain,
    "dialsweep": run_sweep,
    "no-labels": partial(run_sweep, dev_flag=None),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.shifts", description=__doc__)
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--hours", type=float, default=0.5, help="for each cell")
    parser.add_argument(
        "--efforts", nargs="+", type=int, default=[], help="a rival's tries, in place of --hours"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--on", choices=SCORED_SETS, default="dev", help="the set to score")
    parser.add_argument("--out", type=Path, default=cache_folder() / "shifts", help="keeps cells")
    parser.add_argument("--dialogues", type=int, help="cuts every set down, for a quick try")
    parser.add_argument(
        "--heldout", action="store_true", help="gives 200 labels, and keeps test unread"
    )
    parser.add_argument("--table", action="store_true", help="runs nothing")
    return parser


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    if given.efforts and given.methods not in ([name] for name in RIVALS):
        parser.error("--efforts needs --methods to name one rival, since each has its own unit")
    root, efforts = given.out.absolute(), tuple(given.efforts)
    cells = [
        Cell(root, data, method, given.hours, seed, given.dialogues, efforts, given.heldout)
        for method in given.methods
        for data in given.data
        for seed in given.seeds
        if data in SHIFTS
        or not (given.heldout or method in ("no-labels", "plain"))  # the others have no new domain
    ]
    failures = 0
    for cell in cells:
        if not given.table and not cell.result:
            print(f"Running {cell.folder}", file=sys.stderr)
            try:
                cell.finish(METHODS[cell.method](cell))
            except (CommandFailed, DialsweepError) as error:  # the other cells need not wait
                print(error, file=sys.stderr)
                failures += 1
    print(table(cells, "test" if given.heldout else given.on))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

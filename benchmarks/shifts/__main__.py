"""Runs the cells that are not done, and prints a table: python -m benchmarks.shifts TABLE DIR"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.shifts import files
from benchmarks.shifts.cell import Cell, CommandFailed
from benchmarks.shifts.linear import run_linear
from benchmarks.shifts.ours import run_plain, run_sweep
from benchmarks.shifts.probe import run_probe
from benchmarks.shifts.rival import run_setfit
from benchmarks.shifts.table import SLOTS, TURN_LABELS, table
from dialsweep.storage.files import cache_folder

METHODS = {
    "dialsweep": run_sweep,
    "plain": run_plain,
    "linear": run_linear,
    "setfit": run_setfit,
    "probe": run_probe,
}


class Workload(NamedTuple):
    """What one table measures."""

    data: list[str]
    find_files: Callable[[Path, str, Path], dict[str, Path]]
    methods: list[str]
    hours: float


TABLES = {
    "200-labels": Workload(
        [*TURN_LABELS, *SLOTS], files.shift, ["dialsweep", "plain", "linear", "setfit"], 0.5
    ),
    "no-labels": Workload(
        [*TURN_LABELS], files.shift_without_labels, ["dialsweep", "plain", "linear"], 0.25
    ),
    "10-shot": Workload(
        ["BANKING77", "CLINC150", "HWU64"], files.intents, ["dialsweep", "probe", "linear"], 0.25
    ),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.shifts", description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("folder", type=Path, help="has a folder of files for each data set")
    parser.add_argument("--on", choices=["heldout", "test"], default="heldout", help="is scored")
    parser.add_argument("--data", nargs="+", help="only these data sets")
    parser.add_argument("--methods", nargs="+", choices=METHODS, help="only these methods")
    parser.add_argument("--hours", type=float, help="for each cell, in place of the table's")
    parser.add_argument("--encoder", help="for every method, in place of its own")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--out", type=Path, default=cache_folder() / "shifts", help="keeps cells")
    parser.add_argument("--done", action="store_true", help="runs nothing, and prints what is done")
    return parser


def _cells(given: argparse.Namespace) -> list[tuple[str, Cell]]:
    """Each with its data's name. All that can change a result is in its folder's name."""
    workload, cells = TABLES[given.table], []
    hours, encoder = given.hours or workload.hours, Path(given.encoder or "").name
    root = given.out.absolute() / given.folder.resolve().name / f"{given.table}-on-{given.on}"
    for name in given.data or workload.data:
        found = workload.find_files(given.folder.absolute() / name, given.on, root / name)
        for seed in given.seeds:
            folder = root / name / f"{hours:g}h-seed-{seed}-{encoder}".rstrip("-")
            for method in given.methods or workload.methods:
                cells.append((name, Cell(folder / method, found, hours, seed, given.encoder)))
    return cells


def main(arguments: list[str] | None = None) -> int:
    given = (parser := _parser()).parse_args(arguments)
    if not set(given.methods or ()) <= set(methods := TABLES[given.table].methods):
        parser.error(f"the methods of {given.table} are {', '.join(methods)}")
    try:
        cells, failures = _cells(given), 0
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing. docs/shifts.md lists the files.")
    for _, cell in cells:
        if not given.done and not cell.result:
            print(f"Running {cell.folder}", file=sys.stderr)
            try:
                cell.finish(METHODS[cell.folder.name](cell))
            except CommandFailed as error:  # the other cells need not wait
                print(error, file=sys.stderr)
                failures += 1
    print(table(cells, given.on))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

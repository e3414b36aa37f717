"""What `dialsweep init` does: it lists or copies the shipped spaces, or writes a new one."""

import math
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dialsweep.config.shipped import QUICKSTART, shipped_spaces
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError, suggest
from dialsweep.messages.progress import warn
from dialsweep.storage.files import write_file

if TYPE_CHECKING:
    from dialsweep.data.sets import DataSettings, Sets

DEFAULT_HOURS = 0.5


def list_spaces() -> None:
    spaces = shipped_spaces()
    for name, file in spaces.items():
        about = file.read_text("utf-8").partition("\n")[0].removeprefix("# ")
        print(f"{name:{max(map(len, spaces))}}  {about}")
    print("\nNext: dialsweep init NAME, or dialsweep init --data FILE for your own dialogues")


def _refuse_existing(files: list[Path]) -> None:
    for file in files:
        if file.exists():
            raise InputError(f"{file} exists. Move it, or give --out another name.")


def _closing_lines(out: Path, hours: float | None = None, cluster: Path | None = None) -> None:
    name, limit = shlex.quote(str(out)), f" --hours {hours:g}" if hours else ""
    file = shlex.quote(str(cluster))
    flag, up = (f" --cluster {file}", f"ray up {file} && ") if cluster else ("", "")
    print(f"Wrote {out}.\nNext: dialsweep check {name}{flag}")
    print(f"Then: {up}dialsweep run {name}{limit}{flag}")


def copy_space(name: str, out: Path) -> None:
    spaces = shipped_spaces()
    if (source := spaces.get(name.removesuffix(".yaml"))) is None:
        raise InputError(f"There is no shipped space {name!r}. {suggest(name, spaces)}")
    corpus = QUICKSTART.parent.glob("*.jsonl") if source == QUICKSTART else ()
    copies = {out: source} | {out.with_name(file.name): file for file in corpus}
    _refuse_existing(list(copies))
    for copy, file in copies.items():
        write_file(copy, file.read_bytes())
    _closing_lines(out)


def _sets(data: "DataSettings") -> "Sets":
    """A target set is cross-validated, unless there is a dev set or it cannot fill two folds."""
    from dialsweep.data.sets import Sets
    from dialsweep.starter.design import FOLDS

    if data.target and not data.dev:
        with suppress(InputError):  # any other fault is met again below
            return Sets(data, FOLDS)
    return Sets(data)


def _read(data: "DataSettings") -> "Sets":
    """Reads the sets as the sweep will, and says how. Its errors name flags in place of keys."""

    def with_flags(text: str) -> str:
        key = r"(?<![\w/])data\.(train|target|unlabeled|dev|test)(?!\.?\w)"
        return re.sub(key, lambda found: "--" + found[1].replace("train", "data"), text)

    try:
        sets = _sets(data)
        for key, dialogue_set in sets.named.items():
            if key != "unlabeled" and not dialogue_set.labeled:
                raise InputError(
                    f"data.{key} has no labels. Name their column with --label-column."
                )
    except InputError as error:
        raise InputError(with_flags(str(error))) from None
    for line in sets.found:
        print(line)
    for line in sets.warnings:
        warn(with_flags(line))
    return sets


def write_own_space(
    sources: Json,
    out: Path,
    overrides: Json,
    hours: float | None = None,
    cluster: Path | None = None,
    *,
    is_whole: bool = False,
) -> None:
    """Writes a space for the user's own sets, which `sources` has by their keys under `data`."""
    from dialsweep import api
    from dialsweep.cli.checking import GUESSED
    from dialsweep.config import trees
    from dialsweep.data.dialogue_set import acts_of
    from dialsweep.data.label_slips import joined_warnings
    from dialsweep.stages.costs import machine
    from dialsweep.starter import comments, encoders, facts, sizing, summary, tree
    from dialsweep.sweep.preflight.estimate import machine_of
    from dialsweep.sweep.resources.machine import usable_cores

    hours = DEFAULT_HOURS if hours is None else hours
    if not 0 < hours < math.inf:
        raise InputError(f"--hours is {hours:g}. Give a time above 0.")
    _refuse_existing([out])
    hardware = machine_of(cluster) if cluster else machine.measure(usable_cores())
    reading = {key: value for key, value in overrides.items() if key.startswith(("data", "task"))}
    options = api.open_space({"task": "acts", "data": sources}, reading).default.data
    sets = _read(options)
    named = sets.named
    labeled = [each for key, each in named.items() if key != "unlabeled"]
    if sets.unlabeled_with_predicates:
        named["unlabeled"] = sets.unlabeled_with_predicates

    chosen = trees.with_values({}, trees.absolute_paths(overrides, Path.cwd()))
    found = facts.describe(
        named, chosen.get("task"), has_dev=bool(options.dev), folds=sets.folds.count
    )
    lineups = encoders.lineups_for(found, chosen)
    design = sizing.size_sweep(found, hardware, lineups, hours, is_whole=is_whole)
    space = api.open_space(tree.starter_tree(design, sources, chosen), overrides)
    lines = comments.commented(trees.relative_paths(space.tree, out.absolute().parent))
    write_file(out, "".join(f"{line}\n" for line in lines).encode())
    print(
        *summary.about_the_sets(space, sets),
        *summary.about_the_space(design, space),
        *summary.about_the_time(design, space),
        sep="\n",
    )
    if cluster:
        print(GUESSED)
    # With the separator, `init` finds by itself that a turn may have several acts.
    slips = joined_warnings(acts_of(labeled), labeled, options.label_separator, is_single=False)
    if found.has_turn_labels and (joined := list(slips)):
        for line in joined:
            warn(line)
        warn(f"before you run init again, delete {out}.")
    _closing_lines(out, hours, cluster)

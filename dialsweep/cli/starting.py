"""What `dialsweep init` does: it lists or copies the shipped spaces, or writes a new one."""

import math
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from dialsweep.config.shipped import QUICKSTART, shipped_spaces
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError, suggest
from dialsweep.messages.progress import warn
from dialsweep.storage.files import write_file

if TYPE_CHECKING:
    from dialsweep.data.dialogue_set import DialogueSet
    from dialsweep.data.sets import DataSettings, Sets

DEFAULT_HOURS = 0.5
ENOUGH_TARGET_TURNS = 400
"""With half of these as the dev set, trials that are three points apart can be told apart."""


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


def _closing_lines(out: Path, hours: float | None = None) -> None:
    name, limit = shlex.quote(str(out)), f" --hours {hours:g}" if hours else ""
    print(f"Wrote {out}.\nNext: dialsweep check {name}\nThen: dialsweep run {name}{limit}")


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


def _read(data: "DataSettings", dev_flag: str) -> "Sets":
    """Reads the sets as the sweep will, and says how. Its errors name flags in place of keys."""
    from dialsweep.data.sets import Sets

    def with_flags(text: str) -> str:
        key = r"(?<![\w/])data\.(train|target|unlabeled|dev|test)(?!\.?\w)"
        flags = {"train": "--data", "target": "--few", "dev": dev_flag}
        return re.sub(key, lambda found: flags.get(found[1], f"--{found[1]}"), text)

    try:
        sets = Sets(data)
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


def _halves(target: "DialogueSet", name: str) -> dict[str, "DialogueSet"]:
    if len(target.labeled) < 2:
        raise InputError(
            f"--target: {name} has {len(target.labeled)} labelled dialogues, too few for a dev and "
            "a test set. Give it as --few to train on it, or label more."
        )
    if (turns := target.labeled_turns) < ENOUGH_TARGET_TURNS:
        warn(
            f"--target: {name} has {turns} labelled turns. Half of them make a dev set that is too "
            f"small to tell trials apart, and none is trained on. Aim for {ENOUGH_TARGET_TURNS}, "
            f"or train on these with --few {shlex.quote(name)} in place of --target."
        )
    return dict(zip(("dev", "test"), target.split(0.5), strict=True))


def write_own_space(
    data: str,
    unlabeled: str | None,
    target: str | None,
    out: Path,
    overrides: Json,
    *,
    dev: str | None = None,
    test: str | None = None,
    few: str | None = None,
    hours: float | None = None,
) -> None:
    """Writes a space for the user's own dialogues. Nothing is written unless all of it can be."""
    from dialsweep import api
    from dialsweep.config import trees
    from dialsweep.data.dialogue_set import acts_of
    from dialsweep.data.label_slips import joined_warnings
    from dialsweep.readers import write_dialogues
    from dialsweep.stages.costs import machine
    from dialsweep.starter import comments, encoders, facts, sizing, summary, tree
    from dialsweep.sweep.resources.machine import usable_cores

    hours = DEFAULT_HOURS if hours is None else hours
    if not 0 < hours < math.inf:
        raise InputError(f"--hours is {hours:g}. Give a time above 0.")
    if target and (dev or test or overrides.keys() & {"data.dev", "data.test"}):
        raise InputError("--target makes the dev and the test set, so it cannot go with them.")
    files = {key: out.with_suffix(f".{key}.jsonl") for key in ("dev", "test") if target}
    _refuse_existing([out, *files.values()])
    given = {"train": data, "target": few, "unlabeled": unlabeled, "dev": dev or target}
    sources = {key: source for key, source in (given | {"test": test}).items() if source}
    reading = {key: value for key, value in overrides.items() if key.startswith(("data", "task"))}
    options = api.open_space({"task": "acts", "data": sources}, reading).default.data
    sets = _read(options, "--target" if target else "--dev")
    named = sets.named | (_halves(sets.dev, target) if target else {})
    sources |= {key: str(file) for key, file in files.items()}
    labeled = [each for key, each in named.items() if key != "unlabeled"]
    if sets.unlabeled_with_predicates:
        named["unlabeled"] = sets.unlabeled_with_predicates

    chosen = trees.with_values({}, trees.absolute_paths(overrides, Path.cwd()))
    found = facts.describe(named, chosen.get("task"), has_dev=bool(options.dev))
    lineups = encoders.lineups_for(found, chosen)
    plan = sizing.size_sweep(found, machine.measure(usable_cores()), lineups, hours)
    space = api.open_space(tree.starter_tree(plan, sources, chosen), overrides)
    for key, file in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        write_dialogues(file, named[key])
        count = named[key].counts["dialogues"]
        print(f"Wrote {file}, the {key} set: {count:,} {sets.nouns.dialogue}s of {target}.")
    lines = comments.commented(trees.relative_paths(space.tree, out.absolute().parent))
    write_file(out, "".join(f"{line}\n" for line in lines).encode())
    print(
        *summary.about_the_sets(space, sets), *summary.about_the_time(plan, space, hours), sep="\n"
    )
    # With the separator, `init` finds by itself that a turn may have several acts.
    slips = joined_warnings(acts_of(labeled), labeled, options.label_separator, is_single=False)
    if found.has_turn_labels and (joined := list(slips)):
        for line in joined:
            warn(line)
        warn(f"before you run init again, delete {', '.join(map(str, [out, *files.values()]))}.")
    _closing_lines(out, hours)

"""Reads the sets that `init` was given, and says how it understood them."""

from collections.abc import Mapping
from itertools import chain

from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.label_slips import joined_warnings
from dialsweep.data.sets import DataSettings
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import warn
from dialsweep.readers import Notes, ReadOptions, read_dialogues

_FLAGS = {
    "train": "--data",
    "target": "--few",
    "unlabeled": "--unlabeled",
    "dev": "--dev",
    "test": "--test",
}


def read_set(flag: str, sources: list[str], options: ReadOptions) -> DialogueSet:
    """Prints which columns it took. `flag` is the one that names the set."""
    labels, name, notes = flag != "--unlabeled", ", ".join(sources), Notes()
    dialogues = (read_dialogues(source, options, labels=labels, notes=notes) for source in sources)
    dialogue_set = DialogueSet(chain.from_iterable(dialogues))
    for line in notes.found:
        print(line)
    for line in notes.warnings:
        warn(line)
    if notes.suggested and flag in ("--target", "--dev", "--test"):
        raise InputError(
            f"{flag}: `dialsweep suggest` picked the turns of {name} for being hard, so a score "
            "on them would mislead. Give the file as --few, to train on it."
        )
    if flag == "--few" and not dialogue_set.labeled:
        raise InputError(f"--few: {name} has no labels yet. Fill in the acts of some turns.")
    if labels and not dialogue_set.labeled:
        raise InputError(
            f"{flag}: {name} has no labels. If they are in a column, name it with --label-column."
        )
    return dialogue_set


def joined_labels(sets: Mapping[str, DialogueSet], options: ReadOptions) -> list[str]:
    """The warnings that `check` would give of labels that look like several in one."""
    labeled = [each for key, each in sets.items() if key != "unlabeled"]
    turns = (turn for dialogue in chain(*labeled) for turn in dialogue.turns)
    acts = dict.fromkeys(act for turn in turns for act in turn.acts or ())
    # With the separator, `init` finds by itself that a turn may have several acts.
    return list(joined_warnings(acts, labeled, options.label_separator, is_single=False))


def read_sets(data: DataSettings) -> dict[str, DialogueSet]:
    """The sets by their keys under `data`. Several test sets count as one."""
    sources = data.model_dump() | {"test": list(chain.from_iterable(data.test.values()))}
    return {
        key: read_set(flag, sources[key], data) for key, flag in _FLAGS.items() if sources.get(key)
    }

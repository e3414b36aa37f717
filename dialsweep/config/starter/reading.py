"""Reads the sets that `init` was given, with errors that name its flags."""

from itertools import chain

from dialsweep.errors import InputError
from dialsweep.prepare.readers import ReadOptions, read_dialogues
from dialsweep.prepare.sets import DataSettings
from dialsweep.prepare.spool import Spool

_FLAGS = {
    "train": "--data",
    "target": "--few",
    "unlabeled": "--unlabeled",
    "dev": "--dev",
    "test": "--test",
}


def read_set(flag: str, sources: list[str], options: ReadOptions) -> Spool:
    labels, name = flag != "--unlabeled", ", ".join(sources)
    dialogues = (read_dialogues(source, options, labels=labels) for source in sources)
    spool = Spool(chain.from_iterable(dialogues))
    if labels and not spool.labeled:
        raise InputError(
            f"{flag}: {name} has no labels. If they are in a column, name it with --label-column."
        )
    return spool


def read_sets(data: DataSettings) -> dict[str, Spool]:
    """The sets by their keys under `data`. Several test sets count as one."""
    sources = data.model_dump() | {"test": list(chain.from_iterable(data.test.values()))}
    return {
        key: read_set(flag, sources[key], data) for key, flag in _FLAGS.items() if sources.get(key)
    }

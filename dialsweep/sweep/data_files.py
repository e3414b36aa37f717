"""Tells data that dialsweep now reads differently from data that its user has changed."""

import hashlib
import math
from glob import glob
from itertools import chain
from pathlib import Path

from dialsweep.config.space import Space
from dialsweep.data.sets import SET_KEYS
from dialsweep.readers import ReadOptions, is_path
from dialsweep.record.folder import INPUTS, SNAPSHOT, SweepFolder
from dialsweep.record.model import Record
from dialsweep.storage.files import fingerprint

READING = 2
"""Raise this when the same files give other sets, by a change to a reader or to `Sets`."""
_COPYING_SECONDS = 60


def _sources(space: Space) -> list[str]:
    named = []
    for each in space.rows.values() or [space]:
        sets = each.default.data.model_dump(include=set(SET_KEYS))
        named += [*sets.pop("test").values(), *sets.values()]
    return list(chain.from_iterable(filter(None, named)))


def _files(space: Space, folder: SweepFolder) -> list[Path]:
    """The user's own files. Those under `inputs` were written from what dialsweep had read."""
    found = []
    for source in filter(is_path, _sources(space)):
        names = (source, source.rpartition("#")[0] or source, *glob(source, recursive=True))  # noqa: PTH207
        found += sorted({file for name in names for file in (Path(name), *Path(name).rglob("*"))})
    return [f for f in found if f.is_file() and not f.is_relative_to(folder.path / INPUTS)]


def files_fingerprint(space: Space, folder: SweepFolder) -> str:
    """Covers the bytes of the data files, and the names of the corpora and hub sets."""
    parts = [source for source in _sources(space) if not is_path(source)]
    for file in _files(space, folder):
        with file.open("rb") as opened:
            parts.append(hashlib.file_digest(opened, "sha256").hexdigest())
    return fingerprint(parts)


def _options(space: Space) -> list[object]:
    rows = space.rows.values() or [space]
    return [each.default.data.model_dump(include=set(ReadOptions.model_fields)) for each in rows]


def only_reading_changed(record: Record, stored: Space, space: Space, folder: SweepFolder) -> bool:
    """Whether the sweep is given the files that it had, and another version of dialsweep read them.

    A record of format 2 has no fingerprint of its files. They then count as unchanged unless one
    is newer than the record, by more than it takes to copy the two together.
    """
    if record.reading == READING or _options(stored) != _options(space):
        return False
    if record.files is None:
        snapshot = folder.path / SNAPSHOT
        saved = snapshot.stat().st_mtime if snapshot.exists() else math.inf
        if any(file.stat().st_mtime > saved + _COPYING_SECONDS for file in _files(space, folder)):
            return False
    return files_fingerprint(space, folder) == (record.files or files_fingerprint(stored, folder))

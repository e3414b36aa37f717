"""Opens what the API's arguments name: sweep folders and spaces."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dialsweep.cluster import LINK
from dialsweep.dialogue import Json
from dialsweep.shipped import QUICKSTART

if TYPE_CHECKING:
    from dialsweep.config.space import Space
    from dialsweep.record.folder import SweepFolder
    from dialsweep.record.model import Record

PathLike = str | os.PathLike[str]
Overrides = Mapping[str, Any] | None


def open_folder(path: PathLike) -> "SweepFolder":
    from dialsweep.progress import warn
    from dialsweep.record.folder import SweepFolder

    return SweepFolder(Path(path), warn)


def open_sweep(path: PathLike, *, models: bool = False) -> tuple["SweepFolder", "Record"]:
    """With the newest record: a sweep on a cluster may have gone on since the last look."""
    folder = open_folder(path)
    if not (folder.path / LINK).is_file():
        return folder, folder.read()
    from dialsweep.cluster.client import newest_record

    return folder, newest_record(folder, models=models)


def open_space(space: PathLike | Json, overrides: Overrides = None) -> "Space":
    from dialsweep.config import trees
    from dialsweep.config.space import Space
    from dialsweep.config.validation import Origin

    if not isinstance(space, dict):
        return Space.load(Path(space), overrides)
    tree = trees.absolute_paths(space, Path.cwd())
    return Space.with_overrides(tree, Origin("the config"), overrides or {})


def default_folder(space: PathLike | Json | None) -> Path:
    return Path("sweeps", "sweep" if isinstance(space, dict) else Path(space or QUICKSTART).stem)

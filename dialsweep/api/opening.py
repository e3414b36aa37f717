"""Opens what the API's arguments name: sweep folders and spaces."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dialsweep.cluster import LINK
from dialsweep.config.shipped import QUICKSTART
from dialsweep.core.dialogue import Json

if TYPE_CHECKING:
    from dialsweep.config.space import Space
    from dialsweep.record.folder import SweepFolder
    from dialsweep.record.model import Record
    from dialsweep.report.commands import Commands

PathLike = str | os.PathLike[str]
Overrides = Mapping[str, Any] | None


def open_folder(path: PathLike) -> "SweepFolder":
    from dialsweep.messages.progress import warn
    from dialsweep.record.folder import SweepFolder

    return SweepFolder(Path(path), warn)


def open_sweep(path: PathLike, *, models: bool = False) -> tuple["SweepFolder", "Record"]:
    """Opens a sweep with its newest record. On a cluster it may have gone on meanwhile."""
    folder = open_folder(path)
    if not (folder.path / LINK).is_file():
        return folder, folder.read()
    from dialsweep.cluster.client import newest_record

    return folder, newest_record(folder, models=models)


def commands_for(folder: "SweepFolder", *, absolute: bool = False) -> "Commands":
    """Spells commands for a sweep. With `absolute` they work from any folder, as a page's must."""
    from dialsweep.report.commands import Commands

    path = folder.path if absolute else Path(folder.shown)
    return Commands(path, on_cluster=(folder.path / LINK).is_file())


def open_space(
    space: PathLike | Json, overrides: Overrides = None, *, sweep: "SweepFolder | None" = None
) -> "Space":
    """Opens a file or a dict. Any set may be a DataFrame or a Dataset, which is copied to a file.

    The copy goes in the folder of the `sweep`, so that it resumes without the caller's table.
    """
    from dialsweep.config import trees
    from dialsweep.config.space import Space
    from dialsweep.config.validation import Origin
    from dialsweep.readers import store_frames
    from dialsweep.record.folder import INPUTS

    copies = sweep.path / INPUTS if sweep else None
    changes = store_frames(dict(overrides or {}), copies)
    if not isinstance(space, dict):
        return Space.load(Path(space), changes)
    tree = trees.absolute_paths(store_frames(space, copies), Path.cwd())
    return Space.with_overrides(tree, Origin("the config"), changes)


def default_folder(space: PathLike | Json | None) -> Path:
    return Path("sweeps", "sweep" if isinstance(space, dict) else Path(space or QUICKSTART).stem)

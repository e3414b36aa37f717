"""Starts a record, or takes up the one in a folder if it is the same sweep."""

import uuid

from dialsweep.config import trees
from dialsweep.config.space import Space
from dialsweep.config.stored import stored_space
from dialsweep.dialogue import Json
from dialsweep.errors import InputError
from dialsweep.files import source_fingerprint
from dialsweep.location import Location
from dialsweep.progress import warn
from dialsweep.record.folder import SweepFolder, read_record
from dialsweep.record.model import Dimension, Record
from dialsweep.sweep.setup import Setup
from dialsweep.training.recipe import SampleSettings

_TRAINING_CODE = ("batches", "encoder", "objectives", "tasks", "training", "scoring.py")


def _identity(space: Space) -> Json:
    """What a resumed sweep must keep. Data and encoders are compared by content instead."""
    fixed = space.default.model_dump(mode="json", exclude={"threads", "sweep"})
    del fixed["model"]["encoder"]
    fixed["data"] = {key: fixed["data"][key] for key in SampleSettings.model_fields}
    fixed["sweep"] = space.sweep.model_dump(include={"search", "stopping", "storage"})
    identity = dict(trees.leaves(fixed))
    for key, each in space.dimensions.items():
        identity[key] = {each.kind: list(each.values), "default": each.default}
    for name, row in space.rows.items():
        identity |= {f"sweep.rows.{name}.{key}": value for key, value in _identity(row).items()}
    return identity | {"sweep.rows": list(space.rows)}


def _contents(setup: Setup) -> dict[str, str]:
    contents = {}
    for name in setup.space.rows or [None]:
        space, prefix = setup.space.row(name), f"sweep.rows.{name}." if name else ""
        prepared = [setup.prepare(config) for config in space.variants("model.encoder")]
        contents[f"{prefix}model.encoder"] = " ".join(each.base.fingerprint for each in prepared)
        for key, spool in prepared[0].sets.named.items():
            contents[f"{prefix}data.{key}"] = (
                f"{spool.counts['dialogues']} dialogues ({spool.fingerprint})"
            )
    return contents


def _differences(before: Json, after: Json) -> list[str]:
    return [
        f"  {key}: was {before.get(key, 'absent')}, is now {after.get(key, 'absent')}"
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def _new_record(setup: Setup, folder: SweepFolder, storage: Location | None) -> Record:
    space, config = setup.space, setup.space.default
    dev = config.data.dev or ()
    return Record(
        id=uuid.uuid4().hex[:8],
        name=folder.path.name,
        space={},
        storage=storage.uri if storage else None,
        contents=_contents(setup),
        code=source_fingerprint(*_TRAINING_CODE),
        task=config.task,
        metric=config.metric,
        search=space.sweep.search,
        dimensions={
            k: Dimension(kind=d.kind, values=list(d.values)) for k, d in space.dimensions.items()
        },
        evaluations=config.train.evaluations,
        rungs=setup.rungs,
        dev=", ".join(each.rsplit("/", 1)[-1] if each.startswith("/") else each for each in dev),
        held_out=not dev,
        asked=0,
        finalists=0,
    )


def stored_home(storage: str | None, folder: SweepFolder) -> Location | None:
    return Location(storage) / "sweeps" / folder.path.name if storage else None


def _newest(setup: Setup, folder: SweepFolder) -> Record:
    """The folder's record, or the storage's where the folder is new or behind."""
    folder.catch_up()
    home = stored_home(setup.settings.storage, folder)
    return folder.find() or (home and read_record(home, warn)) or _new_record(setup, folder, home)


def open_record(setup: Setup, folder: SweepFolder) -> Record:
    record = _newest(setup, folder)
    if record.space:
        before = _identity(stored_space(record.space, folder.path, record.last_folder))
        changes = _differences(before | record.contents, _identity(setup.space) | _contents(setup))
        if changes:
            raise InputError(
                f"{folder.shown} holds a different sweep, whose scores could not be compared:\n"
                + "\n".join(changes[:12])
                + "\nUndo the change to resume it, or give --out a new folder."
            )
        if record.code != (code := source_fingerprint(*_TRAINING_CODE)):
            warn(
                "dialsweep's training code has changed since this sweep last ran. Old and new "
                "scores may not be comparable."
            )
            record.code = code
    record.space = trees.relative_paths(setup.space.tree, folder.path)
    record.last_folder = str(folder.path)
    record.asked, record.finalists = max(setup.trials, len(record.trials)), setup.finalists
    return record

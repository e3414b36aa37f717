"""Starts a record, or takes up the one in a folder if it is the same sweep."""

import uuid

from dialsweep.config import trees
from dialsweep.config.space import Space
from dialsweep.config.stored import stored_space
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import warn
from dialsweep.record.folder import SweepFolder, read_record
from dialsweep.record.model import LossWords, Record
from dialsweep.settings.recipe import SampleSettings
from dialsweep.storage.location import Location
from dialsweep.sweep.data_files import READING, files_fingerprint, only_reading_changed
from dialsweep.sweep.outdated import code_versions, losses_of, without_outdated
from dialsweep.sweep.setup import Setup

_MAY_CHANGE = {"threads", "sweep", "distill", "plugins"}


def _identity(space: Space) -> Json:
    """What a resumed sweep must keep. Data and encoders are compared by content instead."""
    fixed = space.default.model_dump(mode="json", exclude=_MAY_CHANGE)
    del fixed["model"]["encoder"], fixed["model"]["reject"]  # rejecting is set up at the export
    fixed["data"] = {key: fixed["data"][key] for key in SampleSettings.model_fields}
    fixed["sweep"] = space.sweep.model_dump(include={"search", "stopping", "storage"})
    identity = dict(trees.leaves(fixed))
    for key, spanning in space.dimensions.items():
        named = {f"{key} for {name}": own for name, own in spanning.by_encoder.items()}
        for name, each in (named or {key: spanning}).items():
            identity[name] = {each.kind: list(each.values), "default": each.default}
    for name, row in space.rows.items():
        identity |= {f"sweep.rows.{name}.{key}": value for key, value in _identity(row).items()}
    return identity | {"sweep.rows": list(space.rows)}


def _contents(setup: Setup) -> dict[str, str]:
    contents = {}
    for name in setup.space.rows or [None]:
        space, prefix = setup.space.row(name), f"sweep.rows.{name}." if name else ""
        prepared = [setup.prepare(config) for config in space.variants("model.encoder")]
        contents[f"{prefix}model.encoder"] = " ".join(each.base.fingerprint for each in prepared)
        sets = prepared[0].sets
        for key, dialogue_set in sets.named.items():
            size = f"{dialogue_set.counts['dialogues']} dialogues"
            contents[f"{prefix}data.{key}"] = f"{size} ({dialogue_set.fingerprint})"
    return contents


def differences(before: Json, after: Json) -> list[str]:
    return [
        f"  {key}: was {before.get(key, 'absent')}, is now {after.get(key, 'absent')}"
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def _new_record(setup: Setup, folder: SweepFolder) -> Record:
    space, config = setup.space, setup.space.default
    dev, storage = (
        config.data.dev or (config.wanted_folds and config.data.target) or (),
        stored_home(setup.settings.storage, folder),
    )
    return Record(
        id=uuid.uuid4().hex[:8],
        name=folder.path.name,
        storage=storage.uri if storage else None,
        task=config.task,
        metric=config.metric,
        choose_by=config.choose_by,
        search=space.sweep.search,
        dimensions=space.dimensions,
        refits=config.is_refitted,
        evaluations=setup.evaluations,
        rungs=tuple(setup.rungs),
        dev=", ".join(each.rsplit("/", 1)[-1] if each.startswith("/") else each for each in dev),
        held_out=not dev,
    )


def stored_home(storage: str | None, folder: SweepFolder) -> Location | None:
    return Location(storage) / "sweeps" / folder.path.name if storage else None


def known_record(space: Space, folder: SweepFolder) -> Record | None:
    """The folder's record, or else the storage's, for a sweep whose folder was lost."""
    home = stored_home(space.sweep.storage, folder)
    return folder.find() or (read_record(home, warn) if home else None)


def with_assumed(space: Space, record: Record | None) -> Space:
    """A key whose default has changed keeps the value that the sweep began with."""
    assumed = record.assumed if record else {}
    missing = {key: value for key, value in assumed.items() if trees.get(space.tree, key) is None}
    return Space(trees.with_values(space.tree, missing), space.origin) if missing else space


def _resumed(record: Record, setup: Setup, folder: SweepFolder, contents: Json) -> Record:
    """Refuses a change by the user. After a change by dialsweep, what it touches runs again."""
    stored, reread = stored_space(record.space, folder.path, record.last_folder), {}
    if only_reading_changed(record, stored, setup.space, folder):
        changed = contents.items() - record.contents.items()
        reread = {key: now for key, now in sorted(changed) if not key.endswith("model.encoder")}
    before = _identity(stored) | dict(record.contents) | reread
    if changes := differences(before, _identity(setup.space) | contents):
        raise InputError(
            f"{folder.shown} holds a different sweep, whose scores could not be compared:\n"
            + "\n".join(changes[:12])
            + "\nUndo the change to resume it. Or give --out a new folder, where "
            f"--from {folder.shown} keeps what this one found."
        )
    return without_outdated(record, setup, folder, reread)


def open_record(setup: Setup, folder: SweepFolder) -> Record:
    """Raises `InputError` if the folder holds a sweep whose scores could not be compared."""
    folder.catch_up()
    known, contents = known_record(setup.space, folder), _contents(setup)
    record = _resumed(known, setup, folder, contents) if known else _new_record(setup, folder)
    # A search that has spent its `sweep.hours` stays closed until it is given more.
    limits = [trees.get(record.space, f"sweep.{key}") for key in ("hours", "trials")]
    is_as_before = setup.settings.hours and limits == [setup.settings.hours, setup.trials]
    return record.model_copy(
        update={
            "space": trees.relative_paths(setup.space.tree, folder.path),
            "last_folder": str(folder.path),
            "asked": record.asked if is_as_before else max(setup.trials, len(record.trials)),
            "finalists": setup.finalists,
            "nouns": setup.prepare(setup.first_config).sets.nouns,
            "contents": contents,
            "reading": READING,
            "files": files_fingerprint(setup.space, folder),
            "versions": code_versions(setup),
            "losses": {
                key: LossWords(title=each.title, explanation=each.explanation)
                for key, each in losses_of(*setup.space.variants()).items()
            },
        }
    )

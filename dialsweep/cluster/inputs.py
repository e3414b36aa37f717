"""Copies a space's data, plug-ins and local encoders into the sweep's folder, for the head."""

import json
import re
import shutil
from functools import cache
from pathlib import Path

from dialsweep.config import trees
from dialsweep.config.plugins import is_file
from dialsweep.config.space import Space
from dialsweep.core.dialogue import Json
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.encoders import find_encoder
from dialsweep.messages.errors import InputError
from dialsweep.readers import Notes, ReadOptions, read_dialogues
from dialsweep.record.folder import INPUTS
from dialsweep.storage.files import fingerprint, new_folder, write_file


class _Packer:
    """Each copy is named by its content, so that a changed file never replaces a sweep's data."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _copy(self, file: Path) -> str:
        content = file.read_bytes()
        write_file(copy := self._folder / INPUTS / fingerprint(content.hex()) / file.name, content)
        return str(copy)

    def dialogues(self, source: str, options: ReadOptions, *, labels: bool) -> str:
        notes = Notes()
        dialogue_set = DialogueSet(read_dialogues(source, options, labels=labels, notes=notes))
        if notes.suggested:  # only its columns tell the head that it must score no model
            if not Path(source).is_file():
                raise InputError(f"{source}: list each table from `suggest` by its own path.")
            return self._copy(Path(source))
        name = re.sub(r"[^\w-]+", "-", Path(source).stem if source.startswith("/") else source)
        file = self._folder / INPUTS / dialogue_set.fingerprint / f"{name}.jsonl"
        if not file.exists():
            with (
                new_folder(file.parent) as partial,
                (partial / file.name).open("w", encoding="utf-8") as out,
            ):
                out.writelines(json.dumps(each.to_json()) + "\n" for each in dialogue_set)
        return str(next(file.parent.glob("*.jsonl")))

    def plugin(self, name: str) -> str:
        return self._copy(Path(name)) if is_file(name) else name  # the head must have a module

    def encoder(self, name: str) -> str:
        if not name.startswith("/"):
            return name  # the head fetches it from the hub
        base = find_encoder(name, needs_weights=False)
        copy = self._folder / INPUTS / fingerprint(base.fingerprint)
        if not copy.exists():
            with new_folder(copy) as partial:
                for file in base.files:
                    shutil.copyfile(file, partial / file.name)
        return str(copy)

    def sets(self, space: Space) -> Json:
        data = space.default.data

        def packed(sources: list[str] | None, *, labels: bool = True) -> list[str] | None:
            return sources and [self.dialogues(each, data, labels=labels) for each in sources]

        return {
            "data.train": packed(data.train),
            "data.target": packed(data.target),
            "data.unlabeled": packed(data.unlabeled, labels=False),
            "data.dev": packed(data.dev),
            "data.test": {name: packed(sources) for name, sources in data.test.items()},
        }


def pack_inputs(space: Space, folder: Path) -> Json:
    """The space's tree, with paths relative to the folder. Only the storage keeps its own."""
    packer = _Packer(folder)
    if space.rows:  # every row gets its own, so the base's are never read
        rows = {
            name: dict(trees.leaves(space.sweep.rows[name] or {})) | packer.sets(row)
            for name, row in space.rows.items()
        }
        tree = trees.with_values(space.tree, {"sweep.rows": rows})
    else:
        tree = trees.with_values(space.tree, packer.sets(space))
    tree = trees.change_texts(
        tree, {"plugins": packer.plugin, "model.encoder": cache(packer.encoder)}
    )
    tree = trees.relative_paths(tree, folder)
    return trees.with_values(tree, {"sweep.storage": space.sweep.storage})

"""Lets a test act before each change that the code makes to the disk."""

import os
from contextlib import contextmanager

import pytest

CHANGES = ("mkdir", "rename", "replace", "unlink", "rmdir", "fsync")


@contextmanager
def before_each_step(act, changes=CHANGES):
    """Calls `act` with the number of each step. What `act` itself does is no step."""
    steps, is_acting = [], False

    def watched(change):
        def step(*arguments, **options):
            nonlocal is_acting
            if not is_acting:
                steps.append(change.__name__)
                is_acting = True
                try:
                    act(len(steps) - 1)
                finally:
                    is_acting = False
            return change(*arguments, **options)

        return step

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)  # it is slow, and no test cuts the power
        for name in changes:
            patch.setattr(os, name, watched(getattr(os, name)))
        yield steps


def contents(folder):
    """Each file's bytes, each link's target, and None for each folder."""
    return {
        str(each.relative_to(folder)): (
            each.readlink() if each.is_symlink() else each.read_bytes() if each.is_file() else None
        )
        for each in folder.rglob("*")
    }


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder

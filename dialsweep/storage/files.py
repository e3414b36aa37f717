"""Where dialsweep keeps things, and how it writes them: whole, or not at all."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dialsweep.messages.errors import InputError, is_full_disk

PARTIAL = ".partial-"
"""Starts the name of whatever is still being written."""


def cache_folder() -> Path:
    if chosen := os.environ.get("DIALSWEEP_CACHE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs  # not among the few packages that training alone may need

    return platformdirs.user_cache_path("dialsweep")


def _partial_name(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}")


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_file(path: Path, content: bytes) -> None:
    partial = _partial_name(path)
    try:
        with naming_full_disk(path):
            partial.write_bytes(content)
            flush(partial)
            partial.replace(path)
            flush(path.parent)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yields a folder to fill, which then becomes `path`.

    Without `replace` the folder is a cache entry, and one that appeared meanwhile is as good.
    """
    partial = _partial_name(path)
    partial.mkdir()
    try:
        with naming_full_disk(path):
            yield partial
            for written in partial.rglob("*"):
                flush(written)
        if replace:
            shutil.rmtree(path, ignore_errors=True)
        try:
            partial.rename(path)
        except OSError:
            if replace or not path.is_dir():
                raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def naming_full_disk(path: Path) -> Iterator[None]:
    """The error of a failed write names no file, so the user could not tell which disk is full."""
    try:
        yield
    except OSError as error:
        if is_full_disk(error):
            error.filename = str(path)
        raise


def describe_os_error(error: OSError) -> str:
    return " ".join([f"{error}.", *getattr(error, "__notes__", ())])


def fingerprint(value: Any) -> str:
    """A short name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def check_format(found: object, newest: int, place: object) -> None:
    if not isinstance(found, int) or found > newest:
        raise InputError(
            f"{place} has format {found!r}, and this dialsweep reads formats up to {newest}. "
            "Upgrade dialsweep."
        )

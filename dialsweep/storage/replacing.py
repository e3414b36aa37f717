"""Replaces some of a folder's files as one step, and leaves the others alone.

The new files are written in a hidden folder. A journal there lists the renames that take the old
files out and bring the new ones in, and deleting the journal commits them. Until then `recover`
undoes them: at once after an error, Ctrl-C or SIGTERM, and at the next use after a crash.
"""

import fcntl
import json
import os
import shutil
import signal
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dialsweep.messages.errors import InputError
from dialsweep.storage.files import flush, naming_full_disk, write_file

_UNFINISHED = ".dialsweep-unfinished-"
_JOURNAL = "journal.json"


@contextmanager
def _locked(scratch: Path) -> Iterator[None]:
    """The kernel frees the lock when its holder dies. Raises `BlockingIOError` if it is held."""
    descriptor = os.open(scratch, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may still have it open
        os.close(descriptor)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends Python without running any `except` or `finally` block."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_ours := is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _is_inside(file: Path, folder: Path) -> bool:
    return file.parent.resolve().is_relative_to(folder.resolve())


def _rename_all(folder: Path, scratch: Path, renames: list[list[str]]) -> None:
    """Makes those of the renames that are still to be made, and then deletes the journal."""
    # A folder may come from a stranger, so its journal must reach nothing outside it.
    pairs = [(folder / source, folder / target) for source, target in renames]
    pairs = [pair for pair in pairs if all(_is_inside(each, folder) for each in pair)]
    for source, target in pairs:
        if os.path.lexists(source) and not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
    for parent in sorted({each.parent for pair in pairs for each in pair}):
        with suppress(OSError):
            flush(parent)
            parent.rmdir()  # only one that is left empty
    (scratch / _JOURNAL).unlink()
    flush(scratch)


def recover(folder: Path) -> None:
    """Undoes and deletes what unfinished work left in `folder`, unless that is still running."""
    for scratch in folder.glob(f"{_UNFINISHED}*"):
        with suppress(BlockingIOError), _locked(scratch):
            if (scratch / _JOURNAL).exists():
                renames = json.loads((scratch / _JOURNAL).read_bytes())
                _rename_all(folder, scratch, [each[::-1] for each in reversed(renames)])
            shutil.rmtree(scratch)


def recover_around(path: Path) -> None:
    """For a reader, who may be given an export or the `model` in it, and may not write there."""
    with suppress(OSError):
        recover(path)
        if path.resolve().name == "model":
            recover(path.resolve().parent)


@contextmanager
def scratch_folder(folder: Path, purpose: str) -> Iterator[Path]:
    """Yields a hidden folder in `folder`, which lasts for the block or until the next `recover`."""
    recover(folder)
    if (scratch := folder / f"{_UNFINISHED}{purpose}").exists():
        raise InputError(f"Another dialsweep command is writing to {folder}. Wait for it to end.")
    with _unwinding_on_sigterm():
        try:
            scratch.mkdir(parents=True)
            with _locked(scratch), naming_full_disk(folder):
                yield scratch
            recover(folder)
        except BaseException:  # a signal may also cut that `recover` short
            recover(folder)
            raise


@contextmanager
def replacing(
    folder: Path, old: Collection[str] = (), marks: Collection[str] = ()
) -> Iterator[Path]:
    """Yields a folder to fill. Its files then take the place of the `old` ones.

    No other file is ever replaced. Every old file leaves before a new one arrives, so the two are
    never mixed. Files whose names are in `marks` leave first and arrive last, so a reader that
    needs its mark never opens a part.
    """
    with scratch_folder(folder, "export") as scratch:
        (staged := scratch / "new").mkdir()
        yield staged
        for written in (staged, *staged.rglob("*")):
            flush(written)
        old = sorted(old, key=lambda name: Path(name).name not in marks)
        files = sorted(filter(Path.is_file, staged.rglob("*")), key=lambda f: (f.name in marks, f))
        new = [str(each.relative_to(staged)) for each in files]
        check_free(folder, old, new)
        renames = [[name, f"{scratch.name}/old/{name}"] for name in old]
        renames += [[f"{scratch.name}/new/{name}", name] for name in new]
        write_file(scratch / _JOURNAL, json.dumps(renames).encode())
        _rename_all(folder, scratch, renames)


def check_free(folder: Path, old: Collection[str], new: Collection[str]) -> None:
    """Raises `InputError` if replacing the `old` files by the `new` would touch anything else."""
    for name in (*old, *new):
        file = folder / name
        if not _is_inside(file, folder):
            raise InputError(f"{file.parent} is a link out of {folder}. Choose another place.")
        is_foreign = file.is_dir() or (name not in old and os.path.lexists(file))
        if in_the_way := file.parent if file.parent.is_file() else file if is_foreign else None:
            raise InputError(
                f"{in_the_way} is something that dialsweep did not write. Move it, or choose "
                "another place."
            )

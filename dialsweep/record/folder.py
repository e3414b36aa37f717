"""The sweep's folder: snapshots of the record, the lock, and where runs keep their files."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from dialsweep.messages.errors import InputError
from dialsweep.record.migrations import migrate
from dialsweep.record.model import FORMAT, Record, Result, Run
from dialsweep.storage.files import PARTIAL, check_format
from dialsweep.storage.location import Location

SNAPSHOT = "record.json"
PREVIOUS = "record.previous.json"
LOCK = ".lock"
INPUTS = "inputs"
"""The data of a sweep on a cluster, as it was sent to the head."""
# A snapshot is JSON, in a fixed frame so that the checksum covers the record's very bytes.
_FRAME = b'{"sha256":"%s","record":%s}\n'
_BODY = slice(len(_FRAME % (b"0" * 64, b"")) - 2, -2)


def _framed(body: bytes) -> bytes:
    return _FRAME % (hashlib.sha256(body).hexdigest().encode(), body)


def _parse(content: bytes, place: Location) -> Record | None:
    body = content[_BODY]
    if _framed(body) != content:
        return None
    fields = json.loads(body)
    check_format(fields.get("format"), FORMAT, place)
    return Record.model_validate(migrate(fields))


def read_record(home: Location, warn: Callable[[str], None]) -> Record | None:
    """The newest whole snapshot; None if there has never been one."""
    damaged: list[Location] = []
    for file in (home / SNAPSHOT, home / PREVIOUS):
        try:
            content = file.read()
        except (FileNotFoundError, NotADirectoryError):
            continue
        if record := _parse(content, file):
            for each in damaged:
                warn(f"{each} is damaged. Using the snapshot before it, {file.name}.")
            return record
        damaged.append(file)
    if damaged:
        names = " and ".join(map(str, damaged))
        raise InputError(f"{names}: damaged, with no earlier snapshot. Restore it from a copy.")
    return None


class SweepFolder:
    """The folder that `run --out` names. It saves and reads the record, and holds the lock.

    A record is saved as a whole snapshot, by rename, with a checksum, and the snapshot before it is
    kept. So a crash or a damaged file loses one transition at most.
    """

    def __init__(self, path: Path, warn: Callable[[str], None] = lambda _: None) -> None:
        self.path = path.absolute()
        self.shown = str(path)
        self._warn = warn
        self._published: bytes | None = None

    @property
    def local(self) -> Location:
        return Location(str(self.path))

    def home(self, record: Record) -> Location:
        """Where the runs' files are: somewhere that every worker sees."""
        return Location(record.storage) if record.storage else self.local

    def run_folder(self, record: Record, run: Run | Result) -> Location:
        return self.home(record) / "runs" / run.name

    def copy_files(self, record: Record, entry: Run | Result, destination: Location) -> None:
        """Copies the files that the record names. If one is gone, the job is later done again."""
        for name in filter(None, (entry.weights, *entry.files)):
            if (file := self.run_folder(record, entry) / name).size():
                (destination / name).write(file.read())

    def find(self) -> Record | None:
        return read_record(self.local, self._warn)

    def read(self) -> Record:
        """For every command but `run`. A sweep that nobody is running shows as interrupted."""
        record = self.find()
        if record is None:
            raise InputError(
                f"{self.shown} holds no sweep: it has no {SNAPSHOT}. Give the folder that "
                "`dialsweep run` wrote."
            )
        if record.state == "running" and not self._is_locked():
            return record.model_copy(update={"state": "interrupted"})
        return record

    def publish(self, record: Record) -> None:
        content = _framed(record.model_dump_json().encode())
        for home in dict.fromkeys([self.local, self.home(record)]):
            (home / PREVIOUS).write(self._published or content)
            (home / SNAPSHOT).write(content)
        self._published = content

    def keep(self, record: Record) -> None:
        """Stores a record that was published elsewhere."""
        if (content := _framed(record.model_dump_json().encode())) != self._published:
            if (own := self.find()) and own.restarts != record.restarts:
                (self.local / "runs").delete()  # old copies, with the names of the new models
            (self.local / SNAPSHOT).write(content)
            self._published = content

    def catch_up(self) -> None:
        """Takes over the storage's copy of the record, where that is ahead of the folder's."""
        own = self.find()
        stored = own and own.storage and read_record(Location(own.storage), self._warn)
        if own and stored and stored.id == own.id and stored.revision > own.revision:
            self.keep(stored)

    def has_model(self, record: Record, run: Run | Result, *, locally: bool = False) -> bool:
        """A model in a bucket is taken on trust."""
        if self.home(record).is_remote and not locally:
            return bool(run.weights)
        return bool(run.weights) and (self.path / "runs" / run.name / str(run.weights)).is_file()

    def _is_locked(self) -> bool:
        if not (self.path / LOCK).exists():
            return False
        try:
            with FileLock(self.path / LOCK, timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only copy
            return False

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The kernel frees the lock when its holder dies, so none is ever stale."""
        if self.path.is_file():
            raise InputError(f"{self.shown} is a file. Give --out a folder.")
        names = {each.name for each in self.path.iterdir()} if self.path.exists() else set()
        if names - {INPUTS} and not names & {SNAPSHOT, PREVIOUS, LOCK}:
            raise InputError(
                f"{self.shown} holds other files and no sweep. Give --out a new folder."
            )
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / LOCK)
        try:
            lock.acquire(timeout=1)  # `status` holds it for an instant
        except Timeout:
            raise InputError(
                f"Another `dialsweep run` is using {self.shown}. Watch it with `dialsweep status`, "
                "or give --out another folder."
            ) from None
        try:
            for leftover in list(self.path.rglob(f"{PARTIAL}*")):
                Location(str(leftover)).delete()
            yield
        finally:
            lock.release()

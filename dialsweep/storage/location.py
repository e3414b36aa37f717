"""A file or folder on a disk or in an object store, behind one small interface."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from dialsweep.storage.files import PARTIAL, cache_folder, fingerprint, new_folder, write_file


@cache
def _bucket(uri: str) -> Any:
    from pyarrow import fs

    return fs.FileSystem.from_uri(uri)[0]


@dataclass(frozen=True)
class Location:
    """A path, or a URI such as `s3://bucket/folder`. Every write is atomic."""

    uri: str

    def __str__(self) -> str:
        return self.uri

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.uri.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.uri.rsplit("/", 1)[-1]

    @property
    def is_remote(self) -> bool:
        return "://" in self.uri

    def _resolve(self) -> tuple[Any, str]:
        from pyarrow import fs

        if not self.is_remote:
            return fs.LocalFileSystem(), str(Path(self.uri).absolute())
        scheme, path = self.uri.split("://", 1)
        return _bucket(f"{scheme}://{path.split('/')[0]}"), path.rstrip("/")

    def read(self, limit: int | None = None) -> bytes:
        if not self.is_remote:
            with Path(self.uri).open("rb") as local:
                return local.read(limit)
        system, path = self._resolve()
        with system.open_input_file(path) as file:
            return file.read(limit)

    def write(self, content: bytes) -> None:
        if not self.is_remote:
            write_file(Path(self.uri), content)
            return
        system, path = self._resolve()
        with system.open_output_stream(path, compression=None) as file:
            file.write(content)

    def size(self) -> int | None:
        """The file's size, or None where there is no such file."""
        system, path = self._resolve()
        return system.get_file_info(path).size

    def files(self) -> dict[str, int]:
        """The size of every file below this folder, by relative name."""
        from pyarrow import fs

        system, path = self._resolve()
        found = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
        return {each.path[len(path) + 1 :]: each.size for each in found if each.is_file}

    def delete(self) -> None:
        """Deletes the file, or the folder with all in it. Nothing there is no error."""
        if self.is_remote:
            system, path = self._resolve()
            if self.size() is not None:
                system.delete_file(path)
            for name in self.files():
                system.delete_file(f"{path}/{name}")
        elif Path(self.uri).is_dir():
            shutil.rmtree(self.uri, ignore_errors=True)
        else:
            Path(self.uri).unlink(missing_ok=True)

    def probe(self) -> None:
        """Raises `OSError` unless this machine can write to the folder."""
        (self / "probe").write(b"probe")
        (self / "probe").delete()

    def upload(self, files: Iterable[Path]) -> None:
        """Copies into this folder those of the files that it lacks, in order of name."""
        present = self.files()
        for file in sorted(files):
            if present.get(file.name) != file.stat().st_size:
                (self / file.name).write(file.read_bytes())

    def download(self, folder: Path) -> None:
        names = [name for name in self.files() if not name.startswith(PARTIAL)]
        if not names:
            raise FileNotFoundError(f"There is nothing at {self}.")
        for name in names:
            (folder / name).write_bytes((self / name).read())

    def local_folder(self) -> Path:
        """This folder on this machine. A remote one must never change: it is fetched once."""
        if not self.is_remote:
            return Path(self.uri)
        from filelock import FileLock

        copy = cache_folder() / "fetched" / fingerprint(self.uri)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(copy.with_suffix(".lock")):
            if not copy.is_dir():
                with new_folder(copy) as partial:
                    self.download(partial)
        return copy

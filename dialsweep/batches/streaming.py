"""Opens a folder of shards. A job reads a large corpus a window at a time, and the next one ahead.

Such a corpus has one Arrow file for each shard, and an outline. The outline has each turn's speaker
and length, which is enough to list and count the examples without reading a shard.
"""

import io
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa

from dialsweep.batches.shards import Corpus, Ints, Shard, token_counts, unigram_of
from dialsweep.storage.location import Location

Read = Callable[[list[Location]], Iterable[Any]]
"""Gives each file's content, in order. In a sweep, Ray Data does."""

OUTLINE = "outline.npz"
WINDOW = 8
"""How many shards are shuffled together."""
_MOST_HELD = 3 * WINDOW  # a batch may straddle two windows, and one is read ahead
_OUTLINED = ("numbers", "turn_offsets", "speakers", "token_offsets")


def _shard_name(index: int) -> str:
    return f"shard-{index:06}.arrow"


def write_streamed(tables: Iterable[pa.Table], folder: Path) -> None:
    """Writes each table as one shard, and then their outline."""
    outline: dict[str, Any] = {}
    counts: Ints = np.zeros(0, np.int64)
    for index, table in enumerate(tables):
        (dialogues,) = table.combine_chunks().to_batches()
        with pa.ipc.new_stream(str(folder / _shard_name(index)), table.schema) as writer:
            writer.write_batch(dialogues)
        shard = Shard(dialogues)
        outline |= {f"{index}.{name}": getattr(shard, name).copy() for name in _OUTLINED}
        counts = token_counts(shard, counts)
    np.savez(folder / OUTLINE, token_counts=counts, **outline)


class _OutlinedShard(Shard):
    """Has the outline's columns at hand, and takes the others from the corpus's window."""

    def __init__(self, windows: "_Windows", index: int, outline: Any) -> None:
        self._windows, self._index = windows, index
        vars(self).update({name: outline[f"{index}.{name}"] for name in _OUTLINED})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._windows.shard(self._index), name)


class _Windows:
    """Has shards read on a thread of its own, a window at a time, and holds a few windows."""

    def __init__(self, folder: Location, read: Read) -> None:
        self.held: dict[int, Future[dict[int, Shard]]] = {}
        self._folder, self._read = folder, read
        self._thread, self._lock = ThreadPoolExecutor(1, "shards"), Lock()

    def _shards(self, indexes: list[int]) -> dict[int, Shard]:
        contents = self._read([self._folder / _shard_name(index) for index in indexes])
        shards = [Shard(pa.ipc.open_stream(each).read_next_batch()) for each in contents]
        return dict(zip(indexes, shards, strict=True))

    def _hold(self, indexes: list[int]) -> None:
        indexes = list(dict.fromkeys(indexes))[:_MOST_HELD]
        held = {index: self.held[index] for index in indexes if index in self.held}
        missing = [index for index in indexes if index not in held]
        for start in range(0, len(missing), WINDOW):
            window = missing[start : start + WINDOW]
            held |= dict.fromkeys(window, self._thread.submit(self._shards, window))
        self.held = {index: held[index] for index in indexes}

    def hold(self, indexes: list[int]) -> None:
        with self._lock:
            self._hold(indexes)

    def shard(self, index: int) -> Shard:
        with self._lock:
            if index not in self.held:
                self._hold([index, *self.held])
            window = self.held[index]
        return window.result()[index]


class StreamedCorpus(Corpus):
    """A `Corpus` that holds at most three windows of shards, from a disk or from a bucket.

    Any shard can be read at any time. A `Sampler` makes that cheap: it goes through the shards a
    window at a time, and says which come next.
    """

    def __init__(self, folder: Location, read: Read) -> None:
        self._windows = _Windows(folder, read)
        with np.load(io.BytesIO((folder / OUTLINE).read())) as outline:
            count = len(outline.files) // len(_OUTLINED)
            self.shards = [_OutlinedShard(self._windows, index, outline) for index in range(count)]
            self.unigram = unigram_of(outline["token_counts"])

    def hold(self, indexes: list[int]) -> None:
        """Lets go of all other shards, and starts to read these, in order."""
        self._windows.hold(indexes)


def map_files(files: list[Location]) -> list[Any]:
    """The `Read` of `train` and of the driver, whose shards are in this machine's cache."""
    return [pa.memory_map(file.uri) for file in files]


def open_corpus(folder: Location, read: Read = map_files) -> Corpus:
    """Opens a folder of shards of either kind."""
    names = sorted(folder.files())
    if OUTLINE in names:
        return StreamedCorpus(folder, read)
    if not (files := [folder / name for name in names if fnmatch(name, "data-*.arrow")]):
        raise FileNotFoundError(f"There are no shards in {folder}.")
    return Corpus(pa.ipc.open_stream(each).read_all() for each in read(files))

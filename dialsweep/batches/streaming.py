"""A corpus that is too large to hold. A job reads a window of its shards, and the next one ahead.

Such a corpus is a folder with one Arrow file for each shard, and an outline. The outline has each
turn's speaker and length, which is enough to list and count the examples without reading a shard.
"""

import io
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa

from dialsweep.batches.shards import Corpus, Ints, Shard, token_counts, unigram_of
from dialsweep.storage.location import Location

OUTLINE = "outline.npz"
WINDOW = 8
"""How many shards are shuffled together."""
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

    def __init__(self, reader: "_Reader", index: int, outline: Any) -> None:
        self._reader, self._index = reader, index
        vars(self).update({name: outline[f"{index}.{name}"] for name in _OUTLINED})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader.fetch(self._index).result(), name)


class _Reader:
    """Reads shards on a thread of its own, and holds a few of them."""

    def __init__(self, folder: Location) -> None:
        self.held: dict[int, Future[Shard]] = {}
        self._folder, self._thread, self._lock = folder, ThreadPoolExecutor(1, "shards"), Lock()

    def _read(self, index: int) -> Shard:
        file = self._folder / _shard_name(index)
        source = pa.BufferReader(file.read()) if file.is_remote else pa.memory_map(file.uri)
        shard = Shard(pa.ipc.open_stream(source).read_next_batch())
        _ = shard.tokens.sum(), shard.flags.sum()  # a mapped file is read when it is touched
        return shard

    def fetch(self, index: int) -> Future[Shard]:
        with self._lock:
            if index not in self.held:
                if len(self.held) >= 3 * WINDOW:  # a batch may straddle two, and one is read ahead
                    del self.held[next(iter(self.held))]
                self.held[index] = self._thread.submit(self._read, index)
            return self.held[index]

    def hold(self, indexes: list[int]) -> None:
        with self._lock:
            self.held = {index: self.held[index] for index in indexes if index in self.held}
        for index in indexes[: 3 * WINDOW]:
            self.fetch(index)


class StreamedCorpus(Corpus):
    """A `Corpus` that holds at most three windows of shards, from a disk or from a bucket.

    Any shard can be read at any time. A `Sampler` makes that cheap: it goes through the shards a
    window at a time, and says which come next.
    """

    def __init__(self, folder: Location) -> None:
        self._reader = _Reader(folder)
        with np.load(io.BytesIO((folder / OUTLINE).read())) as outline:
            count = len(outline.files) // len(_OUTLINED)
            self.shards = [_OutlinedShard(self._reader, index, outline) for index in range(count)]
            self.unigram = unigram_of(outline["token_counts"])

    def hold(self, indexes: list[int]) -> None:
        """Lets go of all other shards, and starts to read these, in order."""
        self._reader.hold(indexes)


def open_corpus(folder: Location) -> Corpus:
    """Opens a folder of shards of either kind."""
    if (folder / OUTLINE).size() is not None:
        return StreamedCorpus(folder)
    if not (corpus := Corpus.open(folder.local_folder())).shards:
        raise FileNotFoundError(f"There are no shards in {folder}.")
    return corpus

"""How a tokenized set gets from the driver to a worker.

A small set goes into Ray's object store once, as a Ray Data dataset that all workers share. Any
other set stays in its files, which the worker reads itself, so the store's size limits nothing.
Neither way runs a Ray task, which would wait for ever while trials hold every CPU.
"""

from typing import Any

import ray

from dialsweep.batches.shards import Corpus
from dialsweep.batches.streaming import open_corpus
from dialsweep.data.sharding import Shards
from dialsweep.storage.location import Location

MOST_STORED_BYTES = 32 << 20
"""For all of a sweep's sets together. It must stay well below a private Ray's store."""


class Delivery:
    """The driver's side."""

    def __init__(self) -> None:
        self._stored: dict[str, Any] = {}
        self._room = MOST_STORED_BYTES

    def send(self, shards: Shards) -> Any:
        """What a `Receiver` needs in order to open the set."""
        if shards.key not in self._stored:
            if shards.is_streamed or (size := shards.size()) > self._room:
                return shards.share().location.uri
            self._room -= size
            self._stored[shards.key] = ray.put(ray.data.from_blocks(shards.tables()))
        return self._stored[shards.key]


class Receiver:
    """The worker's side. It keeps the small sets open from one job to the next."""

    def __init__(self) -> None:
        self._corpora: dict[str, Corpus] = {}

    def open(self, key: str, sent: Any) -> Corpus:
        if isinstance(sent, str):
            return open_corpus(Location(sent))
        if key not in self._corpora:
            # The blocks are read where they lie, without a copy.
            self._corpora[key] = Corpus(ray.get(ray.get(sent).to_arrow_refs()))
        return self._corpora[key]

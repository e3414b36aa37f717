"""Tokenises and tags large sets with Ray Data on a cluster's workers, since its head is small."""

import pickle
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

import pyarrow as pa

from dialsweep.data.sharding import Chunk, Encode, Encoded
from dialsweep.messages.progress import say, warn


def _encode_block(encode: Encode, block: pa.Table) -> pa.Table:
    encoded = encode((block["first"][0].as_py(), block["line"].combine_chunks()))
    return pa.table({"encoded": pa.array([pickle.dumps(encoded)], pa.large_binary())})


def encode_on_workers(encode: Encode, chunks: Iterable[Chunk]) -> Iterator[Encoded]:
    """Gives the results in order. Two chunks a CPU go at once, so any set fits the store."""
    import ray

    say("Tokenising on the cluster's workers.")
    if not ray.cluster_resources().get("CPU"):
        warn("Tokenising is waiting for a worker. See `ray status`.")
    blocks = (pa.table({"first": [first] * len(lines), "line": lines}) for first, lines in chunks)
    while some := list(islice(blocks, 2 * int(ray.cluster_resources().get("CPU", 1)))):
        results = ray.data.from_blocks(some).map_batches(
            partial(_encode_block, encode), batch_size=None, batch_format="pyarrow"
        )
        results.context.execution_options.preserve_order = True
        for each in results.iter_batches(
            batch_size=None, batch_format="pyarrow", prefetch_batches=0
        ):
            yield pickle.loads(each["encoded"][0].as_py())

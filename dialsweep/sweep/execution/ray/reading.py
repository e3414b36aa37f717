"""Reads shards with Ray Data. Every job of a sweep gets all of its shards in this way."""

from collections.abc import Iterator

import pyarrow as pa
import ray

from dialsweep.storage.location import Location


def settle_ray_data() -> None:
    """For the driver, before any job.

    Ray Data's statistics actor stays for good on the node that makes the first dataset. On a worker
    it would keep the autoscaler from ending that node.
    """
    ray.data.from_blocks([pa.table({"nothing": [0]})])


def read_shard(named: pa.Table) -> pa.Table:
    """One task. The file stays one value, so Ray Data neither splits nor converts a shard."""
    content = Location(named["item"][0].as_py()).read()
    return pa.table({"content": pa.array([content], pa.large_binary())})


def read_with_ray_data(files: list[Location]) -> Iterator[pa.Buffer]:
    """The files' contents in order, each copied out of the object store as soon as it is there.

    So the store holds only a few shards at a time. The tasks run on this node and ask for no CPU,
    because the jobs that wait for them may hold every one.
    """
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = context.raise_original_map_exception = True
    context.enable_progress_bars = False
    shards = ray.data.from_items([file.uri for file in files], override_num_blocks=len(files))
    shards = shards.map_batches(
        read_shard,
        batch_size=None,
        batch_format="pyarrow",
        num_cpus=0,
        compute=ray.data.TaskPoolStrategy(size=1),
        label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
    )
    try:
        for each in shards.iter_batches(
            batch_size=None, batch_format="pyarrow", prefetch_batches=0
        ):
            yield pa.py_buffer(each["content"][0].as_py())
    except ray.exceptions.RayTaskError as error:  # the job's failure should name the file
        raise error.cause from None
    except ray.exceptions.RayError as error:  # such as a killed task, which is not the job's fault
        raise OSError(f"Ray Data could not read {files[0]} ({type(error).__name__})") from error

"""Tokenises and tags large sets on a cluster's workers, since its head is small."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from dialsweep.data.sharding import Chunk, Encode, Encoded
from dialsweep.messages.errors import Interrupted
from dialsweep.messages.progress import say, warn
from dialsweep.sweep.execution.ray.session import ray_session

FIRST_WAIT_NOTICE = 60.0
_LEAST_UNDER_WAY = 8  # enough for an autoscaler to see the demand


def _call(encode: Encode, chunk: Chunk) -> Encoded:
    return encode(chunk)


class OnWorkers:
    """Streams a set's chunks through Ray tasks, and gives the results in order.

    Only a few chunks for each CPU are under way at once, so a set of any size fits the object
    store. It joins the cluster when it is first called, and `session` leaves it.
    """

    def __init__(self, session: ExitStack, deadline: float | None) -> None:
        self._session, self._deadline = session, deadline
        self._wait_notice = FIRST_WAIT_NOTICE

    def __call__(self, encode: Encode, chunks: Iterable[Chunk]) -> Iterator[Encoded]:
        self._session.enter_context(ray_session())
        import ray

        say("Tokenising on the cluster's workers.")
        task, shared, under_way = ray.remote(_call), ray.put(encode), deque[Any]()
        for chunk in chunks:
            under_way.append(task.remote(shared, chunk))
            if len(under_way) >= max(_LEAST_UNDER_WAY, 2 * ray.cluster_resources().get("CPU", 0)):
                yield self._result(under_way.popleft())
        while under_way:
            yield self._result(under_way.popleft())

    def _result(self, task: Any) -> Encoded:
        import ray

        started = time.monotonic()
        while True:
            if self._deadline is not None and time.monotonic() > self._deadline:
                raise Interrupted("The time given by --hours is up.", status=3)
            if ray.wait([task], timeout=1)[0]:
                return ray.get(task)
            if time.monotonic() - started > self._wait_notice:
                self._wait_notice *= 3
                warn("Tokenising is waiting for a worker. See `ray status` and `ray monitor`.")

"""The nodes of the Ray that a sweep runs on."""

import math
import time
from typing import Any

from dialsweep.messages.errors import Stalled
from dialsweep.messages.progress import say, warn
from dialsweep.sweep.resources.capacity import Node
from dialsweep.sweep.resources.machine import fixed_workers, usable_memory, worker_types

_WORKERS_SECONDS = 900
_ANSWER_SECONDS = 10


def _alive() -> list[Any]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]


def is_lost(node: str) -> bool:
    """Asks the node itself, since Ray reports a lost worker well before it gives up its node."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    if node != ray.get_runtime_context().get_node_id():
        place = NodeAffinitySchedulingStrategy(node, soft=False)
        answer = ray.remote(num_cpus=0, scheduling_strategy=place)(lambda: None).remote()
        try:
            ray.get(answer, timeout=_ANSWER_SECONDS)
        except ray.exceptions.RayError:
            return True
    return False


def await_workers() -> None:
    """`ray up` returns before the workers are set up, and only then are their GPUs known."""
    wanted, deadline, told = fixed_workers(), time.monotonic() + _WORKERS_SECONDS, None
    while (joined := len(_alive()) - 1) < wanted:
        if time.monotonic() > deadline:
            problem = f"Only {joined} of {wanted} workers have joined. `ray monitor` says why."
            if not joined:
                raise Stalled(problem)
            warn(problem)
            return
        if joined != told:
            say(f"Waiting for the cluster's workers: {joined} of {wanted} have joined.")
            told = joined
        time.sleep(1)


def possible_nodes() -> list[Node]:
    """Those that are up, and those that the autoscaler may add."""
    kinds, up = worker_types(), [node["Resources"] for node in _alive()]
    if kinds:  # the workers that are up are among those that the autoscaler may have
        up = [each for each in up if "node:__internal_head__" in each]
    elif len(up) == 1:  # it is this machine, and Ray knows nothing of a SLURM job's limit
        up = [up[0] | {"memory": min(up[0]["memory"], usable_memory())}]
    every = up + [kind for kind in kinds for _ in range(int(kind["nodes"]))]
    return [
        Node(int(each.get("CPU", 0)), int(each.get("GPU", 0)), each.get("memory", math.inf))
        for each in every
    ]

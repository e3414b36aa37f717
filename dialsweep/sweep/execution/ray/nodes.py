"""The nodes of the Ray that a sweep runs on."""

import time
from typing import Any

from dialsweep.config.schema import SweepSettings
from dialsweep.messages.errors import Stalled
from dialsweep.messages.progress import say, warn
from dialsweep.sweep.resources.clusters import ClusterFile, Node
from dialsweep.sweep.resources.machine import usable_memory

_WORKERS_SECONDS = 1800
_ANSWER_SECONDS = 10
_WHY_NOT = (
    "In a cloud, the usual cause is a GPU quota of zero or no spot capacity. See `ray monitor`."
)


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


def _await(wanted: int) -> float:
    started, told = time.monotonic(), None
    while wanted and (joined := len(_alive()) - 1) < wanted:
        if time.monotonic() > started + _WORKERS_SECONDS:
            problem = f"Only {joined} of {wanted} workers have joined. {_WHY_NOT}"
            if not joined:
                raise Stalled(problem)
            warn(problem)
            break
        if joined != told:
            say(f"Waiting for workers, which takes none of the sweep's time: {joined} of {wanted}.")
            told = joined
        time.sleep(1)
    return 0 if told is None else time.monotonic() - started


def await_workers(settings: SweepSettings) -> float:
    """Waits for all of the user's own machines, or for the first rented one. Returns the seconds.

    The autoscaler is asked for all the nodes that the trials will need, so that they boot together.
    It is asked through placement groups, since those end with this process, however that ends.
    """
    import ray

    cluster, may_use_gpus = (
        ClusterFile.on_head(),
        settings.resources == "auto" or settings.resources.gpu != 0,
    )
    rented = cluster.rented_workers()
    needed = [node for node in rented if node.gpus and may_use_gpus]
    if rented and not needed and not ray.cluster_resources().get("CPU"):
        needed = [node for node in rented if not node.gpus] or rented
    if not needed:
        return _await(cluster.own_workers)
    most = len(needed) if settings.search == "grid" else settings.trials
    most = most if settings.max_concurrent == "auto" else min(most, settings.max_concurrent)
    groups = [ray.util.placement_group([{"CPU": n.cpus, "GPU": n.gpus}]) for n in needed[:most]]
    try:
        return _await(1)
    finally:
        for group in groups:
            ray.util.remove_placement_group(group)


def possible_nodes() -> list[Node]:
    """Those that are up, and those that the autoscaler may add."""
    rented, up = ClusterFile.on_head().rented_workers(), [node["Resources"] for node in _alive()]
    if rented:  # the workers that are up are among those that the autoscaler may have
        up = [each for each in up if "node:__internal_head__" in each]
    elif len(up) == 1:  # it is this machine, and Ray knows nothing of a SLURM job's limit
        up = [up[0] | {"memory": min(up[0]["memory"], usable_memory())}]
    return [*map(Node.of, up), *rented]

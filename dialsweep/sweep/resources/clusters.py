"""What a cluster file says of a sweep's nodes, and of where the sweep keeps its files."""

import math
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, NonNegativeInt, ValidationError

from dialsweep.config import trees
from dialsweep.config.space import Space
from dialsweep.config.yaml_file import read_yaml
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import say
from dialsweep.record.folder import SweepFolder
from dialsweep.report.words import counted

_ACCOUNT = "{account}"


@dataclass(frozen=True)
class Node:
    """One machine that jobs can run on. Its memory is in bytes."""

    cpus: int
    gpus: int
    memory: float = math.inf

    @classmethod
    def of(cls, resources: Json) -> "Node":
        """From Ray's names for its resources."""
        cpus, gpus = (int(resources.get(name, 0)) for name in ("CPU", "GPU"))
        return cls(cpus, gpus, resources.get("memory", math.inf))


class _NodeType(BaseModel):
    resources: dict[str, float] = {}
    min_workers: NonNegativeInt = 0
    max_workers: NonNegativeInt | None = None


class _Provider(BaseModel):
    """Our own keys go in this block, the only one where Ray's schema allows unknown keys."""

    type: str = ""
    region: str | None = None
    worker_ips: list[str] = []
    dialsweep_storage: str | None = None
    dialsweep_resources: dict[str, float] = {}


class ClusterFile(BaseModel):
    """The part of a file for `ray up` that says which nodes and which storage there may be."""

    provider: _Provider
    cluster_name: str | None = None
    docker: Json | None = None
    max_workers: NonNegativeInt | None = None
    head_node_type: str | None = None
    available_node_types: dict[str, _NodeType] = {}

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            cluster = cls.model_validate(read_yaml(file)[0])
        except ValidationError as error:
            key, problem = ".".join(map(str, error.errors()[0]["loc"])), error.errors()[0]["msg"]
            raise InputError(f"{file}: {key}: {problem}. Give the file of `ray up`.") from None
        if cluster.docker:
            raise InputError(f"{file}: `docker` is not supported. Install on the nodes instead.")
        return cluster

    @classmethod
    def on_head(cls) -> Self:
        """The file as `ray up` leaves it on the head. Elsewhere it is one with no name or node."""
        file = Path.home() / "ray_bootstrap_config.yaml"
        given = read_yaml(file)[0] if file.is_file() and os.getenv("RAY_ADDRESS") != "local" else {}
        return cls.model_validate(given if "cluster_name" in given else {"provider": {}})

    @property
    def may_have_workers(self) -> bool:
        may_rent = self.available_node_types and self.max_workers != 0
        return bool(may_rent or self.provider.worker_ips)

    @property
    def own_workers(self) -> int:
        """On a head, how many of the user's own machines `ray up` is adding to it."""
        is_own = self.provider.type == "local"
        return is_own * sum(kind.min_workers for kind in self.available_node_types.values())

    def rented_workers(self) -> list[Node]:
        """Those that the autoscaler may have at once, with the most GPUs first."""
        most = 2 if self.max_workers is None else self.max_workers  # Ray's default
        nodes = [
            Node.of(kind.resources)
            for name, kind in self.available_node_types.items()
            if name != self.head_node_type and kind.resources
            for _ in range(most if kind.max_workers is None else kind.max_workers)
        ]
        return sorted(nodes, key=lambda node: (-node.gpus, -node.cpus))[:most]


def _in_words(nodes: list[Node]) -> str:
    kinds = Counter(node for node in nodes if node.cpus).items()
    return ", and ".join(
        f"{counted(n, 'node')} with {counted(node.cpus, 'core')} and {counted(node.gpus, 'GPU')}"
        for node, n in kinds
    )


def nodes_in(file: Path) -> list[Node]:
    """The nodes that a sweep would get from a cluster file. The cluster need not be up."""
    cluster = ClusterFile.read(file)
    kinds = cluster.available_node_types
    if cluster.provider.type == "local":
        workers = cluster.provider.worker_ips[: cluster.max_workers]
        nodes = [Node.of(cluster.provider.dialsweep_resources)] * (1 + len(workers))
        unknown = [] if nodes[0].cpus else ["`provider` a line such as `dialsweep_resources"]
    else:
        head = kinds.get(cluster.head_node_type or "", _NodeType())
        nodes = [Node.of(head.resources), *cluster.rented_workers()]
        unknown = [
            f"the node type `{name}` a line such as `resources"
            for name, kind in kinds.items()
            if kind is not head and not kind.resources.get("CPU")
        ]
    if unknown:
        raise InputError(
            f"{file} does not say what its nodes have. Give {unknown[0]}: {{CPU: 8, GPU: 1}}`."
        )
    for name in (name for kind in kinds.values() for name in kind.resources):
        if (meant := name.upper().removesuffix("S")) in ("CPU", "GPU") and name != meant:
            raise InputError(f"{file}: Ray would not know the resource {name}. Write {meant}.")
    if not any(node.cpus for node in nodes):
        raise InputError(f"{file} allows no node with a CPU. See its max_workers and resources.")
    say(f"By its resources and each max_workers, {file} allows {_in_words(nodes)}.")
    return nodes


def _aws_account(region: str | None) -> str:
    try:
        import boto3

        return boto3.client("sts", region_name=region).get_caller_identity()["Account"]
    except Exception as error:  # boto3 may be missing, and its own errors have no common class
        raise InputError(
            f"dialsweep_storage has {_ACCOUNT} in it, and AWS did not say which account this is "
            f"({error}). Install boto3, and log in to AWS."
        ) from None


def with_cluster_storage(space: Space, cluster: ClusterFile, folder: SweepFolder) -> Space:
    """A space with no storage takes the cluster file's, unless its sweep began without one."""
    storage, known = cluster.provider.dialsweep_storage, folder.find()
    if space.sweep.storage or not storage or (known and not known.storage):
        return space
    if _ACCOUNT in storage:
        storage = storage.replace(_ACCOUNT, _aws_account(cluster.provider.region))
    return Space(trees.with_values(space.tree, {"sweep.storage": storage}), space.origin)


def check_folder_lasts(folder: SweepFolder) -> None:
    """Ray deletes a job's working folder. Only the path shows that it is one, before Ray starts."""
    if "working_dir_files" in folder.path.parts:
        raise InputError(f"Ray deletes {folder.shown} after this job. Give --out one that lasts.")

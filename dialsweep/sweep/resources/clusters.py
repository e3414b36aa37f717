"""What a cluster file adds to a space, and what to tell a user who has a cluster at hand."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir

import yaml

from dialsweep.config import trees
from dialsweep.config.space import Space
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.record.folder import SweepFolder
from dialsweep.sweep.resources.machine import cluster_address, has_callers_ray

STORAGE_KEY = "dialsweep_storage"
"""It goes under `provider`, the one block where Ray's schema allows keys that it does not know."""
_ACCOUNT = "{account}"


def _aws_account(region: str | None) -> str:
    try:
        import boto3

        return boto3.client("sts", region_name=region).get_caller_identity()["Account"]
    except Exception as error:  # boto3 may be missing, and its own errors have no common class
        raise InputError(
            f"{STORAGE_KEY} has {_ACCOUNT} in it, and AWS did not say which account this is "
            f"({error}). Log in to AWS, with `pip install 'dialsweep[cluster]'`."
        ) from None


def with_cluster_storage(space: Space, cluster: Json, folder: SweepFolder) -> Space:
    """A space with no storage takes the cluster file's, unless its sweep began without one."""
    provider, known = cluster.get("provider") or {}, folder.find()
    storage = provider.get(STORAGE_KEY)
    if space.sweep.storage or not storage or (known and not known.storage):
        return space
    if _ACCOUNT in storage:
        storage = storage.replace(_ACCOUNT, _aws_account(provider.get("region")))
    return Space(trees.with_values(space.tree, {"sweep.storage": storage}), space.origin)


def _ray_folder() -> Path:
    return Path(os.environ.get("RAY_TMPDIR") or gettempdir(), "ray")


def _launched() -> Iterator[str]:
    """The names of the clusters that `ray up` has started from here, by the notes that it keeps."""
    for note in Path(gettempdir()).glob("ray-config-*"):
        with suppress(OSError, ValueError, KeyError):
            yield json.loads(note.read_text())["config"]["cluster_name"]
    for note in _ray_folder().glob("cluster-*.state"):  # for machines that the user already has
        with suppress(OSError, ValueError, KeyError):
            if any(node["state"] == "running" for node in json.loads(note.read_text()).values()):
                yield note.stem.removeprefix("cluster-")


def _launched_files() -> Iterator[Path]:
    names = list(_launched())
    for file in sorted(Path().glob("*.y*ml")) if names else ():
        with suppress(OSError, ValueError, yaml.YAMLError):
            config = yaml.safe_load(file.read_text())
            if isinstance(config, dict) and config.get("cluster_name") in names:
                yield file


def cluster_hints(folder: SweepFolder) -> Iterator[str]:
    """It reads only local files, so that a plain sweep opens no connection."""
    if "runtime_resources" in folder.path.parts and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:
        yield f"Ray deletes {folder.shown} after this job. Give --out a folder that lasts."
    if cluster_address() or has_callers_ray() or "RAY_ADDRESS" in os.environ:
        return
    alone = "This sweep uses only this machine."
    for file in _launched_files():
        yield f"{alone} If the cluster of {file} is still up, add --cluster {file} to use it."
    if (_ray_folder() / "ray_current_cluster").is_file():
        yield f"{alone} To use the cluster that `ray start` made here, set RAY_ADDRESS=auto."

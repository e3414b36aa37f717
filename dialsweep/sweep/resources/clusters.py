"""Where a sweep on a cluster keeps its files."""

from dialsweep.config import trees
from dialsweep.config.space import Space
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.record.folder import SweepFolder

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
            f"({error}). Install boto3, and log in to AWS."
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


def check_folder_lasts(folder: SweepFolder) -> None:
    """Ray deletes a job's working folder. Only the path shows that it is one, before Ray starts."""
    if "working_dir_files" in folder.path.parts:
        raise InputError(f"Ray deletes {folder.shown} after this job. Give --out one that lasts.")

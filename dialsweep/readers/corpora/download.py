"""Keeps the corpora in one folder, and fetches what is missing from a pinned commit."""

import os
from collections.abc import Sequence
from pathlib import Path

from dialsweep.messages.errors import InputError
from dialsweep.storage.files import cache_folder, new_folder

HOST = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


def data_folder() -> Path:
    if chosen := os.environ.get("DIALSWEEP_DATA"):
        return Path(chosen).expanduser().absolute()
    return cache_folder() / "corpora"


def fetch(local: str, upstream: str, files: Sequence[str] = ()) -> Path:
    """`upstream` is OWNER/REPOSITORY/COMMIT/PATH: a file, or a folder that holds `files`."""
    path = data_folder() / local
    if path.exists():
        return path
    try:
        if files:
            with new_folder(path) as partial:  # it appears only once all of them have arrived
                for name in files:
                    _retrieve(f"{upstream}/{name}", partial / name)
        else:
            _retrieve(upstream, path)
    except OSError as error:  # the errors of `requests` are among these
        raise InputError(
            f"{path} is missing, and downloading {HOST}/{upstream} failed: {error}\n"
            "Check the name and the network, or put a copy there yourself. "
            "DIALSWEEP_DATA sets the folder."
        ) from None
    return path


def _retrieve(upstream: str, path: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    pooch.retrieve(
        f"{HOST}/{upstream}",
        known_hash=None,  # the commit in the address fixes the content
        fname=path.name,
        path=path.parent,
        downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS),
    )

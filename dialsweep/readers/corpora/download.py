"""Keeps the corpora in one folder, and fetches what is missing from a pinned commit."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dialsweep.messages.errors import InputError
from dialsweep.storage.files import cache_folder, new_folder

log = logging.getLogger(__name__)

HOST = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


def data_folder() -> Path:
    if chosen := os.environ.get("DIALSWEEP_DATA"):
        return Path(chosen).expanduser().absolute()
    return cache_folder() / "corpora"


def fetch_file(local: str, upstream: str) -> Path:
    """`upstream` is OWNER/REPOSITORY/COMMIT/PATH."""
    path = data_folder() / local
    if not path.exists():
        with _downloading(upstream, path):
            _retrieve(upstream, path)
    return path


def fetch_folder(local: str, upstream: str, names: Iterable[str]) -> Path:
    """A folder that exists is trusted, so it appears only once all of its files have arrived."""
    path = data_folder() / local
    if not path.exists():
        with _downloading(upstream, path), new_folder(path) as partial:
            for name in names:
                _retrieve(f"{upstream}/{name}", partial / name)
    return path


@contextmanager
def _downloading(upstream: str, path: Path) -> Iterator[None]:
    log.info("Downloading %s/%s to %s", HOST, upstream, path)
    try:
        yield
    except OSError as error:  # the errors of `requests` are among these
        raise InputError(
            f"{path} is missing, and downloading {HOST}/{upstream} failed: {error}\n"
            "Check the name and the network, or put a copy there yourself. "
            "DIALSWEEP_DATA sets the folder."
        ) from None


def _retrieve(upstream: str, path: Path) -> None:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    pooch.retrieve(
        f"{HOST}/{upstream}",
        known_hash=None,  # the commit in the address fixes the content
        fname=path.name,
        path=path.parent,
        downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS),
    )

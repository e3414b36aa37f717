"""Keeps wandb up to date from a process of its own, so that wandb can never hold up a sweep."""

import os
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dialsweep.config.schema import Wandb
from dialsweep.messages.progress import say, warn
from dialsweep.record.folder import SweepFolder

_WAIT_AFTER_FINISH = 60
_WAIT_AFTER_STOP = 3


def sync_hint(folder: str) -> str:
    return (
        f"To upload its runs: wandb login && wandb sync {shlex.quote(folder)}/wandb/offline-run-*"
    )


def _relay(lines: Iterator[str], folder: str) -> None:
    for line in lines:
        say(line.rstrip().replace("{sync}", sync_hint(folder)))


@contextmanager
def tracking(folder: SweepFolder, settings: Wandb) -> Iterator[None]:
    """The mirror follows the record until the block ends, and then has a minute to catch up."""
    if not settings.enabled:
        yield
        return
    arguments = [str(folder.path), settings.project, settings.entity or ""]
    mirror = subprocess.Popen(
        [sys.executable, "-P", "-m", "dialsweep.sweep.monitor.wandb.mirror", *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if os.environ.get("DIALSWEEP_DEBUG") else subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )
    assert mirror.stdin and mirror.stdout
    relay = threading.Thread(target=_relay, args=(mirror.stdout, folder.shown), daemon=True)
    relay.start()
    wait = _WAIT_AFTER_STOP
    try:
        yield
        wait = _WAIT_AFTER_FINISH
    finally:
        mirror.stdin.close()  # it catches up with the record once more, and ends
        try:
            with suppress(subprocess.TimeoutExpired):
                mirror.wait(wait)
        finally:
            if mirror.poll() is None:
                os.killpg(mirror.pid, signal.SIGKILL)
        if mirror.wait() and wait == _WAIT_AFTER_FINISH:
            warn("wandb is not up to date. Running the same command again brings it up to date.")
        relay.join(1)

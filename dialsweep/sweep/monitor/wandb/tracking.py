"""Keeps wandb up to date from a process of its own, so that wandb can never hold up a sweep."""

import json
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


def _start(module: str, *arguments: str) -> subprocess.Popen[str]:
    path = os.pathsep.join(filter(None, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments],
        env=os.environ | {"PYTHONPATH": path, "WANDB_ERROR_REPORTING": "false"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if os.environ.get("DIALSWEEP_DEBUG") else subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )


def wandb_environment() -> dict[str, str]:
    """The variables that give a cluster's head the user's login. Offline, if wandb cannot say."""
    return json.loads(_start("login").communicate()[0] or '{"WANDB_MODE": "offline"}')


def _relay(lines: Iterator[str], folder: str) -> None:
    sync = f"wandb login && wandb sync {shlex.quote(folder)}/wandb/offline-run-*"
    for line in lines:
        say(line.rstrip().replace("{sync}", f"To upload its runs: {sync}"))


@contextmanager
def tracking(folder: SweepFolder, settings: Wandb) -> Iterator[None]:
    """The mirror follows the record until the block ends, and then has a minute to catch up."""
    if not settings.enabled:
        yield
        return
    mirror = _start("mirror", str(folder.path), settings.project, settings.entity or "")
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

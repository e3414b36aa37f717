"""Runs the commands of a benchmark, with their output in a log."""

import shlex
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path


class CommandFailed(Exception):
    """A command ended with a status that was not expected. The message has the end of its log."""


def run_logged(
    command: list[object],
    log: Path,
    environment: Mapping[str, str],
    expected: Collection[int] = (0,),
) -> None:
    """Adds the command and its output to the log. Raises `CommandFailed` for another status."""
    words = list(map(str, command))
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a", encoding="utf-8") as opened:
        print("$", shlex.join(words), file=opened, flush=True)
        status = subprocess.call(words, env=environment, stdout=opened, stderr=opened)
    if status not in expected:
        ending = "\n".join(log.read_text("utf-8", "replace").splitlines()[-15:])
        raise CommandFailed(f"{log} ends with exit status {status}:\n{ending}")

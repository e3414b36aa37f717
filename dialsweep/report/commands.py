"""The shell commands that a report tells its reader to run."""

import itertools
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dialsweep.config.yaml_file import one_line


def _path(path: Path) -> str:
    """A name that starts with a dash would be read as a flag."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def _command(*arguments: str) -> str:
    return shlex.join(["dialsweep", *arguments])


@dataclass(frozen=True)
class Commands:
    """Spells the commands for one sweep's folder, quoted so that a POSIX shell runs them as is.

    The record does not know which files started a sweep on a cluster, so those commands hold the
    placeholders SPACE and FILE.
    """

    folder: Path
    on_cluster: bool = False

    def on_folder(self, verb: str, *flags: str) -> str:
        return _command(verb, _path(self.folder), *flags)

    def export(self, model: str | None = None) -> str:
        """Without a name it takes the sweep's best model. Each has its own folder."""
        out = re.sub(r"\W+", "-", f"best-{model}") if model else "best"
        return self.on_folder("export", *([f"--model={model}"] if model else []), "--to", out)

    def resume(self, overrides: Mapping[str, Any] | None = None, trials: int | None = None) -> str:
        """Goes on in the same folder, which allows changes to `sweep` and `distill` only."""
        return self._run(self.folder, [], overrides or {}, trials)

    def new_sweep(
        self, suffix: str, overrides: Mapping[str, Any], trials: int | None = None
    ) -> str:
        """Starts a changed sweep from this one, in an unused folder beside it."""
        folder = self.folder
        if folder.name in ("", ".."):
            folder = Path(os.path.abspath(folder))  # noqa: PTH100
        ends = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        names = (folder.with_name(f"{folder.name}-{suffix}{end}") for end in ends)
        out = next(each for each in names if not each.exists())
        start = [] if self.on_cluster else ["--from", _path(self.folder)]
        return self._run(out, start, overrides, trials)

    def _run(
        self, out: Path, flags: list[str], overrides: Mapping[str, Any], trials: int | None
    ) -> str:
        for key, value in overrides.items():
            flags = [*flags, "--set", f"{key}={one_line(value)}"]
        cluster = ["SPACE", "--cluster", "FILE"] if self.on_cluster else []
        count = ["--trials", str(trials)] if trials else []
        return _command("run", *cluster, "--out", _path(out), *flags, *count)

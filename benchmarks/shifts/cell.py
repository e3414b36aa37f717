"""One method on one data set, and the folder in which its work is kept."""

import json
import os
import shlex
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.shifts.predictions import Example, examples_of
from dialsweep.core.dialogue import Json
from dialsweep.storage.files import write_file

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class CommandFailed(Exception):
    """A command ended with a status that was not expected. The message has the end of its log."""


@dataclass(frozen=True)
class Cell:
    """A method's function fills the cell, and the table reads it.

    A cell is done once it has `result.json`, and is then never run again. Until then, whatever is
    in its folder is work that the method's function goes on from.
    """

    folder: Path
    files: Mapping[str, Path]
    """By set: `train`, perhaps `unlabeled` and `target`, and `scored`, which nothing learns."""
    hours: float
    seed: int = 0
    encoder: str | None = None
    """Replaces the encoder that `init` chooses, and the rivals' `ENCODER`."""

    def examples(self, key: str) -> list[Example]:
        return examples_of(self.files[key]) if key in self.files else []

    @property
    def result(self) -> Json | None:
        """What the method's function returned. `answers` has those of each of its models."""
        file = self.folder / "result.json"
        return json.loads(file.read_text()) if file.exists() else None

    def finish(self, result: Json) -> None:
        write_file(self.folder / "result.json", json.dumps(result).encode())

    @property
    def environment(self) -> dict[str, str]:
        """Each cell has its own cache, so that none is handed a model that another trained."""
        return os.environ | {
            "DIALSWEEP_CACHE": str(self.folder / "cache"),
            "WANDB_MODE": "disabled",
        }

    def run(self, *command: object, expected: Collection[int] = (0,)) -> str:
        """Returns the command's standard output, and adds its standard error to `log.txt`."""
        words, log = list(map(str, command)), self.folder / "log.txt"
        self.folder.mkdir(parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8") as opened:
            print("$", shlex.join(words), file=opened, flush=True)
            done = subprocess.run(
                words, env=self.environment, stdout=subprocess.PIPE, stderr=opened, check=False
            )
        if done.returncode not in expected:
            ending = "\n".join(log.read_text("utf-8", "replace").splitlines()[-15:])
            raise CommandFailed(f"{log} ends with exit status {done.returncode}:\n{ending}")
        return done.stdout.decode()

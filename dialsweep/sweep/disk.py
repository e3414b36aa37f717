"""Keeps only the files that resuming or exporting needs, and holds `sweep.max_disk_gb`.

The cap holds by planning: the sweep runs no more at once than fits even at the worst moment, when
every run is replacing its checkpoint.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

from dialsweep.errors import InputError
from dialsweep.record.confirmation import contenders
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record, Run
from dialsweep.sweep.jobs import TALLIES
from dialsweep.training.pretraining import StoredEncoder

REPORT_BYTES = 7e6
BYTES_PER_RUN = 100e3  # its part of the record and the report, and its wandb files


@dataclass(frozen=True)
class DiskPlan:
    model: float
    """The bytes of the largest model, as are the rest."""
    checkpoint: float
    fixed: float
    kept_models: int
    pretrainings: float

    def _without_encoders(self, slots: int) -> float:
        running = 2 * (self.checkpoint + self.model)  # the old files last until the new are whole
        return self.fixed + self.kept_models * self.model + slots * running

    def least(self, slots: int) -> float:
        """Each running or waiting trial, and each finalist, may need an encoder of its own."""
        encoders = min(self.pretrainings, self.kept_models + 2 * slots)
        return self._without_encoders(slots) + encoders * self.model

    def most(self, slots: int, trials: int) -> float:
        """Without a cap, every pretrained encoder is kept for later sweeps."""
        return self._without_encoders(slots) + min(self.pretrainings, trials) * self.model

    def slots_under(self, gigabytes: float | None) -> int | None:
        if gigabytes is None:
            return None
        if self.least(1) > gigabytes * 1e9:
            raise InputError(
                f"sweep.max_disk_gb is {gigabytes:g}, and even one trial at a time can need "
                f"{math.ceil(self.least(1) / 1e6) / 1e3:g}. Raise it, or use a smaller encoder or "
                "fewer finalists."
            )
        return max(n for n in range(1, 1025) if self.least(n) <= gigabytes * 1e9)

    def encoders_under(self, gigabytes: float | None, slots: int) -> float:
        if gigabytes is None:
            return math.inf
        return (gigabytes * 1e9 - self._without_encoders(slots)) // self.model


def _keepers(record: Record) -> list[Run]:
    """The best run of each config that is, or could yet be, the winner."""
    trials = record.ranked()[:1] if not record.finalists else contenders(record)
    return [run for trial in trials if (run := record.best_run(trial.trial))]


def release_models(record: Record) -> None:
    """Takes the models that nobody needs out of the record. `sweep_up` then deletes them."""
    kept = {run.name for run in _keepers(record)}
    for run in record.runs:
        if run.state != "running" and run.name not in kept:
            run.weights, run.labels = None, {}


def sweep_up(folder: SweepFolder, record: Record) -> None:
    runs, home = {run.name: run for run in record.runs}, folder.home(record) / "runs"
    unwanted = set()
    for path in home.files():
        name, _, file = path.partition("/")
        run = runs.get(name)
        if run is None or run.state == "running":
            continue
        wanted = {run.weights, TALLIES if run.stage == "verdict" else None} - {None}
        if file not in wanted:
            unwanted.add(path if wanted else name)
    for path in unwanted:
        (home / path).delete()


def make_room(record: Record, storage: str | None, limit: float, starting: Collection[str]) -> None:
    """Deletes this sweep's oldest unused encoders, until those being pretrained fit the limit."""
    if limit == math.inf:
        return
    in_use = {run.pretraining for run in record.runs if run.state == "running"}
    in_use |= {trial.pretraining for trial in contenders(record)}
    own = (key for key, each in record.pretrainings.items() if each.times and key not in starting)
    stored = [key for key in own if StoredEncoder.under(storage, key).weights.size()]
    excess = max(0, len(stored) + len(starting) - int(limit))
    for key in [key for key in stored if key not in in_use][:excess]:
        StoredEncoder.under(storage, key).folder.delete()

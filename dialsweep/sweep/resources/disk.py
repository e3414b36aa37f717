"""Plans a sweep's use of disk, so that `sweep.max_disk_gb` holds.

The sweep runs no more jobs at once than fit even at the worst moment, when every one of them is
replacing its checkpoint.
"""

import math
from dataclasses import dataclass
from typing import Self

from dialsweep.messages.errors import InputError
from dialsweep.stages.costs.disk import checkpoint_bytes, model_bytes
from dialsweep.stages.folds import FOLDS
from dialsweep.stages.stage import stages
from dialsweep.sweep.scheduler.forecast import later_jobs
from dialsweep.sweep.setup import Setup

REPORT_BYTES = 7e6
BYTES_PER_RUN = 100e3  # its part of the record and the report, and its wandb files


def _old_domain_runs(setup: Setup) -> float:
    """The most that the trials and their reruns need. Each seed has its own."""
    if not any(config.adapt.enabled for config, _ in setup.variants):
        return 0
    spaces = setup.space.rows.values() or [setup.space]
    kinds = sum(each.count(("model.", "pretrain.", "train.")) for each in spaces)
    return min(kinds * setup.settings.seeds, setup.trials) + setup.reruns


@dataclass(frozen=True)
class DiskPlan:
    """Upper bounds in bytes, each for the largest model of the space."""

    model: float
    checkpoint: float
    fixed: float
    """The report, the tokenizers, and what the stages other than the runs store."""
    kept_models: int
    pretrainings: float
    old_domain_runs: float
    """These are shared and stored as pretrainings are. Either kind is called an encoder here."""
    cap: float

    @classmethod
    def of(cls, setup: Setup) -> Self:
        later = later_jobs(setup)
        pairs = [(config, setup.prepare(config)) for config in setup.space.largest()]
        pairs += [(job.config, job.prepared) for job in later]
        tokenizers = {prepared.base.tokenizer for _, prepared in setup.variants}
        fixed = REPORT_BYTES + BYTES_PER_RUN * (setup.trials + setup.reruns + 1)
        fixed += sum(file.stat().st_size for folder in tokenizers for file in folder.iterdir())
        if setup.folds.count:  # each run keeps its predictions in place of a model
            predictions = FOLDS.stored_bytes(FOLDS.job(*pairs[0], "a trial"))
            fixed += predictions * (setup.trials + setup.reruns)
        models = [job.config for job in later if job.role == "model"]
        return cls(
            max(model_bytes(*pair) for pair in pairs),
            max(checkpoint_bytes(*pair) for pair in pairs),
            fixed + sum(stages()[job.stage].stored_bytes(job) for job in later),
            setup.finalists + 1 + setup.teachers,
            min(setup.pretrainings, setup.trials + len(models)),
            _old_domain_runs(setup) + sum(config.adapt.enabled for config in models),
            (setup.settings.max_disk_gb or math.inf) * 1e9,
        )

    def _without_encoders(self, slots: int) -> float:
        running = 2 * (self.checkpoint + self.model)  # the old files last until the new are whole
        return self.fixed + self.kept_models * self.model + slots * running

    def _least(self, slots: int) -> float:
        """Each running or waiting trial, and each finalist, may need encoders of its own."""
        users = self.kept_models + 2 * slots
        encoders = min(self.pretrainings, users) + min(self.old_domain_runs, users)
        return self._without_encoders(slots) + encoders * self.model

    def most_slots(self) -> int | None:
        """How many jobs may run at once. Raises `InputError` if not even one fits the cap."""
        if self.cap == math.inf:
            return None
        if self._least(1) > self.cap:
            raise InputError(
                f"sweep.max_disk_gb is {self.cap / 1e9:g}, and even one trial at a time can need "
                f"{math.ceil(self._least(1) / 1e6) / 1e3:g}. Raise it, or use a smaller encoder or "
                "fewer finalists."
            )
        return max(n for n in range(1, 1025) if self._least(n) <= self.cap)

    def expected(self, slots: int, trained_bytes: int) -> float:
        """The likely size at the fullest moment. A checkpoint has three times the trained bytes."""
        models = self.kept_models + slots + self.pretrainings + self.old_domain_runs
        return min(self.cap, self.fixed + models * self.model + (slots + 0.5) * 3 * trained_bytes)

    def most_encoders(self, slots: int) -> float:
        """How many encoders may be kept for later trials and sweeps."""
        return (self.cap - self._without_encoders(slots)) / self.model

    @property
    def trial_memory(self) -> float:
        """A rough bound on one trial's main memory: the libraries, the weights, the activations."""
        return 0.8e9 + 10 * self.model

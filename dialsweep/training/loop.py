"""Runs a trainer, with progress reports and checkpoints."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from dialsweep.core.dialogue import Json
from dialsweep.storage.location import Location
from dialsweep.training.tensors import load_tensors, read_description, save_tensors
from dialsweep.training.trainer import Trainer

PROGRESS_SECONDS = 2.0
CHECKPOINT_SECONDS = 60.0
CHECKPOINT_SHARE = 0.03  # of the time, at most, goes to checkpoints between evaluations


@dataclass(frozen=True)
class Progress:
    step: int
    steps: int
    seconds: float


@dataclass(frozen=True)
class Notice:
    text: str


class Loop:
    """Drives a trainer for pretraining or fine-tuning, so that a killed run can be resumed.

    It writes a checkpoint about once a minute, and whenever its caller asks. `notes` holds the
    caller's own state, which is saved and restored together with the trainer's.
    """

    def __init__(
        self, trainer: Trainer, checkpoint: Location | None, started: float, lead: int = 0
    ) -> None:
        """`lead` is how many steps' worth of work came before the first step."""
        self._lead = lead
        self.trainer = trainer
        self.notes: Json = {}
        self._checkpoint = checkpoint
        self._started = started
        self._next_save = time.monotonic() + CHECKPOINT_SECONDS

    @property
    def seconds(self) -> float:
        """The time that this run has taken so far, including the time before any resume."""
        return time.monotonic() - self._started

    def progress(self) -> Progress:
        done, steps = self.trainer.step, self.trainer.plan.steps
        return Progress(self._lead + done, self._lead + steps, self.seconds)

    def resume(self) -> Iterator[Notice]:
        if self._checkpoint is None or self._checkpoint.size() is None:
            return
        if read_description(self._checkpoint) is None:
            yield Notice(f"{self._checkpoint} is damaged, so that run starts again.")
            return
        state, saved = load_tensors(self._checkpoint)
        if state:
            self.trainer.restore(state, saved["step"])
        self.trainer.step, self.notes = saved["step"], saved["notes"]
        self._started -= saved["seconds"]

    def save(self, *, final: bool = False) -> None:
        """A final checkpoint keeps the notes alone: there is no step left to take."""
        if self._checkpoint is None:
            return
        begun = time.monotonic()
        saved = {"step": self.trainer.step, "seconds": self.seconds, "notes": self.notes}
        save_tensors(self._checkpoint, {} if final else self.trainer.state(), saved)
        now = time.monotonic()
        self._next_save = now + max(CHECKPOINT_SECONDS, (now - begun) / CHECKPOINT_SHARE)

    def train_to(self, step: int) -> Iterator[Progress]:
        next_report = time.monotonic() + PROGRESS_SECONDS
        while self.trainer.step < step:
            self.trainer.advance()
            if time.monotonic() >= next_report and self.trainer.step < step:
                self.trainer.losses()
                if time.monotonic() >= self._next_save:
                    self.save()
                yield self.progress()
                next_report = time.monotonic() + PROGRESS_SECONDS

"""What a loss is given at each step, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
from torch import nn

from dialsweep.batches.batch import Batch
from dialsweep.batches.masking import Masked
from dialsweep.batches.sampling import generator
from dialsweep.encoder.encoder import Encoder
from dialsweep.settings import NonNegative, Switchable
from dialsweep.tasks.task import Term


@dataclass(frozen=True)
class Draw:
    """One micro-batch of one step."""

    seed: int
    step: int
    part: int

    def rng(self, purpose: str) -> np.random.Generator:
        return generator(self.seed, purpose, self.step, self.part)


@dataclass(frozen=True)
class FinetuneDraw(Draw):
    epochs_done: float
    labeled: Batch
    make_unlabeled: Callable[[], Batch]

    @cached_property
    def unlabeled(self) -> Batch:
        return self.make_unlabeled()


@dataclass(frozen=True)
class PretrainDraw(Draw):
    text: Batch
    masked: Masked
    """Shared by the objectives, so that they share a forward pass too."""


class Trained(Protocol):
    """A task's model in fine-tuning; in pretraining, just the encoder."""

    encoder: Encoder


class Objective(nn.Module, ABC):
    """It owns the weights that only its loss needs. They are checkpointed, and never exported."""

    def __init__(self, settings: Any, model: Any) -> None:
        super().__init__()
        self.settings = settings
        self.weight: float = settings.weight

    @abstractmethod
    def terms(self, model: Any, draw: Any) -> list[Term]: ...

    def after_step(self, model: Any) -> None:
        """Called once the optimiser has moved the weights."""


class LossSettings(Switchable):
    objective: ClassVar[type[Objective]]
    reads_unlabeled: ClassVar[bool] = False
    predicts_tokens: ClassVar[bool] = False
    """Whether its gradient reaches every row of the embedding table."""
    masks_spans: ClassVar[bool] = False
    reads_verbs: ClassVar[bool] = False

    weight: NonNegative = 1.0

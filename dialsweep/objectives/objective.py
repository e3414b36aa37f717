"""What a loss is given at each step, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from torch import nn

from dialsweep.batches.batch import Batch
from dialsweep.batches.masking import Masked
from dialsweep.batches.sampling import generator
from dialsweep.encoder.encoder import Encoder
from dialsweep.tasks.task import Term


@dataclass(frozen=True)
class Draw:
    """One micro-batch of one step, with the random numbers that belong to it."""

    seed: int
    step: int
    part: int

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream for one purpose. It depends on the seed and the step, so a resume repeats it."""
        return generator(self.seed, purpose, self.step, self.part)


@dataclass(frozen=True)
class FinetuneDraw(Draw):
    """A labelled batch, and an unlabelled one that is only made if a loss asks for it."""

    epochs_done: float
    """It is infinite in adapting, which starts from a trained model."""
    labeled: Batch
    make_unlabeled: Callable[[], Batch]

    @cached_property
    def unlabeled(self) -> Batch:
        return self.make_unlabeled()


@dataclass(frozen=True)
class PretrainDraw(Draw):
    """A batch of text, with the tokens that were masked in it."""

    text: Batch
    masked: Masked
    """All the objectives use this one mask, so that they can share a forward pass too."""


class Trained(Protocol):
    """What is being trained: a task's model in fine-tuning, and an encoder in pretraining."""

    encoder: Encoder


class Objective(nn.Module, ABC):
    """Computes one loss. The trainer makes one for each enabled loss, and calls it at every step.

    It does not run the encoder itself. It returns terms that name the vectors they need, so that
    the trainer can encode the inputs of all the losses in one pass. It may own weights that only
    its loss needs, which are trained and checkpointed but never exported.
    """

    def __init__(self, settings: Any, model: Any) -> None:
        super().__init__()
        self.settings = settings
        self.weight: float = settings.weight

    @abstractmethod
    def terms(self, model: Any, draw: Any) -> list[Term]:
        """The parts of the loss for one micro-batch. The list is empty if it does not act yet."""

    def before_training(self, model: Any, draws: Callable[[int], Sequence[Any]]) -> None:
        """The trainer calls this once, on a resume too. `draws` gives the batches of any step."""

    def after_step(self, model: Any) -> None:
        """The trainer calls this once the optimiser has moved the weights."""

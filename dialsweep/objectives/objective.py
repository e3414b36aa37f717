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
from dialsweep.tasks.task import ModelSettings, Term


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

    def after_step(self, model: Any) -> None:
        """The trainer calls this once the optimiser has moved the weights."""


class LossSettings(Switchable):
    """The keys of one loss in a config, and all that the rest of dialsweep knows about that loss.

    Checks, estimates, early stopping and the report ask this class, and name no loss themselves.
    A subclass sets `objective`, `title` and `explanation`, and overrides the rest where it differs.
    """

    objective: ClassVar[type[Objective]]
    title: ClassVar[str] = ""
    """What the loss is called on screen and in the report."""
    explanation: ClassVar[str] = ""
    """One sentence that tells a reader of the report what the loss does."""
    version: ClassVar[int] = 1
    """Raise this when the loss computes something else, so that no cached encoder is reused."""

    reads_unlabeled: ClassVar[bool] = False
    """Whether it reads `draw.unlabeled`."""
    predicts_tokens: ClassVar[bool] = False
    """Whether it predicts masked tokens."""
    has_own_token_head: ClassVar[bool] = False
    """Whether it predicts tokens with weights of its own, and not with the checkpoint's head."""
    masks_spans: ClassVar[bool] = False
    """Whether pretraining must mask whole spans for it, instead of single tokens."""
    reads_verbs: ClassVar[bool] = False
    """Whether the verbs of the pretraining text must be marked for it."""
    start_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that `start_share` depends on."""
    cost_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that `extra_copies` and `extra_parameters` depend on."""

    weight: NonNegative = 1.0

    def start_share(self, epochs: int) -> float:
        """The share of a run of that many epochs after which the loss begins to act."""
        return 0.0

    @property
    def trains_every_embedding(self) -> bool:
        """Whether its gradient reaches the embeddings of tokens that are not in the data."""
        return self.predicts_tokens

    @property
    def extra_copies(self) -> int:
        """How many more copies of the model's weights a checkpoint holds for this loss."""
        return 0

    def extra_parameters(self, width: int, vocabulary_size: int) -> int:
        """About how many weights of its own the loss trains, for an encoder of that size."""
        return 0

    def check(self, task: str, model: ModelSettings) -> None:
        """Raises `ValueError`, with the cause and the fix, if the loss cannot train this model."""

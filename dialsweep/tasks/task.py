"""What a task and its heads must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from dialsweep.batches.batch import Batch, Row
from dialsweep.batches.examples import Examples, turn_examples
from dialsweep.batches.shards import Corpus, Ints, Shard
from dialsweep.dialogue import Turn
from dialsweep.encoder.loading import EncoderSettings
from dialsweep.encoder.packing import View
from dialsweep.scoring import Item
from dialsweep.settings import Count, Natural, Share

Logits = NDArray[np.float32]


class ModelSettings(EncoderSettings):
    max_length: Annotated[Count, Field(ge=8)] = 128
    context_turns: Literal["all"] | Natural = "all"
    pooling: Literal["cls", "turn_mean"] = "cls"
    labels: Literal["multi", "single"] = "multi"
    threshold: Literal["dev"] | Share = 0.5
    precision: Literal["auto", "fp32", "bf16"] = "auto"


@dataclass(frozen=True)
class Labels:
    """What the training set has. A model predicts nothing else."""

    speakers: list[int]
    acts: dict[str, float]
    """With the share of the labelled turns that has each."""
    spans: list[str]


@dataclass(frozen=True)
class Term:
    """One part of a loss: a sum over `count` things, made from the vectors of its views."""

    name: str
    views: tuple[View, ...]
    count: int
    total: Callable[..., Tensor]


class Head(nn.Module, ABC):
    name: str
    parts = 1
    """How many cross-entropies its loss averages for one turn or token."""

    @abstractmethod
    def reads(self, batch: Batch) -> Ints:
        """The positions whose vectors `logits` takes."""

    @abstractmethod
    def logits(self, batch: Batch, vectors: Tensor) -> Tensor: ...

    @abstractmethod
    def term(self, batch: Batch, tokens: Ints) -> Term:
        """The supervised loss, with `tokens` as the input."""

    @abstractmethod
    def gold(self, row: Row) -> list[Item]: ...

    @abstractmethod
    def decode(self, batch: Batch, logits: Logits) -> list[list[Item]]: ...

    @abstractmethod
    def annotate(self, turn: Turn, row: Row, items: list[Item]) -> Turn:
        """The turn with this head's items for the row written into it."""


class Task(ABC):
    has_turn_labels = True
    needs = 'turns with "acts"'
    """What makes a set labelled, in the words of an error message."""
    annotations: tuple[str, ...] = ()
    """The kinds of span that it reads. The last is the kind that it tags."""

    def examples(self, corpus: Corpus, speakers: list[int], *, labeled: bool) -> Examples:
        return turn_examples(corpus, speakers, labeled=labeled)

    @abstractmethod
    def label_counts(self, corpus: Corpus) -> dict[str, int]:
        """By the names that the scores use."""

    @abstractmethod
    def labels(self, corpus: Corpus) -> Labels: ...

    @abstractmethod
    def heads(self, width: int, labels: Labels, settings: ModelSettings) -> list[Head]: ...


def count_labels(corpus: Corpus, column: Callable[[Shard], pa.Array]) -> dict[str, int]:
    counts = pa.chunked_array([column(shard) for shard in corpus.shards]).value_counts()
    return dict(sorted((each["values"], each["counts"]) for each in counts.to_pylist()))

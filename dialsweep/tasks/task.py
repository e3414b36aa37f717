"""What a task and its heads must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dialsweep.batches.batch import Batch, Row
from dialsweep.batches.examples import Examples, turn_examples
from dialsweep.batches.shards import Corpus, Ints, Shard
from dialsweep.core.dialogue import Dialogue, Json, Turn
from dialsweep.core.scoring import Breakdown, Item
from dialsweep.encoder.packing import View
from dialsweep.settings.model import ModelSettings
from dialsweep.settings.tasks import TaskOutline

Logits = NDArray[np.float32]
Scored = list[tuple[Item, float]]
"""One row's predicted items, each with the model's own probability of it."""


@dataclass(frozen=True)
class Labels:
    """The speakers and labels that occur in the training set. A model predicts no others."""

    speakers: list[int]
    acts: dict[str, float]
    """The labels of whole turns, each with the share of the labelled turns that has it."""
    spans: list[str]
    is_always_labeled: bool = False
    """Whether every labelled turn has an act, so that the model gives one to every turn."""
    habits: dict[str, Json] = field(default_factory=dict)
    """What the spans of each label look like, as `standalone.SpanDecoder` takes it."""

    def among(self, kept: Collection[str] | None) -> "Labels":
        """Only the labels that are listed, in any letter case, if there is a list."""
        if kept is None:
            return self
        names = {name.casefold() for name in kept}
        acts = {act: share for act, share in self.acts.items() if act.casefold() in names}
        return replace(
            self, acts=acts, spans=[each for each in self.spans if each.casefold() in names]
        )


@dataclass(frozen=True)
class Term:
    """One part of a loss: a sum over `count` things, made from the vectors of its views."""

    name: str
    views: tuple[View, ...]
    count: int
    total: Callable[..., Tensor]
    weight: float = 1.0
    """Multiplies the term's mean in the loss that is minimised."""


class Head(nn.Module, ABC):
    """Turns the encoder's vectors into one kind of label.

    A head owns its loss, its gold items and its decoding, so training, scoring and prediction
    treat all heads alike.
    """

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

    def is_labeled(self, row: Row) -> bool:
        """Whether the row has this head's kind of label. If not, it is not taught or scored."""
        return True

    def rows(self) -> list[tuple[str, str]]:
        """The label and the tag of each row of `self.linear`, for a head that is such a layer.

        Adapting keeps a label's rows where the list of labels changes.
        """
        return []

    def in_words(self, dialogue: Dialogue, row: Row, item: Item) -> str:
        """How a report shows an item that was missed or wrongly added."""
        return item.label

    def scored(self, batch: Batch, logits: Logits) -> list[Scored] | None:
        """What `decode` gives, with probabilities. A head that has none predicts no confidence."""
        return None

    def add_confidence(self, turn: Json, row: Row, confidence: Scored) -> None:
        """Writes the confidence of the row's items into its turn, as `predict` prints it."""

    def describe(self) -> Json | None:
        """What the ONNX folder's `predict.py` needs in order to decode this head's logits.

        None says that it cannot, which is so for any head that decodes in a way of its own.
        """
        return None

    def sequence_logits(self, vectors: Tensor, current: Tensor) -> Tensor:
        """The head's part of the ONNX graph, from one sequence's [tokens, width] vectors."""
        raise NotImplementedError


class Task(ABC):
    """A choice of examples and of heads, with the words and checks that go with them.

    The rest of the package knows a task only through this class. A subclass must give its
    labels and its heads; the defaults of everything else suit a task that labels whole turns.
    """

    summary = "Labels each turn of a dialogue"
    """What a model for this task does. It opens the model card."""
    needs = 'turns with "acts"'
    """What makes a set labelled, in the words of an error message."""
    has_turn_labels = True
    annotations: tuple[str, ...] = ()
    """The kinds of span that the task reads. The last is the kind that it tags."""
    breakdown = Breakdown()

    @abstractmethod
    def label_counts(self, corpus: Corpus) -> dict[str, int]:
        """How often each label occurs, under the name that the scores give it."""

    @abstractmethod
    def labels(self, *corpora: Corpus) -> Labels:
        """The labels of all the corpora together, which a model trained on them can predict."""

    @abstractmethod
    def heads(self, width: int, labels: Labels, settings: ModelSettings) -> list[Head]:
        """New heads for an encoder whose vectors have `width` numbers."""

    def examples(self, corpus: Corpus, speakers: list[int], *, labeled: bool) -> Examples:
        return turn_examples(corpus, speakers, labeled=labeled)

    def suits(self, turn: Turn) -> bool:
        """Whether `init` may choose this task for data that has this turn."""
        return False

    def example_turn(self) -> Json:
        """An input for the model card's code."""
        return {"text": "A table for two"}

    def to_json(self, turn: Turn) -> Json:
        """A predicted turn, as `predict` gives it."""
        return turn.to_json()

    def outline(self) -> TaskOutline:
        labels = Labels([0], {"any": 0.5}, ["any"])
        heads = self._spare_heads(1, labels, ModelSettings())
        return TaskOutline(tuple(head.name for head in heads), self.has_turn_labels)

    def head_parameters(self, width: int, labels: Labels, settings: ModelSettings) -> int:
        """How many weights the heads add to the encoder's."""
        heads = self._spare_heads(width, labels, settings)
        return sum(each.numel() for head in heads for each in head.parameters())

    def _spare_heads(self, width: int, labels: Labels, settings: ModelSettings) -> list[Head]:
        with torch.random.fork_rng(devices=[]):  # asking about a task must not change a run
            return self.heads(width, labels, settings)


def count_labels(corpora: Iterable[Corpus], column: Callable[[Shard], pa.Array]) -> dict[str, int]:
    """How often each value occurs in a column of the corpora's shards, sorted by value."""
    columns = [column(shard) for corpus in corpora for shard in corpus.shards]
    counts = pa.chunked_array(columns).value_counts()
    return dict(sorted((each["values"], each["counts"]) for each in counts.to_pylist()))

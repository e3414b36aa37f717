"""A trained model of any kind, as the stages that teach and score use it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dialsweep.batches.batch import Row
from dialsweep.batches.examples import Examples
from dialsweep.batches.shards import Corpus
from dialsweep.core.scoring import Item, Tally
from dialsweep.serving.standalone import label_probabilities
from dialsweep.tasks.model import Model
from dialsweep.training.evaluation import outputs, predict
from dialsweep.training.predictions import Predictions

Place = tuple[int, int, int]
"""An example's dialogue, its turn there, and its predicate in that turn or -1.

A place is the same whatever the tokenizer, so the answers of different models can be joined by it.
"""
Span = tuple[Place, str, Item]
"""The example, the name of the head, and the item."""


def place_of(row: Row) -> Place:
    first = int(row.shard.predicate_offsets[row.turn])
    return row.dialogue, row.turn - row.first_turn, max(row.predicate - first, -1)


@dataclass(frozen=True)
class Answers:
    """What is said of some examples, without regard to their own labels."""

    places: list[Place]
    probabilities: NDArray[np.float32]
    """[examples, turn labels]"""
    spans: list[Span] | None
    """None for a model that tags no spans."""

    @classmethod
    def joined(cls, parts: list["Answers"]) -> "Answers":
        spans = [span for part in parts for span in part.spans or ()]
        return cls(
            [place for part in parts for place in part.places],
            np.concatenate([part.probabilities for part in parts]),
            None if parts[0].spans is None else spans,
        )


class Labeler(ABC):
    """Lets a fine-tuned encoder and a baseline be taught from and scored alike."""

    threshold: float = 0.5

    @abstractmethod
    def examples(self, corpus: Corpus, *, labeled: bool) -> Examples: ...

    @abstractmethod
    def answers(self, corpus: Corpus, examples: Examples) -> Answers: ...

    @abstractmethod
    def predictions(self, corpus: Corpus) -> Predictions:
        """What it says of the corpus's labelled examples, beside their own labels."""

    def turn_labels_of(self, tally: Tally) -> Tally:
        """The part of one of its tallies that counts the labels of whole turns."""
        return tally


class NeuralLabeler(Labeler):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._taggers = [head for head in model.heads if head is not model.turn_head]
        self.threshold = model.turn_head.threshold if model.turn_head else 0.5

    def examples(self, corpus: Corpus, *, labeled: bool) -> Examples:
        return self._model.examples(corpus, labeled=labeled)

    def answers(self, corpus: Corpus, examples: Examples) -> Answers:
        turn_head, places, spans = self._model.turn_head, [], list[Span]()
        shares = [np.empty((0, len(turn_head.labels) if turn_head else 0), np.float32)]
        for batch, logits in outputs(self._model, corpus, examples):
            by_head, own = (
                dict(zip(self._model.heads, logits, strict=True)),
                list(map(place_of, batch.rows)),
            )
            places += own
            if turn_head:
                shares.append(label_probabilities(by_head[turn_head], turn_head.single))
            for head in self._taggers:
                rows = zip(own, head.decode(batch, by_head[head]), strict=True)
                spans += [(place, head.name, item) for place, items in rows for item in items]
        return Answers(
            places, np.concatenate(shares, dtype=np.float32), spans if self._taggers else None
        )

    def predictions(self, corpus: Corpus) -> Predictions:
        return predict(self._model, corpus)

    def turn_labels_of(self, tally: Tally) -> Tally:
        head = self._model.turn_head
        kinds = [at for at, (group, _) in enumerate(tally.kinds) if head and group == head.name]
        return replace(tally, rows=tally.rows[np.isin(tally.rows[:, 1], kinds)])

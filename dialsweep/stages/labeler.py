"""A trained model of any kind, as the stages that teach and score use it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from dialsweep.batches.batch import Row
from dialsweep.batches.examples import Examples
from dialsweep.batches.shards import Corpus
from dialsweep.scoring import Item, Tally
from dialsweep.tasks.model import Model
from dialsweep.training.evaluation import decode, evaluate, judge, outputs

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
    """What is said of some examples, by a model or by their own labels."""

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
    """Lets a fine-tuned encoder and the linear model be taught from and scored alike."""

    @abstractmethod
    def examples(self, corpus: Corpus, *, labeled: bool) -> Examples: ...

    @abstractmethod
    def answers(self, corpus: Corpus, examples: Examples, *, gold: bool = False) -> Answers:
        """The model's answers or, with `gold`, the corpus's own labels in the same form."""

    @abstractmethod
    def tally(self, corpus: Corpus) -> Tally: ...

    def judged(self, corpus: Corpus) -> Iterator[tuple[list[Item], list[Item]]]:
        """The gold and the predicted items of each labelled example. A baseline gives none."""
        return iter(())

    def turn_labels_of(self, tally: Tally) -> Tally:
        """The part of one of its tallies that counts the labels of whole turns."""
        return tally


class NeuralLabeler(Labeler):
    def __init__(self, model: Model) -> None:
        self._model = model

    def examples(self, corpus: Corpus, *, labeled: bool) -> Examples:
        return self._model.examples(corpus, labeled=labeled)

    def answers(self, corpus: Corpus, examples: Examples, *, gold: bool = False) -> Answers:
        model, turn_head = self._model, self._model.turn_head
        places, spans = [], []
        probabilities = [np.empty((0, len(turn_head.labels) if turn_head else 0), np.float32)]
        for batch, logits in outputs(model, corpus, examples):
            for row, by_head in decode(model, (batch, logits)):
                places.append(place := place_of(row))
                for head, items in zip(model.heads, by_head, strict=True):
                    if head is not turn_head:
                        spans += [
                            (place, head.name, i) for i in (head.gold(row) if gold else items)
                        ]
            if turn_head is None:
                probabilities.append(np.empty((len(batch.rows), 0), np.float32))
            elif gold:
                probabilities.append(turn_head.targets(batch))
            else:
                own = torch.from_numpy(logits[model.heads.index(turn_head)])
                probabilities.append(turn_head.probabilities(own).numpy())
        tags_spans = any(head is not turn_head for head in model.heads)
        return Answers(places, np.concatenate(probabilities), spans if tags_spans else None)

    def tally(self, corpus: Corpus) -> Tally:
        return evaluate(self._model, corpus)

    def judged(self, corpus: Corpus) -> Iterator[tuple[list[Item], list[Item]]]:
        results = outputs(self._model, corpus, self.examples(corpus, labeled=True))
        return ((gold, predicted) for _, gold, predicted in judge(self._model, results))

    def turn_labels_of(self, tally: Tally) -> Tally:
        head = self._model.turn_head
        kinds = [at for at, (group, _) in enumerate(tally.kinds) if head and group == head.name]
        return replace(tally, rows=tally.rows[np.isin(tally.rows[:, 1], kinds)])

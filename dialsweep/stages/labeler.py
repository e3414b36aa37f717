"""A trained model of any kind, as the stages that teach and score use it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from dialsweep.batches.batch import Batch, Row, make_batch
from dialsweep.batches.examples import Examples
from dialsweep.batches.shards import Corpus
from dialsweep.core.scoring import Item, Tally
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Logits
from dialsweep.training.evaluation import evaluate, judge, outputs

Place = tuple[int, int, int]
"""An example's dialogue, its turn there, and its predicate in that turn or -1.

A place is the same whatever the tokenizer, so the answers of different models can be joined by it.
"""
Span = tuple[Place, str, Item]
"""The example, the name of the head, and the item."""

_GOLD_BATCH_SIZE = 256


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
    def answers(self, corpus: Corpus, examples: Examples) -> Answers: ...

    @abstractmethod
    def gold(self, corpus: Corpus, examples: Examples) -> Answers:
        """The corpus's own labels, in the form of this model's answers."""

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
        self._taggers = [head for head in model.heads if head is not model.turn_head]

    def examples(self, corpus: Corpus, *, labeled: bool) -> Examples:
        return self._model.examples(corpus, labeled=labeled)

    def _none(self) -> Answers:
        labels = self._model.turn_head.labels if self._model.turn_head else ()
        return Answers([], np.empty((0, len(labels)), np.float32), [] if self._taggers else None)

    def _answers(
        self, batch: Batch, probabilities: Logits | None, items: list[list[list[Item]]]
    ) -> Answers:
        """`items` has a list for each head that tags spans, and in it one for each row."""
        places = list(map(place_of, batch.rows))
        spans = [
            (place, head.name, item)
            for head, by_row in zip(self._taggers, items, strict=True)
            for place, own in zip(places, by_row, strict=True)
            for item in own
        ]
        if probabilities is None:
            probabilities = np.empty((len(places), 0), np.float32)
        return Answers(places, probabilities, spans)

    def answers(self, corpus: Corpus, examples: Examples) -> Answers:
        parts, turn_head = [self._none()], self._model.turn_head
        for batch, logits in outputs(self._model, corpus, examples):
            by_head, probabilities = dict(zip(self._model.heads, logits, strict=True)), None
            if turn_head:
                probabilities = turn_head.probabilities(
                    torch.from_numpy(by_head[turn_head])
                ).numpy()
            items = [head.decode(batch, by_head[head]) for head in self._taggers]
            parts.append(self._answers(batch, probabilities, items))
        return Answers.joined(parts)

    def gold(self, corpus: Corpus, examples: Examples) -> Answers:
        parts, model = [self._none()], self._model
        for start in range(0, len(examples), _GOLD_BATCH_SIZE):
            batch = make_batch(corpus, examples[start : start + _GOLD_BATCH_SIZE], model.framing)
            targets = model.turn_head.targets(batch) if model.turn_head else None
            items = [list(map(head.gold, batch.rows)) for head in self._taggers]
            parts.append(self._answers(batch, targets, items))
        return Answers.joined(parts)

    def tally(self, corpus: Corpus) -> Tally:
        return evaluate(self._model, corpus)

    def judged(self, corpus: Corpus) -> Iterator[tuple[list[Item], list[Item]]]:
        results = outputs(self._model, corpus, self.examples(corpus, labeled=True))
        return ((gold, predicted) for _, gold, predicted in judge(self._model, results))

    def turn_labels_of(self, tally: Tally) -> Tally:
        head = self._model.turn_head
        kinds = [at for at, (group, _) in enumerate(tally.kinds) if head and group == head.name]
        return replace(tally, rows=tally.rows[np.isin(tally.rows[:, 1], kinds)])

"""Dialogue acts: labels for a whole turn. The same head gives SLU its intents."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dialsweep.batches.batch import Batch, Row
from dialsweep.batches.shards import Corpus, Ints
from dialsweep.core.dialogue import Json, Turn
from dialsweep.core.scoring import Item
from dialsweep.encoder.packing import View, to_device
from dialsweep.serving.standalone import choose_labels, label_probabilities
from dialsweep.settings.model import ModelSettings
from dialsweep.tasks.task import Head, Labels, Logits, Scored, Task, Term, count_labels


class TurnHead(Head):
    """Gives a turn exactly one label, or every label whose probability passes a threshold."""

    def __init__(self, name: str, width: int, labels: Labels, settings: ModelSettings) -> None:
        super().__init__()
        self.name = name
        self.labels = list(labels.acts)
        self.single = settings.labels == "single"
        self.parts = 1 if self.single else len(self.labels)
        self.threshold = settings.first_threshold
        self.at_least_one = labels.is_always_labeled
        self._pooling = settings.pooling
        self._index = {label: index for index, label in enumerate(self.labels)}
        self.linear = nn.Linear(width, len(self.labels))
        nn.init.normal_(self.linear.weight, std=0.02)
        # Starting at the labels' own rates spares the first epoch from learning that most are rare.
        shares = torch.tensor(list(labels.acts.values()))
        self.linear.bias.data = shares.log() if self.single else shares.logit(eps=1e-4)

    @property
    def rule(self) -> Json:
        """How probabilities become labels, as `choose_labels` takes it."""
        return {key: getattr(self, key) for key in ("single", "threshold", "at_least_one")}

    def rows(self) -> list[tuple[str, str]]:
        return [(label, "") for label in self.labels]

    def reads(self, batch: Batch) -> Ints:
        return batch.offsets if self._pooling == "cls" else np.flatnonzero(batch.opening)

    def pool(self, batch: Batch, vectors: Tensor) -> Tensor:
        """One vector for each row, from the vectors at `reads`."""
        if self._pooling == "cls":
            return vectors
        belongs = batch.row_of(self.reads(batch)) == np.arange(len(batch.rows))[:, None]
        weights = (belongs / belongs.sum(axis=1, keepdims=True)).astype(np.float32)
        return to_device(weights, vectors.device) @ vectors

    def logits(self, batch: Batch, vectors: Tensor) -> Tensor:
        return self.linear(self.pool(batch, vectors)).float()

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=-1) if self.single else logits.sigmoid()

    def targets(self, batch: Batch) -> Logits:
        targets = np.zeros((len(batch.rows), len(self.labels)), np.float32)
        for wanted, row in zip(targets, batch.rows, strict=True):
            acts = row.shard.acts[row.turn].as_py() or ()
            wanted[[self._index[act] for act in acts if act in self._index]] = 1
        return targets

    def term(self, batch: Batch, tokens: Ints) -> Term:
        targets = to_device(self.targets(batch), self.linear.weight.device)
        return self.term_against(batch, tokens, targets, [*map(self.is_labeled, batch.rows)])

    def summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy against [rows, labels] probabilities."""
        if self.single:
            return functional.cross_entropy(logits, targets, reduction="sum")
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")

    def term_against(
        self, batch: Batch, tokens: Ints, targets: Tensor, counted: list[bool] | None = None
    ) -> Term:
        """`counted` says which rows the loss is over. By default it is all of them."""
        rows = to_device(np.flatnonzero(counted or [True] * len(targets)), targets.device)

        def total(vectors: Tensor) -> Tensor:
            return self.summed_loss(self.logits(batch, vectors)[rows], targets[rows])

        count = len(rows) * self.parts
        return Term(self.name, (View(batch, tokens, self.reads(batch)),), count, total)

    def is_labeled(self, row: Row) -> bool:
        return row.shard.acts[row.turn].is_valid

    def gold(self, row: Row) -> list[Item]:
        return [Item(self.name, act) for act in row.shard.acts[row.turn].as_py() or ()]

    def scored(self, batch: Batch, logits: Logits) -> list[Scored]:
        return [
            [
                (Item(self.name, self.labels[index]), float(shares[index]))
                for index in choose_labels(shares, self.rule, not row.turn_length)
            ]
            for row, shares in zip(
                batch.rows, label_probabilities(logits, self.single), strict=True
            )
        ]

    def decode(self, batch: Batch, logits: Logits) -> list[list[Item]]:
        return [[item for item, _ in row] for row in self.scored(batch, logits)]

    def annotate(self, turn: Turn, row: Row, items: list[Item]) -> Turn:
        return replace(turn, acts=tuple(item.label for item in items))

    def add_confidence(self, turn: Json, row: Row, confidence: Scored) -> None:
        turn["confidence"] = {item.label: value for item, value in confidence}

    def describe(self) -> Json:
        return {"kind": "acts", "labels": self.labels, **self.rule}

    def sequence_vector(self, vectors: Tensor, current: Tensor) -> Tensor:
        """The [1, width] vector that the labels of one sequence are read from."""
        if self._pooling == "cls":
            return vectors[:1]
        weights = current[None].to(vectors.dtype)
        return weights @ vectors / weights.sum()

    def sequence_logits(self, vectors: Tensor, current: Tensor) -> Tensor:
        return self.linear(self.sequence_vector(vectors, current))[0]


def act_counts(*corpora: Corpus) -> dict[str, int]:
    return count_labels(corpora, lambda shard: shard.acts.flatten())


class Acts(Task):
    summary = "Gives each utterance or turn its intents or dialogue acts"

    def label_counts(self, corpus: Corpus) -> dict[str, int]:
        return act_counts(corpus)

    def labels(self, *corpora: Corpus) -> Labels:
        shards = [shard for corpus in corpora for shard in corpus.shards]
        speakers = np.concatenate([shard.speakers[shard.has_labels(["acts"])] for shard in shards])
        shares = {act: count / len(speakers) for act, count in act_counts(*corpora).items()}
        is_always = not any(0 in shard.acts.value_lengths().to_pylist() for shard in shards)
        return Labels(np.unique(speakers).tolist(), shares, [], is_always)

    def heads(self, width: int, labels: Labels, settings: ModelSettings) -> list[Head]:
        return [TurnHead("act", width, labels, settings)]

    def suits(self, turn: Turn) -> bool:
        return turn.acts is not None

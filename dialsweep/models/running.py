"""Runs a model over dialogues, a chunk at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dialsweep.batches.batch import Batch, batches_of
from dialsweep.batches.shards import Corpus
from dialsweep.core.dialogue import Dialogue
from dialsweep.data.label_names import Spellings
from dialsweep.data.places import with_places
from dialsweep.data.profile import miss_lines
from dialsweep.data.tokenizing import ShardEncoder
from dialsweep.encoder.packing import to_device
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Logits
from dialsweep.training.evaluation import BATCH_SIZE, Output, forward

_CHUNK_TURNS = 512


class Reading(NamedTuple):
    """What a model makes of one batch."""

    batch: Batch
    logits: list[Logits]
    """Those of each head."""
    vectors: Tensor
    """For each row, what a `Scope` takes. It is empty if the model has no turn labels."""

    @property
    def output(self) -> Output:
        return self.batch, self.logits


def chunks(dialogues: Iterable[Dialogue]) -> Iterator[list[Dialogue]]:
    chunk, turns = [], 0
    for dialogue in dialogues:
        chunk.append(dialogue)
        turns += len(dialogue.turns) + 1
        if turns >= _CHUNK_TURNS:
            yield chunk
            chunk, turns = [], 0
    if chunk:
        yield chunk


class Runner:
    """A model with its tokenizer. Predicting, calibrating and checking an export all use it.

    It holds one chunk of dialogues in memory, however many it is given.
    """

    def __init__(self, model: Model, tokenizer: Path) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.encoder = ShardEncoder(tokenizer, model.framing.vocabulary)

    def read(self, dialogues: Iterable[Dialogue], *, labeled: bool) -> Iterator[Reading]:
        """A row's `dialogue` counts from the first of `dialogues`."""
        if labeled:  # a stored model may spell its labels in another case
            labels = self.model.labels
            dialogues = map(Spellings(labels.acts, labels.spans).respell, dialogues)
        number = 0
        for chunk in chunks(dialogues):
            corpus = Corpus([self.encoder(chunk, number)])
            examples = self.model.examples(corpus, labeled=labeled)
            size = BATCH_SIZE[self.model.encoder.device.type]
            yield from map(self._read, batches_of(corpus, examples, self.model.framing, size))
            number += len(chunk)

    def take_warnings(self) -> dict[str, str]:
        """By kind, a warning about the spans that could not be used since the last call."""
        warnings = {
            kind: with_places(line, self.encoder.places[kind])
            for kind in TASKS[self.model.task].annotations
            for line in miss_lines({kind: self.encoder.misses[kind]})
        }
        self.encoder.reset()
        return warnings

    def _words(self, batch: Batch) -> Tensor:
        """For each row, the sum of the embeddings of its current turn's tokens."""
        own, device = np.flatnonzero(batch.opening), self.model.encoder.device
        tokens, starts = (
            to_device(each, device) for each in (batch.tokens[own], own.searchsorted(batch.offsets))
        )
        return functional.embedding_bag(tokens, self.model.encoder.table, starts, mode="sum")

    @torch.no_grad()
    def _read(self, batch: Batch) -> Reading:
        (logits, encoded), head = forward(self.model, batch), self.model.turn_head
        if not head:
            return Reading(batch, logits, torch.empty(0))
        output = head.pool(batch, encoded[self.model.heads.index(head)]).float()
        return Reading(batch, logits, torch.cat([output, self._words(batch)], dim=1))

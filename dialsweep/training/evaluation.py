"""Prediction and scoring, in large batches."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, repeat

import numpy as np
import torch

from dialsweep.batches.batch import Batch, Row, batches_of
from dialsweep.batches.examples import Examples
from dialsweep.batches.shards import Corpus
from dialsweep.core.scoring import Item, Metric, Tally
from dialsweep.encoder.packing import View
from dialsweep.messages.errors import Diverged
from dialsweep.serving.standalone import label_probabilities
from dialsweep.tasks import TASKS
from dialsweep.tasks.acts import TurnHead
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Head, Logits
from dialsweep.training.hardware import autocast
from dialsweep.training.predictions import Candidate, Prediction, Predictions, label_candidates

Output = tuple[Batch, list[Logits]]  # the logits of each head

BATCH_SIZE = {"cpu": 64, "cuda": 256}


@torch.no_grad()
def forward(model: Model, batch: Batch) -> tuple[list[Logits], Sequence[torch.Tensor]]:
    """Each head's logits and the vectors that it read. Raises `Diverged` on a NaN."""
    with autocast(model.encoder.device, model.settings.precision):
        encoded = model.encoder([View(batch, batch.tokens, h.reads(batch)) for h in model.heads])
        pairs = zip(model.heads, encoded, strict=True)
        logits = [head.logits(batch, vectors).cpu().numpy() for head, vectors in pairs]
    if not all(np.isfinite(each).all() for each in logits):
        raise Diverged("the model's outputs are not finite. Lower the learning rate.")
    return logits, encoded


def outputs(model: Model, corpus: Corpus, examples: Examples) -> Iterator[Output]:
    """Runs the model over the examples, without dropout."""
    for batch in batches_of(corpus, examples, model.framing, BATCH_SIZE[model.encoder.device.type]):
        yield batch, forward(model, batch)[0]


def decode(model: Model, output: Output) -> Iterator[tuple[Row, tuple[list[Item], ...]]]:
    """Each row of the batch with the items that each head predicts for it."""
    batch, logits = output
    by_head = [head.decode(batch, each) for head, each in zip(model.heads, logits, strict=True)]
    return zip(batch.rows, zip(*by_head, strict=True), strict=True)


def _candidates(head: Head, batch: Batch, logits: Logits) -> list[list[Candidate]]:
    if isinstance(head, TurnHead):
        rows = zip(batch.rows, label_probabilities(logits, head.single), strict=True)
        return [
            label_candidates(
                head.name, head.labels, shares, head.rule, is_empty=not row.turn_length
            )
            for row, shares in rows
        ]
    scored = head.scored(batch, logits) or [
        [(i, 1.0) for i in row] for row in head.decode(batch, logits)
    ]
    return [[Candidate(head.name, *each, is_certain=True) for each in row] for row in scored]


def judge(model: Model, results: Iterable[Output]) -> Predictions:
    """Sets what the outputs say beside their rows' own labels."""
    rows, threshold = [], model.turn_head.threshold if model.turn_head else 0.5
    for batch, logits in results:
        by_head = map(_candidates, model.heads, repeat(batch), logits)
        for row, *own in zip(batch.rows, *by_head, strict=True):
            gold = [item for head in model.heads for item in head.gold(row)]
            judged = compress(own, (head.is_labeled(row) for head in model.heads))
            rows.append(Prediction(row.dialogue, gold, list(chain(*judged)), threshold))
    return Predictions(rows, TASKS[model.task].breakdown)


def tally(model: Model, results: Iterable[Output]) -> Tally:
    """Counts the hits and misses of the outputs against their rows' own labels."""
    return judge(model, results).tally()


def predict(model: Model, corpus: Corpus) -> Predictions:
    """The model's predictions for every labelled example of the corpus."""
    return judge(model, outputs(model, corpus, model.examples(corpus, labeled=True)))


def evaluate_on_dev(model: Model, corpus: Corpus, metric: Metric) -> Tally:
    """Scores the model, and first sets its threshold where the config leaves that to dev."""
    predictions, head = predict(model, corpus), model.turn_head
    if model.settings.threshold == "dev" and head:
        head.threshold = predictions.best_threshold(metric)
        predictions = predictions.at(head.threshold)
    return predictions.tally()

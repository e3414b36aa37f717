"""Prediction and scoring, in large batches."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch

from dialsweep.batches.batch import Batch, Row, batches_of
from dialsweep.batches.examples import Examples
from dialsweep.batches.shards import Corpus
from dialsweep.core.scoring import Item, Metric, Tally
from dialsweep.encoder.packing import View
from dialsweep.messages.errors import Diverged
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Logits
from dialsweep.training.hardware import autocast
from dialsweep.training.thresholds import best_threshold

Output = tuple[Batch, list[Logits]]  # the logits of each head

BATCH_SIZE = {"cpu": 64, "cuda": 256}


def outputs(model: Model, corpus: Corpus, examples: Examples) -> Iterator[Output]:
    """Runs the model over the examples, without dropout. Raises `Diverged` on a NaN."""
    device = model.encoder.device
    for batch in batches_of(corpus, examples, model.framing, BATCH_SIZE[device.type]):
        with torch.no_grad(), autocast(device, model.settings.precision):
            views = [View(batch, batch.tokens, head.reads(batch)) for head in model.heads]
            pairs = zip(model.heads, model.encoder(views), strict=True)
            logits = [head.logits(batch, vectors).cpu().numpy() for head, vectors in pairs]
        if not all(np.isfinite(each).all() for each in logits):
            raise Diverged("the model's outputs are not finite. Lower the learning rate.")
        yield batch, logits


def decode(model: Model, output: Output) -> Iterator[tuple[Row, tuple[list[Item], ...]]]:
    """Each row of the batch with the items that each head predicts for it."""
    batch, logits = output
    by_head = [head.decode(batch, each) for head, each in zip(model.heads, logits, strict=True)]
    return zip(batch.rows, zip(*by_head, strict=True), strict=True)


def judge(model: Model, results: Iterable[Output]) -> Iterator[tuple[int, list[Item], list[Item]]]:
    """The dialogue's number, the gold items and the predicted items of each example."""
    return (
        (
            row.dialogue,
            [item for head in model.heads for item in head.gold(row)],
            [item for items in by_head for item in items],
        )
        for output in results
        for row, by_head in decode(model, output)
    )


def tally(model: Model, results: Iterable[Output]) -> Tally:
    """Counts the hits and misses of the outputs against their rows' own labels."""
    return Tally.count(judge(model, results), TASKS[model.task].breakdown)


def evaluate(model: Model, corpus: Corpus) -> Tally:
    """Scores the model on every labelled example of the corpus."""
    return tally(model, outputs(model, corpus, model.examples(corpus, labeled=True)))


def evaluate_on_dev(model: Model, corpus: Corpus, metric: Metric) -> Tally:
    """Like `evaluate`, but first sets the threshold where the config leaves it to the dev set."""
    head = model.turn_head
    if model.settings.threshold != "dev" or head is None or head.single:
        return evaluate(model, corpus)
    results = list(outputs(model, corpus, model.examples(corpus, labeled=True)))
    logits = np.concatenate([each[model.heads.index(head)] for _, each in results])
    probabilities = head.probabilities(torch.from_numpy(logits)).numpy()
    gold = np.concatenate([head.targets(batch) for batch, _ in results])
    head.threshold, _ = best_threshold(probabilities, gold, head.single, metric)
    return tally(model, results)

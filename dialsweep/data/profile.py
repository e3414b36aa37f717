"""Counts what is in each set, for `check` to print and for the warnings about data."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dialsweep.batches.batch import Framing, batches_of
from dialsweep.batches.examples import Examples, predicate_examples, turn_examples
from dialsweep.batches.shards import UNUSABLE, Corpus, Ints
from dialsweep.data.prepared import Prepared
from dialsweep.settings.recipe import Recipe
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import framing_of
from dialsweep.tasks.tagging import SpanHead
from dialsweep.tasks.task import Labels

CUT_OFF = "cut off by model.max_length or model.context_turns"


@dataclass(frozen=True)
class Profile:
    """The figures of one set. `check --json` prints these fields under `sets`."""

    dialogues: int
    turns: int
    unlabeled_turns: int
    left_out_turns: int
    """How many turns are not scored, or not trained on, because another set has them."""
    examples: int
    labels: dict[str, int]
    turn_tokens: tuple[int, int, int]
    """The median, the 95th percentile and the most tokens in a turn."""
    cut_share: float
    """The share of the examples that are longer than `max_length`, and so lose any context."""
    unknown_share: float
    """The share of the tokens that the tokenizer cannot read."""
    misses: dict[str, Counter[str]]
    """For each kind of span, how many cannot be used, by the reason."""


def _lengths(corpus: Corpus, examples: Examples, framing: Framing) -> Ints:
    """Counts each example's tokens with its context, before any cut."""
    lengths = np.zeros(len(examples), np.int64)
    for index, shard in enumerate(corpus.shards):
        low, high = examples[:, 0].searchsorted((index, index + 1))
        _, turns, earliest, predicates, _ = examples[low:high].T
        if framing.context_turns is not None:
            earliest = np.maximum(earliest, turns - framing.context_turns)
        stops = shard.token_offsets[turns + 1] + 1 + (predicates >= 0)
        lengths[low:high] = stops - shard.token_offsets[earliest]
    return lengths


def _cut_arguments(
    recipe: Recipe, labels: Labels, corpus: Corpus, framing: Framing
) -> Iterator[str]:
    """The reason for each argument in a turn before those that the model reads."""
    head = TASKS[recipe.task].heads(1, labels, recipe.model)[-1]
    assert isinstance(head, SpanHead)
    for batch in batches_of(corpus, predicate_examples(corpus, labeled=True), framing, 256):
        for row in batch.rows:
            for span in head.spans(row):
                if span["first"] != UNUSABLE and head.locate(row, span) is None:
                    yield CUT_OFF


def profile(recipe: Recipe, prepared: Prepared, key: str, labels: Labels) -> Profile:
    task, shards, counts = TASKS[recipe.task], prepared.shards[key], prepared.sets.named[key].counts
    corpus, summary = shards.open(), shards.summary()
    framing = framing_of(recipe.model, prepared.base.vocabulary)
    if key == "unlabeled":
        examples = turn_examples(corpus, labels.speakers, labeled=False)
    else:
        examples = task.examples(corpus, labels.speakers, labeled=True)
    misses = {kind: Counter(summary["misses"][kind]) for kind in task.annotations}
    if "arguments" in misses:
        misses["arguments"].update(_cut_arguments(recipe, labels, corpus, framing))
    tokens = np.concatenate([np.diff(shard.token_offsets) - 1 for shard in corpus.shards])
    median, high, most = np.percentile(tokens, [50, 95, 100]).astype(int).tolist()
    return Profile(
        counts["dialogues"],
        counts["turns"],
        counts["unlabeled_turns"],
        len(prepared.sets.left_out.get(key, ())),
        len(examples),
        task.label_counts(corpus),
        (median, high, most),
        float(np.mean(_lengths(corpus, examples, framing) > framing.max_length)),
        summary["unknown_tokens"] / max(int(tokens.sum()), 1),
        misses,
    )


def profiles(recipe: Recipe, prepared: Prepared) -> dict[str, Profile]:
    labels = prepared.labels(recipe.task)
    return {key: profile(recipe, prepared, key, labels) for key in prepared.sets.named}


def miss_lines(misses: dict[str, Counter[str]]) -> Iterator[str]:
    for kind, reasons in misses.items():
        if reasons.total():
            counts = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())
            effect = "They go unmarked" if kind == "predicates" else "They count as misses"
            yield f"{kind} that cannot be used: {counts}. {effect}."

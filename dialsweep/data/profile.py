"""Counts what is in each set, for `check` to print and for the warnings about data."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dialsweep.batches.batch import Framing, make_batch
from dialsweep.batches.examples import Examples, turn_examples
from dialsweep.batches.shards import UNUSABLE, Corpus, Ints
from dialsweep.data.places import SpanAt
from dialsweep.data.prepared import Prepared
from dialsweep.data.sets import TRAINED_KEYS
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
    examples: int
    labels: dict[str, int]
    turn_tokens: tuple[int, int, int]
    """The median, the 95th percentile and the most tokens in a turn."""
    cut_share: float
    """The share of the examples that lose tokens to `max_length`."""
    unknown_share: float
    """The share of the tokens that the tokenizer cannot read."""
    misses: dict[str, Counter[str]]
    """For each kind of span, how many cannot be used, by the reason."""


def _lengths(corpus: Corpus, examples: Examples, framing: Framing) -> tuple[Ints, Ints]:
    """Counts each example's tokens before any cut: with its context, and of its turn alone."""
    whole, own = np.zeros((2, len(examples)), np.int64)
    for index, shard in enumerate(corpus.shards):
        low, high = examples[:, 0].searchsorted((index, index + 1))
        _, turns, earliest, predicates, _ = examples[low:high].T
        if framing.context_turns is not None:
            earliest = np.maximum(earliest, turns - framing.context_turns)
        stops = shard.token_offsets[turns + 1] + 1 + (predicates >= 0)
        whole[low:high] = stops - shard.token_offsets[earliest]
        own[low:high] = stops - shard.token_offsets[turns]
    return whole, own


def trained_labels(recipe: Recipe, prepared: Prepared) -> Labels:
    """The labels that a model trained on this data can predict."""
    corpora = (prepared.shards[key].open() for key in TRAINED_KEYS if key in prepared.shards)
    return TASKS[recipe.task].labels(*corpora)


def cut_spans(recipe: Recipe, prepared: Prepared, key: str) -> Iterator[SpanAt]:
    """The gold spans of a set that the model will never see, because its input is cut."""
    task, labels = TASKS[recipe.task], trained_labels(recipe, prepared)
    corpus, framing = (
        prepared.shards[key].open(),
        framing_of(recipe.model, prepared.base.vocabulary),
    )
    head = task.heads(1, labels, recipe.model)[-1]
    assert isinstance(head, SpanHead)
    examples = task.examples(corpus, labels.speakers, labeled=True)
    _, own = _lengths(corpus, examples, framing)
    at_risk = examples[(own > framing.max_length) | (examples[:, 3] >= 0)]
    for at in range(0, len(at_risk), 256):
        for row in make_batch(corpus, at_risk[at : at + 256], framing).rows:
            for span in head.spans(row):
                if span["first"] != UNUSABLE and head.locate(row, span) is None:
                    yield SpanAt(row.dialogue, row.turn - row.first_turn, span)


def profile(recipe: Recipe, prepared: Prepared, key: str, labels: Labels) -> Profile:
    task, shards, counts = TASKS[recipe.task], prepared.shards[key], prepared.sets.named[key].counts
    corpus, summary = shards.open(), shards.summary()
    framing = framing_of(recipe.model, prepared.base.vocabulary)
    if key == "unlabeled":
        examples = turn_examples(corpus, labels.speakers, labeled=False)
    else:
        examples = task.examples(corpus, labels.speakers, labeled=True)
    whole, _ = _lengths(corpus, examples, framing)
    misses = {kind: Counter(summary["misses"][kind]) for kind in task.annotations}
    if misses and key != "unlabeled":
        cut = sum(1 for _ in cut_spans(recipe, prepared, key))
        misses[task.annotations[-1]] += Counter({CUT_OFF: cut})
    tokens = np.concatenate([np.diff(shard.token_offsets) - 1 for shard in corpus.shards])
    median, high, most = np.percentile(tokens, [50, 95, 100]).astype(int).tolist()
    return Profile(
        counts["dialogues"],
        counts["turns"],
        counts["unlabeled_turns"],
        len(examples),
        task.label_counts(corpus),
        (median, high, most),
        float(np.mean(whole > framing.max_length)),
        summary["unknown_tokens"] / max(int(tokens.sum()), 1),
        misses,
    )


def profiles(recipe: Recipe, prepared: Prepared) -> dict[str, Profile]:
    labels = trained_labels(recipe, prepared)
    return {key: profile(recipe, prepared, key, labels) for key in prepared.sets.named}


def miss_lines(misses: dict[str, Counter[str]]) -> Iterator[str]:
    for kind, reasons in misses.items():
        if reasons.total():
            counts = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())
            effect = "They go unmarked" if kind == "predicates" else "They count as misses"
            yield f"{kind} that cannot be used: {counts}. {effect}."

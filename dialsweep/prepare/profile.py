"""What is in each set, and what in it should worry a user."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dialsweep.batches.batch import Framing, make_batch
from dialsweep.batches.examples import Examples, turn_examples
from dialsweep.batches.shards import UNUSABLE, Corpus, Ints
from dialsweep.prepare.prepared import Prepared
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import framing_of
from dialsweep.tasks.tagging import SpanHead
from dialsweep.tasks.task import Labels
from dialsweep.training.recipe import Recipe

CUT_OFF = "cut off by model.max_length or model.context_turns"
UNREADABLE_SHARE = 0.2
SMALL_DEV = 200  # examples; at 200, one standard error of an F1 near 85 is 2.5 points
_MOST_COMPARED = 500  # labels; comparing them takes quadratic time


@dataclass(frozen=True)
class Profile:
    dialogues: int
    turns: int
    unlabeled_turns: int
    examples: int
    labels: dict[str, int]
    turn_tokens: tuple[int, int, int]
    """The median, the 95th percentile and the most."""
    cut_share: float
    """Of the examples, those that lose tokens to `max_length`."""
    unknown_share: float
    misses: dict[str, Counter[str]]


def _lengths(corpus: Corpus, examples: Examples, framing: Framing) -> tuple[Ints, Ints]:
    """Each example's tokens with its context before any cut, and its turn's alone."""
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


def _cut_spans(head: SpanHead, corpus: Corpus, examples: Examples, framing: Framing) -> int:
    batches = (
        make_batch(corpus, examples[at : at + 256], framing) for at in range(0, len(examples), 256)
    )
    return sum(
        span["first"] != UNUSABLE and head.locate(row, span) is None
        for batch in batches
        for row in batch.rows
        for span in head.spans(row)
    )


def profile(recipe: Recipe, prepared: Prepared, key: str, labels: Labels) -> Profile:
    task, shards, counts = TASKS[recipe.task], prepared.shards[key], prepared.sets.named[key].counts
    corpus, summary = shards.open(), shards.summary()
    framing = framing_of(recipe.model, prepared.base.vocabulary)
    if key == "unlabeled":
        examples = turn_examples(corpus, labels.speakers, labeled=False)
    else:
        examples = task.examples(corpus, labels.speakers, labeled=True)
    whole, own = _lengths(corpus, examples, framing)
    misses = {kind: Counter(summary["misses"][kind]) for kind in task.annotations}
    if misses and key != "unlabeled":
        head = task.heads(1, labels, recipe.model)[-1]
        assert isinstance(head, SpanHead)
        at_risk = examples[(own > framing.max_length) | (examples[:, 3] >= 0)]
        misses[task.annotations[-1]] += Counter(
            {CUT_OFF: _cut_spans(head, corpus, at_risk, framing)}
        )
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
    labels = TASKS[recipe.task].labels(prepared.shards["train"].open())
    return {key: profile(recipe, prepared, key, labels) for key in prepared.sets.named}


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more


def miss_lines(misses: dict[str, Counter[str]]) -> Iterator[str]:
    for kind, reasons in misses.items():
        if reasons.total():
            counts = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())
            effect = "They go unmarked" if kind == "predicates" else "They count as misses"
            yield f"{kind} that cannot be used: {counts}. {effect}."


def _lookalikes(labels: dict[str, int]) -> list[str]:
    """Pairs that differ only in case or punctuation, or where a rare one looks like a slip."""
    plain = {label: re.sub(r"[\s_.\-]+", "", label).casefold() for label in labels}

    def alike(first: str, second: str) -> bool:
        a, b = plain[first], plain[second]
        rare, common = sorted((labels[first], labels[second]))
        if a == b or a + "s" == b or b + "s" == a:
            return True
        may_be_slip = a.isascii() and abs(len(a) - len(b)) <= 1 and 5 * rare <= common
        if not may_be_slip or re.sub(r"\d", "", a) == re.sub(r"\d", "", b) or first.isupper():
            return False
        shared = sum(
            block.size for block in difflib.SequenceMatcher(None, a, b).get_matching_blocks()
        )
        return shared >= max(len(a), len(b), 5) - 1

    common = sorted(labels, key=lambda label: -labels[label])[:_MOST_COMPARED]
    return [f"{a} / {b}" for a, b in combinations(common, 2) if alike(a, b)]


def _set_warnings(
    key: str, found: Profile, known: dict[str, int], prepared: Prepared
) -> Iterator[str]:
    counts = prepared.sets.named[key].counts
    if key != "unlabeled" and counts["unlabeled_dialogues"]:
        yield f"{counts['unlabeled_dialogues']:,} of {found.dialogues:,} dialogues have no labels, and count as unlabelled."
    if "slots" in found.misses and counts["orphan_slots"]:
        yield f'{counts["orphan_slots"]:,} slots are on turns without "acts", which count as unlabelled. Add "acts": [].'
    yield from miss_lines(found.misses)
    if unseen := [label for label in found.labels if label not in known]:
        times = sum(found.labels[label] for label in unseen)
        yield f"training never saw {_some(unseen)}. That makes {times:,} sure misses."
    if found.unknown_share > UNREADABLE_SHARE:
        yield f"the tokenizer cannot read {found.unknown_share:.0%} of the tokens. Choose an encoder for this language."
    if key == "dev" and found.examples < SMALL_DEV:
        yield f"{found.examples} labelled examples are too few to tell trials apart. Aim for {SMALL_DEV} or more."


def data_warnings(recipe: Recipe, prepared: Prepared) -> Iterator[str]:
    found, sets = profiles(recipe, prepared), prepared.sets
    for key, each in found.items():
        yield from (
            f"data.{key}: {line}"
            for line in _set_warnings(key, each, found["train"].labels, prepared)
        )
    if pairs := _lookalikes(found["train"].labels):
        yield f"data.train: some labels are nearly the same: {_some(pairs)}. Merge them if they are."
    labeled = [(key, spool) for key, spool in sets.named.items() if key != "unlabeled"]
    for (first, ours), (second, theirs) in combinations(labeled, 2):
        if ids := [name for text, name in theirs.ids.items() if text in ours.ids]:
            yield f"data.{second}: {len(ids):,} dialogues are also in data.{first}, which flatters the scores: {_some(ids)}."
    if sets.left_out:
        yield f"data.unlabeled: {len(sets.left_out):,} dialogues are also in dev or test, and are left out: {_some(sets.left_out)}."
    if not sets.unlabeled and any(
        each.reads_unlabeled for each in recipe.train.losses.enabled().values()
    ):
        yield "there is no data.unlabeled, so DAL and MLM read the training dialogues."
    if not prepared.base.is_fast:
        yield f"{recipe.model.encoder} is not of a family with a padding-free path. It trains on the plain, slower one."

"""What in the data should worry a user."""

import difflib
import re
from collections.abc import Iterator
from itertools import combinations

from dialsweep.prepare.prepared import Prepared
from dialsweep.prepare.profile import Profile, miss_lines, profiles
from dialsweep.prepare.sets import Sets
from dialsweep.training.recipe import Recipe

UNREADABLE_SHARE = 0.2
SMALL_DEV = 200  # examples; at 200, one standard error of an F1 near 85 is 2.5 points
_MOST_COMPARED = 500  # labels; comparing them takes quadratic time


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more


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


def _set_warnings(key: str, found: Profile, known: dict[str, int], sets: Sets) -> Iterator[str]:
    counts = sets.named[key].counts
    if key != "unlabeled" and (bare := counts["unlabeled_dialogues"]):
        yield f"{bare:,} of {found.dialogues:,} dialogues have no labels, and count as unlabelled."
    if "slots" in found.misses and (orphans := counts["orphan_slots"]):
        yield (
            f'{orphans:,} slots are on turns without "acts", which count as unlabelled. '
            'Add "acts": [].'
        )
    yield from miss_lines(found.misses)
    if unseen := [label for label in found.labels if label not in known]:
        times = sum(found.labels[label] for label in unseen)
        yield f"training never saw {_some(unseen)}. That makes {times:,} sure misses."
    if found.unknown_share > UNREADABLE_SHARE:
        yield (
            f"the tokenizer cannot read {found.unknown_share:.0%} of the tokens. "
            "Choose an encoder for this language."
        )
    if key == "dev" and found.examples < SMALL_DEV:
        yield (
            f"{found.examples} labelled examples are too few to tell trials apart. "
            f"Aim for {SMALL_DEV} or more."
        )


def _dialogues_are(ids: list[str]) -> str:
    return "1 dialogue is" if len(ids) == 1 else f"{len(ids):,} dialogues are"


def _repeats(sets: Sets) -> Iterator[str]:
    labeled = [(key, spool) for key, spool in sets.named.items() if key != "unlabeled"]
    for (first, ours), (second, theirs) in combinations(labeled, 2):
        if ids := [name for text, name in theirs.ids.items() if text in ours.ids]:
            yield (
                f"data.{second}: {_dialogues_are(ids)} also in data.{first}, which flatters "
                f"the scores: {_some(ids)}."
            )
    if ids := [each.id for each in sets.left_out]:
        yield (
            f"data.unlabeled: {_dialogues_are(ids)} also in dev or test, and left out: "
            f"{_some(ids)}."
        )


def data_warnings(recipe: Recipe, prepared: Prepared) -> Iterator[str]:
    found, sets = profiles(recipe, prepared), prepared.sets
    known = found["train"].labels
    for key, each in found.items():
        yield from (f"data.{key}: {line}" for line in _set_warnings(key, each, known, sets))
    if pairs := _lookalikes(known):
        yield f"data.train: some labels are nearly the same: {_some(pairs)}. Merge any that are."
    yield from _repeats(sets)
    if not sets.unlabeled and recipe.train.losses.reads_unlabeled:
        yield "there is no data.unlabeled, so DAL and MLM read the training dialogues."
    if not prepared.base.is_fast:
        yield f"{recipe.model.encoder} has no fast path. It trains on the plain, padded one."

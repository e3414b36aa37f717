"""Finds labels that are probably not what the user meant: misspelt, or several joined in one."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, combinations

from dialsweep.core.dialogue import Dialogue
from dialsweep.data.places import label_places, with_places
from dialsweep.readers import hints
from dialsweep.readers.options import plain_name

_MOST_COMPARED = 500  # labels; comparing them takes quadratic time
_SEPARATOR = re.compile(r"<[^<>]+>| and |_and_|__+|[^\w\s]+|\s")
_JOINS = {"+", "#", "|", "||", ",", ";", "&", "&&", "，", "、", "；"}
"""These seldom stand inside a label, unlike a hyphen, a slash or a space."""


def lookalikes(labels: dict[str, int]) -> list[tuple[str, str]]:
    """Pairs that differ only in case, form or punctuation, or where a rare one looks like a slip.

    The more common label of each pair comes first.
    """
    plain = {label: plain_name(label).replace(".", "") for label in labels}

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
    return [(a, b) for a, b in combinations(common, 2) if alike(a, b)]


def some(names: list[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more


def joined_warnings(
    acts: Collection[str], sets: Collection[Iterable[Dialogue]], separator: str, *, is_single: bool
) -> Iterator[str]:
    """What `check` and `init` say of joined acts. `sets` were read with `separator`.

    `is_single` says that the config allows one act a turn, so that it must change too.
    """
    multi = {"model.labels": "multi"} if is_single else {}
    for found, joined in joined_acts(acts).items():
        if found != separator:
            fix = hints.add({"data.label_separator": found} | multi)
        else:
            fix = "list the parts one by one" + (f", and {hints.add(multi)}" if multi else "")
        yield with_places(
            f"some labels look like several joined by {found!r}, and each is read as a label of "
            f"its own: {some(joined)}. To split them, {fix}.",
            label_places(chain(*sets), joined),
        )


def joined_acts(acts: Collection[str]) -> dict[str, list[str]]:
    """The acts whose parts are acts too, by the separator that joins the parts.

    `Request+hotel+price+`, as in CrossWOZ, is not among them: none of its parts stands alone.
    """
    joined = defaultdict(list)
    for act in acts:
        for separator in dict.fromkeys(_SEPARATOR.findall(act)):
            parts = [part.strip() for part in act.split(separator)]
            enough = any if separator in _JOINS or separator.startswith("<") else all
            if all(parts) and enough(part in acts for part in parts):
                joined[separator].append(act)
                break
    return joined

"""Finds labels that are probably not what the user meant: misspelt, or several joined in one."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection
from itertools import combinations

from dialsweep.prepare.readers.options import plain_name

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

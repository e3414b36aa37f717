"""Finds labels that are probably not what the user meant: misspelt, or several joined in one."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from itertools import chain

from dialsweep.core.dialogue import Dialogue
from dialsweep.data.places import label_places, with_places
from dialsweep.messages import hints
from dialsweep.readers.options import plain_name

_MOST_COMPARED = 300  # labels; comparing them takes quadratic time
_SEPARATOR = re.compile(r"<[^<>]+>|[+#|,;&，、；]+")
"""These seldom stand inside a label, unlike a hyphen, a slash or a space."""


def lookalikes(labels: dict[str, int]) -> list[tuple[str, str]]:
    """Pairs of a label and a rarer one that is punctuated otherwise, or looks like a slip."""
    pairs, earlier = [], dict[str, str]()
    for label in sorted(labels, key=lambda label: -labels[label])[:_MOST_COMPARED]:
        name = plain_name(label)
        common = [each for each, other in earlier.items() if labels[other] >= 5 * labels[label]]
        close = get_close_matches(name, common, 1, 0.82) if name.isalpha() else []
        pairs += [(earlier[each], label) for each in ([name] if name in earlier else close)]
        earlier.setdefault(name, label)
    return pairs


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
            if all(parts) and any(part in acts for part in parts):
                joined[separator].append(act)
                break
    return joined

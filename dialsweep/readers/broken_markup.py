"""Notices slots whose markup has a slip, such as `[Oslo] (city)`, and so is read as plain text."""

import re
from collections import Counter
from collections.abc import Mapping, Set

from dialsweep.readers.markup import without_marks
from dialsweep.readers.values import shown

_PLACES_SHOWN = 5
_OPENING, _CLOSING = r"\[({（【［", r"\])}）】］"
_INSIDE = rf"[^{_OPENING}{_CLOSING}]"
_LABEL = r"(?P<label>[^\W\d][\w.-]{0,60})(?::[^\[\]()]{0,100})?"

# Every repeat is bounded, which keeps the searches linear.
_SURE = re.compile(r'\]\((?!\w{1,10}://|mailto:)(?:[^\W\d]|\))|\{\s{0,3}"entity"\s{0,3}:')
"""What is left of a mark that lacks a bracket, a value or a label. Prose does not have it."""
_PAIRS = (
    re.compile(  # (Oslo)[city], in any brackets
        rf"[{_OPENING}]{_INSIDE}{{1,100}}[{_CLOSING}]"
        rf"\s{{0,3}}[{_OPENING}]\s?{_LABEL}\s?[{_CLOSING}]"
    ),
    re.compile(rf"\[{_INSIDE}{{1,100}}\(\s?{_LABEL}\s?\)"),  # [Oslo(city)
    re.compile(rf"\]\s{{0,3}}\(?{_LABEL}\)"),  # [Oslo]city)
    re.compile(rf"\]\s{{1,3}}\({_LABEL}"),  # [Oslo] (city
)


def looks_broken(text: str) -> bool:
    """Whether a text that should hold no ordinary brackets has the remains of a mark."""
    rest = without_marks(text)
    return any(pattern.search(rest) for pattern in (_SURE, *_PAIRS))


def markup_warning(suspects: Mapping[str, str], slots: Set[str]) -> str | None:
    """`suspects` are the texts of a source that look broken, by place, and `slots` its slots.

    Prose has brackets too, so a pair counts only if it names a slot. Where no mark is whole, all
    may have the same slip, and a name that stands in several of them is taken for a slot.
    """
    rests = {place: without_marks(marked) for place, marked in suspects.items()}
    named = {
        place: {match["label"].casefold() for each in _PAIRS for match in each.finditer(rest)}
        for place, rest in rests.items()
    }
    counts = Counter(label for labels in named.values() for label in labels)
    slots = slots or {label for label, count in counts.items() if count > 1}
    places = [place for place, rest in rests.items() if named[place] & slots or _SURE.search(rest)]
    count = "1 text has" if len(places) == 1 else f"{len(places):,} texts have"
    problem = (
        f"{count} a slot whose markup looks broken, so the brackets stay in the text and the "
        "slot is lost. Write [Oslo](city), with no space between the brackets."
    )
    listed = (f"{place}: {shown(suspects[place])}" for place in places[:_PLACES_SHOWN])
    return "\n  ".join([problem, *listed]) if places else None

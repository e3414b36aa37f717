"""Notices slots whose markup has a slip, such as `[Oslo] (city)`, and so is read as plain text."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from dialsweep.core.dialogue import Slot
from dialsweep.readers.markup import without_marks
from dialsweep.readers.values import shown

_PLACES_SHOWN = 5
_OPENING, _CLOSING = r"\[({（【［", r"\])}）】］"
_INSIDE = rf"[^{_OPENING}{_CLOSING}]"
_LABEL = r"(?P<label>[^\W\d][\w.-]{0,60})(?::[^\[\]()]{0,100})?"

# Every repeat is bounded, which keeps the searches linear.
_SURE = re.compile(r'\]\((?!\w{1,10}://|mailto:)(?:[^\W\d]|\))|\{\s{0,3}"entity"\s{0,3}:')
"""What is left of a mark that lacks a bracket, a value or a label. Prose does not have it."""
_PAIR = re.compile(
    rf"[{_OPENING}](?P<value>{_INSIDE}{{1,100}})[{_CLOSING}]"
    rf"\s{{0,3}}[{_OPENING}]\s?{_LABEL}\s?[{_CLOSING}]"
)
"""A value and a label in any brackets. Prose has that too: `[laughs] (sorry)`."""
_HALF_PAIRS = (
    re.compile(rf"\[{_INSIDE}{{1,100}}\(\s?{_LABEL}\s?\)"),  # [Oslo(city)
    re.compile(rf"\]\s{{0,3}}\(?{_LABEL}\)"),  # [Oslo]city)
    re.compile(rf"\]\s{{1,3}}\({_LABEL}"),  # [Oslo] (city
)


def looks_broken(text: str) -> bool:
    """Whether a text that should hold no ordinary brackets has the remains of a mark."""
    rest = without_marks(text)
    return any(pattern.search(rest) for pattern in (_SURE, _PAIR, *_HALF_PAIRS))


class _Suspect(NamedTuple):
    text: str
    is_sure: bool
    labels: set[str]


class MarkupWatch:
    """Gathers the texts of one source that may have broken markup.

    `Reading` passes it each text that it takes slots from, and asks for the `warning` at the end.
    Only then is it known which names are slots, which tells a slip from ordinary brackets.
    """

    def __init__(self) -> None:
        self._slots: set[str] = set()
        self._suspects: dict[str, _Suspect] = {}
        self._values: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, marked: str, slots: Iterable[Slot], place: str) -> None:
        for label in (slot.label.casefold() for slot in slots):
            self._slots |= {label, label.partition(".")[0]}
        rest = without_marks(marked)
        found = [match for pattern in (_PAIR, *_HALF_PAIRS) for match in pattern.finditer(rest)]
        for match in found:
            if match.re is _PAIR and "[" in match[0] and "(" in match[0]:
                self._values[match["label"].casefold()].add(match["value"])
        if (is_sure := bool(_SURE.search(rest))) or found:
            labels = {match["label"].casefold() for match in found}
            self._suspects.setdefault(place, _Suspect(shown(marked), is_sure, labels))

    def suspects(self, place: str) -> bool:
        return place in self._suspects

    def warning(self) -> str | None:
        # Where no mark is whole, all may have the same slip. A name with several values is a slot.
        slots = self._slots or {label for label, values in self._values.items() if len(values) > 1}
        places = [
            f"{place}: {each.text}"
            for place, each in self._suspects.items()
            if each.is_sure or each.labels & slots
        ]
        if not places:
            return None
        count = "1 text has" if len(places) == 1 else f"{len(places):,} texts have"
        problem = (
            f"{count} a slot whose markup looks broken, so the brackets stay in the text and the "
            "slot is lost. Write [Oslo](city), with no space between the brackets."
        )
        return "\n  ".join([problem, *places[:_PLACES_SHOWN]])

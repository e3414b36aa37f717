"""What a phrase finder gives for one turn."""

from dataclasses import dataclass

Span = tuple[int, int]
"""A start and an exclusive end."""

MAX_WORDS = 10
"""The longest noun phrase. Each Chinese character counts as a word."""


@dataclass(frozen=True)
class Phrases:
    """Character offsets into the turn's text, in order. Ends are exclusive."""

    verbs: list[tuple[int, int]]
    spans: list[tuple[int, int, float]]
    """Noun phrases and their sampling weights. Induced ones may overlap."""

"""A probabilistic context-free grammar in Chomsky normal form, and its training by EM.

Shapes: B sentences of the same length n, K categories, V words. Charts hold plain probabilities,
which float64 keeps from underflow at the lengths parsed here.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Sentences = NDArray[np.int64]  # (B, n) word numbers

_FLOOR = 1e-9
"""Added to every count, so that any sentence has a parse."""


class Grammar(NamedTuple):
    """The probability, or the count, of every rule. A category can branch or give a word."""

    root: Floats  # (K,)
    binary: Floats  # (K parent, K left, K right)
    lexical: Floats  # (V, K)

    def normalised(self) -> "Grammar":
        root, binary, lexical = (counts + _FLOOR for counts in self)
        totals = binary.sum((1, 2)) + lexical.sum(0)
        return Grammar(root / root.sum(), binary / totals[:, None, None], lexical / totals)


def random_grammar(rng: np.random.Generator, categories: int, words: int) -> Grammar:
    return Grammar(
        np.ones(categories),
        rng.exponential(1 / categories**2, (categories,) * 3),
        rng.exponential(1 / words, (words, categories)),
    ).normalised()


class _Chart:
    """A value per span and category, kept twice so that all splits of a width are two slices."""

    def __init__(self, sentences: Sentences, categories: int) -> None:
        batch, self.length = sentences.shape
        self.by_start = np.zeros((batch, self.length, self.length + 1, categories))
        self.by_end = np.zeros_like(self.by_start)  # (B, last word, n - width, K)

    def spans(self, width: int) -> tuple[Floats, Floats]:
        """Both copies of the spans of one width: (B, starts, K)."""
        rest = self.length - width
        return self.by_start[:, : rest + 1, width], self.by_end[:, width - 1 :, rest]

    def write(self, width: int, values: Floats) -> None:
        for copy in self.spans(width):
            copy[:] = values

    def children(self, width: int) -> tuple[Floats, Floats]:
        """The left and right parts of the spans of one width: (B, starts, splits, K)."""
        rest = self.length - width
        return self.by_start[:, : rest + 1, 1:width], self.by_end[:, width - 1 :, rest + 1 : -1]


def _inside(grammar: Grammar, sentences: Sentences) -> tuple[Floats, _Chart, dict[int, Floats]]:
    """Each sentence's probability, the chart, and by width the children's joint probabilities."""
    size = len(grammar.root)
    rules = grammar.binary.reshape(size, -1)
    chart, pairs = _Chart(sentences, size), {}
    chart.write(1, grammar.lexical[sentences])
    for width in range(2, chart.length + 1):
        left, right = chart.children(width)
        pairs[width] = (left.swapaxes(2, 3) @ right).reshape(-1, size * size)
        chart.write(width, (pairs[width] @ rules.T).reshape(len(sentences), -1, size))
    return chart.by_start[:, 0, -1] @ grammar.root, chart, pairs


def expected_counts(grammar: Grammar, sentences: Sentences) -> Grammar:
    """How often each rule is used, averaged over the parses by the outside algorithm."""
    size = len(grammar.root)
    rules = grammar.binary.reshape(size, -1)
    probabilities, inside, pairs = _inside(grammar, sentences)
    top = grammar.root / probabilities[:, None]
    # A span's outside value is the sum of its copies: as a left child, and as a right one.
    outside = _Chart(sentences, size)
    outside.by_start[:, 0, -1] = top
    binary = np.zeros_like(rules)
    for width in range(inside.length, 1, -1):
        parents = np.add(*outside.spans(width)).reshape(-1, size)
        binary += parents.T @ pairs[width]
        around = (parents @ rules).reshape(len(sentences), -1, size, size)
        left, right = inside.children(width)
        to_left, to_right = outside.children(width)
        to_left += right @ around.swapaxes(2, 3)
        to_right += left @ around
    lexical = np.zeros_like(grammar.lexical)
    np.add.at(lexical, sentences, np.add(*outside.spans(1)))
    return Grammar(
        (top * inside.by_start[:, 0, -1]).sum(0),
        binary.reshape(grammar.binary.shape) * grammar.binary,
        lexical * grammar.lexical,
    )


def em_step(grammar: Grammar, batches: Sequence[Sentences]) -> Grammar:
    totals = Grammar(*map(np.zeros_like, grammar))
    for batch in batches:
        for total, counts in zip(totals, expected_counts(grammar, batch), strict=True):
            total += counts
    return totals.normalised()

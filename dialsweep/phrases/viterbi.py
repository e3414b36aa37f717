"""The most probable parse of each sentence in a batch. Shapes are named as in `grammar`."""

import numpy as np
from numpy.typing import NDArray

from dialsweep.phrases.grammar import Grammar, Sentences

Scores = NDArray[np.float32]
_NO_NODE = -1


def _log(probabilities: NDArray[np.float64]) -> Scores:
    return np.log(probabilities).astype(np.float32)


def _best_scores(binary: Scores, words: Scores) -> Scores:
    """The chart, (width, K, start, B). The sentences come last, where numpy's loops are long."""
    size, length, batch = words.shape
    chart = np.zeros((length + 1, size, length, batch), np.float32)
    chart[1] = words
    for width in range(2, length + 1):
        starts = length - width + 1
        pairs = np.full((size, size, starts, batch), -np.inf, np.float32)
        for split in range(1, width):
            left, right = chart[split, :, :starts], chart[width - split, :, split : split + starts]
            np.maximum(pairs, left[:, None] + right, out=pairs)
        for parent in range(size):
            chart[width, parent, :starts] = (pairs + binary[parent, :, :, None, None]).max((0, 1))
    return chart


def _expand(labels: NDArray[np.int64], chart: Scores, binary: Scores, width: int) -> None:
    """Labels the children of the nodes of one width. Cheaper than back-pointers for every span."""
    row, start = np.nonzero(labels[:, :, width] != _NO_NODE)
    if not len(row):
        return
    splits = np.arange(1, width)
    left = chart[splits, :, start[:, None], row[:, None]]  # (nodes, splits, K)
    right = chart[width - splits, :, start[:, None] + splits, row[:, None]]
    scores = left[..., None] + right[:, :, None] + binary[labels[row, start, width], None]
    best = scores.reshape(len(row), -1).argmax(1)
    which, first, second = np.unravel_index(best, scores.shape[1:])
    split = splits[which]
    labels[row, start, split] = first
    labels[row, start + split, width - split] = second


def best_parses(grammar: Grammar, sentences: Sentences) -> NDArray[np.bool_]:
    """Whether each span is a node of its sentence's best parse: (B, start, width)."""
    batch, length = sentences.shape
    binary = _log(grammar.binary)
    chart = _best_scores(binary, _log(grammar.lexical[sentences]).T)
    labels = np.full((batch, length, length + 1), _NO_NODE)
    labels[:, 0, length] = (chart[length, :, 0].T + _log(grammar.root)).argmax(1)
    for width in range(length, 1, -1):
        _expand(labels, chart, binary, width)
    return np.not_equal(labels, _NO_NODE)

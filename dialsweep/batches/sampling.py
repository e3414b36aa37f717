"""Every random choice of a run, as a function of its seed and its step."""

import math
import zlib

import numpy as np

from dialsweep.batches.examples import DIALOGUE, Examples


def generator(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """A stream of its own for each purpose, so that turning a loss on changes no other draw."""
    key = (zlib.crc32(purpose.encode()), *position)
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


def sample_dialogues(examples: Examples, limit: int | None, seed: int) -> Examples:
    """The examples of at most `limit` dialogues. A larger sample contains a smaller one."""
    if limit is None:
        return examples
    dialogues = generator(seed, "sample").permutation(np.unique(examples[:, DIALOGUE]))
    return examples[np.isin(examples[:, DIALOGUE], dialogues[:limit])]


class Sampler:
    """Goes through the examples again and again, in a new order each time."""

    def __init__(self, examples: Examples, batch_size: int, seed: int, purpose: str) -> None:
        self.steps_per_pass = math.ceil(len(examples) / batch_size)
        self._examples = examples
        self._batch_size = batch_size
        self._stream = (seed, purpose)
        self._pass = -1
        self._order = np.empty(0, np.int64)

    def at(self, step: int) -> Examples:
        number, position = divmod(step, self.steps_per_pass)
        if number != self._pass:
            self._order = generator(*self._stream, number).permutation(len(self._examples))
            self._pass = number
        start = position * self._batch_size
        return self._examples[self._order[start : start + self._batch_size]]

"""Every random choice of a run, as a function of its seed and its step."""

import math
import zlib

import numpy as np

from dialsweep.batches.examples import DIALOGUE, Examples
from dialsweep.batches.shards import Corpus, Ints
from dialsweep.batches.streaming import WINDOW, StreamedCorpus

RUN_LENGTH = 8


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

    def _shuffled_order(self, rng: np.random.Generator) -> Ints:
        return rng.permutation(len(self._examples))

    def at(self, step: int) -> Examples:
        number, position = divmod(step, self.steps_per_pass)
        if number != self._pass:
            self._order = self._shuffled_order(generator(*self._stream, number))
            self._pass = number
        start = position * self._batch_size
        return self._examples[self._order[start : start + self._batch_size]]


class RunSampler(Sampler):
    """Shuffles runs of consecutive turns, so that a pooled model's rows share their contexts."""

    def _shuffled_order(self, rng: np.random.Generator) -> Ints:
        opens = np.append(True, np.diff(self._examples[:, [0, 2]], axis=0).any(axis=1))
        dialogues, length = np.cumsum(opens) - 1, RUN_LENGTH
        shifts = rng.integers(length, size=opens.sum())  # so that each pass cuts elsewhere
        runs = np.cumsum(opens | ((np.arange(len(opens)) + shifts[dialogues]) % length == 0)) - 1
        return np.argsort(rng.permutation(runs[-1] + 1)[runs], kind="stable")


class WindowSampler(Sampler):
    """Goes through a streamed corpus. Each pass shuffles the shards, and then each window of them.

    As with any `Sampler`, a pass has every example once, and a step's batch depends on nothing but
    the seed and the step. So a resumed job reads only the window that it had reached.
    """

    def __init__(
        self, corpus: StreamedCorpus, examples: Examples, batch_size: int, seed: int, purpose: str
    ) -> None:
        super().__init__(examples, batch_size, seed, purpose)
        self._corpus = corpus
        self._bounds = examples[:, 0].searchsorted(np.arange(len(corpus.shards) + 1))
        self._shuffled: dict[int, Examples] = {}

    def _windows_of(self, number: int) -> list[list[int]]:
        used = np.flatnonzero(np.diff(self._bounds))
        shards = generator(*self._stream, number).permutation(used).tolist()
        return [shards[start : start + WINDOW] for start in range(0, len(shards), WINDOW)]

    def _shuffle(self, window: int) -> Examples:
        parts = [self._examples[slice(*self._bounds[n : n + 2])] for n in self._windows[window]]
        return generator(*self._stream, self._pass, window).permutation(np.concatenate(parts))

    def at(self, step: int) -> Examples:
        number, position = divmod(step, self.steps_per_pass)
        if number != self._pass:
            self._pass, self._shuffled = number, {}
            own, sizes = self._windows_of(number), np.diff(self._bounds)
            self._starts = np.cumsum([0, *(sizes[each].sum() for each in own)])
            self._windows = own + self._windows_of(number + 1)[:1]  # to read ahead
        start = position * self._batch_size
        stop = min(start + self._batch_size, len(self._examples))
        first, last = (self._starts.searchsorted([start, stop - 1], "right") - 1).tolist()
        if list(self._shuffled) != (wanted := list(range(first, last + 1))):
            self._shuffled = {n: self._shuffle(n) for n in wanted}
            self._corpus.hold([n for each in self._windows[first : last + 2] for n in each])
        pieces = ((self._starts[n], each) for n, each in self._shuffled.items())
        return np.concatenate([each[max(start - at, 0) : stop - at] for at, each in pieces])


def sampler_for(
    corpus: Corpus,
    examples: Examples,
    batch_size: int,
    seed: int,
    purpose: str,
    *,
    in_runs: bool = False,
) -> Sampler:
    """The sampler for a corpus that may be streamed."""
    if isinstance(corpus, StreamedCorpus):
        return WindowSampler(corpus, examples, batch_size, seed, purpose)
    return (RunSampler if in_runs else Sampler)(examples, batch_size, seed, purpose)

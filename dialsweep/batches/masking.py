"""Masking of single tokens (MaskAugment, MLM) and of whole spans (SBO, PMO, noun phrases)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dialsweep.batches.batch import Batch
from dialsweep.batches.shards import WORD_START, Ints

SPAN_P = 0.2
MAX_SPAN_WORDS = 10
_LENGTH_ODDS = np.cumsum((1 - SPAN_P) ** np.arange(MAX_SPAN_WORDS))
_TRIES = 20


@dataclass(frozen=True)
class Masked:
    """A masked copy of a batch's tokens, and which of them a loss should predict."""

    tokens: Ints
    """The batch's tokens after masking."""
    positions: Ints
    """The tokens that were picked, in order, whether or not they were changed."""
    starts: Ints
    stops: Ints
    """For each picked token, the bounds of its span."""


def _corrupt(batch: Batch, starts: Ints, stops: Ints, rng: np.random.Generator) -> Masked:
    """80% of the spans become [MASK], 10% random tokens of the corpus, and 10% stay."""
    sizes = stops - starts
    positions = np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    fate = np.repeat(rng.random(len(sizes)), sizes)
    tokens = batch.tokens.copy()
    tokens[positions[fate < 0.8]] = batch.vocabulary.mask
    replaced = positions[fate >= 0.9]
    known, shares = batch.corpus.unigram
    tokens[replaced] = known[shares.searchsorted(rng.random(len(replaced)))]
    return Masked(tokens, positions, np.repeat(starts, sizes), np.repeat(stops, sizes))


def mask_tokens(batch: Batch, rate: float, rng: np.random.Generator) -> Masked:
    picked = np.flatnonzero(batch.ordinary & (rng.random(len(batch.tokens)) < rate))
    return _corrupt(batch, picked, picked + 1, rng)


def noun_phrases(batch: Batch) -> tuple[Ints, NDArray[np.float64]]:
    """The [n, 2] bounds of the batch's noun phrases, and the running total of their weights."""
    bounds, weights = [], []
    for row in batch.rows:
        shard = row.shard
        earliest = int(shard.token_offsets.searchsorted(row.sources[1], side="right")) - 1
        for turn in range(earliest, row.turn + 1):
            low, high = shard.phrase_offsets[turn : turn + 2]
            for phrase in shard.phrases[low:high].to_pylist():
                if place := row.locate(turn, phrase["first"], phrase["stop"]):
                    bounds.append((place.start, place.stop))
                    weights.append(phrase["weight"])
    return np.array(bounds, np.int64).reshape(-1, 2), np.cumsum(weights, dtype=float)


def _word_spans(batch: Batch) -> list[Ints]:
    """For 1 word, 2 words and so on, the [n, 2] bounds of every such span within a turn."""
    ordinary = batch.ordinary
    opens_word = (batch.flags & WORD_START > 0) | ~np.roll(ordinary, 1)
    edges = np.append(np.flatnonzero(opens_word | ~ordinary), len(ordinary))
    specials_before = np.append(0, np.cumsum(~ordinary))[edges]
    spans = []
    for words in range(1, MAX_SPAN_WORDS + 1):
        fits = specials_before[words:] == specials_before[:-words]
        spans.append(np.stack([edges[:-words][fits], edges[words:][fits]], axis=1))
    return [each for each in spans if len(each)]


def choose_spans(
    batch: Batch, rate: float, noun_phrase_ratio: float, rng: np.random.Generator
) -> list[tuple[int, int, bool]]:
    """(start, stop, whether drawn as a noun phrase), in order. No two spans touch.

    The budget is the batch's, not each sequence's: short turns would otherwise bend either the
    masked share or the span lengths.
    """
    by_length = _word_spans(batch)
    phrases, weights = noun_phrases(batch) if noun_phrase_ratio else (np.empty(0), np.empty(0))
    taken = np.zeros(len(batch.tokens) + 1, bool)

    def first_free(candidates: NDArray[np.number]) -> tuple[int, int] | None:
        free = ((a, b) for a, b in candidates.tolist() if not taken[a - 1 : b + 1].any())
        return next(free, None)

    def random_span() -> tuple[int, int] | None:
        odds = _LENGTH_ODDS[: len(by_length)]
        spans = by_length[odds.searchsorted(rng.random() * odds[-1])]
        return first_free(spans[rng.integers(len(spans), size=_TRIES)])

    chosen, misses = [], 0
    budget = rate * int(batch.ordinary.sum())
    while budget > 0 and misses < _TRIES:
        phrase = None
        if len(phrases) and rng.random() < noun_phrase_ratio:
            phrase = first_free(phrases[weights.searchsorted(rng.random(_TRIES) * weights[-1])])
        span = phrase or random_span()
        if span is None:
            misses += 1
            continue
        start, stop = span
        if rng.random() * (stop - start) < budget:  # the last span is kept in proportion
            taken[start:stop] = True
            chosen.append((start, stop, phrase is not None))
        budget -= stop - start
    return sorted(chosen)


def mask_spans(
    batch: Batch, rate: float, noun_phrase_ratio: float, rng: np.random.Generator
) -> Masked:
    spans = np.array(choose_spans(batch, rate, noun_phrase_ratio, rng), np.int64).reshape(-1, 3)
    return _corrupt(batch, spans[:, 0], spans[:, 1], rng)

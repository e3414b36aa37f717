"""Noun phrases without supervision: a tally of the spans in several grammars' best parses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dialsweep.phrases.clauses import Clause, normalise, sample_clauses, sample_texts, split_clauses
from dialsweep.phrases.found import MAX_WORDS, Phrases
from dialsweep.phrases.grammar import Grammar, Sentences, em_step, random_grammar
from dialsweep.phrases.language import can_be_tagged
from dialsweep.phrases.tagger import tag
from dialsweep.phrases.viterbi import best_parses

Tally = list[tuple[int, int, float]]

_UNKNOWN = 0
_BATCH = 128


@dataclass(frozen=True)
class Budget:
    clauses: int = 1000
    grammars: int = 5
    categories: int = 16
    steps: int = 40
    seed: int = 0


def _vocabulary(clauses: list[Clause]) -> dict[str, int]:
    """Words seen once are left out, and so teach the grammars what an unknown word does."""
    counts = Counter(word for clause in clauses for word in clause)
    known = sorted(word for word, count in counts.items() if count > 1)
    return {word: number for number, word in enumerate(known, _UNKNOWN + 1)}


def _batches(
    clauses: Iterable[Clause], vocabulary: dict[str, int]
) -> Iterator[tuple[list[Clause], Sentences]]:
    by_length = defaultdict(list)
    for clause in clauses:
        by_length[len(clause)].append(clause)
    for group in by_length.values():
        for first in range(0, len(group), _BATCH):
            batch = group[first : first + _BATCH]
            yield batch, np.array([[vocabulary.get(w, _UNKNOWN) for w in each] for each in batch])


@dataclass(frozen=True)
class InducedFinder:
    vocabulary: dict[str, int]
    grammars: list[Grammar]
    tags_verbs: bool

    def _tallies(self, clauses: Iterable[Clause]) -> Iterator[tuple[Clause, Tally]]:
        """Offsets count words. Single words and the whole clause are in every parse: no vote."""
        for batch, sentences in _batches(clauses, self.vocabulary):
            votes = np.sum([best_parses(grammar, sentences) for grammar in self.grammars], axis=0)
            votes[:, :, 1] = 0
            for clause, table in zip(batch, votes[:, :, :-1][:, :, : MAX_WORDS + 1], strict=True):
                spans = np.argwhere(table).tolist()
                yield clause, [(at, at + width, float(table[at, width])) for at, width in spans]

    def __call__(self, texts: Sequence[str]) -> list[Phrases]:
        turns = [[(words, normalise(words)) for words in split_clauses(text)] for text in texts]
        tallies = dict(self._tallies(dict.fromkeys(clause for turn in turns for _, clause in turn)))
        return [
            Phrases(
                tag(text).verbs if self.tags_verbs else [],
                [
                    (words[start].start, words[end - 1].end, votes)
                    for words, clause in turn
                    for start, end, votes in tallies[clause]
                ],
            )
            for text, turn in zip(texts, turns, strict=True)
        ]


def induce(texts: Iterable[str], budget: Budget) -> InducedFinder:
    sample = sample_texts(texts, 4 * budget.clauses)
    clauses = sample_clauses(sample, budget.clauses)
    vocabulary = _vocabulary(clauses)
    batches = [sentences for _, sentences in _batches(clauses, vocabulary)]
    grammars = []
    for rng in np.random.default_rng(budget.seed).spawn(budget.grammars):
        grammar = random_grammar(rng, budget.categories, len(vocabulary) + 1)
        for _ in range(budget.steps):
            grammar = em_step(grammar, batches)
        grammars.append(grammar)
    return InducedFinder(vocabulary, grammars, can_be_tagged(sample))

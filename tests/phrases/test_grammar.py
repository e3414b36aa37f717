from itertools import pairwise, product

import numpy as np
import pytest

from dialsweep.phrases.grammar import (
    Grammar,
    _inside,
    em_step,
    expected_counts,
    random_grammar,
)
from dialsweep.phrases.viterbi import best_parses

WORDS = 4
SIZES = [(1, 3), (2, 3), (3, 3), (4, 2), (5, 2)]


def log_likelihoods(grammar, sentences):
    return np.log(_inside(grammar, sentences)[0])


def subtrees(sentence, size, parent, start, end):
    """Every subtree, as its rules and its (start, width) spans."""
    span = (start, end - start)
    if end - start == 1:
        yield [("lexical", (sentence[start], parent))], [span]
    for split, left, right in product(range(start + 1, end), range(size), range(size)):
        for (rules, spans), (more_rules, more_spans) in product(
            subtrees(sentence, size, left, start, split),
            subtrees(sentence, size, right, split, end),
        ):
            rule = ("binary", (parent, left, right))
            yield [rule, *rules, *more_rules], [span, *spans, *more_spans]


def parses(grammar, sentence):
    size = len(grammar.root)
    for top in range(size):
        for below, spans in subtrees(sentence, size, top, 0, len(sentence)):
            rules = [("root", top), *below]
            yield np.prod([getattr(grammar, kind)[at] for kind, at in rules]), rules, spans


@pytest.fixture(params=SIZES, ids=str)
def case(request):
    length, categories = request.param
    rng = np.random.default_rng(length)
    # Distinct words, since a repeated one lets two trees use the very same rules and tie.
    sentences = np.array([rng.permutation(6)[:length] for _ in range(3)])
    return random_grammar(rng, categories, 6), sentences


def test_inside_matches_brute_force(case):
    grammar, sentences = case
    totals = [sum(p for p, _, _ in parses(grammar, sentence)) for sentence in sentences]
    np.testing.assert_allclose(log_likelihoods(grammar, sentences), np.log(totals))


def test_expected_counts_match_brute_force(case):
    grammar, sentences = case
    wanted = Grammar(*map(np.zeros_like, grammar))
    for sentence in sentences:
        trees = list(parses(grammar, sentence))
        total = sum(p for p, _, _ in trees)
        for probability, rules, _ in trees:
            for kind, at in rules:
                getattr(wanted, kind)[at] += probability / total
    for found, counts in zip(expected_counts(grammar, sentences), wanted, strict=True):
        np.testing.assert_allclose(found, counts)


def test_viterbi_matches_brute_force(case):
    grammar, sentences = case
    for sentence, nodes in zip(sentences, best_parses(grammar, sentences), strict=True):
        trees = list(parses(grammar, sentence))
        highest = max(p for p, _, _ in trees)
        best = [set(spans) for p, _, spans in trees if p > highest * (1 - 1e-5)]
        assert set(map(tuple, np.argwhere(nodes).tolist())) in best


def test_em_never_lowers_the_likelihood_and_keeps_the_grammar_proper():
    rng = np.random.default_rng(0)
    batches = [np.sort(rng.integers(WORDS, size=(20, length))) for length in (3, 4, 7)]
    grammar, history = random_grammar(rng, 4, WORDS), []
    for _ in range(30):
        history.append(sum(log_likelihoods(grammar, batch).sum() for batch in batches))
        grammar = em_step(grammar, batches)
    assert all(after >= before - 1e-6 for before, after in pairwise(history))
    assert history[-1] > history[1] + 50
    assert grammar.root.sum() == pytest.approx(1)
    np.testing.assert_allclose(grammar.binary.sum((1, 2)) + grammar.lexical.sum(0), 1)

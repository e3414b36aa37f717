import pickle

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from benchmarks.induction import hit_rates, turn_rates
from dialsweep.phrases import Phrases, phrase_finder
from dialsweep.phrases.clauses import LONGEST, sample_clauses, split_clauses
from dialsweep.phrases.found import MAX_WORDS
from dialsweep.phrases.induced import Budget, induce
from dialsweep.phrases.words import split_words

SMALL = Budget(clauses=200, grammars=3, categories=8, steps=25)
NOUN_PHRASES = [f"{a} {b}" for a in ("the", "a", "my") for b in ("hotel", "car", "room", "flight")]
CORPUS = [
    text
    for one in NOUN_PHRASES
    for other in NOUN_PHRASES
    for text in (f"{one} is near {other}", f"find {one} with {other}", f"{one} has {other} now")
]

PIECES = [
    "the hotel",
    "book",
    "to",
    "n't",
    "'s",
    "5:30",
    "$",
    "北京",
    "我想去",
    "3元",
    "😀",
    "İ",
    "é",
]
GAPS = [" ", " ", "\t", "\r\n", "\u00a0", "\u3000", "\u200b", "\ud83d", "\0", "，", ".", "-"]
TEXTS = st.lists(st.sampled_from(PIECES + GAPS) | st.text(max_size=3), max_size=40).map("".join)


@pytest.fixture(scope="module")
def induced():
    return induce(CORPUS, SMALL)


@pytest.fixture(scope="module", params=["tagger", "induced"])
def find(request, induced):
    return induced if request.param == "induced" else phrase_finder("tagger", [])


@given(text=TEXTS)
@example(text="")
@example(text="我想去\ud83d北京 the 😀 hotel room now")
def test_offsets_are_ordered_and_cover_a_few_words(find, text):
    (phrases,) = find([text])
    assert phrases.verbs == sorted(set(phrases.verbs))
    assert phrases.spans == sorted(set(phrases.spans))
    assert all(weight >= 1 for _, _, weight in phrases.spans)
    for start, end, *_ in [*phrases.verbs, *phrases.spans]:
        assert 0 <= start < end <= len(text)
        assert text[start:end] == text[start:end].strip()
        assert len(split_words(text[start:end])) <= MAX_WORDS


@given(
    prefix=st.text("😀 \t\n\u00a0\u3000", max_size=6),
    text=st.sampled_from(["We want the hotel near my car", "我想找一家便宜的酒店"]),
)
def test_a_prefix_only_shifts_the_offsets(find, prefix, text):
    plain, shifted = find([text, prefix + text])
    by = len(prefix)
    assert plain.verbs and plain.spans
    assert shifted.verbs == [(a + by, b + by) for a, b in plain.verbs]
    assert shifted.spans == [(a + by, b + by, weight) for a, b, weight in plain.spans]


@given(texts=st.lists(TEXTS, max_size=3))
def test_a_turn_gives_the_same_alone_or_in_a_batch(find, texts):
    assert find(texts) == [find([text])[0] for text in texts]


@pytest.mark.parametrize("piece", ["the ", "big ", "1 ", "a", "a-", "北京", "一", " "])
@pytest.mark.slow
def test_very_long_turns_are_read_to_the_end(find, piece):
    text = piece * 10_000 + ". I want the hotel now"
    (phrases,) = find([text])
    assert phrases.verbs[-1] == (text.index("want"), text.index("want") + 4)


def test_a_finder_can_be_sent_to_another_process(find):
    assert pickle.loads(pickle.dumps(find))(CORPUS[:3]) == find(CORPUS[:3])


def test_each_grammar_votes_for_the_inner_nodes_of_one_tree(induced):
    text = "the hotel is near my car"
    (phrases,) = induced([text])
    assert sum(weight for _, _, weight in phrases.spans) == SMALL.grammars * (6 - 2)
    assert phrases.verbs == phrase_finder("tagger", [])([text])[0].verbs


def test_induced_spans_beat_random_ones(induced):
    rates = hit_rates(CORPUS, induced(CORPUS), phrase_finder("tagger", [])(CORPUS))
    assert rates["induced"] > rates["random"] + 0.1


def test_the_benchmark_on_worked_values():
    induced, tagged = Phrases([], [(0, 3, 3.0), (0, 5, 1.0)]), Phrases([], [(0, 3, 1.0)])
    assert turn_rates("a b c d.", induced, tagged) == pytest.approx(
        {"induced": 3 / 4, "random": 3 / 4 / 4, "random, within a clause": 3 / 4 / 3}
    )


def test_induction_ignores_order_repeats_and_global_random_state(induced):
    state = pickle.dumps(np.random.get_state())
    assert induce(reversed(CORPUS * 2), SMALL)(CORPUS) == induced(CORPUS)
    assert pickle.dumps(np.random.get_state()) == state


@pytest.mark.parametrize("corpus", [[], ["", "ok"], ["just one short clause"]])
def test_a_corpus_with_little_to_learn_from_still_parses_unseen_words(corpus):
    (phrases,) = phrase_finder("induced", iter(corpus))(["x y z"])
    assert sum(weight for _, _, weight in phrases.spans) == Budget().grammars


def test_the_sample_is_bounded_and_distinct():
    sample = sample_clauses(CORPUS * 2, 50)
    assert len(sample) == len(set(sample)) == 50


def test_clauses_stop_at_punctuation_and_long_ones_are_halved():
    clauses = split_clauses("Hi there, find my car. " + "go " * (LONGEST + 2))
    assert [len(words) for words in clauses] == [3, LONGEST // 2 + 1, LONGEST // 2 + 1]

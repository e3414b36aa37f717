from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.synthetic import VOCABULARY, corpus
from dialsweep.batches.batch import Framing, make_batch
from dialsweep.batches.examples import turn_examples, window_examples
from dialsweep.batches.masking import choose_spans, mask_spans, mask_tokens, noun_phrases
from dialsweep.batches.sampling import Sampler, generator, sample_dialogues
from dialsweep.batches.shards import Corpus
from dialsweep.encoder.dropout import Dropout
from tests.support import prepared

TEXT = corpus(300, seed=0)
TURNS = turn_examples(TEXT, [0, 1], labeled=True)
WINDOWS = window_examples(TEXT, 128)


def batches(count):
    sampler = Sampler(WINDOWS, 32, 0, "text")
    for step in range(count):
        yield make_batch(TEXT, sampler.at(step), Framing(VOCABULARY, 128)), generator(0, "m", step)


def test_each_row_once_an_epoch_in_an_order_that_the_seed_alone_decides(config):
    (shard,) = prepared(config)[1].shards["train"].open().shards
    table = pa.Table.from_batches([shard.dialogues])
    four = Corpus(table.slice(start, 3) for start in (9, 0, 6, 3))
    assert len(four.shards) == 4

    def epochs(shards, seed):
        sampler = Sampler(turn_examples(shards, [0, 1], labeled=True), 16, seed, "labeled")
        steps = range(2 * sampler.steps_per_pass)
        rows = [
            (row.dialogue, row.turn - row.first_turn, batch.tokens[row.offset :][:length].tolist())
            for step in steps
            for batch in [make_batch(shards, sampler.at(step), Framing(VOCABULARY, 128))]
            for row, length in zip(batch.rows, batch.lengths, strict=True)
        ]
        return rows[: len(rows) // 2], rows[len(rows) // 2 :]

    first, second = epochs(four, 0)
    assert (
        len({row[:2] for row in first})
        == len(first)
        == len(pa.compute.list_flatten(table["turns"]))
    )
    assert sorted(first) == sorted(second)
    assert first != second
    assert epochs(Corpus([table]), 0) == (first, second)
    assert epochs(four, 1)[0] != first


@given(st.integers(0, len(TURNS) - 1), st.integers(8, 128), st.none() | st.integers(0, 4))
def test_a_sequence_is_cls_the_newest_history_and_the_whole_turn(index, length, context):
    batch = make_batch(TEXT, TURNS[index : index + 1], Framing(VOCABULARY, length, context))
    (row,), shard = batch.rows, TEXT.shards[0]
    first = row.first_turn if context is None else max(row.first_turn, row.turn - context)
    start, opener, stop = shard.token_offsets[[first, row.turn, row.turn + 1]]
    expected = shard.tokens[start:stop][-max(length - 1, stop - opener) :].tolist()
    assert batch.tokens.tolist() == [VOCABULARY.cls, *expected]
    assert batch.opening.sum() == min(stop - opener, length - 1)
    assert batch.current[-1]


def test_windows_read_every_turn_once():
    turns = [turn for _, last, first, *_ in WINDOWS for turn in range(first, last + 1)]
    assert turns == list(range(len(TURNS)))


def test_each_seed_draws_its_own_sample_of_whole_dialogues():
    small, large, other = (sample_dialogues(TURNS, *each) for each in ((10, 0), (20, 0), (10, 1)))
    assert len(set(small[:, 4])) == 10
    assert set(small[:, 4]) < set(large[:, 4])
    assert set(small[:, 4]) != set(other[:, 4])
    assert len(small) == np.isin(TURNS[:, 4], small[:, 4]).sum()


@pytest.mark.parametrize("rate", [0.05, 0.15, 0.3])
@pytest.mark.parametrize("ratio", [None, 0, 0.8])
@pytest.mark.slow
def test_the_masked_share_and_its_split_match_the_settings(rate, ratio):
    counts = Counter()
    for batch, rng in batches(40):
        masked = (
            mask_tokens(batch, rate, rng) if ratio is None else mask_spans(batch, rate, ratio, rng)
        )
        now, before = masked.tokens[masked.positions], batch.tokens[masked.positions]
        counts.update(tokens=batch.ordinary.sum(), picked=len(now))
        counts.update(mask=(now == VOCABULARY.mask).sum(), same=(now == before).sum())
        assert np.isin(now, [*TEXT.unigram[0], VOCABULARY.mask]).all()
    assert counts["picked"] / counts["tokens"] == pytest.approx(rate, rel=0.04)
    assert counts["mask"] / counts["picked"] == pytest.approx(0.8, abs=0.035)
    assert counts["same"] / counts["picked"] == pytest.approx(0.1, abs=0.03)


def test_span_lengths_are_geometric_up_to_ten_words():
    spans = [span for batch, rng in batches(80) for span in choose_spans(batch, 0.15, 0, rng)]
    shares = np.bincount([stop - start for start, stop, _ in spans])[1:] / len(spans)
    wanted = 0.8 ** np.arange(10)
    np.testing.assert_allclose(shares, wanted / wanted.sum(), atol=0.015)


@pytest.mark.parametrize("ratio", [0.5, 0.8])
def test_alpha_is_the_share_of_noun_phrase_spans(ratio):
    kinds = []
    for batch, rng in batches(40):
        phrases = noun_phrases(batch)[0].tolist()
        for start, stop, is_phrase in choose_spans(batch, 0.15, ratio, rng):
            assert not is_phrase or [start, stop] in phrases
            kinds.append(is_phrase)
    assert np.mean(kinds) == pytest.approx(ratio, abs=0.02)


@given(st.integers(0, 10**6), st.floats(0, 1), st.floats(0, 1), st.integers(8, 64))
def test_masking_changes_only_picked_ordinary_tokens(seed, rate, ratio, length):
    rng = generator(seed, "test")
    batch = make_batch(TEXT, rng.choice(TURNS, 3), Framing(VOCABULARY, length))
    before = batch.tokens.copy()
    for masked in (mask_tokens(batch, rate, rng), mask_spans(batch, rate, ratio, rng)):
        assert (batch.tokens == before).all()
        assert batch.ordinary[masked.positions].all()  # so no span crosses a turn
        assert (np.diff(masked.positions) > 0).all()
        assert (np.delete(masked.tokens != before, masked.positions) == 0).all()
        assert ((masked.starts <= masked.positions) & (masked.positions < masked.stops)).all()


def test_dropout_drops_its_rate_and_keeps_the_mean():
    values = Dropout(generator(0, "test"))(torch.ones(300, 333), 0.1)
    assert (values == 0).float().mean() == pytest.approx(0.1, abs=0.005)
    assert values.mean() == pytest.approx(1, abs=0.005)

"""Corpora above `data.stream_above_dialogues`, which are read a window of shards at a time."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialsweep
from dialsweep.batches.batch import Framing, make_batch
from dialsweep.batches.examples import turn_examples, window_examples
from dialsweep.batches.sampling import Sampler, sample_dialogues, sampler_for
from dialsweep.batches.streaming import OUTLINE, WINDOW, map_files, open_corpus
from dialsweep.record.migrations import _assumed
from dialsweep.training import loop
from dialsweep.training.pretraining import StoredEncoder, pretrain
from dialsweep.training.tensors import load_tensors
from tests.support import prepared, small_config

STREAMED = {"data.stream_above_dialogues": 64}


@pytest.fixture(scope="module")
def large(encoder, tmp_path_factory):
    """Its text for pretraining has 120 dialogues, which make 60 shards."""
    config = small_config(encoder, tmp_path_factory.mktemp("large"), dialogues=60)
    config["model"]["max_length"] = 32
    return config | {"pretrain": {"max_steps": 40, "batch_size": 8, "noun_phrase_ratio": 0.5}}


@pytest.fixture(scope="module")
def text(large):
    return prepared(large, STREAMED)[1].shards["text"]


def test_only_unlabelled_text_above_the_limit_is_streamed(large):
    def streamed(limit):
        shards = prepared(large, {"data.stream_above_dialogues": limit})[1].shards
        return {key for key, each in shards.items() if (each.folder / OUTLINE).exists()}

    assert [streamed(each) for each in ("never", 64, 32)] == [
        set(),
        {"text"},
        {"text", "unlabeled"},
    ]
    assert type(sampler_for(prepared(large)[1].shards["text"].open(), [0], 1, 0, "")) is Sampler


def test_a_streamed_corpus_has_the_same_content_and_another_pretraining(large, text):
    whole = prepared(large)[1]
    assert whole.pretraining != prepared(large, STREAMED)[1].pretraining
    assert text.counts == whole.shards["text"].counts
    assert text.summary()["misses"] == whole.shards["text"].summary()["misses"]
    corpora, framing = (
        (text.open(), whole.shards["text"].open()),
        Framing(whole.base.vocabulary, 32),
    )
    ours, theirs = (make_batch(each, window_examples(each, 32), framing) for each in corpora)
    assert np.array_equal(ours.tokens, theirs.tokens) and np.array_equal(ours.flags, theirs.flags)
    assert all(map(np.array_equal, *(each.unigram for each in corpora)))


@given(st.integers(1, 200), st.integers(0, 9), st.none() | st.integers(1, 100))
@pytest.mark.slow
def test_a_pass_has_each_example_once_and_any_step_can_come_first(text, batch_size, seed, limit):
    corpus = text.open()
    examples = sample_dialogues(turn_examples(corpus, [0, 1], labeled=False), limit, seed)
    sampler, resumed = (sampler_for(corpus, examples, batch_size, seed, "text") for _ in range(2))
    steps = sampler.steps_per_pass
    batches = [sampler.at(step) for step in range(steps, 2 * steps)]
    assert {len(each) for each in batches[:-1]} <= {batch_size}
    assert sorted(np.concatenate(batches).tolist()) == examples.tolist()
    assert np.array_equal(resumed.at(steps + steps // 2), batches[steps // 2])


def test_each_shard_is_read_once_a_pass_before_it_is_needed_and_few_are_held(text):
    def read(files):
        assert len(files) <= WINDOW
        reads.extend(int(file.name[6:12]) for file in files)
        return map_files(files)

    reads, corpus = [], open_corpus(text.location, read)
    sampler = sampler_for(corpus, window_examples(corpus, 32), 4, 0, "text")
    assert reads == []
    sampler.at(0)
    for step in range(sampler.steps_per_pass):
        asked_for = set(corpus._windows.held)
        assert set(sampler.at(step)[:, 0]) <= asked_for
        assert len(corpus._windows.held) <= 3 * WINDOW
    for each in list(corpus._windows.held.values()):
        each.result()
    assert sorted(reads[:60]) == list(range(60)) != reads[:60]
    assert len(reads) <= 60 + WINDOW


@pytest.mark.slow
def test_pretraining_resumes_to_the_same_weights_after_its_cache_is_deleted(
    large, text, tmp_path, monkeypatch
):
    def steps(name):
        stored = StoredEncoder.under(str(tmp_path), name)
        return stored, pretrain(recipe, base.folder, base.vocabulary, text.open(), stored)

    recipe, made = prepared(large, STREAMED)
    base = made.base
    unbroken, events = steps("unbroken")
    list(events)
    for name in ("PROGRESS_SECONDS", "CHECKPOINT_SECONDS"):
        monkeypatch.setattr(loop, name, 0)
    monkeypatch.setattr(loop, "CHECKPOINT_SHARE", float("inf"))
    next(event for event in steps("killed")[1] if event.step == 25)
    shutil.rmtree(text.folder)
    resumed, events = steps("killed")
    assert next(events).step == 25
    list(events)
    ours, theirs = (load_tensors(each.weights)[0] for each in (resumed, unbroken))
    assert all(ours[name].equal(theirs[name]) for name in theirs)


@pytest.mark.slow
def test_a_sweep_on_streamed_text_scores_what_train_scores(config, workers, out, tmp_path):
    config["data"]["stream_above_dialogues"] = 8
    config["train"] |= {"losses": {"dal": True, "mlm": True}, "epochs": 2}
    (trial,) = dialsweep.run(config, out, trials=1)["trials"]
    assert trial["scores"] == dialsweep.train(config, tmp_path / "alone")["scores"]


def test_a_released_sweep_with_a_large_corpus_keeps_its_order():
    def assumed(dialogues):
        contents = {"model.encoder": "abc", "data.unlabeled": f"{dialogues} dialogues (abc)"}
        return _assumed({"space": {}, "task": "acts", "contents": contents})

    assert assumed(100_000) == {}
    assert assumed(100_001) == {"data.stream_above_dialogues": "never"}

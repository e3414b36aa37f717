"""What a model reads of a turn: all of a long one, its symbols, and nothing that comes later."""

import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dialsweep
from dialsweep.batches.batch import make_batch
from dialsweep.batches.sampling import RunSampler
from dialsweep.encoder.packing import View
from dialsweep.serving.standalone import spelled_out, token_offsets, windows
from dialsweep.training.finetuning import build_model, finetuning_trainer
from tests.support import prepared, read_lines, with_spans, write_lines

POOLED = {"model.context": "pooled", "model.context_turns": 2}


@given(st.integers(2, 300), st.integers(8, 64), st.sampled_from([1, 2]))
def test_windows_give_each_position_one_vector(length, max_length, opener):
    found = windows(length, opener, max_length)
    assert np.concatenate([at[repeated:] for at, repeated in found]).tolist() == [*range(length)]
    assert all(len(at) <= max_length and at[0] == 0 for at, _ in found)
    assert all(at[1] == opener for at, _ in found[1:])


def test_a_symbols_name_keeps_the_symbols_place():
    text, origins = spelled_out("ok👍🏽 €5", lambda symbol: symbol != "€")
    assert text.split() == ["ok", "thumbs", "up", "sign", "€5"]
    offsets = [(text.index(word), text.index(word) + len(word)) for word in ("ok", "up", "€5")]
    assert token_offsets("ok👍🏽 €5", offsets, origins) == ([-1, 0, 2, 5], [-1, 2, 4, 7])


def _utterance(text, act, slot=None):
    turn = {"speaker": "user", "text": text, "acts": [act]}
    if slot:
        start = text.index(slot)
        turn["slots"] = [{"label": "day", "start": start, "end": start + len(slot)}]
    return {"turns": [turn]}


@pytest.mark.parametrize("context", ["joint", "pooled"])
def test_a_long_turn_keeps_its_start_and_all_its_slots(config, tmp_path, context):
    rng, filler = random.Random(0), ["the", "a", "for", "is", "to", "at"]

    def text(word, length):
        words = [word, *rng.choices(filler, k=length)]
        words.insert(rng.randint(1, length + 1), "tomorrow")
        return " ".join(words)

    rows = [_utterance(text(w, rng.randint(3, 30)), w, "tomorrow") for w in ["yes", "no"] * 100]
    config |= {"task": "slu", "data": {"train": write_lines(tmp_path / "long.jsonl", rows)}}
    config["model"] |= {"max_length": 12, "labels": "single", "context": context}
    dialsweep.train(config, tmp_path)
    model, long = dialsweep.load(tmp_path), [text(word, 200) for word in ["yes", "no"] * 5]
    for each, turn in zip(long, model.predict_text(long), strict=True):
        assert (turn["acts"], turn["truncated"]) == (each.split()[:1], True)
        assert [each[slot["start"] : slot["end"]] for slot in turn["slots"]] == ["tomorrow"]
    assert "truncated" not in model.predict_text("yes")
    assert [turn["acts"] for turn in model.predict_text(["", "  "])] == [[], []]


def test_two_emoji_get_their_own_labels(tmp_path):
    rows = [_utterance(*pair) for pair in [("👍", "yes"), ("👎", "no"), ("❓", "ask")] * 16]
    files = [
        write_lines(tmp_path / name, each)
        for name, each in [
            ("a.jsonl", rows),
            ("b.jsonl", [_utterance("👍 👍", "yes"), _utterance("👎 👎", "no")]),
        ]
    ]
    model = {"encoder": "google/bert_uncased_L-2_H-128_A-2", "labels": "single"}
    train = {"lr": 1e-3, "epochs": 8, "evaluations": 1}
    data = dict(zip(("train", "dev"), files, strict=True))
    dialsweep.train({"task": "acts", "data": data, "model": model, "train": train}, tmp_path)
    turns = dialsweep.load(tmp_path).predict_text(["👍", "👎", "👍🏿"])
    assert [turn["acts"] for turn in turns] == [["yes"], ["no"], ["yes"]]


@pytest.mark.parametrize("overrides", [{}, POOLED], ids=["joint", "pooled"])
def test_no_prediction_depends_on_a_later_turn(config, tmp_path, overrides):
    dialsweep.train(with_spans(config, "slu"), tmp_path, overrides=overrides)
    model, (first, second, *_) = dialsweep.load(tmp_path), read_lines(config["data"]["test"])

    def shares(turns):
        predicted = model.predict({"turns": turns}, probabilities=True)[0]["turns"]
        return np.array([[*turn["probabilities"].values()] for turn in predicted])

    whole = shares(first["turns"])
    for cut in range(1, len(whole)):
        changed = shares(first["turns"][:cut] + second["turns"][::-1])
        np.testing.assert_allclose(changed[:cut], whole[:cut], atol=1e-5)
    assert np.abs(shares(first["turns"][2:])[0] - whole[2]).max() > 1e-4


def _pooled_model(config, **overrides):
    recipe, ready = prepared(config, POOLED | overrides)
    inputs = ready.inputs()
    model = build_model(recipe, inputs)
    torch.nn.init.normal_(model.encoder.mixer.output.weight, std=0.1)
    examples = model.examples(inputs.train, labeled=True)
    return recipe, inputs, model, examples


def test_a_pooled_model_encodes_each_turn_once_and_as_if_alone(config, monkeypatch):
    _, inputs, model, examples = _pooled_model(config)
    encode, sizes = model.encoder._encode_turns, []
    monkeypatch.setattr(
        model.encoder,
        "_encode_turns",
        lambda p, dropout: sizes.append(len(p)) or encode(p, dropout),
    )

    def vectors(chosen):
        batch = make_batch(inputs.train, chosen, model.framing)
        return model.encoder([View(batch, batch.tokens, np.flatnonzero(batch.current))])[0]

    together = vectors(np.concatenate([examples[:6], examples[:6]]))
    turns = [turn for each in read_lines(config["data"]["train"]) for turn in each["turns"]]
    assert sizes == [len({(turn["speaker"], turn["text"]) for turn in turns[:6]})]
    alone = torch.cat([vectors(examples[at : at + 1]) for at in [*range(6)] * 2])
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=1e-4)


def test_the_cache_of_frozen_layers_changes_no_loss(config, monkeypatch):
    def losses():
        recipe, inputs, model, _ = _pooled_model(
            config, **{"train.frozen_layers": 1, "train.losses.mtl": True}
        )
        trainer = finetuning_trainer(recipe, inputs, model)
        for _ in range(4):
            trainer.advance()
        return trainer.losses(), len(model.encoder._cached)

    cached, size = losses()
    monkeypatch.setattr("dialsweep.encoder.encoder.MOST_CACHED_BYTES", 0)
    assert size > 0
    assert losses() == (pytest.approx(cached, rel=1e-4), 0)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=20), st.integers(1, 20))
def test_a_pass_in_runs_has_every_turn_once(lengths, batch_size):
    firsts = np.repeat(np.cumsum(lengths) - lengths, lengths)
    examples = np.zeros((len(firsts), 5), np.int32)
    examples[:, 1], examples[:, 2] = np.arange(len(firsts)), firsts
    sampler = RunSampler(examples, batch_size, 0, "labeled")
    turns = np.concatenate([sampler.at(step) for step in range(sampler.steps_per_pass)])[:, 1]
    assert sorted(turns) == [*range(len(firsts))]
    assert (np.diff(turns) != 1).sum() <= 2 * len(lengths) + len(turns) // 8


def test_training_fetches_no_code_from_the_hub(config):
    assert not _pooled_model(config)[2].encoder.transformer.use_kernels

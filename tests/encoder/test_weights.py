"""Weights that a checkpoint does not fill are never left random in silence."""

from itertools import product

import pytest
import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer

import dialsweep
from dialsweep.data.encoders import find_encoder
from dialsweep.messages.errors import InputError

WORDS = "bert.embeddings.word_embeddings.weight"


def test_a_whole_encoder_gets_no_warning_and_leaves_the_generator_alone(model):
    model.edit_json("config.json", note="makes this an encoder that has not been inspected")
    before = torch.get_rng_state()
    assert model.warnings({"pretrain": True, "train.losses.mlm": True}) == []
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.", "0.auto_model."])
def test_tensors_that_a_wrapper_renamed_are_refused_with_both_names(model, prefix):
    model.edit_tensors(lambda old: {prefix + name: each for name, each in old.items()})
    with pytest.raises(InputError) as raised:
        model.warnings()
    assert "missing 37 of the 37 tensors" in str(raised.value)
    assert f"it lacks {WORDS} in that shape, and has no place for {prefix}" in str(raised.value)
    assert model.warnings({"model.init": "random"}) == []


def test_tensors_that_an_adapter_renamed_are_refused_with_both_names(model):
    def rename(old):
        return {k.replace("query.", "query.base_layer."): each for k, each in old.items()}

    model.edit_tensors(rename)
    with pytest.raises(InputError, match=r"missing 4 of.*0.attention.self.query.base_layer"):
        model.warnings()


def test_one_missing_tensor_stops_training(model, tmp_path):
    model.drop_tensors("layer.1.output.dense.bias")
    with pytest.raises(
        InputError, match=r"missing 1 of.*lacks bert.encoder.layer.1.output.dense.b"
    ):
        dialsweep.train(model.config, tmp_path / "out")


def test_a_space_is_refused_before_it_starts_if_any_of_its_encoders_is_broken(model, encoder, out):
    model.drop_tensors("position_embeddings")
    choice = {"model.encoder": {"choice": [encoder, str(model.folder)]}}
    with pytest.raises(InputError, match="missing 1 of"):
        dialsweep.run(model.config, out, overrides=choice)
    assert not out.exists()


def test_missing_layers_matter_only_if_they_are_used(model):
    model.edit_json("config.json", num_hidden_layers=3)
    with pytest.raises(InputError, match="missing 16 of"):
        model.warnings()
    assert model.warnings({"model.layers": 2}) == []


def test_layers_that_the_config_leaves_out_get_a_warning(model):
    model.edit_json("config.json", num_hidden_layers=1)
    assert "have 2 layers and its config.json only 1" in model.warnings()[0]
    assert model.warnings({"model.layers": 1}) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_position_embeddings": 1024}, "position_embeddings.weight in that shape"),
        ({"vocab_size": 5000}, "word_embeddings.weight in that shape"),
        ({"hidden_size": 64}, "missing 35 of the 37 tensors"),
        ({"model_type": "electra"}, "missing .* has no place for bert"),
    ],
)
def test_the_config_of_another_model_is_refused(model, change, message):
    model.edit_json("config.json", **change)
    with pytest.raises(InputError, match=message):
        model.warnings()


def test_weights_that_are_not_finite_are_refused(model):
    model.edit_tensors(lambda old: old | {WORDS: old[WORDS] / 0})
    with pytest.raises(InputError, match=f"{WORDS} holds NaN or infinity"):
        model.warnings()


def test_tokens_that_were_added_without_embeddings_get_a_warning(model):
    tokenizer = AutoTokenizer.from_pretrained(model.folder)
    tokenizer.add_tokens([f"product{number}" for number in range(40)])
    tokenizer.save_pretrained(model.folder)
    assert "no embedding for 40 of" in model.warnings()[0]


def test_the_larger_tokenizer_of_another_model_is_refused(model):
    model.use_vocabulary(f"word{number}" for number in range(2000))
    with pytest.raises(InputError, match="has a tokenizer of 2,002 tokens, and embeddings for"):
        model.warnings()


def test_a_vocabulary_that_was_cut_short_is_refused_or_gets_a_warning(model):
    transformer = AutoModelForMaskedLM.from_pretrained(model.folder)
    transformer.resize_token_embeddings(2000, mean_resizing=False)
    transformer.save_pretrained(model.folder)
    with pytest.raises(InputError, match="embeddings for 2,000"):
        model.warnings()
    model.use_vocabulary(
        f"word{letters}" for letters in map("".join, product("abcdefghijk", repeat=3))
    )
    assert "embeddings for 2,000" in model.warnings()[0]


def test_the_facts_that_are_cached_change_only_with_their_version(encoder):
    """When this fails because other facts are stored, raise `encoders.VERSION`."""
    base = find_encoder(encoder)
    assert (base.width, base.layers, base.max_length, base.layer_parameters) == (32, 2, 512, 8544)
    assert base.vocabulary.speakers == [base.tokens, base.tokens + 1]
    assert (base.vocabulary.cls, base.vocabulary.mask) == (2, 4)

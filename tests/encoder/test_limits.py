"""The longest sequence comes from how the model numbers its positions."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForMaskedLM

import dialsweep
from dialsweep.api import open_space
from dialsweep.encoder.loading import most_tokens
from dialsweep.messages.errors import InputError
from dialsweep.sweep.setup import Setup
from tests.support import save_small_encoder

SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 9}


@pytest.mark.parametrize(
    ("family", "padding", "positions", "limit"),
    [
        ("bert", 0, 66, 66),
        ("distilbert", 0, 66, 66),
        ("electra", 0, 64, 64),
        ("albert", 0, 66, 66),
        ("roberta", 1, 64, 62),
        ("roberta", 0, 66, 65),
        ("roberta", 3, 66, 62),
        ("xlm-roberta", 1, 64, 62),
        ("camembert", 1, 64, 62),
        ("mpnet", 1, 64, 62),
    ],
)
def test_the_limit_is_the_longest_sequence_that_the_model_runs(family, padding, positions, limit):
    config = AutoConfig.for_model(
        family, pad_token_id=padding, max_position_embeddings=positions, **SMALL
    )
    model = AutoModelForMaskedLM.from_config(config)
    assert most_tokens(model) == limit
    model(input_ids=torch.full((1, limit), 5))
    with pytest.raises((IndexError, RuntimeError)):
        model(input_ids=torch.full((1, limit + 1), 5))


def test_a_roberta_trains_at_its_limit_and_is_refused_past_it(config, tmp_path):
    folder = save_small_encoder(tmp_path / "roberta", "roberta", max_position_embeddings=18)
    overrides = {"model.encoder": folder, "model.context_turns": "all", "train.epochs": 1}
    with pytest.raises(InputError, match="at most 17 tokens"):
        dialsweep.train(config, tmp_path / "out", overrides=overrides | {"model.max_length": 18})
    done = dialsweep.train(config, tmp_path / "out", overrides=overrides | {"model.max_length": 17})
    assert done["scores"]


def test_freezing_more_layers_than_are_kept_is_refused_before_training(model):
    assert model.warnings({"train.frozen_layers": 2}) == []
    with pytest.raises(InputError, match="frozen_layers is 2, and the encoder has only 1"):
        model.warnings({"train.frozen_layers": 2, "model.layers": 1})


def test_a_space_is_refused_if_any_trial_would_freeze_too_many_layers(config):
    with pytest.raises(InputError, match="frozen_layers is 3"):
        Setup(open_space(config, {"train.frozen_layers": {"choice": [0, 3]}}))

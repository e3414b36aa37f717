import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialsweep.api import open_space
from dialsweep.config import trees
from dialsweep.config.stored import stored_space
from dialsweep.messages.errors import InputError

TWO = """\
model:
  encoder: {choice: [org/base-v1.5, ./tiny], default: ./tiny}
train:
  lr:
    by_encoder:
      org/base-v1.5: {loguniform: [1e-5, 1e-4], default: 3e-5}
      ./tiny: {loguniform: [3e-4, 3e-3], default: 1e-3}
  epochs: {by_encoder: {./tiny: {int: [6, 8]}, other: 3}}
  losses:
    mtl: {by_encoder: {./tiny: {choice: [true, false]}, other: false}}
"""


def test_each_encoder_draws_from_its_own_range_and_the_dimension_spans_them(load_keys, tmp_path):
    space, tiny, rng = load_keys(TWO), str(tmp_path / "tiny"), random.Random(0)
    assert list(space.defaults.items()) == [
        ("model.encoder", tiny),
        ("train.losses.mtl.enabled", False),
        ("train.lr", 1e-3),
        ("train.epochs", 7),
    ]
    rates, epochs = space.dimensions["train.lr"], space.dimensions["train.epochs"]
    assert (rates.kind, rates.values) == ("loguniform", (1e-5, 3e-3))
    assert (epochs.kind, epochs.values) == ("int", (3, 8))
    assert epochs.by_encoder["org/base-v1.5"].values == (3,)
    configs = [space.config(space.sample(lambda _, d: d.at(rng.random()))) for _ in range(40)]
    assert {each.model.encoder for each in configs} == {tiny, "org/base-v1.5"}
    for each in configs:
        is_tiny = each.model.encoder == tiny
        assert (each.train.lr >= 3e-4) == (each.train.epochs >= 6) == is_tiny
        assert is_tiny or not each.train.losses.mtl.enabled
    assert space.config({"model.encoder": "org/base-v1.5"}).train.lr == 3e-5
    assert [each.train.losses.mtl.enabled for each in space.largest()] == [False, True]
    assert [each.train.lr for each in space.variants("model.encoder")] == [3e-5, 1e-3]


def test_with_one_encoder_its_entry_is_an_ordinary_range_or_value(load_keys):
    space = load_keys(TWO, "model.encoder=org/base-v1.5")
    assert list(space.dimensions) == ["train.lr"]
    assert space.dimensions["train.lr"].values == (1e-5, 1e-4)
    assert not space.dimensions["train.lr"].by_encoder
    assert space.default.train.epochs == 3


def test_a_stored_space_finds_its_local_encoders_entries(load_keys, tmp_path):
    space, folder = load_keys(TWO), tmp_path / "sweeps/one"
    stored = trees.relative_paths(space.tree, folder)
    assert "../../tiny" in stored["train"]["lr"]["by_encoder"]
    assert stored_space(stored, folder, str(folder)).dimensions == space.dimensions


def test_a_grid_lists_only_each_encoders_own_values(load_keys):
    space = load_keys(TWO, "train.lr=1e-3")
    assert len(space.points()) == 1 + 3 * 2
    assert space.count(("train.epochs",)) == 1 + 3
    assert load_keys(TWO).points() is None
    assert load_keys("train: {epochs: {int: [1, 1000000000]}}").points() is None


def test_the_largest_config_covers_adapting_and_the_context(load_keys):
    (config,) = load_keys(
        "model: {context: {choice: [pooled, joint], default: pooled}, context_turns: 1}\n"
        "adapt: {frozen_layers: {choice: [2, null, 1], default: 2}}"
    ).largest()
    assert (config.model.context, config.adapting.frozen_layers) == ("joint", 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lr: {by_encoder: {a: 1}}", "line 5: train.lr: by_encoder has no entry for 'b'"),
        ("lr: {by_encoder: {other: 1}, default: 1}", "stands alone"),
        ("lr: {by_encoder: [1, 2]}", "stands alone"),
        ("lr: {by_encodr: {a: 1}}", "'by_encodr' is not a distribution"),
        ("lr: {by_encoder: {a: 1, b: -1}}", "-1 should be greater than 0"),
        ("lr: {by_encoder: {a: 1, b: {uniform: [2, 1]}}}", "the lower first"),
        ("lr: {by_encoder: {a: fast, b: {uniform: [1, 2]}}}", "Make that a `choice`"),
        ("epochs: {by_encoder: {a: 4, b: 1}}, losses: {dal: true}", "never act"),
    ],
)
def test_a_mistake_under_any_encoder_is_refused(load_keys, text, message):
    with pytest.raises(InputError, match=message):
        load_keys(f"model: {{encoder: {{choice: [a, b]}}}}\ntrain: {{{text}}}")


SWITCH = st.sampled_from([True, {"choice": [True, False]}, {"choice": [False, True]}])


@given(SWITCH, SWITCH, SWITCH, st.integers(1, 3))
@pytest.mark.slow
def test_the_points_are_the_distinct_valid_configs(pretrain, sbo, mtl, rates):
    choices = {"choice": [0.1, 0.2, 0.3][:rates]}
    objectives = {"mlm": {"choice": [True, False], "default": True}, "sbo": sbo}
    space = open_space(
        {
            "task": "acts",
            "data": {"train": "turns.csv"},
            "pretrain": {"enabled": pretrain, "mask_rate": choices, "objectives": objectives},
            "train": {
                "epochs": {"int": [1, 2]},
                "losses": {"mtl": {"enabled": mtl, "mask_rate": choices}},
            },
        }
    )
    expected = []
    for values in itertools.product(*(each.every_value() for each in space.dimensions.values())):
        chosen = dict(zip(space.dimensions, values, strict=True))
        params = space.sample(lambda key, _, chosen=chosen: chosen[key])
        if params not in expected and space.is_valid(params):
            expected.append(params)
    assert space.points() == expected

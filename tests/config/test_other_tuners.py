import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialsweep.api import open_space
from dialsweep.config.yaml_file import one_line, parse_yaml
from dialsweep.messages.errors import InputError

LOG = "{loguniform: [1e-5, 1e-3]}"


@pytest.mark.parametrize(
    ("key", "theirs", "ours"),
    [
        ("lr", "{min: 1e-5, max: 1e-3}", f"{{uniform: [1e-5, 1e-3]}}, or {LOG} for a log scale"),
        ("lr", "{values: [1e-5, 1e-4]}", "{choice: [1e-5, 1e-4]}"),
        ("lr", "[1e-5, 1e-4]", "{choice: [1e-5, 1e-4]}"),
        ("lr", "{value: 1e-4}", "1e-4"),
        ("lr", "{distribution: log_uniform_values, min: 1e-5, max: 1e-3}", LOG),
        ("lr", "{distribution: log_uniform, min: -11.513, max: -6.908}", LOG),
        ("lr", "{distribution: normal, mu: 0.3, sigma: 0.1}", "{uniform: [0.1, 0.5]}"),
        ("epochs", "{min: 2, max: 6, default: 3}", "{int: [2, 6], default: 3}"),
        ("batch_size", "{distribution: q_uniform, min: 8, max: 24, q: 8}", "{choice: [8, 16, 24]}"),
        ("lr", "tune.loguniform(1e-5, 1e-3)", LOG),
        ("epochs", "tune.randint(2, 6)", "{int: [2, 5]}"),
        ("epochs", "{randint: [2, 6]}", "{int: [2, 5]}"),
        ("schedule", "{grid_search: [linear, constant]}", "{choice: [linear, constant]}"),
        ("schedule", "tune.choice(['linear', 'constant'])", "{choice: [linear, constant]}"),
        ("lr", "{low: 1e-5, high: 1e-3, log: true}", LOG),
        ("lr", "trial.suggest_float('lr', 1e-5, 1e-3, log=True)", LOG),
        ("epochs", "{type: int, low: 2, high: 6, step: 2}", "{choice: [2, 4, 6]}"),
        (
            "epochs",
            "{name: IntDistribution, attributes: {low: 2, high: 6, step: 1}}",
            "{int: [2, 6]}",
        ),
    ],
)
def test_another_tuners_range_is_shown_in_our_spelling_which_opens(load_keys, key, theirs, ours):
    with pytest.raises(InputError, match=f"line 5: train.{key}: .*Write {re.escape(ours)}.$"):
        load_keys(f"train:\n  {key}: {theirs}")
    load_keys(f"train:\n  {key}: {ours.partition(', or')[0]}")


@pytest.mark.parametrize(
    ("text", "ours"),
    [
        ("train: {lr: tune.loguniform(1e-5, 1e-3)}", LOG),
        ("train: {losses: {mtl: {values: [true, false]}}}", "{choice: [true, false]}"),
        ("train: {lr: {by_encoder: {other: [1, 2]}}}", "{choice: [1, 2]}"),
        ("method: bayes\nparameters: {epochs: {min: 2, max: 6}}", "epochs: {int: [2, 6]}"),
    ],
)
def test_the_spelling_is_found_wherever_a_range_can_stand(load_keys, text, ours):
    with pytest.raises(InputError, match=re.escape(ours)):
        load_keys(text)


@pytest.mark.slow
def test_the_tuners_own_objects_are_recognised_in_a_python_config():
    from optuna.distributions import CategoricalDistribution, FloatDistribution
    from ray import tune

    for theirs, ours in (
        (tune.loguniform(1e-5, 1e-3), LOG),
        (tune.randint(2, 6), "{int: [2, 5]}"),
        (tune.qrandint(2, 6, 2), "{choice: [2, 4, 6]}"),
        (tune.choice([1, 2]), "{choice: [1, 2]}"),
        (FloatDistribution(1e-5, 1e-3, log=True), LOG),
        (CategoricalDistribution([1, 2]), "{choice: [1, 2]}"),
    ):
        with pytest.raises(InputError, match=re.escape(ours)):
            open_space({"task": "acts", "data": {"train": "turns.csv"}, "train": {"lr": theirs}})


PLAIN = st.none() | st.booleans() | st.integers(-9, 10**6) | st.floats(allow_nan=False)
WORDS = st.sampled_from(["log_uniform", "normal", "log_normal", "int", "randint", "tune.choice("])
NAMES = st.sampled_from(["min", "max", "q", "values", "distribution", "mu", "sigma", "randint"])


@given(st.dictionaries(NAMES, PLAIN | WORDS | st.lists(PLAIN, max_size=3), min_size=1))
def test_any_mixture_of_their_words_is_refused_cleanly(value):
    with pytest.raises(InputError, match=r"train\.lr"):
        open_space({"task": "acts", "data": {"train": "turns.csv"}, "train": {"lr": value}})


@given(st.lists(PLAIN | st.text("a b:,#{'e1.-")))
def test_a_value_on_one_line_reads_back_the_same(values):
    assert parse_yaml(f"key: {one_line({'a': values})}", "here")[0] == {"key": {"a": values}}

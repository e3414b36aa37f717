import pytest

from benchmarks import importance
from benchmarks.records import DIMENSIONS, LR, RATE, SWITCH
from dialsweep.config.distributions import Distribution
from dialsweep.report.importance import influences
from dialsweep.report.ranges import position, settings, value_beyond
from tests.report.records import rising, searched


def important(record):
    return [each.setting.key for each in influences(record) if each.is_important]


@pytest.mark.slow
def test_on_pure_noise_at_most_5_percent_of_sweeps_call_a_setting_important():
    rates = importance.rates("noise", trials=12, sweeps=200, search="random")
    assert rates["names another setting"] <= 0.05


def test_a_large_effect_is_found_and_only_one_at_an_end_asks_for_a_wider_range():
    at_the_end, inside = (importance.rates(t, 20, 10, "random") for t in ("rising-8", "peaked-8"))
    assert at_the_end["finds the effect"] == inside["finds the effect"] == 1
    assert at_the_end["says to widen"] >= 0.7
    assert inside["says to widen"] == 0


def test_a_switch_gets_the_credit_for_its_block_and_a_second_effect_is_found():
    found = important(searched(lambda params: rising(params) + 0.04 * params[SWITCH], 40))
    assert found == [LR, SWITCH]
    assert important(searched(lambda params: 0.8 + params.get(RATE, 0.225) / 2, 40)) == [RATE]


def test_one_diverged_trial_makes_nothing_important():
    record = searched(trials=12)
    last = record.trials[-1].params
    assert important(searched(lambda params: 0.8 * (params != last), 12)) == []


def test_a_range_that_depends_on_the_encoder_is_judged_for_each_one():
    own = {"a": DIMENSIONS[LR], "b": Distribution("choice", (3e-3,))}
    spanning = Distribution("loguniform", (1e-5, 3e-3), by_encoder=own)
    record = searched(trials=1).model_copy(update={"dimensions": {LR: spanning}})
    assert [(each.encoder, each.dimension) for each in settings(record)] == [("a", own["a"])]


@pytest.mark.parametrize(
    ("kind", "values", "low", "high"),
    [
        ("loguniform", [1e-5, 1e-3], 1e-6, 1e-2),
        ("uniform", [0.0, 0.8], None, 0.9),
        ("uniform", [0.3, 0.5], 0.2, 0.6),
        ("int", [2, 6], 0, 8),
        ("choice", [32, 8, 16], 4, 64),
        ("choice", [0, 1, 3], None, 5),
    ],
)
def test_a_range_widens_by_a_round_step(kind, values, low, high):
    dimension = Distribution(kind, tuple(values))
    assert [value_beyond(dimension, end) for end in ("low", "high")] == [low, high]


def test_choices_of_mixed_types_each_have_a_position():
    dimension = Distribution("choice", ("all", None, 3, 1))
    assert [position(dimension, each) for each in (1, 3, "all", None)] == [0, 1 / 3, 2 / 3, 1]

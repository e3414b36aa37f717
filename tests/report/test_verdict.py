import numpy as np
import pytest
from scipy import stats

from benchmarks import verdicts
from dialsweep.core.scoring import Item, Tally
from dialsweep.search.interval import bootstrap_variance, interval, verdict_of


@pytest.mark.slow
def test_without_a_true_gain_at_most_5_percent_of_sweeps_claim_one():
    rates = verdicts.rates(gain=0, sweeps=1000)
    assert rates["dialsweep claims a gain"] <= 0.05
    assert rates["the best trial beats the defaults on test"] > 0.9


def test_a_large_true_gain_is_found():
    rates = verdicts.rates(gain=5 * verdicts.SEED_SPREAD, sweeps=100)
    assert rates["dialsweep claims it for the right config"] > 0.95


def test_the_interval_is_welchs_widened_by_the_dialogues():
    ours, theirs = [0.83, 0.84, 0.82, 0.86], [0.80, 0.81, 0.79, 0.81]
    welch = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert interval(ours, theirs, 0) == pytest.approx(tuple(welch))
    assert verdict_of(interval(ours, theirs, 0)) == "better"
    assert verdict_of(interval(theirs, ours, 0)) == "worse"
    assert verdict_of(interval(ours, theirs, 0.02**2)) == "unclear"
    assert verdict_of(interval([0.5, 0.5], [0.5, 0.5], 0)) == "unclear"


def test_the_bootstrap_resamples_dialogues_and_pairs_the_two_configs():
    def tally(rights):
        gold, wrong = [Item("act", "a")], [Item("act", "b")]
        return Tally.count((n // 3, gold, gold if ok else wrong) for n, ok in enumerate(rights))

    ours, theirs = np.random.default_rng(0).random((2, 200)) < 0.7
    tallies = [[tally(each.repeat(3))] for each in (ours, theirs)]
    expected = np.var(ours * 1 - theirs) / 200
    assert bootstrap_variance(*tallies, "f1") == pytest.approx(expected, rel=0.15)
    assert bootstrap_variance(tallies[0], tallies[0], "f1") == 0

import numpy as np
import pytest

from dialsweep.core.criterion import paired_error
from dialsweep.core.scoring import Breakdown, Item, Tally
from dialsweep.record.model import Evaluation, Record, Run
from dialsweep.report.verdicts import search_line
from dialsweep.search.estimate import estimate, luck
from dialsweep.training.predictions import Candidate, Prediction, Predictions

RIGHT, WRONG = Item("act", "right"), Item("act", "wrong")


def tally(is_right, turns_a_dialogue=1):
    rows = enumerate(is_right)
    return Tally.count((n // turns_a_dialogue, [RIGHT], [RIGHT if ok else WRONG]) for n, ok in rows)


def test_the_best_of_equal_trials_is_not_taken_at_its_word():
    rng, plain, allowed = np.random.default_rng(0), [], []
    for _ in range(40):
        trials = [tally(rng.random(200) < 0.8) for _ in range(8)]
        best = max(trials, key=lambda each: each.score("f1"))
        plain.append(best.score("f1"))
        allowed.append(estimate(best, "f1", luck(trials, "f1"))[0])
    assert np.mean(plain) > 0.83
    assert np.mean(allowed) == pytest.approx(0.8, abs=0.015)
    assert luck([best], "f1") == pytest.approx(0)


def test_turns_that_fail_together_widen_the_interval_and_no_error_does_not_close_it():
    def width(*given):
        low, high = estimate(tally(*given), "f1", 0)[1]
        return high - low

    is_right = np.arange(200) >= 40
    assert width(is_right) == pytest.approx(0.11, abs=0.01)
    assert width(is_right, 20) > 3 * width(is_right)
    assert 0.01 < width([True] * 200) < 0.03


def test_no_dialogue_is_scored_at_a_threshold_that_it_chose():
    def thresholds(first_gold):
        said = [Candidate("act", RIGHT, 0.3, is_certain=False)]
        rows = [Prediction(0, first_gold, said, 0.5)] * 50
        rows += [
            Prediction(n, [WRONG], [*said, Candidate("act", WRONG, 0.9, False)], 0.5)
            for n in range(1, 10)
        ]
        fitted = Predictions(rows, Breakdown()).with_fitted_thresholds("f1")
        return fitted.rows[0].threshold, fitted.rows[-1].threshold

    assert thresholds([]) == (0.5, 0.5)
    assert thresholds([RIGHT]) == (0.5, 0.25)


def test_the_jackknife_gives_the_standard_error_of_a_paired_lead():
    ours, theirs = np.random.default_rng(0).random((2, 20)) < 0.7
    expected = np.std(ours.astype(int) - theirs, ddof=1) / 20**0.5
    found = paired_error(tally(ours).jackknife("f1"), tally(theirs).jackknife("f1"))
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("search", "mended", "order"), [("tpe", 12, [0, 1]), ("tpe", 30, [1, 0]), ("grid", 12, [1, 0])]
)
def test_a_trial_replaces_the_defaults_only_by_more_than_its_luck(search, mended, order):
    answers = [np.arange(200) >= 40, np.arange(200) >= 40]
    answers[1][:mended], answers[1][112:122] = True, False  # it leads by 1 point, or by 10
    trials = []
    for number, each in enumerate(map(tally, answers)):
        last = Evaluation(score=each.score("f1"), scores={}, losses={}, step=1, seconds=1)
        fields = {"evaluations": (last,), "output": {"jackknife": each.jackknife("f1")}}
        trials.append(Run(trial=number, params={}, seed=0, state="complete", **fields))
    record = Record(trials=trials, search=search, choose_by="target", state="finished")
    assert [each.trial for each in record.ranked()] == order
    assert ("defaults are kept" in search_line(record)) == (order[0] == 0)

import numpy as np
import pytest

import dialsweep
from dialsweep.stages.coverage import cut_for


def cut(precision, rights, turns=None):
    """The answers are given with the surest first."""
    confidences = np.linspace(0.99, 0.5, len(rights))
    return cut_for(precision, confidences, np.array(rights, bool), turns or len(rights))


@pytest.mark.parametrize(("precision", "fewest"), [(0.9, 29), (0.95, 59)])
def test_a_faultless_model_needs_as_many_turns_as_the_exact_bound_does(precision, fewest):
    assert cut(precision, [1] * fewest, 2 * fewest)["share"] == 0.5
    short = cut(precision, [1] * 20)
    assert (short["share"], short["confidence"]) == (0, None)
    assert fewest <= short["turns_needed"] <= 1.1 * fewest
    assert cut(precision, [1] * (fewest - 1))["confidence"] is None


def test_no_number_of_labels_helps_a_model_that_is_too_often_wrong():
    assert cut(0.9, [0, 1] * 100)["turns_needed"] is None
    assert cut(0.9, [], turns=10)["turns_needed"] is None


def test_a_cut_never_parts_equal_confidences():
    found = cut_for(0.9, np.full(200, 0.9), np.arange(200) < 100, 200)
    assert found["confidence"] is None


def test_the_cut_is_in_the_confidences_that_the_export_gives(config, workers, out, monkeypatch):
    monkeypatch.setattr("dialsweep.stages.coverage.PRECISIONS", (0.4,))
    (model,) = dialsweep.run(config, out, trials=1)["models"]
    (found,), folder = model["coverage"], dialsweep.export(out, out / "best")["model"]
    said = dialsweep.load(folder).predict(config["data"]["dev"])
    lowest = [min(t["confidence"].values(), default=0) for each in said for t in each["turns"]]
    answered = np.array(lowest) >= found["confidence"]
    assert 0 < found["share"] == pytest.approx(answered.mean())
    line = f"At 40% precision it answers {found['share']:.0%} of the turns"
    assert (
        line in (out / "report.html").read_text()
        and line in (out / "best/model/README.md").read_text()
    )

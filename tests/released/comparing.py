"""Compares today's results with a release's. New fields are allowed, and so is a CPU's rounding."""

import pytest

import dialsweep

SCORE_TOLERANCE = 0.03
"""One label that lies on the threshold moves an F1 on these small sets by about 0.01."""


def assert_contains(now, before, tolerance=0.0, path="result"):
    """Every field of `before` must be in `now`, with the same value."""
    if isinstance(before, dict):
        for key, each in before.items():
            assert key in now, f"{path}.{key} is gone"
            assert_contains(now[key], each, tolerance, f"{path}.{key}")
    elif isinstance(before, list):
        assert len(now) == len(before), path
        for index, pair in enumerate(zip(now, before, strict=True)):
            assert_contains(*pair, tolerance, f"{path}[{index}]")
    elif isinstance(before, float):
        assert now == pytest.approx(before, abs=tolerance, rel=1e-9), path
    else:
        assert now == before, path


def turns_of(dialogues):
    return [turn for dialogue in dialogues for turn in dialogue["turns"]]


def assert_same_model(folder, before):
    """The model has the very weights that the release scored."""
    model = dialsweep.load(folder)
    predicted = model.predict("data/sample.jsonl", probabilities=model.task != "csrl")
    assert_contains(predicted, before["predict"], 1e-4)
    assert_contains(model.evaluate("data/dev.jsonl"), before["evaluate"], SCORE_TOLERANCE)


def assert_trained_alike(folder, before):
    """The model was trained today, and gives about the probabilities of the release's."""
    predicted = dialsweep.load(folder).predict("data/sample.jsonl", probabilities=True)
    for now, then in zip(turns_of(predicted), turns_of(before["predict"]), strict=True):
        assert now["probabilities"] == pytest.approx(then["probabilities"], abs=0.01)

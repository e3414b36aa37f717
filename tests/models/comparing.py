"""Compares two predictions. Only their confidences may differ, and those by a rounding step."""

import pytest


def assert_same(ours, theirs, path="result"):
    if isinstance(ours, dict):
        assert list(ours) == list(theirs), path
        for key, each in ours.items():
            assert_same(each, theirs[key], f"{path}.{key}")
    elif isinstance(ours, list):
        assert len(ours) == len(theirs), path
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{path}[{index}]")
    else:
        assert theirs == (pytest.approx(ours, abs=0.0011) if type(ours) is float else ours), path

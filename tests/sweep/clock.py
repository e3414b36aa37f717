"""A clock that only evaluations move, for the tests of a sweep's time."""

import time

from dialsweep.training import finetuning


def evaluations_take(seconds, monkeypatch):
    """Returns a list whose one item is the time."""

    def slowly(*arguments):
        clock[0] += seconds
        return evaluate(*arguments)

    clock, evaluate = [0.0], finetuning.evaluate_on_dev
    monkeypatch.setattr(finetuning, "evaluate_on_dev", slowly)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    return clock

"""Batches built ahead of the step. A GPU does this, and here the CPU is made to."""

import threading

import pytest
import torch

from dialsweep.training import trainer as trainer_module
from dialsweep.training.prefetching import Prefetcher
from tests.objectives.test_losses import ALL_LOSSES, finetuner


def test_building_ahead_trains_the_same_weights(config, monkeypatch):
    weights = []
    for devices in ((), ("cpu",)):
        monkeypatch.setattr(trainer_module, "PREFETCHING_DEVICES", devices)
        _, model, trainer = finetuner(config, ALL_LOSSES)
        for step in (0, 1, 2, 9, 9, 10):
            trainer.step = step
            trainer.advance()
        weights.append(model.weights())
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_each_step_but_the_first_is_built_once_on_another_thread():
    built = []

    def draws(step):
        built.append((step, threading.current_thread() is threading.main_thread()))
        return [step]

    ahead = Prefetcher(draws, 3, unlabeled=False)
    assert [ahead(step) for step in range(3)] == [[0], [1], [2]]
    assert built == [(0, True), (1, False), (2, False)]


def test_an_error_is_raised_at_the_step_that_it_belongs_to():
    ahead = Prefetcher(lambda step: [1 / (1 - step)], 3, unlabeled=False)
    assert ahead(0) == [1]
    with pytest.raises(ZeroDivisionError):
        ahead(1)

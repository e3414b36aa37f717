from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import dialsweep
from dialsweep.settings.model import ModelSettings
from dialsweep.storage.location import Location
from dialsweep.tasks.acts import TurnHead
from dialsweep.tasks.task import Labels
from dialsweep.training import finetuning
from dialsweep.training.finetuning import Evaluated, finetune
from dialsweep.training.loop import Progress
from dialsweep.training.probing import fit_head
from tests.support import prepared, with_spans


def fitted(vectors, targets, labels):
    shares = dict(zip("abc", targets.mean(axis=0).clip(1e-3).tolist(), strict=True))
    head = TurnHead("act", vectors.shape[1], Labels([0], shares, []), ModelSettings(labels=labels))
    fit_head(head, *(torch.tensor(each, dtype=torch.float32) for each in (vectors, targets)))
    with torch.no_grad():
        return head.probabilities(head.linear(torch.tensor(vectors, dtype=torch.float32))).numpy()


@pytest.mark.parametrize("labels", ["single", "multi"])
@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (40, 0.1), (-3, 25)])
def test_the_head_is_a_logistic_regression_wherever_the_vectors_lie(labels, centre, spread):
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=300)
    vectors, targets = rng.normal(size=(300, 8)) + 2 * np.eye(8)[classes], np.eye(3)[classes]
    unit = vectors - vectors.mean(axis=0)
    unit /= np.sqrt(np.square(unit).sum(axis=1).mean())
    regression = LogisticRegression(C=10)
    if labels == "single":
        expected = regression.fit(unit, classes).predict_proba(unit)
    else:
        expected = np.stack(
            [regression.fit(unit, y).predict_proba(unit)[:, 1] for y in targets.T]
        ).T
    assert fitted(centre + spread * vectors, targets, labels) == pytest.approx(expected, abs=0.01)


def test_equal_vectors_give_the_labels_rates_and_an_absent_label_stays_rare():
    found = fitted(np.ones((4, 8)), np.eye(3)[[0, 0, 0, 1]], "single")
    assert found[0] == pytest.approx([0.75, 0.25, 0], abs=0.01)


def test_a_probe_learns_the_labels_without_a_step_and_counts_as_progress(
    config, tmp_path, monkeypatch
):
    monkeypatch.setattr(finetuning, "PROGRESS_SECONDS", 0)
    scores = {}
    config["train"] = {"lr": 1e-9, "epochs": 1, "evaluations": 1}
    for probe in (False, True):
        recipe, ready = prepared(config, {"train.probe": probe})
        inputs = replace(inputs := ready.inputs(), dev=inputs.train)
        events = list(finetune(recipe, inputs, Location(str(tmp_path / str(probe)))))
        (evaluated,) = (each for each in events if isinstance(each, Evaluated))
        scores[probe] = evaluated.evaluations[0]["score"]
    assert scores[True] > scores[False] + 0.2
    reports = [each for each in events if isinstance(each, Progress)]
    assert len({each.steps for each in reports}) == 1
    assert 0 == reports[0].step < reports[-1].step < reports[-1].steps


def test_a_task_without_turn_labels_refuses_a_probe(config, tmp_path):
    with pytest.raises(dialsweep.DialsweepError, match=r"train\.probe needs intents or acts"):
        dialsweep.train(with_spans(config, "csrl"), tmp_path, overrides={"train.probe": True})

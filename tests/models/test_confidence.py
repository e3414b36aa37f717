"""Confidences mean how often the model is right, and `model.reject` marks what fits no label."""

import json

import numpy as np
import pytest
import torch
from sklearn.covariance import EmpiricalCovariance

import dialsweep
from dialsweep.models.rejection import choose_limit, fit_classes
from dialsweep.serving import standalone
from dialsweep.stages.calibration import calibration_error, fit_calibration
from dialsweep.tasks.scope import NearestClass, Scope
from tests.support import command_output, write_lines


def test_calibration_recovers_a_known_distortion():
    rng = np.random.default_rng(0)
    odds = rng.normal(2, 3, 4000)
    right = rng.random(4000) < 1 / (1 + np.exp(1 - 0.5 * odds))
    results = [("act", *each) for each in zip(1 / (1 + np.exp(-odds)), right, strict=True)]
    fitted = fit_calibration(results)
    assert fitted["act"] == pytest.approx([0.5, -1], abs=0.1)
    assert calibration_error(results, fitted) < 0.03 < 0.15 < calibration_error(results, {})


def test_the_calibration_error_of_a_worked_example():
    results = [("a", 0.9, True), ("a", 0.9, False), ("a", 0.5, True), ("a", 1.0, True)]
    assert calibration_error(results, {}) == pytest.approx((0.8 + 0.5) / 4)
    assert calibration_error([], {}) == 0


def test_a_few_right_answers_do_not_make_a_model_certain():
    fitted = fit_calibration([("act", 0.6, True)] * 3)
    assert 0.6 < standalone.confidence(0.6, fitted["act"]) < 0.9


def test_a_spans_probability_counts_its_tags_and_its_end():
    shares = np.array([[0.1, 0.8, 0.1], [0.3, 0.2, 0.5], [0.7, 0.05, 0.25]])
    ordinary = np.array([False, True, True, True])
    decoder = standalone.SpanDecoder(["a"], {})
    [span] = decoder(np.log(shares), np.arange(1, 4), ordinary, np.zeros(4, bool))
    assert span == (0, 1, 2, pytest.approx(0.8 * 0.5 * 0.75))


def test_the_distance_is_mahalanobis_to_the_nearest_class():
    rng = np.random.default_rng(0)
    classes = [
        centre + rng.normal(size=(3000, 4)) * [1, 0.6, 0.8, 1] for centre in 2 * np.eye(4)[:2]
    ]
    classes = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in classes]
    fitted = EmpiricalCovariance().fit(np.concatenate([each - each.mean(0) for each in classes]))
    points = classes[0][:50]
    wanted = np.min([fitted.mahalanobis(points - each.mean(0)) for each in classes], axis=0)
    found = fit_classes(list(map(torch.from_numpy, classes)))(3 * torch.tensor(points).float())
    assert found.numpy() == pytest.approx(np.sqrt(wanted), rel=0.02)


def test_classes_of_one_turn_still_give_finite_distances():
    scope = fit_classes([torch.eye(4)[:1], torch.eye(4)[1:2]])
    near, far = scope(torch.eye(4)[1:3]).tolist()
    assert near < far < np.inf


def test_the_limit_keeps_to_its_share_and_uses_examples_where_there_are_some():
    inside = np.arange(1.0, 101)
    assert (inside > choose_limit(inside, inside[:0], 0.05)).sum() == 4
    assert choose_limit(inside, np.array([200.0, 300]), 0.05) == pytest.approx(150, abs=0.1)
    assert (inside > choose_limit(inside, np.array([98.5] * 9), 0.05)).sum() == 2
    assert (inside > choose_limit(inside, np.array([3.0, 50]), 0.05)).sum() == 4


@pytest.mark.parametrize("count", [19, 20, 38, 39, 100])
def test_the_limit_keeps_its_share_on_new_turns_however_few_set_it(count):
    """A new turn that is uniform from 0 to 1 is rejected with probability 1 - limit."""
    draws = np.random.default_rng(0).random((2000, count))
    assert 0.02 < np.mean([1 - choose_limit(each, each[:0], 0.05) for each in draws]) < 0.052


def utterances(patterns, words):
    return [
        {"turns": [{"speaker": "user", "text": text.format(word), "acts": acts}]}
        for text, acts in patterns.items()
        for word in words
    ]


IN_SCOPE = {"book {} tickets": ["book"], "thanks and goodbye {}": ["bye"]}
OUT_OF_SCOPE = {"what time is the table at the restaurant for {} ?": []}
WORDS = ["1", "2", "3", "4", "5", "6", "7", "8", "two", "four", "the", "a", "pm", "i"]


@pytest.fixture
def rejecting(config, tmp_path):
    data = {
        "train": utterances(IN_SCOPE, WORDS[:10]),
        "dev": utterances(IN_SCOPE, [f"{word} pm" for word in WORDS])
        + utterances(OUT_OF_SCOPE, WORDS[:5]),
    }
    config["data"] = {
        key: write_lines(tmp_path / f"{key}.jsonl", each) for key, each in data.items()
    }
    config["model"] |= {"labels": "single", "reject": True}
    config["train"] = {"lr": 2e-3, "epochs": 5}
    return config


def test_a_turn_that_fits_no_label_is_marked(rejecting, tmp_path):
    result, dev = dialsweep.train(rejecting, tmp_path), rejecting["data"]["dev"]
    model = dialsweep.load(tmp_path)
    known, other = model.predict_text(["book two tickets", "what time is the table for two ?"])
    assert (known["acts"], known["out_of_scope"], other["out_of_scope"]) == (["book"], False, True)
    scores = model.evaluate(dev)
    assert scores["f1"] == result["score"]
    wanted = {"examples": 5, "caught": 1, "in_scope_examples": 28, "auroc": 1}
    assert scores["out_of_scope"] == wanted | {"wrongly_rejected": 0}
    assert "catches 100.0% of 5 such turns" in command_output("evaluate", tmp_path, dev)
    assert model.evaluate(rejecting["data"]["train"])["out_of_scope"]["caught"] is None
    (tmp_path / "model" / "scope.safetensors").unlink()
    with pytest.raises(dialsweep.InputError, match=r"scope\.safetensors is missing"):
        dialsweep.load(tmp_path)


def test_the_new_domain_is_not_rejected_for_being_new(rejecting, tmp_path):
    new = {"i would like to book a table for {} people": None, "that is all , thank you {}": None}
    words = [f"{first} {second}" for first in WORDS for second in WORDS[:8]]
    unlabeled = write_lines(tmp_path / "raw.jsonl", utterances(new, words[::2]))
    texts, train = (
        [each.format(word) for each in new for word in words[1::2]],
        rejecting["data"]["train"],
    )

    dialsweep.train(rejecting | {"data": {"train": train, "unlabeled": unlabeled}}, tmp_path)
    assert np.mean([t["out_of_scope"] for t in dialsweep.load(tmp_path).predict_text(texts)]) < 0.1


@pytest.mark.parametrize(
    ("keys", "share", "message"),
    [(["train"], True, "19 turns.*5% .* has 0"), (["train", "dev"], 0.02, "49 turns.*dev has 28")],
)
def test_a_share_that_the_data_cannot_keep_is_refused(
    rejecting, tmp_path, capsys, keys, share, message
):
    rejecting["data"] = {key: rejecting["data"][key] for key in keys}
    with pytest.raises(dialsweep.InputError, match=f"model.reject needs {message}"):
        dialsweep.train(rejecting, tmp_path, overrides={"model.reject": share})
    assert "Starting" not in capsys.readouterr().err


def test_rejection_is_refused_where_it_cannot_work(rejecting, tmp_path):
    with pytest.raises(dialsweep.InputError, match="task csrl has none"):
        dialsweep.train(rejecting | {"task": "csrl"}, tmp_path)
    with pytest.raises(dialsweep.InputError, match=r"With `model\.reject: true`"):
        dialsweep.train(rejecting, tmp_path, overrides={"model.reject": False})
    with pytest.raises(dialsweep.InputError, match=r"model\.reject"):
        dialsweep.train(rejecting, tmp_path, overrides={"model.reject": 0.9})


@pytest.mark.slow
@pytest.mark.parametrize("task", ["slu", "csrl"])
def test_every_predicted_item_has_a_calibrated_confidence(exported, task):
    folder = exported(task)
    turns = [
        t for each in dialsweep.load(folder).predict(folder / "dev.jsonl") for t in each["turns"]
    ]
    spans = [
        each for turn in turns for each in turn.get("slots", turn["predicates"][0].get("arguments"))
    ]
    assert spans
    assert all(0 < each["confidence"] <= 1 for each in spans)
    assert all(list(turn.get("confidence", ())) == turn.get("acts", []) for turn in turns)
    calibration = json.loads((folder / "model/dialsweep.json").read_text())["calibration"]
    assert set(calibration) == ({"intent", "slot"} if task == "slu" else {"role"})


def test_the_scope_counts_the_words_twice_and_scales_as_a_whole():
    scope = Scope(*(NearestClass(k * torch.eye(2), torch.zeros(1, 2)) for k in (1, 8)))
    assert [each(torch.ones(1, 4)).item() for each in (scope, scope.scaled(2))] == pytest.approx(
        [4, 2]
    )

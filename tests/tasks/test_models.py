"""Each task learns a tiny set, is saved, is moved, and predicts."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import dialsweep
from dialsweep.tasks import TASKS
from tests.models.comparing import assert_same
from tests.support import cli, read_lines, save_small_encoder, small_config, with_spans, write_lines


@pytest.fixture(scope="module", params=list(TASKS))
def learnt(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    encoder = save_small_encoder(folder / "encoder", hidden_dropout_prob=0)
    config = with_spans(small_config(encoder, folder, dialogues=3), request.param)
    result = dialsweep.train(config, folder, overrides={"train.epochs": 80, "train.evaluations": 1})
    shutil.rmtree(encoder)
    moved = shutil.move(folder / "model", tmp_path_factory.mktemp("elsewhere"))
    return dialsweep.load(moved), Path(moved), config["data"]["train"], result


@pytest.mark.slow
def test_it_overfits_and_the_moved_model_scores_the_same(learnt):
    model, _, data, result = learnt
    scores = model.evaluate(data)
    assert scores["f1"] == 1
    assert model.evaluate(Path(data).with_name("dev.jsonl"))["f1"] == result["score"]
    parts = {"acts": set(), "slu": {"intent_f1", "slot_f1"}, "csrl": {"intra_f1", "cross_f1"}}
    assert {key for key in scores if key.endswith("_f1")} == {"macro_f1", *parts[model.task]}


def test_predictions_are_the_labels_batched_or_alone(learnt):
    model, _, data, _ = learnt
    predicted, dialogues = model.predict(data), read_lines(data)
    assert_same(predicted, [model.predict(each)[0] for each in dialogues])
    key = {"acts": "acts", "slu": "slots", "csrl": "predicates"}[model.task]

    def in_order(item):
        if key == "predicates":
            item = item | {"arguments": sorted(item["arguments"], key=lambda each: each["role"])}
        return re.sub(r'"confidence": [\d.]+, |, "text": .*"', "", json.dumps(item, sort_keys=True))

    def labels(dialogues):
        lists = (turn.get(key, []) for each in dialogues for turn in each["turns"])
        return [sorted(map(in_order, each)) for each in lists]

    assert labels(predicted) == labels(dialogues)


def test_empty_and_very_long_turns_are_predicted(learnt):
    texts = ["", " ", "two tickets " * 5000, "[MASK] [CLS]"]
    predicates = [{"start": 0, "end": 3}]
    turns = [{"speaker": "user", "text": text, "predicates": predicates} for text in texts]
    (result,) = learnt[0].predict({"id": "007", "turns": turns})
    assert result["id"] == "007"
    assert [turn["text"] for turn in result["turns"]] == texts


def test_predict_streams(learnt):
    def endless():
        while True:
            yield {"turns": [{"speaker": "user", "text": "two tickets"}]}

    assert next(learnt[0].stream(endless()))["turns"][0]["text"] == "two tickets"


@pytest.mark.parametrize("learnt", ["slu"], indirect=True)
@pytest.mark.slow
def test_the_commands_need_no_hub_and_no_cache(learnt, tmp_path):
    model, folder, data, _ = learnt
    bare = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path),
        "DIALSWEEP_CACHE": str(tmp_path),
    }
    assert json.loads(cli("evaluate", folder, data, "--json", env=bare).stdout)["f1"] == 1
    lines = cli("predict", folder, "-", "--probabilities", input=Path(data).read_text(), env=bare)
    assert list(map(json.loads, lines.stdout.splitlines())) == model.predict(
        data, probabilities=True
    )


@pytest.mark.parametrize("learnt", ["slu"], indirect=True)
def test_a_damaged_model_names_its_file(learnt, tmp_path):
    for name in ("dialsweep.json", "heads.safetensors", "model.safetensors", "tokenizer.json"):
        copy = shutil.copytree(learnt[1], tmp_path / name)
        (copy / name).write_bytes((copy / name).read_bytes()[:-50])
        with pytest.raises(
            dialsweep.InputError, match=f"{name}.* (is missing or damaged|cannot be used)"
        ):
            dialsweep.load(copy)


def test_single_labels_give_exactly_one_intent_to_labelled_speakers(config, tmp_path):
    with pytest.raises(dialsweep.InputError, match=r"needs exactly one (act|label)"):
        dialsweep.train(config, tmp_path, overrides={"model.labels": "single"})
    for key in ("train", "dev", "test"):
        dialogues = read_lines(config["data"][key])
        for turn in (turn for each in dialogues for turn in each["turns"]):
            turn["acts"] = turn["acts"][:1] or None if turn["speaker"] == "user" else None
        write_lines(config["data"][key], dialogues)
    overrides = {"model.labels": "single", "metric": "macro_f1", "train.losses.dal": True}
    result, model = dialsweep.train(config, tmp_path, overrides=overrides), dialsweep.load(tmp_path)
    assert model.evaluate(config["data"]["dev"])["macro_f1"] == result["score"]
    for turn in model.predict(config["data"]["test"], probabilities=True)[0]["turns"]:
        if turn["speaker"] == "system":
            assert "acts" not in turn
        else:
            assert turn["acts"] == [max(turn["probabilities"], key=turn["probabilities"].get)]
            assert sum(turn["probabilities"].values()) == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
def test_a_threshold_chosen_on_dev_is_exported(config, tmp_path):
    half, chosen = (
        dialsweep.train(config, tmp_path, overrides={"model.threshold": each})["score"]
        for each in (0.5, "dev")
    )
    threshold = json.loads((tmp_path / "model/dialsweep.json").read_text())["threshold"]
    model = dialsweep.load(tmp_path)
    assert half < chosen == model.evaluate(config["data"]["dev"])["f1"]
    for turn in model.predict(config["data"]["dev"], probabilities=True)[0]["turns"]:
        assert turn["acts"] == [act for act, p in turn["probabilities"].items() if p > threshold]

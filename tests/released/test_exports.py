"""Models and configs that the release exported still predict and train."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import dialsweep
from dialsweep.readers import ReadOptions, read_dialogues
from tests.released.comparing import (
    SCORE_TOLERANCE,
    assert_contains,
    assert_same_model,
    assert_trained_alike,
    turns_of,
)
from tests.support import command_output


@pytest.mark.parametrize("task", ["acts", "slu", "csrl"])
def test_an_exported_model_predicts_and_scores_as_it_did(released, task):
    assert_same_model(f"exports/{task}/model", released(task))


def test_the_commands_print_the_json_that_they_did(released):
    before = released("slu")
    lines = command_output("predict", "exports/slu", "data/sample.jsonl", "--probabilities")
    assert_contains([json.loads(line) for line in lines.splitlines()], before["predict"], 1e-4)
    scores = command_output("evaluate", "exports/slu", "data/dev.jsonl", "--json")
    assert_contains(json.loads(scores), before["evaluate"], SCORE_TOLERANCE)
    status = command_output("status", "finished", "--json")
    assert_contains(json.loads(status), released("finished")["status"])


@pytest.mark.parametrize("task", ["acts", "csrl"])
@pytest.mark.slow
def test_an_exported_config_trains_as_it_did(released, task):
    result = dialsweep.train(f"exports/{task}/config.yaml", "again")
    assert result["scores"] == pytest.approx(released(task)["scores"], abs=SCORE_TOLERANCE)
    if task == "acts":
        assert_trained_alike("again", released(task))


def test_an_exported_slu_config_still_trains(released):
    """Its scores may differ, because c96bb37 gave the intent loss too little weight."""
    result = dialsweep.train("exports/slu/config.yaml", "again")
    assert len(result["scores"]) == len(released("slu")["scores"])
    assert result["score"] > 0


@pytest.mark.parametrize("release", ["11f03f4"])
def test_an_onnx_folder_predicts_as_its_model_does(released):
    command = [sys.executable, "exports/slu/onnx/predict.py"]
    sample = Path("data/sample.jsonl").read_bytes()
    lines = subprocess.run(
        command, input=sample, capture_output=True, check=True
    ).stdout.splitlines()
    ours = dialsweep.load("exports/slu").predict("data/sample.jsonl")
    assert_contains(turns_of(ours), turns_of(map(json.loads, lines)), 1e-3)


@pytest.mark.parametrize("release", ["11f03f4"])
def test_a_model_keeps_the_labels_that_it_stored(released):
    predicted = turns_of(dialsweep.load("exports/table").predict("data/intents.test.csv"))
    before = turns_of(released("table")["predict"])
    assert [turn["acts"] for turn in predicted] == [turn["acts"] for turn in before]
    assert predicted[0]["acts"] == ["getrefund"]


@pytest.mark.parametrize("release", ["11f03f4"])
def test_a_filled_table_of_suggestions_gives_its_labels(released):
    turns = [t for each in read_dialogues("data/filled.csv", ReadOptions()) for t in each.turns]
    labeled = [turn for turn in turns if turn.acts is not None]
    acts = [["book_table"], [], ["inform", "request"], ["offer"]]
    assert [sorted(turn.acts) for turn in labeled] == acts
    slots = [[turn.text[slot.start : slot.end] for slot in turn.slots] for turn in labeled]
    assert slots == [["I"], [], [], ["you", "30"]]
    assert turns[2].text == "5."

"""Models and configs that the release exported still predict and train."""

import json

import pytest

import dialsweep
from tests.released.comparing import (
    SCORE_TOLERANCE,
    assert_contains,
    assert_same_model,
    assert_trained_alike,
)
from tests.released.surface import command_output, json_fields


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
    assert json_fields(result) >= set(released("surface")["train"])
    if task == "acts":
        assert_trained_alike("again", released(task))


def test_an_exported_slu_config_still_trains(released):
    """Its scores may differ, because the release gave the intent loss too little weight."""
    result = dialsweep.train("exports/slu/config.yaml", "again")
    assert len(result["scores"]) == len(released("slu")["scores"])
    assert result["score"] > 0

"""Sweep folders that the release wrote open, resume, extend and export."""

import os
import shutil
import time
from pathlib import Path

import pytest

import dialsweep
from tests.released.comparing import (
    SCORE_TOLERANCE,
    assert_contains,
    assert_same_model,
    assert_trained_alike,
    turns_of,
)


@pytest.mark.parametrize("sweep", ["finished", "killed", "grid"])
def test_a_sweep_shows_the_status_that_it_had_and_gives_a_report(released, sweep):
    assert_contains(dialsweep.status(sweep), released(sweep)["status"])
    assert "</html>" in dialsweep.write_report(sweep).read_text("utf-8")


@pytest.mark.parametrize("sweep", ["finished", "grid"])
def test_a_sweep_exports_the_model_that_it_did(released, sweep):
    assert_contains(dialsweep.export(sweep, "best", top=2), released(sweep)["export"])
    assert_same_model("best", released(sweep))
    assert Path("best/rank-2.yaml").is_file()


@pytest.mark.parametrize("release", ["11f03f4"])
def test_each_student_is_exported_by_its_name(released):
    for model in released("finished")["status"]["models"]:
        assert dialsweep.export("finished", "best", model=model["name"])["score"] == model["score"]
        scores = dialsweep.load("best").evaluate("data/dev.jsonl")
        assert scores["f1"] == pytest.approx(model["score"], abs=SCORE_TOLERANCE)


@pytest.mark.parametrize("release", ["11f03f4"])
def test_a_sweep_exports_its_model_though_its_table_is_now_read_differently(released):
    before = released("table")
    shutil.rmtree("exports/table")
    del before["export"]["calibration_error"]  # the dev set that the sweep saw is not to be had
    assert_contains(dialsweep.status("table"), before["status"])
    assert dialsweep.export("table", "exports/table")["score"] == before["export"]["score"]
    predicted = turns_of(dialsweep.load("exports/table").predict("data/intents.test.csv"))
    assert [t["acts"] for t in predicted] == [t["acts"] for t in turns_of(before["predict"])]


def test_a_report_shows_the_mistakes_of_the_stored_winner(released):
    plain = dialsweep.write_report("finished").read_text("utf-8")
    assert len(dialsweep.write_report("finished", examples=True).read_text("utf-8")) > len(plain)


@pytest.mark.parametrize("release", ["11f03f4"])
def test_a_table_that_is_read_differently_is_trained_again_unless_it_was_edited(
    released, workers, capsys
):
    original = (table := Path("data/intents.csv")).read_text()
    table.write_text(original.replace("monday", "noon"))
    os.utime("table/record.json", (0, yesterday := time.time() - 86_400))
    with pytest.raises(dialsweep.InputError, match="holds a different sweep"):
        dialsweep.run("table.yaml", "table")
    table.write_text(original)
    for file in Path("data").iterdir():
        os.utime(file, (0, yesterday))

    dialsweep.run("table.yaml", "table")
    assert "the reading of data.dev, data.test, data.train" in capsys.readouterr().err
    assert workers.names()[:2] == ["trial-0", "trial-1"]
    for sweep, intent in {"table": "GetRefund", "table/earlier-1": "getrefund"}.items():
        dialsweep.export(sweep, "best")
        assert dialsweep.load("best").predict_text("not the tickets today okay")["acts"] == [intent]


def assert_scores_alike(now, before):
    """Each of these trials was kept, or was trained again on data that is read as it was."""
    for trial, earlier in zip(now["trials"], before["trials"], strict=False):
        assert (trial["state"], trial["params"]) == ("complete", earlier["params"])
        assert trial["scores"] == pytest.approx(earlier["scores"], abs=SCORE_TOLERANCE)


@pytest.mark.slow
def test_a_killed_sweep_resumes_to_the_result_of_an_unbroken_one(released, workers):
    """The sweep has both intents and slots, so this also holds it to the release's balance."""
    status, unbroken = dialsweep.run("killed.yaml", "killed"), released("killed")["unbroken"]
    assert workers.names() == ["trial-0", "trial-1"]
    assert (status["state"], status["best"]) == ("finished", 0)
    assert_scores_alike(status, unbroken["status"])
    dialsweep.export("killed", "best")
    assert_trained_alike("best", unbroken)


@pytest.mark.slow
def test_a_finished_sweep_extends_without_its_cached_encoder(released, workers):
    before = released("finished")["status"]
    status = dialsweep.run("finished.yaml", "finished", trials=4)
    assert [each["state"] for each in status["trials"]] == ["complete"] * 4
    assert [each["params"] for each in status["trials"][:3]] == [
        each["params"] for each in before["trials"]
    ]
    assert {each["name"] for each in status["models"]} >= {
        each["name"] for each in before.get("models", ())
    }
    assert status["confirmation"]["winner"]["trial"] == status["best"]
    score = dialsweep.export("finished", "best")["score"]
    assert dialsweep.load("best").evaluate("data/dev.jsonl")["f1"] == pytest.approx(
        score, abs=SCORE_TOLERANCE
    )
    workers.jobs.clear()
    dialsweep.run("finished.yaml", "finished", trials=4)
    assert workers.jobs == []


def test_a_grid_extends_by_a_seed(released, workers):
    status = dialsweep.run(None, "grid", overrides={"sweep.seeds": 3})
    assert workers.names()[-2:] == ["trial-4", "trial-5"]
    assert_scores_alike(status, released("grid")["status"])
    assert [len(row["sets"]["test"]["scores"]) for row in status["rows"]] == [3, 3]


def test_a_changed_space_is_still_refused(released, workers):
    with pytest.raises(dialsweep.InputError, match=r"train\.epochs"):
        dialsweep.run("killed.yaml", "killed", overrides={"train.epochs": 7})
    assert_contains(dialsweep.status("killed"), released("killed")["status"])

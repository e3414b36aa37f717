"""Sweep folders that the release wrote open, resume, extend and export."""

import json
import shutil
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
    assert_contains(dialsweep.status("table"), before["status"])
    assert_contains(dialsweep.export("table", "exports/table"), before["export"])
    predicted = turns_of(dialsweep.load("exports/table").predict("data/intents.test.csv"))
    assert [t["acts"] for t in predicted] == [t["acts"] for t in turns_of(before["predict"])]


def test_a_report_shows_the_mistakes_of_the_stored_winner(released):
    plain = dialsweep.write_report("finished").read_text("utf-8")
    assert len(dialsweep.write_report("finished", examples=True).read_text("utf-8")) > len(plain)


@pytest.mark.parametrize("sweep", ["finished", "grid"])
@pytest.mark.slow
def test_running_a_finished_sweep_again_trains_nothing(released, workers, sweep):
    before = released(sweep)["status"]
    del before["seconds"]
    assert_contains(dialsweep.run(f"{sweep}.yaml", sweep), before)
    assert workers.names() == []


@pytest.mark.slow
def test_a_killed_sweep_resumes_to_the_result_of_an_unbroken_one(released, workers):
    """The sweep has both intents and slots, so this also holds it to the release's balance."""
    (stopped,), unbroken = released("killed")["status"]["trials"], released("killed")["unbroken"]
    record = Path("killed/record.json")
    (first,) = json.loads(record.read_text())["record"]["trials"][0]["evaluations"]
    status = dialsweep.run("killed.yaml", "killed")
    # A trial that ignored its checkpoint would have timed its first evaluation again.
    assert str(first["seconds"]) in record.read_text()
    assert workers.names() == ["trial-0", "trial-1"]
    assert (status["state"], status["best"]) == ("finished", 0)
    assert status["trials"][0]["scores"][:1] == stopped["scores"]
    for now, before in zip(status["trials"], unbroken["status"]["trials"], strict=True):
        assert now["params"] == before["params"]
        assert now["scores"] == pytest.approx(before["scores"], abs=SCORE_TOLERANCE)
    dialsweep.export("killed", "best")
    assert_trained_alike("best", unbroken)


def test_a_finished_sweep_extends_without_its_cached_encoder(released, workers):
    before = released("finished")["status"]["trials"]
    status = dialsweep.run("finished.yaml", "finished", trials=4)
    assert [name for name in workers.names() if "seed" not in name] == ["trial-3"]
    assert [each["state"] for each in status["trials"]] == ["complete"] * 4
    for now, then in zip(status["trials"], before, strict=False):
        assert (now["params"], now["scores"]) == (then["params"], then["scores"])
    assert status["confirmation"]["winner"]["trial"] == status["best"]
    score = dialsweep.export("finished", "best")["score"]
    assert dialsweep.load("best").evaluate("data/dev.jsonl")["f1"] == pytest.approx(
        score, abs=SCORE_TOLERANCE
    )


def test_a_grid_extends_by_a_seed(released, workers):
    before = released("grid")["status"]
    status = dialsweep.run(None, "grid", overrides={"sweep.seeds": 3})
    assert workers.names() == ["trial-4", "trial-5"]
    assert_contains(status["trials"][:4], before["trials"])
    assert [len(row["sets"]["test"]["scores"]) for row in status["rows"]] == [3, 3]


def test_a_changed_space_is_still_refused(released, workers):
    with pytest.raises(dialsweep.InputError, match=r"train\.epochs"):
        dialsweep.run("killed.yaml", "killed", overrides={"train.epochs": 7})
    assert_contains(dialsweep.status("killed"), released("killed")["status"])

"""`sweep.start_with` and `run --from`."""

import pytest

import dialsweep
from dialsweep.record.folder import SweepFolder
from tests.support import read_lines, write_lines

WIDER = {"train.lr": {"loguniform": [1e-3, 1e-1], "default": 2e-3}}


@pytest.fixture
def first(space, workers, tmp_path):
    workers.follow(lambda job: [job.recipe["train"]["lr"]] * 4)
    status = dialsweep.run(space, tmp_path / "first", trials=5)
    workers.jobs.clear()
    return status


def results(trials):
    return [(trial["params"], trial["state"], trial["scores"]) for trial in trials]


def test_the_listed_configs_are_tried_right_after_the_defaults(space, workers, out):
    workers.follow(lambda job: [0.5] * 4)
    space["sweep"]["start_with"] = [{"train.lr": 0.02}, {"train.lr": 2e-3}, {"train.lr": 0.01}]
    rates = [trial["params"]["train.lr"] for trial in dialsweep.run(space, out)["trials"]]
    assert rates[:3] == [2e-3, 0.02, 0.01] and len(set(rates)) == 4


def test_a_wider_range_keeps_every_finished_trial(space, workers, out, first, tmp_path):
    for _ in range(2):  # the same command resumes
        status = dialsweep.run(space, out, trials=7, overrides=WIDER, start_from=tmp_path / "first")
    assert results(status["trials"][:5]) == results(first["trials"])
    assert workers.names() == ["trial-5", "trial-6"]
    assert len(SweepFolder(out).read().test_readings) == 1 + (status["best"] != first["best"])


@pytest.mark.parametrize(("trials", "new"), [(4, 0), (5, 0), (6, 1)])
def test_a_wider_range_that_no_trial_will_search_gets_a_warning(
    space, workers, out, first, tmp_path, capsys, trials, new
):
    dialsweep.run(space, out, trials=trials, overrides=WIDER, start_from=tmp_path / "first")
    assert len(workers.names()) == new
    assert ("with --trials 13." in capsys.readouterr().err) == (not new)


def test_a_narrower_range_keeps_its_own_trials_and_runs_its_new_defaults(
    space, workers, out, first, tmp_path
):
    narrow = {"train.lr": {"loguniform": [3e-3, 3e-2], "default": 4e-3}}
    status = dialsweep.run(space, out, trials=1, overrides=narrow, start_from=tmp_path / "first")
    inside = [trial for trial in first["trials"] if trial["params"]["train.lr"] >= 3e-3]
    assert results(status["trials"][1:]) == results(inside) != []
    assert workers.names() == ["trial-0"]


def test_on_other_data_no_score_is_kept_and_the_best_is_tried_first(
    space, workers, out, first, tmp_path, capsys
):
    space["data"]["target"] = write_lines(
        tmp_path / "few.jsonl", read_lines(space["data"]["train"])[:2]
    )
    status = dialsweep.run(space, out, trials=2, start_from=tmp_path / "first")
    assert workers.names() == ["trial-0", "trial-1"]
    assert status["trials"][1]["params"] == first["trials"][first["best"]]["params"]
    assert "data.target: was absent, is now 2 dialogues" in capsys.readouterr().err
    assert len(SweepFolder(out).read().test_readings) == 2


def test_a_folder_without_a_sweep_is_refused_before_anything_is_written(space, out, tmp_path):
    with pytest.raises(dialsweep.InputError, match="holds no sweep"):
        dialsweep.run(space, out, start_from=tmp_path / "nothing")
    assert not out.exists()

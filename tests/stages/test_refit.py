"""Cross-validation and refitting: every label is learnt, and none scores its own model."""

import json
import random

import pytest
import torch
from safetensors.torch import load_file

import dialsweep
from dialsweep.api import open_space
from dialsweep.data.prepared import Preparer
from dialsweep.data.sets import Sets
from dialsweep.record.folder import SweepFolder
from dialsweep.stages import refit
from dialsweep.stages.calibration import fit_calibration
from dialsweep.stages.job import Stored
from dialsweep.stages.linear import Linear
from dialsweep.storage.location import Location
from dialsweep.training.predictions import Predictions
from tests.support import read_lines, with_spans, write_lines


@pytest.fixture
def target(config):
    """A space that cross-validates what the usual one has as dev."""
    config["data"]["target"] = config["data"].pop("dev")
    config["model"]["context"] = "pooled"
    config["train"] |= {"epochs": 2, "frozen_layers": 1}
    adapt = {"steps": 8, "lr": {"loguniform": [1e-3, 3e-2], "default": 1e-2}}
    return config | {"choose_by": "target", "folds": 3, "adapt": adapt}


def weights(folder):
    return load_file(folder / "model/model.safetensors") | load_file(
        folder / "model/heads.safetensors"
    )


def assert_same_model(first, second):
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)
    descriptions = ((each / "model/dialsweep.json").read_text() for each in (first, second))
    assert next(descriptions) == next(descriptions)


def held_out(out, name="trial-0"):
    return Predictions.load(Location(str(out / "runs" / name)))[0]


def scrambled(dialogues):
    """The same turns with each other's labels, and with one label that no other turn has."""
    turns = [turn for dialogue in dialogues for turn in dialogue["turns"]]
    acts = random.Random(0).sample([turn["acts"] for turn in turns], len(turns))
    for turn, own in zip(turns, [["unheard-of"], [], *acts[2:]], strict=True):
        turn["acts"] = own


def test_a_sweep_adapts_one_old_domain_run_and_exports_the_refitted_winner(
    target, workers, out, tmp_path, monkeypatch
):
    monkeypatch.setenv("DIALSWEEP_CACHE", str(tmp_path / "cache"))  # it holds no run yet
    dialogues = read_lines(target["data"]["target"])
    dialogues[0]["turns"][0]["acts"] = ["only-once"]
    write_lines(target["data"]["target"], dialogues)
    target["distill"] = {"students": {"small": {"adapt": False, "model.layers": 1}}}
    status = dialsweep.run(target, out)

    (old_domain,) = (job for job in workers.jobs if job.stage == "old_domain")
    assert list(old_domain.shards) == ["train"]
    assert len(workers.names("folds")) == 4
    best, estimate = status["trials"][status["best"]], status["estimate"]
    assert (len(best["scores"]), best["score"]) == (3, best["scores"][-1])
    assert estimate["by"] == "cross-validation"
    assert estimate["interval"][0] < estimate["score"] <= best["score"]
    assert estimate["never_held_out"] == len(dialogues[0]["turns"])
    assert estimate["unscored"] == ["only-once"]
    assert estimate["dialogues"] == len(dialogues) - 1
    winner, student = status["models"]
    assert (status["exported"], winner["dev"]) == ("winner", estimate["score"])
    assert (student["dev"], student["score"]) == (None, None)
    assert 0 <= student["agreement"] <= 1
    assert None not in (student["test"], winner["test"], status["baselines"]["linear"]["test"])

    for name in ("winner", "small"):
        dialsweep.export(out, first := out.parent / name, model=name)
        turn = dialsweep.load(first).predict_text("hello", probabilities=True)
        assert "only-once" in turn["probabilities"]
        dialsweep.train(first / "config.yaml", again := out.parent / f"{name}-again")
        assert_same_model(first, again)


def test_a_folds_own_labels_change_none_of_its_decisions(target, workers, tmp_path, monkeypatch):
    config = open_space(target).default
    folds = Sets(config.data, config.folds).folds
    monkeypatch.setattr("dialsweep.data.sets.make_folds", lambda *_: folds)
    target["model"]["threshold"] = "dev"
    own = {number for number, fold in enumerate(folds.of_dialogues) if fold == 1}
    dialsweep.run(target, tmp_path / "before", trials=1)
    dialogues = read_lines(target["data"]["target"])
    scrambled([dialogues[number] for number in own])
    write_lines(target["data"]["target"], dialogues)
    dialsweep.run(target, tmp_path / "after", trials=1)

    def decisions(name, is_own):
        rows = held_out(tmp_path / name).rows
        return [row._replace(gold=[]) for row in rows if (row.dialogue in own) == is_own]

    assert decisions("before", True) == decisions("after", True)
    assert decisions("before", False) != decisions("after", False)
    assert len(workers.names("old_domain")) <= 1


def test_the_test_sets_labels_change_no_weight(target, workers, tmp_path):
    for name in ("before", "after"):
        dialsweep.run(target, tmp_path / name, trials=2)
        dialsweep.export(tmp_path / name, tmp_path / f"{name}-export")
        scrambled(dialogues := read_lines(target["data"]["test"]))
        write_lines(target["data"]["test"], dialogues)
    assert_same_model(tmp_path / "before-export", tmp_path / "after-export")


def test_nothing_shared_reads_the_target_set(target):
    logs = read_lines(target["data"]["unlabeled"])
    write_lines(target["data"]["unlabeled"], logs + read_lines(target["data"]["target"]))
    config = open_space(target, {"pretrain": True}).default
    sets = Preparer()(config, config.data).sets
    assert sets.unlabeled.counts["dialogues"] == len(logs)
    assert sets.text.counts["dialogues"] == len(logs) + len(read_lines(target["data"]["train"]))


class Killed(BaseException):
    pass


def test_kills_in_every_new_stage_lose_nothing(target, workers, tmp_path, monkeypatch):
    monkeypatch.setenv("DIALSWEEP_CACHE", str(tmp_path / "first-cache"))
    expected = dialsweep.run(target, tmp_path / "whole", trials=1)
    dialsweep.export(tmp_path / "whole", tmp_path / "whole-export")
    monkeypatch.setenv("DIALSWEEP_CACHE", str(tmp_path / "second-cache"))
    for name in ("PROGRESS_SECONDS", "CHECKPOINT_SECONDS"):
        monkeypatch.setattr(f"dialsweep.training.loop.{name}", 0)
    monkeypatch.setattr("dialsweep.training.loop.CHECKPOINT_SHARE", 1e9)
    kills = [("old_domain", 3), ("folds", 300), ("folds", 1000), ("folds", 2500), ("refit", 500)]

    def kill(job, event):
        if (
            kills
            and job.stage == kills[0][0]
            and event.progress
            and event.progress.step >= kills[0][1]
        ):
            raise Killed(kills.pop(0))

    def first_steps(job, events):
        for number, event in enumerate(events):
            if not number and event.progress:
                starts.append((job.stage, event.progress.step))
            yield event

    workers.after_event, workers.script, starts = kill, first_steps, []
    while kills:
        with pytest.raises(Killed):
            dialsweep.run(target, tmp_path / "killed", trials=1)
    status = dialsweep.run(target, tmp_path / "killed", trials=1)
    assert {("old_domain", 3), ("folds", 1000), ("folds", 2000), ("refit", 500)} <= set(starts)
    assert status["estimate"] == expected["estimate"]
    dialsweep.export(tmp_path / "killed", tmp_path / "killed-export")
    assert_same_model(tmp_path / "whole-export", tmp_path / "killed-export")


def test_with_refit_the_export_and_the_baseline_learn_dev(config, workers, out):
    dev, test = (read_lines(config["data"][key]) for key in ("dev", "test"))
    for dialogue in dev + test:
        dialogue["turns"].append({"speaker": "user", "text": "cinema " * 3, "acts": ["new"]})
    write_lines(config["data"]["dev"], dev)
    write_lines(config["data"]["test"], test)
    status = dialsweep.run(config | {"refit": True}, out, trials=2)
    assert status["estimate"]["by"] == "dev"
    record = SweepFolder(out).read()
    baseline = next(each for each in record.results if each.role == "baseline")
    assert "new" not in {
        item.label for row in held_out(out, baseline.name).rows for item in row.items
    }
    linear = Linear().labeler(Stored(stage="linear", folder=str(out / "runs" / baseline.name)))
    assert "new" in linear.labels
    dialsweep.export(out, out.parent / "best")
    turn = dialsweep.load(out.parent / "best").predict_text("hello", probabilities=True)
    assert "new" in turn["probabilities"]


def test_turns_from_suggest_rank_trials_and_score_no_model(target, workers, out, monkeypatch):
    make = Sets._make_folds
    monkeypatch.setattr(
        Sets, "_make_folds", lambda *given: make(*given).model_copy(update={"suggested": [0, 1, 2]})
    )
    del target["data"]["test"]
    status = dialsweep.run(target, out, trials=1)
    assert held_out(out).tally().dialogues == 12
    assert status["estimate"]["dialogues"] == 9
    comparison = status["baseline_comparison"]
    assert (comparison["set"], comparison["model_score"]) == (
        "target",
        pytest.approx(status["estimate"]["score"]),
    )


def test_the_new_domains_labels_are_listed_or_made_likelier(target, tmp_path, monkeypatch):
    target = with_spans(
        target | {"data": target["data"] | {"dev": target["data"]["target"]}}, "slu"
    )
    del target["data"]["dev"]
    dialogues = read_lines(target["data"]["target"])
    for turn in (turn for dialogue in dialogues for turn in dialogue["turns"]):
        turn["acts"] = [act for act in turn["acts"] if act != "request"] or ["inform"]
    write_lines(target["data"]["target"], dialogues)

    def turn(name, **overrides):
        dialsweep.train(target, tmp_path / name, overrides=overrides)
        return dialsweep.load(tmp_path / name).predict_text("what time?", probabilities=True)

    listed = turn("listed", **{"model.keep_labels": ["Inform", "affirm"]})
    assert (sorted(listed["probabilities"]), listed["slots"]) == (["affirm", "inform"], [])
    lowered = turn("lowered")["probabilities"]
    monkeypatch.setattr("dialsweep.training.finetuning.discourage_unseen", lambda *_: None)
    plain = turn("plain")["probabilities"]
    assert 0 < lowered["request"] < plain["request"] / 10
    assert lowered["inform"] == plain["inform"]
    with pytest.raises(dialsweep.InputError, match="Did you mean 'inform'"):
        turn("misspelt", **{"model.keep_labels": "infrom"})


@pytest.mark.parametrize("has_bare_turn", [False, True])
def test_a_turn_gets_a_label_where_every_training_turn_has_one(config, tmp_path, has_bare_turn):
    dialogues = read_lines(config["data"]["train"])
    for turn in (turn for dialogue in dialogues for turn in dialogue["turns"]):
        turn["acts"] = turn["acts"] or ["other"]
    dialogues[0]["turns"][0]["acts"] *= not has_bare_turn
    write_lines(config["data"]["train"], dialogues)
    dialsweep.train(config, tmp_path, overrides={"model.threshold": 1})
    acts = [turn["acts"] for turn in dialsweep.load(tmp_path).predict_text(["hello", ""])]
    assert [len(each) for each in acts] == [not has_bare_turn, 0]


def test_one_labelled_dialogue_is_learnt_and_gives_no_estimate(target, workers, out):
    write_lines(target["data"]["target"], read_lines(target["data"]["target"])[:1])
    del target["data"]["test"]
    with pytest.raises(dialsweep.InputError, match="too few dialogues to hold some out"):
        dialsweep.run(target, out)
    status = dialsweep.run(target | {"choose_by": "dev", "refit": True}, out, trials=1)
    assert (status["estimate"], status["baseline_comparison"]) == (None, None)
    assert status["exported"] == "winner"


def test_the_threshold_and_the_calibration_come_from_the_folds(target, workers, out):
    dialsweep.run(target, out, trials=1, overrides={"model.threshold": "dev"})
    dialsweep.export(out, out.parent / "best")
    description = json.loads((out.parent / "best/model/dialsweep.json").read_text())
    predictions = held_out(out)
    assert description["threshold"] == predictions.best_threshold("f1") != 0.5
    outcomes = predictions.with_fitted_thresholds("f1").outcomes()
    assert description["calibration"] == fit_calibration(outcomes)


def test_an_averaged_export_has_the_mean_weights_of_its_runs_even_after_a_kill(
    target, workers, out, tmp_path, monkeypatch
):
    def noted(recipe, *arguments):
        if len(runs) == 2 and not killed:
            killed.append(True)
            raise KeyboardInterrupt
        model, facts = yield from train_model(recipe, *arguments)
        runs.append(model.turn_head.linear.weight.detach().clone())
        return model, facts

    runs, killed, train_model = [], [], refit.train_model
    monkeypatch.setattr(refit, "train_model", noted)
    target["adapt"]["averaged_runs"] = 3
    with pytest.raises(KeyboardInterrupt):
        dialsweep.run(target, out, trials=1)
    dialsweep.run(target, out, trials=1)
    dialsweep.export(out, tmp_path / "best")
    assert len(runs) == 3
    assert not torch.equal(runs[0], runs[1])
    mean = torch.stack(runs).mean(0)
    torch.testing.assert_close(weights(tmp_path / "best")["act.linear.weight"], mean)

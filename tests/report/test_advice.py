"""What the report says to do next. Its commands are run as a shell would split them."""

import csv
import math
import shlex
from pathlib import Path

import pytest
import yaml

import dialsweep
from benchmarks.records import DIMENSIONS, LR
from dialsweep.api import open_space
from dialsweep.config.yaml_file import dump_yaml
from dialsweep.models.exporting import config_of
from dialsweep.record.folder import SweepFolder
from dialsweep.report import advice
from dialsweep.report.commands import Commands
from dialsweep.report.config import config_tree
from dialsweep.settings.recipe import TrainSettings
from dialsweep.sweep.dimensions import recorded_dimensions
from tests.report.records import label_scores, rising, searched, with_models
from tests.support import command_output, save_small_encoder


def advised(record, folder="s", **options):
    return {each.kind: each for each in advice.what_next(record, Commands(Path(folder), **options))}


def follow(command):
    program, *arguments = shlex.split(command)
    assert program == "dialsweep"
    return command_output(*arguments)


def test_with_nothing_left_to_gain_it_says_to_stop():
    found = advised(with_models(searched(), baseline=0.7, student=0.9))
    assert [each.commands for each in found.values()] == [("dialsweep export s --to best",)]


def test_a_small_dev_set_that_cannot_tell_the_best_apart_asks_for_labels():
    found = advised(searched(labels=label_scores(support=200)))
    assert "its 200 labels measure a score to about ±5.3" in found["label"].reason
    assert "label" not in advised(searched(labels=label_scores(support=5000)))


def test_the_defaults_that_the_report_assumes_are_the_schemas():
    settings = TrainSettings()
    assert (settings.epochs, settings.lr) == (advice.DEFAULT_EPOCHS, advice.DEFAULT_LR)


def test_curves_that_still_rise_ask_for_more_epochs():
    (command,) = advised(searched(curve=(-0.2, -0.1, -0.03, 0)))["longer"].commands
    assert command.endswith(f"--set train.epochs={2 * TrainSettings().epochs}")
    assert "longer" not in advised(searched())


@pytest.mark.parametrize(("support", "is_advised"), [(20, False), (200, True)])
def test_a_rise_of_a_few_dev_labels_is_no_reason_for_more_epochs(support, is_advised):
    record = searched(curve=(-0.2, -0.1, -0.03, 0), labels=label_scores(support))
    assert ("longer" in advised(record)) == is_advised


def test_a_model_that_loses_to_the_baseline_is_never_recommended():
    lost = with_models(searched(), baseline=0.95, verdict="worse")
    assert next(iter(advised(lost))) == "distil"
    assert list(advised(with_models(searched(), 0.95, student=0.9, verdict="worse"))) == ["errors"]


def test_an_unfinished_sweep_is_only_told_to_go_on():
    record = searched(rising)
    for state, kind in {"running": "wait", "interrupted": "resume"}.items():
        assert list(advised(record.model_copy(update={"state": state}))) == [kind]


def test_commands_are_quoted_and_never_name_a_folder_that_is_in_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "-it's $(my) sweep"
    Path(f"{name}-wider").mkdir()
    (command,) = advised(searched(rising), name)["widen"].commands
    assert shlex.split(command)[2:6] == ["--out", f"./{name}-wider-2", "--from", f"./{name}"]
    (on_cluster,) = advised(searched(rising), on_cluster=True)["widen"].commands
    assert "--cluster FILE" in on_cluster and "--from" not in on_cluster


def test_an_end_that_the_schema_would_refuse_is_not_widened(space):
    space["train"]["losses"]["dal"] = {
        "teacher_mask_rate": 0.1,
        "student_mask_rate": {"uniform": [0.1, 0.5]},
    }
    space["train"]["frozen_layers"] = {"int": [0, 1]}
    found = recorded_dimensions(open_space(space))
    assert found["train.losses.dal.student_mask_rate"].closed_ends == ("low",)
    assert found["train.frozen_layers"].closed_ends == ("low", "high")
    assert found[LR].closed_ends == ()
    closed = DIMENSIONS | {LR: DIMENSIONS[LR].model_copy(update={"closed_ends": ("high",)})}
    assert "widen" not in advised(searched(rising, dimensions=closed))


@pytest.mark.slow
@pytest.mark.parametrize("by_encoder", [False, True])
def test_run_ends_with_a_command_that_widens_the_range_and_keeps_the_trials(
    space, workers, tmp_path, by_encoder
):
    if by_encoder:
        first, second = space["model"]["encoder"], save_small_encoder(tmp_path / "second")
        space["model"]["encoder"] = {"choice": [first, second]}
        space["train"]["lr"] = {"by_encoder": {first: space["train"]["lr"], "other": 1e-3}}
    workers.follow(lambda job: [0.9 + math.log(job.recipe["train"]["lr"]) / 20] * 4)
    space["sweep"] |= {"search": "random", "trials": 24 if by_encoder else 8}
    out = tmp_path / "my sweep"
    old = dialsweep.run(space, out)["trials"]
    *_, reason, last = command_output("run", "--out", out).splitlines()
    assert "top of its range, 1.0e-3 to 0.03" in reason
    follow(last.removeprefix("Next:"))
    new = dialsweep.status(tmp_path / "my sweep-wider")["trials"]
    assert [each["params"] for each in new[: len(old)]] == [each["params"] for each in old]
    assert len(workers.runs()) == len(new) > len(old)
    assert max(each["params"][LR] for each in new) > 3e-2


@pytest.mark.slow
def test_the_commands_for_more_epochs_labels_trials_and_a_student_run(
    space, workers, out, monkeypatch
):
    monkeypatch.chdir(out.parent)
    workers.follow(lambda job: [0.1, 0.2, 0.3, 0.4])
    dialsweep.run(space, out, trials=2, overrides={"sweep.stopping": False})
    record = SweepFolder(out).read()
    labelled = [each.model_copy(update={"labels": label_scores(50)}) for each in record.trials]
    monkeypatch.setattr(advice, "MOST_SHOWN", 9)
    found = advised(record.model_copy(update={"trials": tuple(labelled)}), "sweep")
    follow(found["longer"].commands[0])
    assert workers.runs()[-1].recipe["train"]["epochs"] == 8
    Path("more.jsonl").write_text(Path(space["data"]["dev"]).read_text().replace(" ", "  "))
    follow(found["label"].commands[0])
    assert SweepFolder(Path("sweep-more-labels")).read().dev == "dev.jsonl, more.jsonl"
    follow(found["trials"].commands[0])
    assert len(dialsweep.status(out)["trials"]) == 16
    follow(found["distil"].commands[0])
    assert len(workers.names("distill")) == 1


@pytest.mark.slow
def test_a_sweep_without_labels_of_the_new_domain_is_told_how_to_get_some(
    config, workers, out, monkeypatch
):
    monkeypatch.chdir(out.parent)
    config["data"] = {key: config["data"][key] for key in ("train", "unlabeled")}
    dialsweep.run(config | {"choose_by": "unlabeled"}, out, overrides={"train.epochs": 1})
    found = advised(SweepFolder(out).read(), "sweep")
    ask, train_on_them = found["suggest"].commands
    follow(ask)
    with Path("ask.csv").open(encoding="utf-8-sig") as file:
        rows = [row | {"acts": row["ask"] and "inform"} for row in csv.DictReader(file)]
    with Path("ask.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    follow(train_on_them)
    assert "target" in workers.runs()[-1].shards
    again = advised(SweepFolder(Path("sweep-labelled")).read(), "sweep-labelled")["suggest"]
    assert "trained on the turns that you labelled" in again.reason
    assert "data.test=test.jsonl" in found["test"].commands[0]


@pytest.mark.slow
def test_a_sweep_that_diverged_is_told_a_rate_that_works(space, workers, out):
    with pytest.raises(dialsweep.SweepFailed):
        dialsweep.run(space, out, trials=1, overrides={LR: 1e30, "train.epochs": 1})
    follow(advised(SweepFolder(out).read(), out)["mend"].commands[0])
    assert dialsweep.status(f"{out}-slower")["state"] == "finished"


def test_the_config_on_the_page_is_the_one_that_export_gives(space, workers, out, tmp_path):
    space["train"]["epochs"] = {"by_encoder": {space["model"]["encoder"]: 2, "other": 9}}
    space["train"]["losses"]["dal"] = {
        "enabled": {"choice": [False, True]},
        "student_mask_rate": {"uniform": [0.2, 0.5]},
    }
    workers.follow(lambda job: [0.5] * 4)
    dialsweep.run(space, out, trials=5)
    folder = SweepFolder(out)
    record = folder.read()
    for trial in record.trials:
        shown = yaml.safe_load(dump_yaml(config_tree(record, trial, out)))
        assert not open_space(shown).dimensions
        assert open_space(shown).default.to_tree() == config_of(folder, record, trial).to_tree()

"""An export keeps the user's files, is wholly old or new, and uses only the sweep's data."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import dialsweep
from dialsweep.api import open_space
from dialsweep.data.sets import Sets
from dialsweep.models.onnx_folder import ONNX_FILES
from dialsweep.models.packaging import write_model
from dialsweep.models.saving import MODEL_FILES, find_model, open_model
from tests.models.conftest import RELEASED
from tests.storage.steps import before_each_step, contents, fill
from tests.support import read_lines, write_lines

USERS = dict.fromkeys(
    ["model/LICENSE", "model/.git/HEAD", "model/vocab.txt", "onnx/service.py", "rank-9.yaml"],
    "mine",
)


@pytest.fixture
def release(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED.with_name("11f03f4"), tmp_path / "release"))


@pytest.fixture
def best(release):
    """The release's export with its graph, to which the user has added files."""
    source = next(Path("exports").glob("*/onnx")).parent
    out = fill(shutil.copytree(source, Path("best")), USERS)
    (out / "onnx" / "dangling").symlink_to("nowhere")
    shutil.copyfile(out / "config.yaml", out / "rank-3.yaml")
    return out


def copy(folder, name):
    return shutil.copytree(folder, Path(name), symlinks=True)


def calibration(folder):
    return json.loads(Path(folder, "model/dialsweep.json").read_text())["calibration"]


def assert_holds_only(folder, *ours):
    found = {k: each for k, each in contents(folder).items() if each and not k.endswith(".kept")}
    del found[".dialsweep-written.json"]
    model = [f"model/{name}" for name in MODEL_FILES if "scope" not in name]
    assert set(found) == {*USERS, "onnx/dangling", *model, *ours}
    assert {found[name] for name in USERS} == {b"mine"}


@pytest.mark.slow
@pytest.mark.parametrize("onnx", [False, True])
def test_a_kill_at_any_step_leaves_the_users_files_and_one_whole_export(best, onnx):
    old, killed = contents(best), []
    with before_each_step(lambda step: killed.append(copy(best, f"killed-{step}"))):
        dialsweep.export("finished", best, top=2, onnx=onnx)
    graph = [f"onnx/{name}" for name in ONNX_FILES if onnx]
    assert_holds_only(best, "config.yaml", "rank-2.yaml", *graph)
    new, found = contents(best), []
    for number, folder in enumerate(killed):
        find_model(folder / "model" if number % 2 else folder)  # what loading begins with
        found.append([old, new].index(contents(folder)))
    assert found == sorted(found)
    assert (found[0], found[-1]) == (0, 1)


@pytest.mark.slow
def test_a_failure_at_any_rename_leaves_the_old_export(best):
    old, at, failing = contents(best), 0, True

    def fail(step):
        if step == at:
            raise PermissionError

    while failing:
        assert contents(best) == old
        with suppress(PermissionError), before_each_step(fail, ["rename", "replace"]):
            dialsweep.export("finished", best)
            failing = False
        at += 1
    assert at > 25
    assert_holds_only(best, "config.yaml")


def test_converting_a_model_replaces_an_export_and_takes_none_of_the_users_files(best):
    source = fill(Path("exports/csrl"), {"model/hf_token.json": "secret"})
    dialsweep.export(source, best)
    assert_holds_only(best)
    assert dialsweep.load(best).task == "csrl"


def test_an_edited_file_is_kept_and_an_unedited_one_is_not(release):
    out = Path("best")
    dialsweep.export("finished", out, top=2)
    for round_ in ("first", "second"):
        edits = {
            name: f"{(out / name).read_text()}# {round_}"
            for name in ("config.yaml", "model/README.md")
        }
        fill(out, edits)
        dialsweep.export("finished", out)
    kept = {name: text.split()[-1] for name, text in contents(out).items() if ".kept" in name}
    assert kept == {
        f"{name}.kept{number}": round_
        for name in edits
        for number, round_ in (("", b"first"), (1, b"second"))
    }


def test_a_model_that_is_unchanged_keeps_its_graph(best):
    before = contents(best)
    dialsweep.export(best, best)
    assert contents(best) == before


def test_training_replaces_the_model_and_leaves_the_config_that_it_may_have_read(best, config):
    dialsweep.train(config, best, overrides={"train.epochs": 1})
    assert_holds_only(best, "config.yaml", "rank-3.yaml")


def test_pretraining_clears_what_a_killed_one_left(config, tmp_path):
    out = fill(tmp_path / "adapted", {".dialsweep-unfinished-export/new/config.json": "{"})
    dialsweep.pretrain(config, out, overrides={"pretrain.max_steps": 1})
    wanted = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    assert sorted(contents(out)) == wanted


@pytest.mark.parametrize("name", ["model", "model/README.md", "config.yaml"])
def test_a_file_of_the_users_that_has_one_of_our_names_is_refused(release, name):
    before = contents(fill(Path("out"), {name: "mine"}))
    with pytest.raises(
        dialsweep.InputError, match=f"out/{name} is something that dialsweep did not"
    ):
        dialsweep.export("finished", "out")
    assert contents(Path("out")) == before


def test_only_the_labels_that_the_sweep_saw_are_calibrated_on(release, capsys):
    def export(rename):
        dialogues = read_lines("data/dev.jsonl")
        for turn in (turn for each in dialogues for turn in each["turns"] if "acts" in turn):
            turn["acts"] = list(map(rename, turn["acts"]))
        write_lines("data/dev.jsonl", dialogues)
        dialsweep.export("finished", "best")
        return calibration("best")

    assert export(str) == export(str.title) != {}
    assert "without" not in capsys.readouterr().err
    assert export("new_{}".format) == {}
    assert "without calibrated confidences. data.dev is not what" in capsys.readouterr().err
    dialsweep.write_report("finished", examples=True)
    assert "no examples" in capsys.readouterr().err
    Path("data/dev.jsonl").unlink()
    assert "calibration_error" not in dialsweep.export("finished", "best")


def test_a_sweep_whose_data_now_reads_differently_gets_no_other_calibration(release):
    dialsweep.export("table", "best")
    for head, fitted in calibration("best").items():
        assert fitted == pytest.approx(calibration("exports/table")[head], abs=0.01)
    assert dialsweep.load("best").task == "slu"


def test_a_limit_is_not_fitted_on_data_that_the_sweep_never_saw(config, workers, out, capsys):
    config["model"]["reject"] = True
    dialsweep.run(config, out, trials=1, overrides={"train.epochs": 1})
    assert "out_of_scope" in dialsweep.export(out, out / "best")
    write_lines(config["data"]["unlabeled"], read_lines(config["data"]["unlabeled"])[:5])
    assert "calibration_error" in dialsweep.export(out, out / "best")
    assert "without `out_of_scope` marks. data.unlabeled is not" in capsys.readouterr().err
    assert "out_of_scope" not in dialsweep.load(out / "best").predict_text("Two tickets")


def test_a_calibration_that_the_model_has_is_kept(released_model, config, tmp_path):
    (model, _), config = open_model(released_model), open_space(config).default
    model.calibration = {"intent": [0.5, 0.25]}
    write_model(model, released_model, config, "", tmp_path, sets=Sets(config.data))
    assert calibration(tmp_path) == {"intent": [0.5, 0.25]}

"""Results of other code, or of another reading of the data, never rank beside new ones."""

import linecache
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import dialsweep
from dialsweep.config import plugins
from dialsweep.data import sets, sharding
from dialsweep.record.folder import SweepFolder
from dialsweep.settings.losses import Losses, SboSettings
from dialsweep.stages.stage import stages
from dialsweep.sweep import data_files
from tests.support import read_lines, write_lines

PLUGIN = """
from dialsweep.objectives import LossSettings, Objective, register_loss

class Idle(Objective):
    def terms(self, model, draw):
        return []

class IdleSettings(LossSettings):
    objective = Idle
    title = explanation = "Idle"

register_loss("idle", IdleSettings)
"""


def raise_version(monkeypatch, holder, name="version"):
    monkeypatch.setattr(holder, name, getattr(holder, name) + 1)


def score_idle(workers, score):
    """Runs with the plug-in get `score`. The others get 0.5, or a little more at a higher rate."""

    def curve(job):
        train = job.recipe["train"]
        has_idle = (train["losses"].get("idle") or {}).get("enabled")
        return [score if has_idle else 0.5 + train["lr"]] * 4

    workers.follow(curve)
    workers.jobs.clear()


@pytest.fixture
def edited(config, workers, tmp_path):
    """The sweep `first` was won by the plug-in, with 0.9. After an edit, the plug-in scores 0."""
    (file := tmp_path / "idle.py").write_text(PLUGIN)
    config["plugins"] = [str(file)]
    config["train"] = {
        "lr": {"choice": [0.01, 0.02]},
        "losses": {"idle": {"choice": [False, True]}},
    }
    config["sweep"]["start_with"] = [{"train.losses.idle": True}, {"train.lr": 0.02}]
    score_idle(workers, 0.9)
    trials = dialsweep.run(config, tmp_path / "first", trials=3)["trials"]
    assert [each["state"] for each in trials] == ["complete", "complete", "pruned"]
    file.write_text(PLUGIN + "# edited\n")
    score_idle(workers, 0.0)
    yield config
    plugins.load_plugins([])


def test_an_edited_plugin_runs_again_and_so_does_the_trial_that_it_had_stopped(
    edited, workers, tmp_path, capsys
):
    status = dialsweep.run(edited, out := tmp_path / "first", trials=3)
    assert workers.names() == ["trial-1", "trial-2"]
    assert [each["score"] for each in status["trials"]] == [0.51, 0.0, 0.52]
    assert (status["best"], workers.names("linear")) == (2, [])
    said = capsys.readouterr().err
    assert "the code of train.losses.idle." in said and "run again: 2 trials" in said
    assert dialsweep.status(out / "earlier-1")["trials"][1]["score"] == 0.9
    assert len(SweepFolder(out).read().test_readings) == 2

    workers.jobs.clear()
    dialsweep.run(edited, out, trials=3)
    assert workers.jobs == []


def test_from_keeps_no_trial_of_an_edited_plugin(edited, workers, out, tmp_path, capsys):
    status = dialsweep.run(edited, out, trials=3, start_from=tmp_path / "first")
    assert [each["score"] for each in status["trials"]] == [0.51, 0.0, 0.52]
    assert workers.names() == ["trial-1", "trial-2"]
    assert "Leaving out 2 trials, since the code of train.losses.idle" in capsys.readouterr().err


def test_an_edit_to_a_module_that_a_plugin_imports_changes_its_version(tmp_path, monkeypatch):
    def version_in_a_new_process(helper):
        (tmp_path / "idle_helper.py").write_text(helper)
        monkeypatch.setattr(plugins, "_imported", {})
        linecache.checkcache()
        plugins.load_plugins([str(tmp_path / "idle.py")])
        version = Losses.registered["idle"].version
        plugins.load_plugins([])
        del sys.modules["idle_helper"]
        return version

    (tmp_path / "idle.py").write_text("import torch\nfrom idle_helper import scale\n" + PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    plugins.load_plugins([])
    helpers = ("def scale(): return 1", "def scale(): return 20", "def scale(): return 1")
    first, edited, restored = map(version_in_a_new_process, helpers)
    assert first == restored != edited


def test_from_is_refused_for_a_sweep_that_began_without_it(config, workers, out, tmp_path):
    workers.follow(lambda job: [0.5] * 4)
    for name in ("first", "other"):
        dialsweep.run(config, tmp_path / name)
    dialsweep.run(config, out, start_from=tmp_path / "first")
    for folder in (out, tmp_path / "first"):
        with pytest.raises(dialsweep.InputError, match=r"did not start from .*other"):
            dialsweep.run(config, folder, start_from=tmp_path / "other")


@pytest.fixture
def finished(config, workers, out):
    """Really trained: the defaults, a pretrained trial, the baseline and a student."""
    config["train"] |= {"epochs": 1, "evaluations": 1, "min_epoch_steps": 0}
    pretraining = {"max_steps": 1, "batch_size": 4, "objectives": {"sbo": True}}
    config["pretrain"] = pretraining | {"enabled": {"choice": [False, True]}}
    config["distill"] = {"teachers": 1}
    status = dialsweep.run(config, out)
    workers.jobs.clear()
    return status


@pytest.mark.slow
def test_each_raised_version_runs_again_what_it_touches(
    config, workers, out, finished, monkeypatch
):
    def run_again(holder, name="version"):
        raise_version(monkeypatch, holder, name)
        workers.jobs.clear()
        status = dialsweep.run(config, out)
        for part in ("trials", "models"):
            assert [e["score"] for e in status[part]] == [e["score"] for e in finished[part]]
        return {job.name if job.stage == "finetune" else job.stage for job in workers.jobs}

    student = {"teach", "distill", "score"}
    assert run_again(type(stages()["score"])) == {"score"}
    assert not (out / "earlier-1").exists()
    assert run_again(type(stages()["distill"])) == {"distill", "score"}
    assert run_again(type(stages()["linear"])) == {"linear", *student}
    assert run_again(SboSettings) - student == {"pretrain", "trial-1"}
    assert run_again(type(stages()["finetune"])) == {"trial-0", "trial-1", *student}
    everything = {"pretrain", "trial-0", "trial-1", "linear", *student}
    assert run_again(sharding, "VERSION") == everything


@pytest.mark.slow
def test_old_results_can_be_exported_until_new_ones_exist(
    config, workers, out, finished, monkeypatch, tmp_path
):
    def stop(job, event):
        raise KeyboardInterrupt

    before = dialsweep.export(out, tmp_path / "best")
    raise_version(monkeypatch, type(stages()["finetune"]))
    workers.after_event = stop
    with pytest.raises(KeyboardInterrupt):
        dialsweep.run(config, out)
    assert dialsweep.status(out)["models"] == []
    assert dialsweep.export(out / "earlier-1", tmp_path / "best") == before


@pytest.fixture
def upgrade(config, workers, out, monkeypatch):
    """After a sweep, the next version reads the test set's texts in capitals."""
    config["sweep"]["confirm"] = {"finalists": 1, "seeds": 2}
    config["train"] |= {"epochs": 1, "evaluations": 1, "min_epoch_steps": 0}
    dialsweep.run(config, out)
    workers.jobs.clear()

    def reading(source, *arguments, **options):
        for dialogue in read(source, *arguments, **options):
            turns = tuple(replace(turn, text=turn.text.upper()) for turn in dialogue.turns)
            yield replace(dialogue, turns=turns) if source == config["data"]["test"] else dialogue

    read = sets.read_dialogues
    monkeypatch.setattr(sets, "read_dialogues", reading)
    raise_version(monkeypatch, data_files, "READING")


@pytest.mark.usefixtures("upgrade")
def test_a_new_reading_runs_again_what_read_that_set_and_an_edit_is_still_refused(
    config, workers, out, capsys
):
    original = (dev := Path(config["data"]["dev"])).read_bytes()
    write_lines(dev, read_lines(dev)[1:])
    with pytest.raises(dialsweep.InputError, match=r"data\.dev: was 12 dialogues .* is now 11"):
        dialsweep.run(config, out)
    dev.write_bytes(original)
    with pytest.raises(dialsweep.InputError, match="holds a different sweep"):
        dialsweep.run(config, out, overrides={"data.columns.slots": False})

    dialsweep.run(config, out)
    assert "the reading of data.test." in capsys.readouterr().err
    assert {"trial-0-seed-200000", "trial-0-seed-200001"} <= set(workers.names())
    assert not workers.names("linear")


def test_run_says_the_verdict_in_python(config, workers, out, capsys):
    config["train"] |= {"lr": 1e-6, "epochs": 1, "min_epoch_steps": 0}
    assert dialsweep.run(config, out)["baseline_comparison"]["verdict"] == "worse"
    assert "loses to the linear baseline" in capsys.readouterr().err

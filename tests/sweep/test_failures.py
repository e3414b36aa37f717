"""One rule for failure, through real stages."""

import shutil

import pytest

import dialsweep
from dialsweep.storage.files import cache_folder
from tests.support import save_small_encoder

SHORT = {"train.epochs": 1, "train.evaluations": 1, "sweep.stopping": False}
PRETRAINED = SHORT | {"pretrain": {"max_steps": 1, "batch_size": 4}}


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DIALSWEEP_CACHE", str(tmp_path / "cache"))


def states(status):
    return [trial["state"] for trial in status["trials"]]


def failing(stage, error, times):
    """A script under which the first jobs of a stage raise the error."""
    left = [times]

    def script(job, events):
        if job.stage == stage and left[0]:
            left[0] -= 1
            raise error
        yield from events

    return script


@pytest.mark.slow
def test_a_trial_gets_the_shards_that_it_needs_whatever_the_spaces_extremes(config, workers, out):
    objectives = {"mlm": True, "pmo": {"choice": [True, False]}}
    config["pretrain"] = {"max_steps": 1, "batch_size": 4, "objectives": objectives}
    config["pretrain"]["noun_phrase_ratio"] = {"uniform": [0, 0.8]}
    assert states(dialsweep.run(config, out, trials=3, overrides=SHORT)) == ["complete"] * 3


@pytest.mark.slow
def test_one_memory_error_in_a_pretraining_fails_no_trial(space, workers, out):
    workers.script = failing("pretrain", MemoryError(), times=1)
    assert states(dialsweep.run(space, out, trials=2, overrides=PRETRAINED)) == ["complete"] * 2


def test_trials_whose_pretraining_lacked_memory_run_when_the_sweep_resumes(space, workers, out):
    workers.script = failing("pretrain", MemoryError(), times=3)
    with pytest.raises(dialsweep.SweepFailed, match="trial 0: pretraining: out of memory"):
        dialsweep.run(space, out, trials=2, overrides=PRETRAINED)
    assert len(workers.names("pretrain")) == 3
    assert states(dialsweep.run(space, out, trials=2, overrides=PRETRAINED)) == ["complete"] * 2


def test_an_encoder_that_reaches_the_cache_is_used_though_its_pretraining_failed(
    space, workers, out, tmp_path
):
    workers.script = failing("pretrain", ValueError("a fault"), times=1)
    with pytest.raises(dialsweep.SweepFailed):
        dialsweep.run(space, out, trials=1, overrides=PRETRAINED)
    dialsweep.train(space, tmp_path / "alone", overrides=PRETRAINED)
    assert states(dialsweep.run(space, out, trials=2, overrides=PRETRAINED))[1] == "complete"
    assert len(workers.names("pretrain")) == 1


def test_a_file_that_one_trial_cannot_read_fails_that_trial_alone(config, workers, out, tmp_path):
    other = save_small_encoder(tmp_path / "other", hidden_size=16)
    config["model"]["encoder"] = {"choice": [config["model"]["encoder"], other]}
    weights = tmp_path / "other/model.safetensors"

    def script(job, events):
        if job.base != other:
            yield from events
            return
        hidden = weights.rename(tmp_path / "hidden")
        try:
            yield from events
        finally:
            hidden.rename(weights)

    workers.script = script
    status = dialsweep.run(config, out, overrides=SHORT | {"sweep.max_concurrent": 1})
    assert (status["state"], states(status)) == ("finished", ["complete", "failed"])
    assert "free space" not in status["trials"][1]["error"]


@pytest.mark.slow
def test_a_cache_that_is_deleted_before_the_shards_load_is_made_again(space, workers, out):
    def script(job, events):
        if job.name in ("trial-0", "trial-2") and workers.names().count(job.name) == 1:
            shutil.rmtree(cache_folder())
        yield from events

    workers.script = script
    status = dialsweep.run(space, out, trials=3, overrides=PRETRAINED)
    assert states(status) == ["complete"] * 3


def test_a_baseline_that_fails_costs_the_sweep_only_its_comparison(space, workers, out):
    workers.script = failing("linear", ValueError("a fault"), times=1)
    status = dialsweep.run(space, out, trials=1, overrides=SHORT)
    assert (status["baselines"], status["exported"]) == ({}, "winner")
    assert "Linear baseline failed: ValueError: a fault" in (out / "report.html").read_text()

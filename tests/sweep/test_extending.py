"""A stage, a loss and a task that dialsweep has never heard of need no edit anywhere else."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import dialsweep
from dialsweep.config import plugins
from dialsweep.objectives import Objective, register_loss
from dialsweep.settings.losses import Losses
from dialsweep.settings.registry import LossSettings
from dialsweep.settings.tasks import TASK_OUTLINES
from dialsweep.stages.job import Finished, Job
from dialsweep.stages.stage import Stage, register_stage, stages
from dialsweep.tasks import TASKS, register_task
from dialsweep.tasks.acts import Acts, TurnHead
from dialsweep.training.finetuning import load_model


class Moods(Acts):
    summary = "Finds the mood of each turn"

    def heads(self, width, labels, settings):
        return [TurnHead("mood", width, labels, settings)]


class Twice(Objective):
    def terms(self, model, draw):
        return [head.term(draw.labeled, draw.labeled.tokens) for head in model.heads]


class TwiceSettings(LossSettings):
    objective = Twice
    title = "Twice"
    explanation = "It learns each turn a second time."


class CountWeights(Stage):
    name = "count"

    def at_end(self, context):
        winner = context.models["winner"]
        facts = winner.config, winner.prepared, {}, {"model": winner}
        return [Job(self.name, self.job_name(winner.name), "counting", *facts)]

    def run(self, work):
        stored = work.needs["model"]
        count = len(load_model(stored.file(stored.weights)).weights())
        yield Finished({"count": count}, findings=(f"The winner has {count} tensors.",))


@pytest.fixture
def _registered():
    register_task("moods", Moods())
    register_loss("twice", TwiceSettings)
    register_stage(CountWeights())
    yield
    del TASKS["moods"], TASK_OUTLINES["moods"]
    Losses.unregister("twice")
    del stages()["count"]


@pytest.mark.usefixtures("_registered")
@pytest.mark.slow
def test_each_goes_through_a_sweep_the_report_and_the_export(config, workers, out, tmp_path):
    config |= {"task": "moods", "distill": {"teachers": 1}}
    config["train"] |= {"epochs": 2, "losses": {"twice": {"weight": {"uniform": [0.1, 2]}}}}
    status = dialsweep.run(config, out, trials=2)
    assert len({each["params"]["train.losses.twice.weight"] for each in status["trials"]}) == 2
    assert [each["name"] for each in status["models"]] == ["winner", "same"]
    assert len(workers.names("count")) == 1

    page = dialsweep.write_report(out, examples=True).read_text()
    assert " tensors." in page and "twice.weight" in page
    best = dialsweep.export(out, tmp_path / "best", model="winner")
    card = Path(best["model"], "README.md").read_text()
    assert " tensors." in card and "Finds the mood of each turn" in card
    assert dialsweep.load(best["model"]).evaluate(config["data"]["dev"])["f1"] == best["score"]
    assert dialsweep.train(best["config"], tmp_path / "again")["score"] == best["score"]


@pytest.mark.usefixtures("_registered")
@pytest.mark.parametrize(("total", "given"), [(0.5, "float"), (torch.ones(2), r"shape \[2\]")])
def test_a_loss_that_returns_the_wrong_thing_is_named(config, out, monkeypatch, total, given):
    def terms(self, model, draw):
        return [replace(each, total=lambda _: total) for each in real(self, model, draw)]

    real = Twice.terms
    monkeypatch.setattr(Twice, "terms", terms)
    with pytest.raises(dialsweep.InputError, match=f"the loss twice must .* gave {given}"):
        dialsweep.train(config, out, overrides={"train.losses.twice": True})


def test_the_example_plugin_is_swept_from_a_copy_and_not_imported_to_export(
    encoder, workers, tmp_path, monkeypatch
):
    example = Path(__file__).parents[2] / "examples/own_loss"
    monkeypatch.chdir(shutil.copytree(example, tmp_path / "copy"))
    small = {"model.encoder": encoder, "sweep.wandb": False, "sweep.confirm": False}
    status = dialsweep.run("space.yaml", "sweep", trials=3, overrides=small | {"train.epochs": 1})
    assert any("train.losses.focal.gamma" in each["params"] for each in status["trials"])
    assert all(each["error"] is None for each in status["trials"])

    plugins.load_plugins([])
    Path("focal.py").write_text("raise SystemExit('imported')")
    dialsweep.write_report("sweep", examples=True)
    assert "focal.py" in Path(dialsweep.export("sweep", "best")["config"]).read_text()
    assert dialsweep.load("best").evaluate("dev.jsonl")["dialogues"] == 15

"""The trainer's settings: the schedule, weight decay, dropout, frozen layers and the device."""

import pytest
import torch

from dialsweep.messages.errors import InputError
from dialsweep.training.finetuning import build_model, finetuning_trainer
from dialsweep.training.hardware import best_device, torch_resources
from dialsweep.training.trainer import Trainer, TrainingPlan
from tests.objectives.test_losses import finetuner, pretrainer, take_gradients
from tests.support import prepared, save_small_encoder


@pytest.mark.parametrize(
    ("schedule", "warmup", "rates"),
    [
        ("linear", 0, [6, 5, 4, 3, 2, 1]),
        ("linear", 0.5, [2, 4, 6, 6, 4, 2]),
        ("constant", 0.3, [3, 6, 6, 6, 6, 6]),
        ("linear", 1, [1, 2, 3, 4, 5, 6]),
    ],
)
def test_the_learning_rate_warms_up_and_then_follows_its_schedule(schedule, warmup, rates):
    plan = TrainingPlan(list, 6, 6.0, schedule, "fp32", warmup)
    assert [plan.lr_at(step) for step in range(6)] == pytest.approx(rates)


def test_weight_decay_shrinks_linear_layers_alone(config):
    after = {}
    for decay in (0, 0.5):
        _, model, first = finetuner(config, {})
        before = model.turn_head.linear.weight.detach().clone()
        plan = TrainingPlan(first.plan.draws, 4, 0.1, "constant", "fp32", weight_decay=decay)
        Trainer(model, {"stl": first.objectives["stl"].settings}, plan).advance()
        after[decay] = model.turn_head.linear
    torch.testing.assert_close(after[0].weight - after[0.5].weight, 0.1 * 0.5 * before)
    assert torch.equal(after[0].bias, after[0.5].bias)


@pytest.mark.parametrize("family", ["bert", "distilbert", "electra"])
@pytest.mark.slow
def test_model_dropout_replaces_every_rate_of_the_encoder(config, tmp_path, family):
    config["model"]["encoder"] = save_small_encoder(tmp_path / family, family)

    def loss(rate, *, dropout=True):
        *_, trainer = finetuner(config, {"model.dropout": rate})
        return trainer.backward(trainer.plan.draws(0), dropout=dropout)["stl"].item()

    assert loss(0) == pytest.approx(loss(None, dropout=False), rel=1e-6)
    assert loss(None) == loss(0.1) != loss(0.3)


def test_model_dropout_leaves_pretraining_alone(config):
    losses = []
    for rate in (None, 0.4):
        config["model"]["dropout"] = rate
        trainer = pretrainer(config, batch_size=4)
        losses.append(trainer.backward(trainer.plan.draws(0)))
    assert losses[0] == losses[1]


@pytest.mark.parametrize("family", ["bert", "distilbert", "electra"])
@pytest.mark.parametrize("losses", [{}, {"mlm": True}])
def test_frozen_layers_get_no_gradient_and_the_others_get_the_same(
    config, tmp_path, family, losses
):
    config["model"]["encoder"] = save_small_encoder(tmp_path / family, family)
    recipe, ready = prepared(config, {"train.losses": losses})
    gradients = []
    for layers in (0, 1):
        model = build_model(recipe, ready.inputs())
        model.encoder.freeze(layers)
        trainer = finetuning_trainer(recipe, ready.inputs(), model)
        trainer.backward(trainer.plan.draws(0))
        gradients.append(take_gradients(trainer.parameters))
    whole, top = gradients
    assert any(".layer.1." in name for name in top)
    below = ("embeddings", ".layer.0.", "encoder.marks", "encoder.rows")
    assert top.keys() == {name for name in whole if not any(part in name for part in below)}
    torch.testing.assert_close(top, {name: whole[name] for name in top})


def test_freezing_more_layers_than_there_are_is_refused(config):
    _, model, _ = finetuner(config, {})
    with pytest.raises(InputError, match="has only 2 layers"):
        model.encoder.freeze(3)


def test_a_block_that_may_not_use_the_gpu_gets_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    threads = torch.get_num_threads()
    with torch_resources(threads + 1, gpu=False), torch_resources(None):
        assert (best_device().type, torch.get_num_threads()) == ("cpu", threads + 1)
    assert (best_device().type, torch.get_num_threads()) == ("cuda", threads)

import math

import pytest
import torch
from transformers import AutoModel

from dialsweep.messages.errors import Diverged
from dialsweep.objectives import dal
from dialsweep.training import hardware
from dialsweep.training.finetuning import build_model, finetuning_trainer
from dialsweep.training.pretraining import pretraining_trainer
from tests.objectives import plain
from tests.support import prepared, save_small_encoder, with_spans, write_lines

ALL_LOSSES = {"train.losses": {"mtl": True, "dal": {"start_after": 0, "guard": False}, "mlm": True}}
ALL_OBJECTIVES = {"mlm": True, "sbo": True, "pmo": True}


def finetuner(config, overrides):
    recipe, ready = prepared(config, overrides)
    model = build_model(recipe, ready.inputs())
    return recipe, model, finetuning_trainer(recipe, ready.inputs(), model)


def pretrainer(config, **pretrain):
    recipe, ready = prepared(config, {"pretrain": pretrain})
    text = ready.shards["text"].open()
    return pretraining_trainer(recipe, ready.base.folder, ready.base.vocabulary, text)


def take_gradients(parameters):
    found = {n: torch.zeros_like(p) if p.grad is None else p.grad for n, p in parameters.items()}
    for parameter in parameters.values():
        parameter.grad = None
    return found


def assert_matches(trainer, draw, expected):
    sum(trainer.objectives[n].weight * loss for n, loss in expected.items()).backward()
    wanted = take_gradients(trainer.parameters)
    torch.testing.assert_close(trainer.backward([draw], dropout=False), expected)
    assert max(each.abs().max() for each in wanted.values()) > 1e-3
    torch.testing.assert_close(take_gradients(trainer.parameters), wanted, atol=2e-6, rtol=1e-3)


@pytest.mark.parametrize("pooling", ["cls", "turn_mean"])
@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "mpnet", "electra"])
@pytest.mark.slow
def test_finetuning_losses_and_gradients_match_the_padded_ones(config, tmp_path, family, pooling):
    encoder = save_small_encoder(tmp_path / family, family, initializer_range=0.2)
    model = {"encoder": encoder, "pooling": pooling, "context_turns": "all", "max_length": 48}
    recipe, model, trainer = finetuner(config, {"model": model, **ALL_LOSSES})
    assert model.encoder.is_fast == (family != "electra")
    (draw,) = trainer.plan.draws(1)
    assert len(set(draw.labeled.lengths)) > 3
    assert_matches(trainer, draw, plain.finetuning_losses(model, recipe.train.losses, draw))


@pytest.mark.parametrize("task", ["slu", "csrl"])
def test_tagging_losses_match_the_padded_ones(config, task):
    losses = {"train.losses": {"mtl": True, "mlm": True}, "train.head_weights.intent": "mean"}
    recipe, model, trainer = finetuner(with_spans(config, task), losses)
    (draw,) = trainer.plan.draws(0)
    assert_matches(trainer, draw, plain.finetuning_losses(model, recipe.train.losses, draw))


@pytest.mark.parametrize("task", ["acts", "slu", "csrl"])
def test_mlm_weighs_a_tenth_against_the_loss_of_a_whole_turn_or_token(config, task):
    given = config if task == "acts" else with_spans(config, task)
    _, model, trainer = finetuner(given, {"train.losses": {"mlm": True}})
    averaged = len(model.labels.acts) if task == "acts" else 1
    assert trainer.objectives["stl"].weight == 1
    assert trainer.objectives["mlm"].weight == pytest.approx(0.1 / averaged)


@pytest.mark.parametrize("distance", ["unit", "raw"])
def test_pretraining_losses_and_gradients_match_the_padded_ones(config, tmp_path, distance):
    config["model"]["encoder"] = save_small_encoder(tmp_path / "wide", initializer_range=0.2)
    objectives = ALL_OBJECTIVES | {"pmo": {"distance": distance}}
    trainer = pretrainer(config, objectives=objectives, noun_phrase_ratio=0.5)
    (draw,) = trainer.plan.draws(0)
    encoder, given = trainer.model["encoder"], (draw.text, draw.masked)
    assert len(draw.masked.positions) > 128  # more than one chunk of the softmax
    expected = {
        "mlm": plain.masked_tokens(encoder, *given),
        "sbo": plain.span_boundary(encoder, trainer.objectives["sbo"], *given),
        "pmo": plain.perturbation(encoder, *given, unit=distance == "unit"),
    }
    assert_matches(trainer, draw, expected)


def test_attention_with_dropout_is_the_same_attention(config, tmp_path):
    rates = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    encoder = save_small_encoder(tmp_path / "dry", initializer_range=0.2, **rates)
    model = {"encoder": encoder, "context_turns": "all"}
    *_, trainer = finetuner(config, {"model": model, "train.batch_size": 32})
    results = [
        (trainer.backward(trainer.plan.draws(0), dropout=on), take_gradients(trainer.parameters))
        for on in (True, False)
    ]
    torch.testing.assert_close(*results)


def test_training_only_the_rows_in_use_gives_the_same_weights(config):
    weights = []
    for losses in ({}, {"mlm": {"weight": 0}}):  # MLM makes it train the whole table
        _, model, trainer = finetuner(config, {"train.losses": losses, "train.lr": 1e-3})
        assert (model.encoder.rows is None) == bool(losses)
        trainer.objectives.pop("mlm", None)
        for _ in range(3):
            trainer.advance()
        weights.append(model.weights())
    torch.testing.assert_close(*weights)


def test_micro_batches_add_up_to_the_whole_batch(config):
    results = []
    for size in (32, 5):
        *_, trainer = finetuner(with_spans(config, "slu"), {"train.micro_batch_size": size})
        draws = trainer.plan.draws(0)
        assert len(draws) == (1 if size == 32 else 4)
        results.append((trainer.backward(draws, dropout=False), take_gradients(trainer.parameters)))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(("has_it", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_bf16_is_used_only_on_a_cpu_that_has_it(monkeypatch, has_it, dtype):
    monkeypatch.setattr(hardware, "cpu_has_bf16", lambda: has_it)
    assert hardware.compute_type(torch.device("cpu"), "bf16") == dtype


@pytest.mark.parametrize("precision", ["auto", "bf16"])
@pytest.mark.parametrize(("has_it", "dtype"), [(True, torch.bfloat16), (False, torch.float16)])
def test_a_gpu_without_bf16_takes_fp16(monkeypatch, precision, has_it, dtype):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_it)
    assert hardware.compute_type(torch.device("cuda"), precision) == dtype
    assert hardware.compute_type(torch.device("cuda"), "fp32") == torch.float32


def test_bf16_stays_close_and_reaches_the_student(config, monkeypatch):
    monkeypatch.setattr(hardware, "cpu_has_bf16", lambda: True)
    results = {}
    for precision in ("fp32", "bf16"):
        *_, trainer = finetuner(config, {"model.precision": precision, **ALL_LOSSES})
        losses = trainer.backward(trainer.plan.draws(0), dropout=False)
        results[precision] = losses, take_gradients(trainer.parameters)
    torch.testing.assert_close(results["bf16"], results["fp32"], atol=5e-3, rtol=2e-2)


def test_dal_waits_and_an_ema_teacher_lags(config):
    _, model, trainer = finetuner(config, {"train.losses.dal": {"teacher": "ema"}})
    teacher = trainer.objectives["dal"].average.turn_head.linear.weight
    before, epoch = teacher.clone(), trainer.plan.steps // 4
    trainer.advance()
    torch.testing.assert_close(teacher, 0.99 * before + 0.01 * model.turn_head.linear.weight)
    assert "dal" not in trainer.backward(trainer.plan.draws(epoch - 1))
    assert "dal" in trainer.backward(trainer.plan.draws(epoch))


@pytest.mark.parametrize("text", ["tickets", "", "please book"])
@pytest.mark.parametrize("rate", [0.01, 1.0])
@pytest.mark.slow
def test_next_to_nothing_to_mask_stays_finite(config, tmp_path, monkeypatch, text, rate):
    monkeypatch.setattr("dialsweep.data.prepared.check_verbs", lambda *_: None)
    turns = [{"speaker": "user", "text": text, "acts": ["inform"]}]
    file = write_lines(tmp_path / "word.jsonl", [{"turns": turns}])
    config["data"] |= {"train": file, "unlabeled": file}
    dal = {"start_after": 0, "teacher_mask_rate": 0, "student_mask_rate": rate}
    losses = {"mtl": {"mask_rate": rate}, "mlm": {"mask_rate": rate}, "dal": dal}
    for trainer in (
        finetuner(config, {"train.losses": losses})[-1],
        pretrainer(config, objectives=ALL_OBJECTIVES, mask_rate=rate, noun_phrase_ratio=0.8),
    ):
        for step in range(4):
            found = trainer.backward(trainer.plan.draws(step))
            gradients = take_gradients(trainer.parameters)
            assert all(each.isfinite().all() for each in (*found.values(), *gradients.values()))


def test_a_loss_that_is_not_finite_stops_the_very_step(config):
    _, model, trainer = finetuner(config, {})
    trainer.advance()
    model.turn_head.linear.weight.data[0, 0] = torch.nan
    with pytest.raises(Diverged, match="STL loss became nan by step 2"):
        trainer.advance()


@pytest.mark.parametrize("labels", ["multi", "single"])
def test_dal_holds_each_labels_rate_when_the_teacher_drifts(config, labels):
    _, model, trainer = finetuner(config, {"train.losses.dal.start_after": 0})
    model.turn_head.single = labels == "single"
    guard, seeded = trainer.objectives["dal"], torch.Generator().manual_seed(0)
    logits = 3 * torch.randn(guard.recent.shape, generator=seeded) - 3
    drifted = logits + torch.tensor([4, -4] + [0] * (logits.shape[1] - 2))
    with torch.no_grad():
        guard.first_rates.copy_(first := model.turn_head.probabilities(logits).mean(0))
        rates = guard._guarded(drifted).mean(0) / first
    unguarded = model.turn_head.probabilities(drifted).mean(0) / first
    assert unguarded[0] > 2.5 > 0.4 > unguarded[1]
    assert 0.9 * dal.RATE_BOUNDS[0] < rates.min() < rates.max() < 1.1 * dal.RATE_BOUNDS[1]


def test_dal_takes_its_first_rates_once_and_resumes_with_them(config):
    *_, trainer = finetuner(config, {"train.losses.dal.start_after": 0})
    trainer.advance()
    first = trainer.objectives["dal"].first_rates.clone()
    *_, resumed = finetuner(config, {"train.losses.dal.start_after": 0})
    resumed.restore(trainer.state(), trainer.step)
    for each in (trainer, resumed):
        each.advance()
        assert torch.equal(each.objectives["dal"].first_rates, first)
    assert first.all()
    assert resumed.losses() == trainer.losses()


def test_a_head_that_the_encoder_lacks_is_fitted_before_it_can_move_the_encoder(config, tmp_path):
    folder = save_small_encoder(tmp_path / "headless")
    AutoModel.from_pretrained(folder).save_pretrained(folder)
    config["model"]["encoder"] = folder
    trainer = pretrainer(config, objectives={"mlm": {"softmax": "corpus"}})
    body = trainer.encoder.transformer.base_model.encoder.state_dict()
    torch.testing.assert_close(body, AutoModel.from_pretrained(folder).encoder.state_dict())
    (draw,) = trainer.plan.draws(0)
    guessing = math.log(len(draw.text.corpus.unigram[0]))
    assert trainer.backward([draw])["mlm"] < guessing - 0.3

import random
from itertools import islice

import pytest
import torch
from transformers import AutoModel, AutoTokenizer

import dialsweep
from dialsweep.api import open_space
from dialsweep.config import trees
from dialsweep.settings.losses import DalSettings, SboSettings
from dialsweep.storage.location import Location
from dialsweep.training import hardware, loop
from dialsweep.training.finetuning import CHECKPOINT, Evaluated, finetune
from dialsweep.training.loop import Notice, Progress
from dialsweep.training.pretraining import StoredEncoder, pretrain
from dialsweep.training.tensors import load_tensors
from tests.support import (
    prepared,
    read_lines,
    save_small_encoder,
    small_config,
    with_spans,
    write_lines,
)

EVERYTHING = {
    "pretrain": {
        "batch_size": 4,
        "epochs": 1,
        "max_steps": 4,
        "lr": 1e-3,
        "noun_phrase_ratio": 0.5,
        "objectives": {"mlm": True, "sbo": True, "pmo": True},
    },
    "train": {
        "epochs": 2,
        "evaluations": 1,
        "lr": 1e-2,
        "losses": {"mtl": True, "dal": True, "mlm": True},
    },
}
CHANGES = {
    "model.init": "random",
    "model.layers": 1,
    "model.max_length": 16,
    "model.context_turns": 0,
    "model.context": "pooled",
    "model.pooling": "cls",
    "model.precision": "bf16",
    "model.dropout": 0.3,
    "pretrain.enabled": False,
    "pretrain.seed": 1,
    "pretrain.epochs": 2,
    "pretrain.max_steps": 1,
    "pretrain.batch_size": 3,
    "pretrain.micro_batch_size": 2,
    "pretrain.lr": 2e-3,
    "pretrain.schedule": "constant",
    "pretrain.mask_rate": 0.3,
    "pretrain.noun_phrase_ratio": 0.9,
    "pretrain.objectives.pmo.distance": "raw",
    **{f"pretrain.objectives.{name}.enabled": False for name in ("mlm", "sbo", "pmo")},
    **{f"pretrain.objectives.{name}.weight": 0.5 for name in ("mlm", "sbo", "pmo")},
    **{f"pretrain.objectives.{name}.softmax": "corpus" for name in ("mlm", "sbo")},
    "train.losses.mlm.softmax": "corpus",
    "train.epochs": 3,
    "train.min_epoch_steps": 5,
    "train.batch_size": 12,
    "train.micro_batch_size": 8,
    "train.lr": 2e-2,
    "train.head_lr": 1e-3,
    "train.schedule": "constant",
    "train.warmup": 0.5,
    "train.weight_decay": 0.5,
    "train.frozen_layers": 1,
    "train.probe": True,
    **{f"train.losses.{name}.enabled": False for name in ("mtl", "dal", "mlm")},
    **{f"train.losses.{name}.weight": 0.5 for name in ("mtl", "dal", "mlm")},
    "train.losses.mtl.mask_rate": 0.4,
    "train.losses.mlm.mask_rate": 0.4,
    "train.losses.dal.teacher_mask_rate": 0.2,
    "train.losses.dal.student_mask_rate": 0.6,
    "train.losses.dal.teacher": "ema",
    "train.losses.dal.start_after": 0,
    "train.losses.dal.guard": False,
}


def trained(config, folder, overrides=None):
    """Its scores and its weights."""
    scores = dialsweep.train(config, folder, overrides=overrides)["scores"]
    return scores, b"".join(
        file.read_bytes() for file in sorted(folder.glob("model/*.safetensors"))
    )


@pytest.fixture(scope="module")
def full(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("full")
    config = small_config(encoder, folder, dialogues=4) | EVERYTHING
    return config, trained(config, folder)


@pytest.mark.slow
def test_every_searchable_key_is_tried_here(full):
    keys = dict(
        trees.leaves(prepared(full[0])[0].model_dump(include={"model", "pretrain", "train"}))
    )
    elsewhere = {"model.encoder", "model.labels", "model.threshold", "pretrain.noun_phrases"}
    elsewhere |= {"model.reject", "train.evaluations", "train.head_weights", "train.target_share"}
    elsewhere |= {"model.keep_labels"}
    assert keys.keys() - CHANGES.keys() <= elsewhere


@pytest.mark.parametrize("key", CHANGES)
@pytest.mark.slow
def test_each_key_changes_the_weights(full, tmp_path, key, monkeypatch):
    monkeypatch.setattr(hardware, "cpu_has_bf16", lambda: True)
    assert trained(full[0], tmp_path, {key: CHANGES[key]})[1] != full[1][1]


@pytest.mark.slow
def test_the_encoder_and_the_source_of_noun_phrases_change_the_weights(full, tmp_path):
    other = save_small_encoder(tmp_path / "other", initializer_range=0.05)
    for change in ({"model.encoder": other}, {"pretrain.noun_phrases": "induced"}):
        assert trained(full[0], tmp_path, change)[1] != full[1][1]


def test_a_reused_encoder_gives_what_an_empty_cache_gives(full, tmp_path, monkeypatch, capsys):
    assert trained(full[0], tmp_path) == full[1]
    assert "Reusing pretraining" in capsys.readouterr().err
    monkeypatch.setenv("DIALSWEEP_CACHE", str(tmp_path / "cache"))
    assert trained(full[0], tmp_path) == full[1]
    assert "Starting pretraining" in capsys.readouterr().err


def test_labels_of_the_unlabelled_and_test_sets_change_nothing(full, tmp_path):
    changes = {}
    for key in ("unlabeled", "test"):
        dialogues = read_lines(full[0]["data"][key])
        for turn in (turn for dialogue in dialogues for turn in dialogue["turns"]):
            turn["acts"] = [random.Random(turn["text"]).choice(["inform", "request", "new"])]
        changes[f"data.{key}"] = write_lines(tmp_path / f"{key}.jsonl", dialogues)
    assert trained(full[0], tmp_path, changes) == full[1]


@pytest.mark.slow
def test_the_pretraining_key_holds_what_shapes_the_encoder_and_nothing_else(full):
    def key(change):
        return prepared(full[0], change)[1].pretraining

    neutral = ("train.", "model.context", "model.pooling", "model.dropout")
    for name, value in (CHANGES | {"seed": 7}).items():
        assert (key({name: value}) == key({})) == (name.startswith(neutral) or name == "seed"), name
    assert key({"data.unlabeled": None}) != key({})


def test_a_new_version_of_an_objective_gets_a_new_key(full, monkeypatch):
    def key():
        return prepared(full[0])[1].pretraining

    before = key()
    monkeypatch.setattr(DalSettings, "version", DalSettings.version + 1)
    assert key() == before
    monkeypatch.setattr(SboSettings, "version", SboSettings.version + 1)
    assert key() != before


@pytest.mark.slow
def test_each_heads_weight_changes_the_weights(encoder, tmp_path):
    config = with_spans(small_config(encoder, tmp_path, dialogues=4), "slu")
    config["train"] |= {"epochs": 1, "evaluations": 1}
    balances = [{}, {"intent": "mean"}, {"intent": 2}, {"slot": 2}, {"intent": 1, "slot": 1}]
    *different, same = (
        trained(config, tmp_path, {"train.head_weights": each})[1] for each in balances
    )
    assert len(set(different)) == len(different)
    assert same == different[0]


def test_a_weight_for_a_head_that_does_not_exist_is_refused(config):
    with pytest.raises(dialsweep.InputError, match=r"head_weights\.slots.*'slot'"):
        prepared(config | {"task": "slu"}, {"train.head_weights.slots": 2})


@pytest.fixture
def eager_checkpoints(monkeypatch):
    monkeypatch.setattr(loop, "PROGRESS_SECONDS", 0)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "CHECKPOINT_SHARE", float("inf"))


def outcome(events, folder):
    last = [event for event in events if isinstance(event, Evaluated)][-1]
    history = [(each["scores"], each["losses"]) for each in last.evaluations]
    return history, {n: w.tolist() for n, w in load_tensors(folder / last.weights)[0].items()}


@pytest.mark.parametrize("probe", [False, True])
@pytest.mark.parametrize("losses", [{}, {"mtl": True, "mlm": True, "dal": {"teacher": "ema"}}])
@pytest.mark.slow
def test_a_run_cut_again_and_again_ends_as_an_unbroken_one(
    config, tmp_path, eager_checkpoints, losses, probe
):
    recipe, ready = prepared(
        config, {"train.losses": losses, "train.epochs": 2, "train.probe": probe}
    )
    whole, cut = Location(str(tmp_path / "whole")), Location(str(tmp_path / "cut"))
    starts = [
        next(iter(list(islice(finetune(recipe, ready.inputs(), cut), 5)))).step for _ in range(3)
    ]
    assert starts[0] < starts[1] < starts[2]
    assert starts[0] == 0 or probe  # the probe counts as some steps
    expected = outcome(finetune(recipe, ready.inputs(), whole), whole)
    assert outcome(finetune(recipe, ready.inputs(), cut), cut) == expected
    assert len(cut.files()) == 2


@pytest.mark.parametrize("name", [CHECKPOINT, "model-1.safetensors"])
@pytest.mark.slow
def test_a_damaged_checkpoint_is_named_and_the_run_starts_again(config, tmp_path, name):
    recipe, ready = prepared(config)
    whole, cut = Location(str(tmp_path / "whole")), Location(str(tmp_path / "cut"))
    next(each for each in finetune(recipe, ready.inputs(), cut) if isinstance(each, Evaluated))
    (cut / name).write((cut / name).read()[:-100])
    events = list(finetune(recipe, ready.inputs(), cut))
    assert isinstance(events[0], Notice)
    assert name in events[0].text
    assert outcome(events, cut) == outcome(finetune(recipe, ready.inputs(), whole), whole)


def test_pretraining_resumes_to_the_same_encoder(full, tmp_path, eager_checkpoints):
    recipe, ready = prepared(full[0], {"pretrain.epochs": 3})
    given = recipe, ready.base.folder, ready.base.vocabulary, ready.shards["text"].open()
    whole, cut = (StoredEncoder.under(str(tmp_path), name) for name in ("whole", "cut"))
    list(pretrain(*given, whole))
    list(islice(pretrain(*given, cut), 3))
    assert next(each for each in pretrain(*given, cut) if isinstance(each, Progress)).step == 2
    list(pretrain(*given, cut))
    torch.testing.assert_close(*(load_tensors(e.weights)[0] for e in (whole, cut)), atol=0, rtol=0)
    assert list(cut.folder.files()) == ["weights.safetensors"]


def test_pretrain_writes_an_encoder_that_transformers_and_dialsweep_load(full, tmp_path):
    config, _ = full
    out = dialsweep.pretrain(config, tmp_path / "encoder")
    adapted, base = (AutoModel.from_pretrained(each) for each in (out, config["model"]["encoder"]))
    tokens = AutoTokenizer.from_pretrained(out)("[USR] two tickets", return_tensors="pt")
    assert adapted(**tokens).last_hidden_state.shape == (1, 5, 32)
    assert not torch.equal(*(each.encoder.layer[0].output.dense.weight for each in (adapted, base)))
    again = {"model.encoder": str(out), "pretrain.enabled": False, "train.lr": 1e-9}
    dialsweep.train(config, tmp_path, overrides=again)
    layers = (
        each.encoder.layer[0] for each in (adapted, AutoModel.from_pretrained(tmp_path / "model"))
    )
    torch.testing.assert_close(*(each.output.dense.weight for each in layers))


def test_a_heads_weight_can_be_searched(config):
    config["train"]["head_weights"] = {"intent": {"loguniform": [0.3, 3]}}
    space = open_space(config | {"task": "slu"}, None)
    assert dict(space.default.train.head_weights) == {"intent": 1}

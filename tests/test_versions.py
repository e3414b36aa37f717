"""Golden values for everything that is stored and reused.

A failure here means that the same inputs now give another result. If that is intended, raise the
version that the test names, so that no cache is reused, and write the new version and value below.
"""

import json

import pytest

import dialsweep
from dialsweep.data import sharding, words
from dialsweep.record.folder import SweepFolder
from dialsweep.stages.stage import stages
from dialsweep.storage.files import fingerprint
from dialsweep.training.pretraining import StoredEncoder
from dialsweep.training.tensors import read_description
from tests.support import prepared, with_spans

PRETRAIN = {"max_steps": 3, "batch_size": 4, "lr": 1e-2, "noun_phrase_ratio": 0.5}
PRETRAIN["objectives"] = {"mlm": True, "sbo": True, "pmo": True}


def near(value):
    """CPUs round differently, but any change to masks, order or losses moves these far more."""
    return pytest.approx(value, rel=2e-3)


def rows_of(shards):
    return [row for shard in shards.open().shards for row in shard.dialogues.to_pylist()]


def test_shards_change_only_with_their_version(config):
    _, ready = prepared(with_spans(config, "slu"), {"pretrain": PRETRAIN})
    every = ready.shards["train"], ready.shards["text"]
    rows = [[rows_of(each)] for each in every]
    rounded = json.loads(json.dumps(rows), parse_float=lambda text: round(float(text), 3))
    assert (sharding.VERSION, fingerprint(rounded)) == (3, "9f28132fe01eeaa4")


def test_word_shards_change_only_with_their_version(config):
    config = with_spans(config, "slu")
    _, ready = prepared(config)
    rows = rows_of(ready.split_words(ready.sets.train))
    texts = [(t["text"], t["tokens"], len(t["slots"])) for d in rows for t in d["turns"]]
    assert (words.VERSION, fingerprint(texts)) == (3, "075c56c318b02f51")


def test_stages_change_only_with_their_versions(config, workers, out):
    config |= {"pretrain": PRETRAIN, "distill": {"teachers": 1}}
    config["train"] |= {
        "epochs": 2,
        "evaluations": 1,
        "losses": {"mtl": True, "dal": {"guard": False}},
    }
    status = dialsweep.run(config, out, trials=1)
    record, (key,) = SweepFolder(out).read(), status["pretrainings"]
    student = next(each for each in record.results if each.stage == "distill")
    found = {
        "pretrain": read_description(StoredEncoder.under(None, key).weights)["losses"],
        "finetune": record.trials[0].evaluations[-1].losses,
        "linear": status["baselines"]["linear"]["dev"],
        "distill": student.evaluations[-1].losses["distill"],
    }
    assert {name: (stages()[name].version, value) for name, value in found.items()} == {
        "pretrain": (1, near({"mlm": 5.5718, "sbo": 5.593, "pmo": -0.447})),
        "finetune": (2, near({"stl": 0.2548, "mtl": 0.2568, "dal": 0.2844})),
        "linear": (4, near(0.7532)),
        "distill": (4, near(0.4326)),
    }


def test_adapting_changes_only_with_its_version(config, workers, out):
    config["data"]["target"] = config["data"].pop("dev")
    config["model"]["context"] = "pooled"
    config |= {"choose_by": "target", "folds": 2, "adapt": {"steps": 4, "losses": {"mtl": True}}}
    dialsweep.run(config, out, trials=1)
    record = SweepFolder(out).read()
    refit = next(each for each in record.results if each.stage == "refit")
    losses = [each.evaluations[-1].losses["stl"] for each in (record.trials[0], refit)]
    assert (stages()["folds"].version, losses) == (2, near([0.2273, 0.2152]))

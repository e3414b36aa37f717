"""A sweep that has no label from the new domain."""

import random

import pytest

import dialsweep
from dialsweep.core.criterion import Criterion
from tests.support import prepared, read_lines, write_lines


@pytest.mark.parametrize("metric", ["f1", "macro_f1"])
def test_the_criterion_is_never_called_an_f1(metric):
    criterion = Criterion(metric, "unlabeled")
    assert "F1" not in criterion.name + criterion.explanation
    assert "F1" in Criterion(metric, "dev").name


@pytest.mark.slow
def test_scrambling_the_unlabelled_sets_labels_changes_nothing(config, workers, tmp_path):
    del config["data"]["dev"], config["data"]["test"]
    config["model"]["threshold"] = "dev"
    config["train"] = {
        "epochs": 2,
        "evaluations": 2,
        "lr": {"loguniform": [3e-3, 3e-2], "default": 1e-2},
        "losses": {"dal": True},
    }
    config["sweep"] |= {"trials": 2, "search": "random"}
    config |= {"choose_by": "unlabeled", "distill": {"students": {"same": {}}}}

    def outcome(name):
        out = tmp_path / name
        models = dialsweep.run(config, out)["models"]
        weights = {str(f.relative_to(out)): f.read_bytes() for f in out.glob("runs/*/model-*")}
        dialsweep.suggest(out, table := out / "ask.csv", count=10)
        return [(each["name"], each["dev"]) for each in models], weights, table.read_bytes()

    dialogues, rng, outcomes = read_lines(config["data"]["unlabeled"]), random.Random(0), []
    for name in ("first", "second"):
        for turn in (turn for dialogue in dialogues for turn in dialogue["turns"]):
            turn["acts"] = [rng.choice(["inform", "request", "affirm", name])]
        config["data"]["unlabeled"] = write_lines(tmp_path / f"{name}.jsonl", dialogues)
        outcomes.append(outcome(name))
    assert outcomes[0] == outcomes[1]
    assert {"winner", "same"} <= dict(outcomes[0][0]).keys()
    assert len(outcomes[0][1]) >= 2


def test_choosing_without_labels_needs_a_new_domain(config):
    with pytest.raises(dialsweep.InputError, match=r"Give them as data\.unlabeled"):
        prepared(config, {"choose_by": "unlabeled", "data.unlabeled": None})


def test_the_export_is_the_whole_student_although_it_trails_in_the_old_domain(
    config, workers, out, capsys
):
    del config["data"]["dev"], config["data"]["test"]
    config["train"] |= {"epochs": 4, "evaluations": 1}
    students = {"cut": {"model": {"layers": 1}}, "slow": {"train.lr": 1e-6}}
    config |= {"choose_by": "unlabeled", "distill": {"students": students}}
    status = dialsweep.run(config, out, trials=1)
    scores = {each["name"]: each["score"] for each in status["models"]}
    assert status["exported"] == "slow" == min(scores, key=scores.get)
    assert dialsweep.export(out, out.with_name("best"))["name"] == "slow"
    assert "come from the old domain" in capsys.readouterr().err

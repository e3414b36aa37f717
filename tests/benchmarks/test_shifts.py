"""The yardstick scores every method as dialsweep scores itself, and keeps what it has run."""

import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

import dialsweep
from benchmarks.shifts.__main__ import METHODS, main
from benchmarks.shifts.cell import Cell
from benchmarks.shifts.ours import predict
from benchmarks.shifts.predictions import Example, Predictions, decide_on_dev, labels_of, targets
from benchmarks.shifts.rivals import RIVALS, efforts


def examples(*acts):
    return [Example(number, 0, "user", "", "", tuple(each)) for number, each in enumerate(acts)]


@pytest.fixture
def root(config, tmp_path):
    """A folder of cells in which the quick start's dialogues stand in for GSim."""
    (folder := tmp_path / "cells/gsim/data").mkdir(parents=True)
    for file in config["data"].values():
        shutil.copy(file, folder)
    return tmp_path / "cells"


def test_a_label_that_the_model_does_not_know_counts_as_a_miss():
    said = Predictions.decide(["a", "b"], np.array([[0.9, 0.6], [0.1, 0.2]]), 0.5)
    assert said.f1(examples("a", "c")) == 2 * 1 / (2 + 2)


def test_the_threshold_is_chosen_on_dev_alone():
    probabilities = {"dev": np.array([[0.3, 0.1], [0.1, 0.1]]), "test": np.array([[0.2, 0.35]])}
    decided = decide_on_dev(examples("ab", ""), examples("a", ""), probabilities)
    assert decided["test"].chosen.tolist() == [[False, True]]


def test_single_labels_are_decided_by_the_likeliest():
    decided = decide_on_dev(examples("a", "b"), examples("b"), {"dev": np.array([[0.1, 0.2]])})
    assert decided["dev"].chosen.tolist() == [[False, True]]


def test_stored_predictions_score_what_dialsweep_evaluate_does(config, root, tmp_path):
    model = dialsweep.train(config, tmp_path / "out")["model"]
    cell = Cell(root, "gsim", "plain", 0.5)
    cell.store("plain", predict(cell, model))
    for key in ("dev", "test"):
        expected = dialsweep.load(model).evaluate(cell.files[key])["f1"]
        assert 0 < cell.score("plain", key) == pytest.approx(expected)


def test_a_cell_runs_once_and_is_scored_on_dev_unless_asked(root, monkeypatch, capsys):
    arguments = ["--out", str(root), "--data", "gsim", "--methods", "linear"]
    assert main(arguments) == 0
    monkeypatch.setitem(METHODS, "linear", lambda _: pytest.fail("the cell ran again"))
    assert main([*arguments, "--on", "test"]) == 0
    lines, cell = capsys.readouterr().out.splitlines(), Cell(root, "gsim", "linear", 0.5)
    for key, (header, _, row) in {"dev": lines[:3], "test": lines[3:]}.items():
        assert header.startswith(f"| F1 on {key} | GSim |")
        assert row.startswith(f"| Linear | {100 * cell.score('linear', key):.1f} | – |")
    assert cell.score("linear", "dev") > 0.5


def test_a_model_that_learnt_dev_is_not_scored_on_it(root, capsys):
    arguments = ["--out", str(root), "--data", "gsim", "--methods", "linear"]
    main(arguments)
    cell = Cell(root, "gsim", "linear", 0.5)
    cell.finish(cell.result | {"learnt_dev": True})
    capsys.readouterr()
    main(arguments)
    assert "Linear" not in capsys.readouterr().out


def test_the_linear_model_that_trains_on_dev_is_never_scored_on_turns_that_it_saw(root):
    assert main(["--out", str(root), "--data", "gsim", "--methods", "linear-with-dev"]) == 0
    cell = Cell(root, "gsim", "linear-with-dev", 0.5)
    before = cell.predictions(cell.method, "dev").probabilities
    dev = cell.examples["dev"]
    first = [at for at, each in enumerate(dev) if each.dialogue == 0]
    for at in first:
        dev[at] = replace(dev[at], acts=())
    METHODS[cell.method](cell)
    after = cell.predictions(cell.method, "dev").probabilities
    assert (after[first] == before[first]).all()
    assert (after != before).any()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("name", "usual_cost"), [("setfit", 1), ("autointent", 120)])
def test_a_rivals_last_try_is_the_longest_that_fits_the_time(name, usual_cost, seed):
    draw = random.Random(seed)
    fixed, unit_cost = draw.uniform(0, 200), usual_cost * draw.uniform(0.5, 2)

    def cost(effort):
        return fixed + unit_cost * effort

    *_, last = efforts(RIVALS[name], 1800, cost)
    assert cost(last) <= 1800 < cost(last + 1)


@pytest.mark.parametrize(("seconds", "last"), [(50, []), (300, [9]), (10_000, [30])])
def test_tries_that_all_take_the_same_time_give_a_bounded_last_one(seconds, last):
    assert list(efforts(RIVALS["autointent"], seconds, lambda _: 100)) == [0, 1, 3, *last]


def test_given_efforts_are_all_tried_and_the_best_on_dev_stands_for_the_rival(root):
    cell = Cell(root, "gsim", "setfit", 0.5, efforts=(5, 7))
    cell.folder.mkdir()
    labels = labels_of(cell.examples["train"])
    right = {f"scores.{key}": targets(cell.examples[key], labels) for key in ("dev", "test")}
    for name in ("turn-5", "turn-7", "context-5", "context-7"):  # each took far over the time
        scores = {key: each * (name == "context-7") for key, each in right.items()}
        np.savez(cell.folder / name, seconds=10_000, **scores)
    assert main(["--out", str(root), "--data=gsim", "--methods=setfit", "--efforts", "5", "7"]) == 0
    assert (cell.result["best"], cell.result["seconds"]) == ("context-7-scores", 40_000)


def test_efforts_are_refused_for_other_methods(root, capsys):
    with pytest.raises(SystemExit):
        main(["--out", str(root), "--methods", "setfit", "linear", "--efforts", "5"])
    assert "one rival" in capsys.readouterr().err

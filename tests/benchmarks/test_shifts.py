"""The yardstick scores every method as dialsweep scores itself, and keeps what it has run."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import dialsweep
from benchmarks.shifts import files
from benchmarks.shifts.__main__ import METHODS, main
from benchmarks.shifts.cell import Cell
from benchmarks.shifts.linear import run_linear
from benchmarks.shifts.ours import answers
from benchmarks.shifts.predictions import Decider, Example, f1, labels_of, targets
from benchmarks.shifts.rival import run_setfit, steps_within
from tests.support import command_output, read_lines, with_spans, write_lines


def examples(*acts):
    return [Example(number, 0, "user", "", "", tuple(each)) for number, each in enumerate(acts)]


@pytest.fixture
def shift(config, tmp_path):
    """The quick start's dialogues, with slots, stand in for a shift. It has no test set."""
    (folder := tmp_path / "shifts/snips").mkdir(parents=True)
    names = {"train": "old", "unlabeled": "logs", "dev": "new200", "test": "heldout"}
    for key, file in with_spans(config, "slu")["data"].items():
        shutil.copy(file, folder / f"{names[key]}.jsonl")
    return folder


@pytest.fixture
def cell(shift, tmp_path):
    return Cell(tmp_path / "cell", files.shift(shift, "heldout", tmp_path), 0.5)


def test_a_label_that_the_model_does_not_know_counts_as_a_miss():
    said = Decider(["a", "b"]).decide(np.array([[0.9, 0.6], [0.1, 0.2]]))
    assert f1(examples("a", "c"), said) == 2 * 1 / (2 + 2)


def test_a_slot_is_right_with_its_label_and_place_whatever_the_spaces_at_its_ends():
    turn = Example(0, 0, "user", "at 7 or 7", "", None, (("time", 2, 5),))
    given = [["time", 3, 4]], [["time", 8, 9]], [["people", 3, 4]]
    assert [f1([turn], [each], "slots") for each in given] == [1, 0, 0]


def test_the_best_threshold_is_the_nearest_to_a_half_that_scores_best():
    probabilities = np.array([[0.3, 0.1], [0.1, 0.2]])
    assert Decider(["a", "b"]).best_threshold(probabilities, examples("a", "")) == 0.3


@pytest.mark.parametrize(
    ("trained_on", "expected"),
    [
        (("a", "b"), [["a"], ["b"]]),
        (("a", "ab"), [["a", "b"], ["b"]]),
        (("", "ab"), [["a", "b"], []]),
    ],
)
def test_a_rival_gives_a_turn_as_few_or_as_many_labels_as_its_training_set_does(
    trained_on, expected
):
    probabilities = np.array([[0.9, 0.6], [0.1, 0.2]])
    assert Decider.of(examples(*trained_on)).decide(probabilities) == expected


def test_stored_answers_score_what_dialsweep_evaluate_does(config, cell, tmp_path, monkeypatch):
    monkeypatch.setattr(Cell, "run", lambda _, *command: command_output(*command[3:]))
    config |= {"task": "slu", "data": {"train": str(cell.files["train"])}}
    model = dialsweep.train(config, tmp_path / "out")["model"]
    given, expected = answers(cell, model), dialsweep.load(model).evaluate(cell.files["scored"])
    for kind, key in {"acts": "intent_f1", "slots": "slot_f1"}.items():
        assert 0 < f1(cell.examples("scored"), given[kind], kind) == pytest.approx(expected[key])


def test_a_cell_runs_once_and_reads_no_test_set_unless_asked(shift, tmp_path, monkeypatch, capsys):
    arguments = ["200-labels", str(shift.parent), "--data=snips", "--methods=linear"]
    assert main([*arguments, f"--out={tmp_path}/cells"]) == 0
    header, _, row = (first := capsys.readouterr().out).splitlines()
    assert header.startswith("| F1 on heldout | SNIPS intents | SNIPS slots | Most")
    assert all(float(each) > 50 for each in row.split("|")[2:4])
    monkeypatch.setitem(METHODS, "linear", lambda _: pytest.fail("the cell ran again"))
    assert main([*arguments, f"--out={tmp_path}/cells"]) == 0
    assert capsys.readouterr().out == first


def test_the_scored_labels_have_no_say_in_a_rivals_answers(cell, tmp_path):
    dialogues = read_lines(cell.files["scored"])
    for turn in (turn for each in dialogues for turn in each["turns"]):
        turn |= {"acts": ["other"], "slots": []}
    spoilt = replace(
        cell, files=cell.files | {"scored": write_lines(tmp_path / "s.jsonl", dialogues)}
    )
    assert run_linear(spoilt)["answers"] == run_linear(cell)["answers"]


def test_held_out_dialogues_leave_the_logs(shift, tmp_path):
    logs = read_lines(shift / "logs.jsonl")
    write_lines(shift / "heldout.jsonl", logs[:5])
    assert read_lines(files.shift(shift, "heldout", tmp_path)["unlabeled"]) == logs[5:]


def test_setfits_last_try_is_the_longest_that_fits_the_time():
    assert [steps_within(each, 100 + 20 * 2, 100 + 80 * 2) for each in (9, 1801)] == [80, 850]
    assert steps_within(300, 100, 100) == 240


def test_setfit_takes_the_form_of_text_that_is_best_on_the_held_out_labels(cell):
    old, new, scored = map(cell.examples, ("train", "target", "scored"))
    labels, unseen = labels_of(old + new), [each for each in new if each.dialogue % 4 == 0]
    cell.folder.mkdir()
    for name, own in {"context-20": unseen, "context-80": unseen, "context-last": scored}.items():
        np.savez(cell.folder / name, seconds=1, probabilities=targets(own, labels))
    np.savez(cell.folder / "turn-80", seconds=1, probabilities=~targets(unseen, labels))
    result = run_setfit(cell)
    assert result["form"] == "context" and f1(scored, result["answers"]["SetFit"]["acts"]) > 0.99

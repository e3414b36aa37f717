"""`dialsweep suggest`: which turns it asks about, and the table's way to a spreadsheet and back."""

import csv
import random
import tracemalloc

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import dialsweep
from dialsweep.cli.commands import app
from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.models import spreadsheets
from dialsweep.models.running import Runner
from dialsweep.models.saving import open_model
from dialsweep.models.suggesting import Suggestion, covering, suggestions
from dialsweep.models.suggestion_table import table_rows
from dialsweep.readers import ReadOptions, read_dialogues
from dialsweep.tasks.model import Model
from tests.support import read_lines, with_spans, write_lines

RISKY = ["=1+1", "+44 20", "-", "- 5", "@home", "'tis", "007", "7:30 pm", "1/2", "5 April", "TRUE"]
PLAIN = ["A table for 2", 'Say "yes", then\nno', "两个人", "may I", "a"]


def write_table(rows, file):
    spreadsheets.write_table(list(rows[0]), [list(row.values()) for row in rows], file)


def read_csv(file):
    with file.open(newline="", encoding="utf-8-sig") as opened:
        return list(csv.DictReader(opened))


def save_csv(file, rows, **dialect):
    with file.open("w", newline="", encoding="utf-8") as opened:
        writer = csv.DictWriter(opened, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def read_back(file):
    return list(read_dialogues(str(file), ReadOptions()))


def wordings(rows):
    return {(row["speaker"], row["text"].lower()) for row in rows}


def asking(*texts, name="d", at=None, acts=("inform",)):
    dialogue = Dialogue(name, tuple(Turn("user", text) for text in texts))
    guess = {"acts": acts, "confidence": {act: number for number, act in enumerate(acts)}}
    return [Suggestion(dialogue, index, guess) for index in at or range(len(texts))]


def write(chosen, file, context=3):
    write_table(list(table_rows(chosen, context, "|")), file)
    return file


def swept(config, out):
    config["sweep"]["trials"] = 1
    config["train"] |= {"lr": {"loguniform": [1e-3, 3e-2], "default": 1e-2}, "evaluations": 1}
    dialsweep.run(config, out)
    return out


def test_picks_cover_every_kind_before_they_repeat_one_and_start_with_the_weightiest():
    kinds = np.array([0, 0, 0, 1, 1, 2])
    alike = 0.9 * (kinds[:, None] == kinds) + 0.1 * np.eye(6)
    assert kinds[covering(alike, np.ones(6), 3)].tolist() == [0, 1, 2]
    assert kinds[covering(alike, np.array([1, 1, 1, 1, 1, 9]), 3)].tolist() == [2, 0, 1]


@pytest.mark.parametrize("seed", range(5))
def test_the_queue_picks_what_a_plain_greedy_search_picks(seed):
    rng = np.random.default_rng(seed)
    alike, weights, picked = rng.random((30, 30)) ** 4, rng.random(30), []
    for _ in range(10):
        picked.append(max(range(30), key=lambda at: alike[[*picked, at]].max(axis=0) @ weights))
    assert covering(alike, weights, 10) == picked


def test_each_turn_is_written_once_after_its_context(tmp_path):
    rows = read_csv(write(asking(*"abcdefghij", at=[9, 1, 2]), tmp_path / "ask.csv", context=2))
    shown = [row["turn"] + row["ask"] for row in rows]
    assert shown == ["1", "2?", "3?", "8", "9", "10?"]
    assert all(bool(row["guess"]) == bool(row["ask"]) and not row["acts"] for row in rows)


def test_dialogues_that_share_an_id_stay_apart(tmp_path):
    chosen = asking("a") + asking("b") + asking("c", name="d (1)")
    dialogues = read_back(write(chosen, tmp_path / "ask.csv"))
    assert [[turn.text for turn in each.turns] for each in dialogues] == [["a"], ["b"], ["c"]]


def test_a_csv_marks_what_a_spreadsheet_would_run_or_rewrite_and_nothing_else(tmp_path):
    file = write(asking(*RISKY, *PLAIN, name="007"), tmp_path / "ask.csv")
    assert file.read_bytes().startswith(b"\xef\xbb\xbf")
    rows = read_csv(file)
    assert [row["text"] for row in rows] == [t if t == "-" else f"'{t}" for t in RISKY] + PLAIN
    assert rows[0]["dialogue_id"] == "'007"


def test_a_workbook_holds_text_and_no_formula(tmp_path):
    sheet = openpyxl.load_workbook(write(asking(*RISKY, "a\x07b"), tmp_path / "ask.xlsx")).active
    assert {cell.data_type for cell in sheet["D"]} == {"s"}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_every_text_comes_back_as_it_was_and_no_guess_as_a_label(tmp_path, suffix):
    (dialogue,) = read_back(write(asking(*RISKY, *PLAIN, name="007"), tmp_path / f"ask{suffix}"))
    assert dialogue == asking(*RISKY, *PLAIN, name="007")[0].dialogue


@given(texts=st.lists(st.text("='+-@\"1,;e \n", min_size=1).filter(str.strip), min_size=1))
def test_any_text_survives_the_csv(tmp_path_factory, texts):
    (dialogue,) = read_back(write(asking(*texts), tmp_path_factory.mktemp("any") / "ask.csv"))
    assert [turn.text for turn in dialogue.turns] == texts


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("label", ["a\x1b[0mb", "a\tb", "a\x07\nb"])
def test_a_guess_that_is_copied_is_the_same_label(tmp_path, suffix, label):
    [row] = table_rows(asking("Hi", acts=[label]), 0, "|")
    write_table([row | {"acts": row["guess"]}], file := tmp_path / f"ask{suffix}")
    assert read_back(file)[0].turns[0].acts == (label,)


def test_thousands_of_labels_take_little_memory_and_no_more_room_in_the_table(released_model):
    old, _ = open_model(released_model)
    description = old.describe()
    description["labels"]["acts"] = {f"label {number}": 0.0002 for number in range(5000)}
    model = Model.from_description(description, old.encoder.transformer)
    pool = [Dialogue(str(n), (Turn("user", f"a table for {n}"),)) for n in range(600)]
    labeled = [Dialogue("", (Turn("user", "two tickets", ("label 0",)),))]
    tracemalloc.start()
    chosen = suggestions(Runner(model, released_model), pool, labeled, [], 5)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(chosen) == 5
    assert peak < 4 * (600 * 5000 * 4)
    [row] = table_rows(asking("Hi", acts=list(model.labels.acts)), 0, "|")
    assert row["guess"].split("|") == [f"label {number}" for number in range(4999, 4989, -1)]


@pytest.mark.parametrize("single", [True, False])
def test_only_a_model_that_takes_them_is_told_of_bars_and_dashes(config, out, workers, single):
    for key in ("train", "dev", "test") if single else ():
        dialogues = read_lines(config["data"][key])
        for turn in (turn for dialogue in dialogues for turn in dialogue["turns"]):
            turn["acts"] = turn["acts"][:1] or ["other"]
        write_lines(config["data"][key], dialogues)
    config["model"]["labels"] = "single" if single else "multi"
    said = CliRunner().invoke(app, ["suggest", str(swept(config, out)), "--to", out / "ask.csv"])
    found = [each in said.output for each in ("exactly one label", "|", "write -")]
    assert found == [single, not single, not single]


@pytest.mark.slow
def test_a_half_filled_and_sorted_table_is_a_target_and_is_not_asked_again(
    config, out, workers, tmp_path
):
    file = tmp_path / "ask.csv"
    said = CliRunner().invoke(
        app, ["suggest", str(swept(config, out)), "--to", file, "--count", 20]
    )
    assert "Turns to label: 20." in said.output
    rows = read_csv(file)
    asked = [row for row in rows if row["ask"]]
    assert len(wordings(asked)) == 20
    for row in asked[:10]:
        row["acts"] = "brand_new"
    save_csv(file, sorted(rows, key=lambda row: row["text"]), delimiter=";")
    labeled = [turn for each in read_back(file) for turn in each.turns if turn.acts is not None]
    assert [turn.acts for turn in labeled] == [("brand_new",)] * 10

    config["data"]["target"] = str(file)
    result = dialsweep.suggest(swept(config, tmp_path / "second"), tmp_path / "all.csv", count=2000)
    assert "brand_new" in result["labels"]
    again = [row for row in read_csv(tmp_path / "all.csv") if row["ask"]]
    assert len(again) == result["asked"] < 2000
    assert wordings(asked) & wordings(again) == wordings(asked[10:])


@pytest.mark.slow
def test_the_order_and_the_labels_of_the_unlabelled_set_change_no_suggestion(
    config, out, workers, tmp_path
):
    dialsweep.suggest(swept(config, out), tmp_path / "first.csv", count=15)
    dialogues = read_lines(config["data"]["unlabeled"])
    random.Random(0).shuffle(dialogues)
    for turn in (turn for dialogue in dialogues for turn in dialogue["turns"]):
        turn["acts"] = [random.Random(turn["text"]).choice(["inform", "request", "new"])]
    write_lines(config["data"]["unlabeled"], dialogues)
    dialsweep.suggest(out, tmp_path / "second.csv", count=15)
    assert (tmp_path / "first.csv").read_bytes() == (tmp_path / "second.csv").read_bytes()


@pytest.mark.slow
def test_a_table_for_slots_takes_the_form_of_its_guesses(config, out, workers, tmp_path):
    file = tmp_path / "ask.csv"
    dialsweep.suggest(swept(with_spans(config, "slu"), out), file, count=10)
    rows = read_csv(file)
    save_csv(file, [row | {"acts": row["guess"], "slots": row["guess_slots"]} for row in rows])
    slots = [slot for each in read_back(file) for turn in each.turns for slot in turn.slots]
    assert len(slots) == sum(row["guess_slots"].count("](last)") for row in rows) > 0


@pytest.mark.slow
def test_what_cannot_be_done_is_refused_with_its_cause(config, out, workers, tmp_path):
    (filled := tmp_path / "filled.csv").write_text("labels")
    del config["data"]["unlabeled"]
    swept(config, out)
    for file, count, cause in [
        (filled, 5, "may hold your labels"),
        (tmp_path / "ask.txt", 5, r"\.csv or \.xlsx"),
        (tmp_path / "ask.csv", 0, "from 1 to"),
        (tmp_path / "ask.csv", 5, "no data.unlabeled"),
    ]:
        with pytest.raises(dialsweep.InputError, match=cause):
            dialsweep.suggest(out, file, count=count)
    assert filled.read_text() == "labels"

"""Loading a model, its card, and getting back what one gave."""

import csv
import io
import json
import re
import shutil

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import dialsweep
from dialsweep.api import open_space
from dialsweep.models.card import model_card
from dialsweep.models.saving import MODEL_FILES, open_model
from tests.models.conftest import RELEASED
from tests.support import command_output, write_lines

UNREAD = ("README.md", "scope.safetensors", "tokenizer_config.json")
TABLE = [
    ["row_id", "dialogue_id", "turn", "speaker", "text", "acts", "confidence"],
    ["007", "b", "2", "Agent", "=1+1", "-", "-0.5"],
    ["008", "a", "1", "customer", 'Two "tickets",\nplease', "inform", "high"],
    ["009", "b", "1", "user", "Hello", "", ""],
]


@pytest.fixture
def table(tmp_path):
    with (tmp_path / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows(TABLE)
    return tmp_path / "table.csv"


def as_csv(*arguments):
    return list(
        csv.reader(io.StringIO(command_output("predict", *arguments, "--format", "csv"), ""))
    )


def test_a_table_comes_back_in_its_order_with_columns_added(released_model, table):
    header, *rows = as_csv(released_model, table)
    assert header == [*TABLE[0], "predicted_acts", "confidence_2", "predicted_slots"]
    assert [row[:7] for row in rows] == [[*TABLE[1][:4], "'=1+1", "-", "-0.5"], *TABLE[2:]]
    turn = dialsweep.load(released_model).predict_text(TABLE[2][4])
    assert rows[1][7:9] == [
        "|".join(turn["acts"]) or "-",
        "|".join(map(str, turn["confidence"].values())),
    ]


def test_dialogues_become_a_row_for_each_turn(released_model, tmp_path):
    turns = [{"speaker": "agent", "text": "Hi", "tags": ["é"]}, {"speaker": "user", "text": "Hi"}]
    file = write_lines(tmp_path / "d.jsonl", [{"id": "d", "channel": "web", "turns": turns}])
    rows = [
        dict(zip(table[0], row, strict=True))
        for table in [as_csv(released_model, file, "--probabilities")]
        for row in table[1:]
    ]
    assert [(row["dialogue_id"], row["channel"], row["tags"]) for row in rows] == [
        ("d", "web", '["é"]'),
        ("d", "web", ""),
    ]
    assert 0 < float(rows[0]["p(inform)"]) < 1


def test_unknown_keys_and_speakers_names_come_back(released_model):
    model = dialsweep.load(released_model)
    turn = {"speaker": "Agent", "text": "Hi", "row_id": 7, "confidence": 0.4}
    [result] = model.predict({"id": "007", "channel": "web", "turns": [turn]})
    assert (result["id"], result["channel"]) == ("007", "web")
    wanted = {"speaker": "system", "speaker_name": "Agent", "row_id": 7, "given_confidence": 0.4}
    assert result["turns"][0].items() >= wanted.items()
    assert model.predict(model.predict(result, probabilities=True)) == [result]


def test_a_data_frame_is_read_as_its_file_is(released_model, table):
    model, frame = dialsweep.load(released_model), pd.read_csv(table, dtype=str).fillna("")
    assert model.evaluate(frame) == model.evaluate(table)
    assert [[t["row_id"] for t in each["turns"]] for each in model.predict(frame)] == [
        ["009", "007"],
        ["008"],
    ]


def test_to_predict_a_string_is_a_path(released_model):
    model = dialsweep.load(released_model)
    with pytest.raises(dialsweep.InputError, match="no such file"):
        model.predict("two tickets")
    with pytest.raises(dialsweep.InputError, match="predict_text"):
        model.predict(["two tickets"])


def test_dir_shows_the_api():
    assert [name for name in dir(dialsweep) if name[0] != "_"] == sorted(dialsweep.__all__)


def test_a_label_named_like_the_totals_keeps_its_row(released_model, tmp_path):
    turn = {"speaker": "user", "text": "Hi", "acts": ["(all)", "((all))"]}
    file = write_lines(tmp_path / "d.jsonl", [{"turns": [turn]}])
    shown = command_output("evaluate", RELEASED / "exports" / "acts", file)
    supports = re.findall(r"^(\(+all\)+) .* (\d+)$", shown, re.MULTILINE)
    assert supports == [("((all))", "1"), ("(all)", "1"), ("(((all)))", "2")]


@pytest.mark.parametrize("task", ["acts", "slu", "csrl"])
def test_the_card_opens_with_code_that_works(config, task, monkeypatch, capsys):
    folder = RELEASED / "exports" / task / "model"
    card = model_card(open_space(config | {"task": task}).default, "dev F1 50.0", {})
    monkeypatch.chdir(folder)
    [code] = re.findall(r"^# .*\n\n```python\n([^`]*)```", card, re.MULTILINE)
    exec(code)
    assert ("'arguments'" if task == "csrl" else "'acts'") in capsys.readouterr().out
    assert "transformers loads the encoder alone" in card


@pytest.mark.parametrize(
    "name", ["a`|<img src=x>`.csv", "![a](b)\n# c", "*a* | b_c_ &lt;", "\x1b]0;t\x07"]
)
def test_names_stay_text_in_the_card(config, name):
    config = open_space(config).default
    data = config.data.model_copy(update={"train": [f"/home/ann/{name}"]})

    def tags(config, finding):
        page = MarkdownIt().enable("table").render(model_card(config, "", {}, [finding]))
        assert "\x1b" not in page
        return [tag for tag in re.findall(r"<(\w+)", page) if tag != "code"]

    assert tags(config.model_copy(update={"data": data}), name) == tags(config, "plain")


def test_a_model_loads_from_the_hub(released_model, tmp_path, monkeypatch):
    """The hub's own client reads its cache, which is laid out here as a download leaves it."""
    repository, commit = tmp_path / "hub" / "models--ann--bot", "0" * 40
    shutil.copytree(released_model, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    for name in ("main", "v2"):
        (repository / "refs" / name).write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert dialsweep.load("hf:ann/bot").task == dialsweep.load("hf:ann/bot@v2").task == "slu"
    with pytest.raises(dialsweep.InputError, match="hf:ann/other could not be fetched"):
        dialsweep.load("hf:ann/other")


def test_no_code_in_a_model_folder_is_run(released_model, tmp_path):
    (released_model / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    file = released_model / "config.json"
    config = json.loads(file.read_text()) | {
        "auto_map": {"AutoConfig": "own.Config", "AutoModelForMaskedLM": "own.Model"},
        "attn_implementation": "own",
        "transformers_weights": "own.bin",
    }
    file.write_text(json.dumps(config))
    assert dialsweep.load(released_model).task == "slu"
    file.write_text(json.dumps(config | {"model_type": "own"}))
    with pytest.raises(dialsweep.InputError, match="runs no code"):
        dialsweep.load(released_model)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", [each for each in MODEL_FILES if each not in UNREAD])
def test_a_damaged_file_of_a_model_is_named(released_model, name):
    (released_model / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(dialsweep.InputError, match=name):
        dialsweep.load(released_model)


def test_a_loaded_model_never_asks_the_hub_for_kernels(released_model):
    assert not open_model(released_model)[0].encoder.transformer.use_kernels


def test_a_slot_that_cannot_be_used_is_reported_with_its_place(released_model, tmp_path, capsys):
    turn = {"speaker": "user", "text": "two tickets", "acts": []}
    odd = turn | {"slots": [{"label": "last", "start": 4, "end": 9}]}
    file = write_lines(tmp_path / "d.jsonl", [{"turns": [each]} for each in [turn] * 300 + [odd]])
    model = dialsweep.load(released_model)
    model.evaluate(file)
    assert re.search(r"1 starting or ending inside.*\n.*line 301.*'ticke'", capsys.readouterr().err)
    model.evaluate({"turns": [turn]})
    assert not capsys.readouterr().err


def test_a_table_comes_back_as_excel_saved_it(released_model, tmp_path):
    (file := tmp_path / "excel.csv").write_text("text;note\r\nTwo, café;x\r\n", "utf-8-sig")
    shown = command_output("predict", released_model, file, "--format", "csv")
    assert shown.startswith("\ufefftext;note;predicted_acts;")
    assert "\r\nTwo, café;x;" in shown


def test_only_a_model_that_reads_context_needs_dialogue_ids(released_model, tmp_path):
    (file := tmp_path / "t.csv").write_text("Case Ref,speaker,text\n1,user,Hi\n1,agent,Hello\n")
    with pytest.raises(dialsweep.InputError, match="would lose its context"):
        dialsweep.load(released_model).predict(file)
    description = json.loads((released_model / "dialsweep.json").read_text())
    description["model"]["context_turns"] = 0
    (released_model / "dialsweep.json").write_text(json.dumps(description))
    assert len(dialsweep.load(released_model).predict(file)) == 2


def test_evaluate_names_a_guessed_column_and_labels_that_are_new(released_model, tmp_path, capsys):
    (file := tmp_path / "t.csv").write_text("text,Reason,Category\nHi,greeting,Retail\n")
    dialsweep.load(released_model).evaluate(file)
    shown = capsys.readouterr().err
    assert "Took 'Category' as the labels" in shown
    assert "1 of the 1 labels are ones that the model does not know, such as 'Retail'" in shown
    dialsweep.load(released_model, overrides={"data.columns.acts": "Reason"}).evaluate(file)
    assert "Warning" not in capsys.readouterr().err

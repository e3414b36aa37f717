import csv
import json
import random
import shutil
from pathlib import Path

import pytest
from openpyxl import load_workbook

import dialsweep
from dialsweep.core.scoring import Item, Tally
from dialsweep.models.comparing import worse_labels
from tests.support import command_output, read_lines, write_lines

RELEASED = Path(__file__).parents[1] / "released"
EXPORTS = RELEASED / "11f03f4/exports"
DEV = RELEASED / "11f03f4/data/dev.jsonl"


@pytest.fixture
def damaged(tmp_path):
    """The release's SLU model, with the names of its slots in capitals and two intents swapped."""
    folder = shutil.copytree(EXPORTS / "slu/model", tmp_path / "damaged")
    description = json.loads((folder / "dialsweep.json").read_text())
    labels, swap = description["labels"], {"inform": "request", "request": "inform"}
    labels["acts"] = {swap.get(name, name): share for name, share in labels["acts"].items()}
    labels["spans"] = [name.upper() for name in labels["spans"]]
    (folder / "dialsweep.json").write_text(json.dumps(description))
    return folder


def test_a_regression_is_found_in_its_head_and_its_labels(damaged):
    result = dialsweep.compare(EXPORTS / "slu", damaged, DEV)
    old, new = (dialsweep.load(each).evaluate(DEV) for each in (EXPORTS / "slu", damaged))
    assert (result["old"], result["new"]) == pytest.approx((old["f1"], new["f1"]))
    low, high = result["interval"]
    assert (result["verdict"], result["regression"]) == ("worse", True)
    assert low < result["difference"] == pytest.approx(new["f1"] - old["f1"]) and high < 0
    assert (result["parts"]["intent"]["verdict"], result["parts"]["slot"]["difference"]) == (
        "worse",
        0,
    )
    assert result["worse_labels"] == ["intent:inform"]
    inform = result["labels"]["intent:inform"]
    assert (inform["old"], inform["new"]) == tuple(
        e["labels"]["intent:inform"]["f1"] for e in (old, new)
    )

    back = dialsweep.compare(damaged, EXPORTS / "slu", DEV)
    assert (back["verdict"], back["regression"], back["worse_labels"]) == ("better", False, [])
    assert back["fixed"] == result["broken"] > 0


def test_only_the_flag_makes_a_regression_an_exit_status(damaged):
    assert "clearly worse on intent:" in command_output("compare", EXPORTS / "slu", damaged, DEV)
    with pytest.raises(AssertionError, match="exited with 4"):
        command_output("compare", EXPORTS / "slu", damaged, DEV, "--fail-if-worse")
    same = json.loads(command_output("compare", damaged, damaged, DEV, "--fail-if-worse", "--json"))
    assert (same["verdict"], same["interval"], same["fixed"], same["broken"]) == (
        "unclear",
        [0, 0],
        0,
        0,
    )


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
def test_the_table_has_each_changed_turn_as_text(damaged, tmp_path, ending):
    dialogues = read_lines(DEV)
    for each in dialogues:
        each["id"] = f"=HYPERLINK({each['id']})"
    data, file = write_lines(tmp_path / "data.jsonl", dialogues), tmp_path / f"changes{ending}"
    result = dialsweep.compare(EXPORTS / "slu", damaged, data, changes=file)
    if ending == ".csv":
        header, *rows = csv.reader(file.read_text("utf-8-sig").splitlines())
        assert all(row[1].startswith("'=HYPERLINK") for row in rows)
    else:
        sheet = load_workbook(file).active
        header, *rows = sheet.values
        assert {cell.data_type for cell in sheet["B"]} == {"s"}
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    assert len(rows) == result["fixed"] + result["broken"] + result["still_wrong"]
    assert rows[0]["change"] == "broken" and rows[0]["old"].lower() == rows[0]["right"].lower()
    with pytest.raises(dialsweep.InputError, match="exists"):
        dialsweep.compare(damaged, damaged, data, changes=file)


def test_a_model_that_has_lost_its_slots_misses_them_all():
    result = dialsweep.compare(RELEASED / "c96bb37/exports/slu", EXPORTS / "acts", DEV)
    assert result["parts"]["slot"]["new"] == 0 < result["parts"]["slot"]["old"]
    assert result["parts"]["intent"]["new"] == dialsweep.load(EXPORTS / "acts").evaluate(DEV)["f1"]


def test_roles_are_compared_and_what_cannot_be_is_refused(tmp_path):
    roles = dialsweep.compare(RELEASED / "c96bb37/exports/csrl", EXPORTS / "csrl", DEV)
    assert roles["new"] == dialsweep.load(EXPORTS / "csrl").evaluate(DEV)["f1"]
    with pytest.raises(dialsweep.InputError, match="no label is shared"):
        dialsweep.compare(EXPORTS / "csrl", EXPORTS / "acts", DEV)
    for labels, problem in [({}, "nothing to score"), ({"acts": ["x"]}, "Neither model knows")]:
        with pytest.raises(dialsweep.InputError, match=problem):
            data = {"turns": [{"speaker": "user", "text": "hello", **labels}]}
            dialsweep.compare(EXPORTS / "acts", EXPORTS / "acts", data)


@pytest.mark.parametrize("join", [", ", ";"])
def test_known_labels_that_are_joined_otherwise_are_not_scored_as_one_new_label(tmp_path, join):
    model, file = EXPORTS / "acts", tmp_path / "fresh.csv"
    file.write_text(f'text,intent\nhi,greeting\nhello,greeting\nat 5?,"inform{join}request"\n')
    with pytest.raises(dialsweep.InputError, match=r"Join them with \|, as in inform\|request"):
        dialsweep.compare(model, model, file)
    split = dialsweep.compare(model, model, file, overrides={"data.label_separator": join[0]})
    assert split["labels"]["request"]["support"] == 1
    with pytest.raises(dialsweep.InputError, match="mistyped does not exist"):
        dialsweep.compare(tmp_path / "mistyped", model, file)


def test_turns_that_a_model_has_learnt_are_pointed_out(damaged, capsys):
    train = DEV.with_name("train.jsonl")
    result = dialsweep.compare(damaged, EXPORTS / "slu", train)
    assert result["trained_on"] == {"old": None, "new": result["turns"]}
    assert "The new model was trained on" in capsys.readouterr().err


def test_among_many_labels_chance_seldom_names_one_and_a_real_loss_is_named():
    def tally(rng, lost=0.0):
        golds = [[Item("act", f"label{n % 20}")] for n in range(1000)]
        return Tally.count(
            (n, gold, gold * (rng.random() > 0.1 + lost * (n % 20 == 0)))
            for n, gold in enumerate(golds)
        )

    rng = random.Random(0)
    assert sum(bool(worse_labels(tally(rng), tally(rng))) for _ in range(20)) <= 1
    assert worse_labels(tally(rng), tally(rng, lost=0.5)) == {"label0"}

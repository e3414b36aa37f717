import io
import os
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers import ReadOptions, read_dialogues
from dialsweep.readers.reading import MAX_TURNS

HEADER = "dialogue_id,speaker,text,acts\n"
ORDERED = "dialogue_id,speaker,text,acts,turn\n"
BODY = '007,user,"a\nb",inform|greet\n007,system,NA,\n1e5,user,null,-\n'
CLEAN = HEADER + BODY
EXPECTED = [
    Dialogue("007", (Turn("user", "a\nb", ("greet", "inform")), Turn("system", "NA"))),
    Dialogue("1e5", (Turn("user", "null", ()),)),
]
MESSY = {
    "clean": CLEAN,
    "mark and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Export, May; final\n,,,\n\n" + CLEAN,
    "blank rows": CLEAN.replace("NA,\n", "NA,\n\n,,,\n"),
    "header": "Dialogue ID , SPEAKER,Text ,Acts\n" + BODY,
    "header again": CLEAN.replace("1e5", f"\ufeff{HEADER}1e5"),
    "typed": CLEAN.replace(",", ", "),
    "labels": CLEAN.replace("inform|greet", " greet | inform |greet|"),
    "speakers": CLEAN.replace("user", " Ｃustomer").replace("system", "AGENT "),
    "printed list": CLEAN.replace("inform|greet", "\"['inform', 'greet']\"").replace("-", "[]"),
    "printed array": CLEAN.replace("inform|greet", "['inform' 'greet']"),
    "pasted": f"```csv\n{CLEAN}```",
    "far down": "\n" * 300 + CLEAN,
    "short row": CLEAN.replace("NA,", "NA"),
    "trailing commas": HEADER + BODY.replace("t\n", "t,\n").replace("A,", "A,,").replace("-", "-,"),
}


def texts(dialogues):
    return ["".join(turn.text for turn in dialogue.turns) for dialogue in dialogues]


def saved(book):
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


@pytest.mark.parametrize("name", MESSY)
def test_a_messy_file_equals_a_clean_one(read, name):
    assert read("d.csv", MESSY[name]) == EXPECTED


def test_columns_may_go_by_either_name(read):
    columns = {"dialogue_id": "Ticket", "acts": "Intent"}
    assert read("d.csv", "ticket,speaker,text,intent\n" + BODY, columns=columns) == EXPECTED
    assert read("d.csv", CLEAN, columns=columns) == EXPECTED


def test_without_labels_the_acts_column_is_neither_needed_nor_read(read):
    expected = [Dialogue("a", (Turn("user", "hi"),))]
    assert read("d.csv", "dialogue_id,speaker,text\na,user,hi", labels=False) == expected
    assert read("d.csv", HEADER + "a,user,hi,[broken", labels=False) == expected


def test_file_order_holds_where_dialogues_are_interleaved(read):
    assert texts(read("d.csv", HEADER + "b,user,1\na,user,2\nb,user,3")) == ["13", "2"]


@pytest.mark.parametrize(
    "orders", [("10", "2.0", "2"), ("2024-01-02", "2024-01-01 09:00", "2024-01-01T09:00Z")]
)
def test_the_turn_column_orders_rows_and_ties_keep_file_order(read, orders):
    body = "a,user,z,,{}\na,user,x,,{}\na,agent,y,,{}".format(*orders)
    assert texts(read("d.csv", ORDERED + body)) == ["xyz"]


def test_a_label_may_hold_a_comma(read):
    body = 'a,user,x,"bills, fees"\na,user,y,"[""tax, other""]"\na,user,z,other'
    [dialogue] = read("d.csv", HEADER + body)
    assert [turn.acts for turn in dialogue.turns] == [("bills, fees",), ("tax, other",), ("other",)]


def test_a_very_long_cell_is_read(read):
    assert texts(read("d.csv", f"{HEADER}a,user,{'x' * 500_000},")) == ["x" * 500_000]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\ndialogue_id;speaker;txet;acts\n", "line 2: no column 'text' among .*'txet'"),
        ("dialogue_id,speaker,text,atcs\n", "no column 'acts' among .*'atcs'"),
        ("dialogue_id,speaker,text,Text,acts\n", "2 columns are named 'text'"),
        (CLEAN + "a,bot,hi,", "line 6: unknown speaker 'bot'"),
        (CLEAN + ",user,hi,", "line 6: dialogue_id is blank"),
        (CLEAN + "a,user,hi, you,greet", "line 6: the header has 4 cells, and this row has 5"),
        (CLEAN + "a,user,hi, you,", "line 6: the header has 4 cells"),
        (HEADER + "a,user,hi, you,\n" + BODY, "line 2: the header has 4 cells"),
        (CLEAN + "1.23457E+17,user,hi,", "line 6: a spreadsheet has rounded the id"),
        (CLEAN + "rest of a text", "line 6: .* this row has 1"),
        (CLEAN + 'a,user,"hi,\na,user,more,\n', "line 6: a quote"),
        (CLEAN + 'a,user,hi,"inform, thank"', r"line 6: .* as in inform\|thank"),
        (CLEAN + "a,user,hi,[inform]", "starts like a list"),
        (CLEAN.encode() + "a,user,café,".encode("cp1252"), "line 6: byte 0xe9 .*CSV UTF-8"),
        (ORDERED + "a,user,hi,,first", "line 2: turn is 'first'"),
        (ORDERED + "a,user,hi,,1\na,user,hi,,", "line 3: turn is ''"),
        (ORDERED + "a,user,hi,,1\na,user,hi,,1", "two user rows with turn 1"),
        (HEADER + "a,user,hi,\n" * (MAX_TURNS + 1), "line 10002: .* limit of 10,000 turns"),
        (HEADER, "holds no dialogues"),
        ("", "holds no dialogues"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_bad_table_is_explained(read, content, message):
    with pytest.raises(InputError, match=rf"(?s)d\.csv.*{message}"):
        read("d.csv", content)


def test_a_misspelt_turn_column_is_not_ignored(read):
    with pytest.raises(InputError, match="no column 'position'"):
        read("d.csv", CLEAN, columns={"turn": "position"})


def test_json_rows_may_leave_acts_out_but_not_all_of_them(read):
    bare = '{"dialogue_id": 1, "speaker": "user", "text": "hi"}\n'
    [dialogue] = read("d.jsonl", bare + bare.replace("}", ', "acts": "greet"}'))
    assert [turn.acts for turn in dialogue.turns] == [None, ("greet",)]
    with pytest.raises(InputError, match="no column 'acts'"):
        read("d.jsonl", bare)


def test_a_workbook_may_have_notes_margins_typed_cells_and_merged_ids(read):
    header = [None, *HEADER.strip().split(",")]
    rows = [[], [None, "Title"], header, [None, 7, "user", 2.0, 1], [None, None, "agent", True]]
    book = workbook(notes=[["read me"]], talk=rows)
    book["talk"].merge_cells("B4:B5")
    turns = (Turn("user", "2", ("1",)), Turn("system", "TRUE"))
    assert read("d.xlsx", saved(book)) == [Dialogue("7", turns)]
    book["talk"]["C5"] = "bot"
    with pytest.raises(InputError, match="sheet 'talk', row 5: unknown speaker"):
        read("d.xlsx", saved(book))


def test_a_stray_cell_far_away_costs_no_memory(tmp_path):
    book = workbook(talk=[["text", "intent"], ["hi", "greet"]])
    book["talk"]["Z1048576"] = " "
    book.save(tmp_path / "d.xlsx")
    code = (
        "import psutil; from dialsweep.readers import ReadOptions, read_dialogues\n"
        "rows = read_dialogues('d.xlsx', ReadOptions())\n"
        "print(next(rows).turns[0].text, psutil.Process().memory_info().rss, len(list(rows)))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    text, memory, others = output.split()
    assert (text, others) == ("hi", "0")
    assert int(memory) < 300e6  # the rectangle up to that cell takes 870 MB


def test_a_workbook_whose_styles_openpyxl_refuses_is_read_the_same(read):
    header = [None, *HEADER.strip().split(",")]
    book = workbook(
        talk=[[], header, [None, 7, "user", "a_x000D_\nb", 1], [None, None, "agent", 2.0]]
    )
    book["talk"].merge_cells("B3:B4")
    odd = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(saved(book))) as source, zipfile.ZipFile(odd, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b'"gray125"', b'"grey"'))
    with pytest.raises(ValueError, match="stylesheet"):
        openpyxl.load_workbook(odd)
    expected = [Dialogue("7", (Turn("user", "a\nb", ("1",)), Turn("system", "2")))]
    assert read("d.xlsx", saved(book)) == read("d.xlsx", odd.getvalue()) == expected


def test_a_path_is_never_taken_for_a_url_and_may_be_a_pipe(read):
    assert read("a::b [1].csv", CLEAN) == EXPECTED
    source, sink = os.pipe()
    os.write(sink, b'{"text": "hi"}')
    os.close(sink)
    assert texts(read_dialogues(f"/dev/fd/{source}", ReadOptions(), labels=False)) == ["hi"]
    os.close(source)


def test_one_of_several_sheets_must_be_chosen(read):
    header = HEADER.strip().split(",")
    content = saved(workbook(may=[header, [1, "user", "a"]], june=[header, [1, "user", "b"]]))
    assert texts(read("d.xlsx", content, sheet="june")) == ["b"]
    with pytest.raises(InputError, match="sheet': 'may'"):
        read("d.xlsx", content)
    with pytest.raises(InputError, match="sheet': 'june'"):
        read("d.xlsx", content, sheet="jun")

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import printable
from dialsweep.readers import ReadOptions, parse_dialogue, read_dialogues
from dialsweep.readers.values import escaped_label


def acts(dialogues):
    return [turn.acts for each in dialogues for turn in each.turns]


def nlu(*intents):
    return "nlu:\n" + "".join(f"- intent: {name}\n  examples: |\n    - hi\n" for name in intents)


NAMES = ["GetRefund", "faq/whereIsIt", "ask_c++", "ask_c", "disney+_help", "disney", "Größe"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.yml", nlu(*NAMES)),
        ("d.csv", "text,intent\n" + "".join(f"hi,{each}\n" for each in NAMES)),
        ("d.conll", "".join(f"# intent = {each}\nhi O\n\n" for each in NAMES)),
        ("d.json", json.dumps([["hi", each] for each in NAMES])),
    ],
    ids=["rasa", "table", "conll", "json"],
)
def test_each_label_is_read_as_it_was_written(read, name, content):
    assert acts(read(name, content)) == [(each,) for each in NAMES]


def test_a_plus_splits_where_its_parts_are_intents_of_any_file_or_earlier_set(tmp_path):
    (tmp_path / "a.yml").write_text(nlu("Greet+ask"))
    (tmp_path / "b.yml").write_text(nlu("Greet", "ask"))

    def first(name, *known):
        return acts(read_dialogues(f"{tmp_path}/{name}", ReadOptions(), known_acts=known))[0]

    assert first("a.yml") == first("*.yml", "greet+ask") == ("Greet+ask",)
    assert first("*.yml") == first("a.yml", "greet", "ask") == ("Greet", "ask")


@given(st.text("\x00\x07\t\n\r\x1b\x7f\x85\x9b\u202e\u2066aB", max_size=5))
def test_a_label_copied_with_its_escapes_is_the_same_label(inner):
    label = f"a{inner}z"
    for copy in (escaped_label(label), printable(label)):
        slots = [{"label": copy, "start": 0, "end": 2}]
        fields = {"turns": [{"speaker": "user", "text": "hi", "acts": copy, "slots": slots}]}
        [turn] = parse_dialogue(fields, ReadOptions(), "here").turns
        assert (turn.acts, turn.slots[0].label) == ((label,), label)
    assert escaped_label(label).isprintable()


def test_a_rasa_project_gives_its_training_data_and_not_its_tests(tmp_path):
    example = {"text": "hi", "intent": "old"}
    files = {
        "domain.yml": "intents: [a, b]",
        "data/nlu.yml": nlu("a") + "- intent: later\n",
        "data/faq/more.yaml": "\ufeff" + nlu("b"),
        "data/old.json": json.dumps({"rasa_nlu_data": {"common_examples": [example]}}),
        "data/stories.yml": "stories:\n- &go {story: go}\n- *go\n",
        "data/.ipynb_checkpoints/nlu.yml": nlu("stale"),
        "tests/nlu.yml": nlu("held_out"),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-8")
    for folder in (tmp_path, tmp_path / "data"):
        assert acts(read_dialogues(str(folder), ReadOptions())) == [("b",), ("a",), ("old",)]


def test_examples_under_a_misspelt_key_are_not_passed_over(read):
    with pytest.raises(InputError, match="line 2: this is not Rasa's NLU format"):
        read("d.yml", nlu("a").replace("examples", "example"))


def labelled(read, name, *cells, **options):
    """The labels that each row gets, in a table, in JSON rows or in the turns of a dialogue."""
    if name == "d.csv":
        content = "text,label\n" + "".join(f'hi,"{cell}"\n' for cell in cells)
    elif name == "d.jsonl":
        content = "\n".join(json.dumps({"text": "hi", "label": cell}) for cell in cells)
    else:
        turns = [{"speaker": "user", "text": "hi", "acts": cell} for cell in cells]
        content = json.dumps({"turns": turns})
    return acts(read(name, content, **options))


@pytest.mark.parametrize("name", ["d.csv", "d.jsonl", "d.json"])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([[0, 1, 0], [1, 0, 1], [0, 0, 0]], [("1",), ("0", "2"), ()]),
        ([[0, 1], [1, 0]], [("1",), ("0",)]),
        ([[0.0, 1.0], [True, True]], [("1",), ("0", "1")]),
        ([[0, 1], [2]], [("0", "1"), ("2",)]),
        ([[1], [0]], [("1",), ("0",)]),
        ([-1, 0, 1, 2], [None, ("0",), ("1",), ("2",)]),
        (["-1.0", "book", -100], [None, ("book",), None]),
        ([[3, -1, -1], [-1]], [("3",), None]),
        ([-1, -1], [None, None]),
        ([-1, 1], [("-1",), ("1",)]),
        ([-1, 2, -2], [("-1",), ("2",), ("-2",)]),
    ],
)
def test_numbers_that_are_no_labels(read, name, cells, expected):
    assert labelled(read, name, *cells) == expected


@pytest.mark.parametrize("cell", ["[0 1 0]", "[0. 1. 0.]", "(0, 1, 0)", "0,1,0", "0 1 0", "0|1|0"])
def test_a_multi_hot_cell_as_tools_print_it(read, cell):
    assert labelled(read, "d.csv", cell, "", "#N/A") == [("1",), None, None]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([0, -1, 1], "line 3: the labels are -1, 0 and 1"),
        ([[0, 1], [0, 0, 1]], "line 3: the labels are 3 zeros and ones"),
        (["book", [0, 0, 1]], "line 3: the labels are 3 zeros and ones"),
    ],
)
def test_ambiguous_numbers_are_refused(read, cells, message):
    with pytest.raises(InputError, match=message):
        labelled(read, "d.csv", *cells)


@pytest.mark.parametrize(("known", "expected"), [("0 1", None), ("0 1 2", None), ("-1 0", ("-1",))])
def test_the_labels_of_earlier_sets_settle_what_minus_one_is(tmp_path, known, expected):
    (path := tmp_path / "d.csv").write_text("text,label\na,-1\nb,0\nc,1")
    assert acts(read_dialogues(str(path), ReadOptions(), known_acts=known.split()))[0] == expected


def test_a_path_through_a_taxonomy_is_one_label(read):
    values = [{"taxonomy": [[kind, "cancel"]]} for kind in ("order", "subscription")]
    tasks = [{"data": {"text": "a"}, "annotations": [{"result": [{"value": v}]}]} for v in values]
    expected = [("order > cancel",), ("subscription > cancel",)]
    assert acts(read("export.json", json.dumps(tasks))) == expected
    assert labelled(read, "d.jsonl", *([each] for each in values)) == expected
    cells = (json.dumps([each]).replace('"', '""') for each in values)
    assert labelled(read, "d.csv", *cells) == expected


def test_only_the_dialogues_that_prodigy_accepted_are_labelled(read):
    fields = {"turns": [{"speaker": "user", "text": "hi", "acts": ["greet"]}]}
    lines = (json.dumps(fields | {"answer": each}) for each in ("reject", "accept", "ignore"))
    assert acts(read("d.jsonl", "\n".join(lines))) == [None, ("greet",), None]


def test_the_options_chosen_in_prodigy_are_labels(read):
    fields = {"text": "hi", "options": [{"id": "a"}, {"id": "b"}], "accept": ["b"]}
    assert acts(read("d.jsonl", json.dumps(fields | {"answer": "accept"}))) == [("b",)]


@pytest.mark.parametrize("name", ["d.jsonl", "d.csv"])
def test_only_the_rows_that_prodigy_accepted_are_labelled(read, name):
    answers = ("reject", "accept", "ignore")
    row = {"text": "to Oslo", "label": "book", "slots": "O B-city"}
    lines = [json.dumps(row | {"answer": each}) for each in answers]
    if name == "d.csv":
        lines = ["text,label,slots,Answer", *(",".join([*row.values(), each]) for each in answers)]
    dialogues = read(name, "\n".join(lines))
    assert acts(dialogues) == [None, ("book",), None]
    assert [len(each.turns[0].slots) for each in dialogues] == [0, 1, 0]


def test_an_answer_that_is_the_label_is_not_taken_for_prodigys(read):
    assert acts(read("d.csv", "text,answer\nno,reject", columns={"acts": "answer"})) == [
        ("reject",)
    ]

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

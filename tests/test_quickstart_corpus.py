import json
from collections import defaultdict

import pytest

from dialsweep.core.dialogue import Dialogue
from scripts.make_quickstart_corpus import DOMAINS, FOLDER, SIZES, VALUES, write_corpus

LABELLED = [name for name in SIZES if "unlabeled" not in name]


def read(name):
    lines = (FOLDER / f"{name}.jsonl").read_text().splitlines()
    return [Dialogue.from_json(json.loads(line)) for line in lines]


def turns(name):
    return [turn for dialogue in read(name) for turn in dialogue.turns]


def test_the_generator_reproduces_the_shipped_files(tmp_path):
    write_corpus(tmp_path)
    written = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert written == {file.name: file.read_text() for file in FOLDER.glob("*.jsonl")}


def test_dialogues_are_marked_synthetic_and_never_repeat():
    dialogues = [dialogue for name in SIZES for dialogue in read(name)]
    assert all(
        each.id.startswith("synthetic-") and 6 <= len(each.turns) <= 10 for each in dialogues
    )
    assert len({each.id for each in dialogues}) == sum(SIZES.values())
    assert len({each.without_labels().turns for each in dialogues}) == sum(SIZES.values())


def test_the_unlabeled_file_has_no_labels():
    assert all(each == each.without_labels() for each in read("restaurant.unlabeled"))


@pytest.mark.parametrize("name", LABELLED)
def test_slots_cover_their_values(name):
    values = {**VALUES, "name": DOMAINS[name.split(".")[0]].names}
    found = [(s.label, turn.text[s.start : s.end]) for turn in turns(name) for s in turn.slots]
    assert {label for label, _ in found} == set(values)
    assert all(text.lower() in values[label].lower().split("|") for label, text in found)


@pytest.mark.parametrize("name", LABELLED)
def test_every_labelled_file_has_every_act_and_turns_with_none_or_two(name):
    assert len({act for turn in turns(name) for act in turn.acts}) == 13
    assert {len(turn.acts) for turn in turns(name)} >= {0, 1, 2}


def test_some_turns_need_their_context():
    readings = defaultdict(set)
    for turn in turns("cinema.train"):
        readings[turn.speaker, turn.text].add(turn.acts)
    assert any(len(acts) > 1 for acts in readings.values())

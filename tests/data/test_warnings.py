import ast
import re
from pathlib import Path

import pytest

from dialsweep.api import open_space
from dialsweep.data.cautions import data_warnings
from dialsweep.data.label_slips import joined_acts
from dialsweep.data.prepared import Preparer
from dialsweep.messages.errors import InputError
from tests.support import read_lines, write_lines


def warnings(config):
    opened = open_space(config).default
    return "\n".join(data_warnings(opened, Preparer()(opened, opened.data)))


def add_file(config, key, name, content):
    path = Path(config["data"]["train"]).with_name(name)
    path.write_text(content)
    config["data"][key] = str(path)


def add_dialogue(config, key, *turns):
    dialogue = {"id": "odd", "turns": [{"speaker": "user"} | turn for turn in turns]}
    write_lines(config["data"][key], [dialogue, *read_lines(config["data"][key])])


def test_slots_that_cannot_be_used_are_shown_with_their_places(config):
    def turn(text, start, end):
        return {"text": text, "acts": [], "slots": [{"label": "n", "start": start, "end": end}]}

    long = "two " * 200 + "tickets"
    turns = (
        turn("two tickets", 0, 3),
        turn("two tickets", 1, 3),
        turn("two", 2, 9),
        turn(long, 0, 3),
    )
    add_dialogue(config, "train", *turns, turn(long, 800, 807))
    text = warnings(config | {"task": "slu"})
    place = "train.jsonl, line 1, turns[{}] (dialogue 'odd', turn {} of 5): {}"
    assert place.format(1, 2, "1-3 is 'wo' in 'two tickets'") in text
    assert place.format(2, 3, "2-9 is 'o' in 'two'") in text
    assert "turn 4 of 5" not in text
    assert "turn 5 of 5" not in text
    assert "turn 1 of 5" not in text.partition("cannot be used")[2].partition("\ndata")[0]


@pytest.mark.parametrize(
    ("key", "turn", "problem"),
    [
        ("train", {"text": "two"}, "count as unlabelled"),
        ("train", {"text": "two", "acts": ["infrom"]}, "nearly the same"),
        ("train", {"text": "two", "acts": ["in-form"]}, "nearly the same"),
        ("train", {"text": "two", "acts": ["inform+request"]}, "label_separator': '+'}`"),
        ("test", {"text": "two", "acts": ["brand-new"]}, "training never saw"),
    ],
)
def test_a_warning_gives_the_file_the_dialogue_and_the_turn(config, key, turn, problem):
    add_dialogue(config, key, turn)
    place = warnings(config).partition(problem)[2].splitlines()[1]
    assert f"{key}.jsonl, line 1, turns[0] (dialogue 'odd', turn 1 of 1): " in place


@pytest.mark.parametrize("separator", ["+", "#", "<div>", "&", "|"])
def test_labels_whose_parts_are_labels_look_joined(separator):
    joined = f"repair{separator}ask_price"
    assert joined_acts({"repair", "ask_price", joined}) == {separator: [joined]}


def test_the_advice_on_joined_labels_is_enough_for_a_config_of_single_labels(config):
    rows = "two,inform\nwhen,request\nboth,inform<div>request\n"
    add_file(config, "train", "train.csv", "text,intent\n" + rows)
    config["data"] = {"train": config["data"]["train"]}
    add_file(config, "dev", "dev.csv", "text,intent\nthree,inform\n")
    config["model"]["labels"] = "single"
    advice = ast.literal_eval(re.search("overrides=(.*)`", warnings(config))[1])
    assert advice == {"data.label_separator": "<div>", "model.labels": "multi"}
    assert "several joined" not in warnings(open_space(config, advice).tree)


def test_labels_with_parts_of_their_own_do_not_look_joined():
    assert not joined_acts({"request+景点+门票+", "general+thank+none+none", "request", "c++"})
    assert not joined_acts({"sys-offer", "offer", "faq/price", "faq", "card_lost", "card"})


def test_a_table_from_suggest_may_bring_labels_and_is_never_scored(config):
    add_dialogue(config, "dev", {"text": "the late show", "acts": ["new"]})
    rows = "a,2,user,when,,,\na,3,user,two tickets,?,inform,new\n"
    add_file(config, "target", "ask.csv", "dialogue_id,turn,speaker,text,ask,guess,acts\n" + rows)
    assert "never saw 'new'" not in warnings(config)
    config["data"]["dev"] = config["data"].pop("target")
    with pytest.raises(InputError, match="was written by `suggest`"):
        warnings(config)


def test_texts_under_two_intents_are_counted_and_placed_wherever_the_split_puts_them(config):
    rows = [f"parcel {n},track" for n in range(40)] + [f"Parcel {n},cancel" for n in range(30)]
    add_file(config, "train", "train.csv", "\n".join(["text,intent", *rows, "parcel 39,track"]))
    config["data"] = {"train": config["data"]["train"]}
    place = warnings(config).partition("30 texts stand under different intents")[2].splitlines()[1]
    assert re.search(r"\['track'\] at .*line 2 .*, but \['cancel'\] at .*line 42 ", place)


def test_the_same_words_after_other_turns_are_no_conflict(config):
    for question, act in [("shall i book it", "affirm"), ("anything else", "request")]:
        add_dialogue(config, "train", {"text": question}, {"text": "yes", "acts": [act]})
    assert "under different" not in warnings(config)


def test_labels_of_a_speaker_that_training_lacks_are_not_dropped_in_silence(config):
    add_file(config, "train", "train.csv", "text,intent\ntwo tickets,inform\n")
    assert "not scored, because training has no labelled turn of the system" in warnings(config)


def test_the_unknown_speakers_of_all_sets_are_named_together(config):
    add_dialogue(config, "train", {"speaker": "Ana", "text": "hi"})
    add_dialogue(config, "test", {"speaker": "Bo", "text": "hi"})
    with pytest.raises(InputError, match="unknown speakers 'Ana', 'Bo'"):
        warnings(config)

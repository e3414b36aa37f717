import pytest

import dialsweep
from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.data.label_names import Spellings
from tests.support import read_lines, with_spans, write_lines


@pytest.mark.parametrize(
    ("stored", "written", "scored"),
    [
        (["getrefund"], "GetRefund", ("getrefund",)),
        (["GetRefund"], "GETREFUND", ("GetRefund",)),
        (["ask_c"], "ask_C++", ("ask_c",)),
        (["ask_c", "ask_c++"], "ask_C++", ("ask_c++",)),
        (["_help", "disney"], "Disney+_help", ("_help", "disney")),
        (["disney"], "Disney+_help", ("Disney+_help",)),
        (["cancel"], "Order > Cancel", ("cancel",)),
        (["order > cancel"], "plan > cancel", ("plan > cancel",)),
    ],
)
def test_a_label_is_scored_as_the_one_that_the_model_stores(stored, written, scored):
    dialogue = Spellings(stored, []).respell(Dialogue("", (Turn("user", "hi", (written,)),)))
    assert dialogue.turns[0].acts == scored


def test_a_model_scores_the_same_against_labels_in_any_letter_case(config, tmp_path):
    dialsweep.train(with_spans(config, "slu"), tmp_path)
    model, dialogues = dialsweep.load(tmp_path), read_lines(config["data"]["train"])
    for turn in (turn for each in dialogues for turn in each["turns"]):
        turn["acts"] = [act.upper() for act in turn["acts"]]
        turn["slots"] = [slot | {"label": "Last"} for slot in turn["slots"]]
    scores = model.evaluate(write_lines(tmp_path / "capitals.jsonl", dialogues))
    assert scores == model.evaluate(config["data"]["train"])
    assert scores["intent_f1"] > 0

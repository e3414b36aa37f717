import json
from pathlib import Path

import pandas as pd
import pytest

from dialsweep.core.dialogue import Dialogue, TableRow, Turn
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.messages.errors import InputError
from dialsweep.readers import ReadOptions, parse_dialogue, read_dialogues, store_frames


def test_a_tables_rows_are_kept_with_their_order_and_all_their_cells(read):
    header = ("row_id", "dialogue_id", "speaker", "text", "acts", "channel")
    body = "007,b,Customer,x,ask,web\n008,a,user,y,\n009,b,agent,z,,app"
    first, second = read("d.csv", f"{','.join(header)}\n{body}", labels=False)
    assert [turn.given.row.number for turn in (*first.turns, *second.turns)] == [1, 3, 2]
    assert second.turns[0].given.row == TableRow(2, header, ("008", "a", "user", "y", "", ""))
    extra = {"speaker_name": "Customer", "row_id": "007", "channel": "web"}
    assert first.turns[0].given.extra == extra


def test_unknown_keys_are_kept_and_change_no_fingerprint():
    turn = {"role": "assistant", "content": "hi", "at": float("nan"), "meta": {"a": [1]}}
    log = {"id": "d", "messages": [turn], "channel": "web"}
    dialogue = parse_dialogue(log, ReadOptions(), "here", keep_given=True)
    assert dialogue.given.extra == {"channel": "web"}
    extra = {"speaker_name": "assistant", "at": None, "meta": {"a": [1]}}
    assert dialogue.turns[0].given.extra == extra
    plain = Dialogue("d", (Turn("system", "hi"),))
    assert dialogue == plain
    assert DialogueSet([dialogue]).fingerprint == DialogueSet([plain]).fingerprint
    assert (
        next(iter(DialogueSet([dialogue]))).place(0)
        == "here, messages[0] (dialogue 'd', turn 1 of 1)"
    )


@pytest.mark.parametrize("given", ["hi", {"text": "hi"}, [{"role": "user", "content": "hi"}]])
def test_one_utterance_is_a_dialogue(given):
    dialogue = parse_dialogue(given, ReadOptions(), "here", labels=False)
    assert dialogue == Dialogue("here", (Turn("user", "hi"),))


def test_a_data_frame_may_have_an_index_gaps_and_mixed_types():
    columns = {
        "text": ["hi", 7, "bye"],
        "label": [1, None, 2],
        "sent": pd.to_datetime(["2024-05-31", None, "2024-06-01"]),
    }
    frame = pd.DataFrame(columns, pd.Index(["a", "a", "b"], name="dialogue_id"))
    expected = [
        Dialogue("a", (Turn("user", "hi", ("1",)), Turn("user", "7"))),
        Dialogue("b", (Turn("user", "bye", ("2",)),)),
    ]
    dialogues = list(read_dialogues(frame, ReadOptions(), keep_given=True))
    assert dialogues == list(read_dialogues(store_frames(frame), ReadOptions())) == expected
    sent = [turn.given.extra["sent"] for turn in dialogues[0].turns]
    assert json.dumps(sent) == '["2024-05-31 00:00:00", null]'
    with pytest.raises(InputError, match="DataFrame, row 1: no column 'text'"):
        list(read_dialogues(frame.drop(columns="text"), ReadOptions()))


def test_a_config_names_a_dataset_by_its_content():
    import datasets

    def dataset(*texts):
        features = {
            "text": datasets.Value("string"),
            "label": datasets.ClassLabel(names=["a", "b"]),
        }
        columns = {"text": texts, "label": [1] * len(texts)}
        return datasets.Dataset.from_dict(columns, datasets.Features(features))

    stored = store_frames({"train": [dataset("hi"), Path("more.csv")], "dev": dataset("hi")})
    assert stored == {"train": [stored["dev"], "more.csv"], "dev": stored["dev"]}
    assert store_frames(dataset("bye")) != stored["dev"]
    [dialogue] = read_dialogues(stored["dev"], ReadOptions())
    assert dialogue.turns == (Turn("user", "hi", ("b",)),)

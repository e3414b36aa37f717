import json

import pytest

from dialsweep.core.dialogue import Dialogue, Slot, Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers.reading import SAMPLE_ROWS
from tests.readers.test_tables import saved, workbook

ROWS = "hi,greet\nbye,leave\n"
UTTERANCES = [(Turn("user", "hi", ("greet",)),), (Turn("user", "bye", ("leave",)),)]


def turns(dialogues):
    return [each.turns for each in dialogues]


@pytest.mark.parametrize(
    "header",
    ["text,intent", "Utterance,Label", "sentence,category", "Export, May\n\nquery,acts"],
)
def test_each_row_of_a_table_without_ids_is_a_dialogue_of_the_user(read, notes, header):
    dialogues = read("d.csv", f"{header}\n{ROWS}")
    assert turns(dialogues) == UTTERANCES
    assert [each.id for each in dialogues] == ["d:1", "d:2"]
    assert not notes.warnings


def test_the_notes_say_which_columns_were_taken(read, notes):
    read("d.csv", f"utterance,category\n{ROWS}")
    assert "Took 'utterance' as the text, 'category' as the labels." in notes.found[0]
    assert "each row is a dialogue" in notes.found[0]


def test_single_utterances_keep_their_own_ids(read):
    lines = '{"id": 7, "text": "hi", "label": "greet"}\n{"text": "bye", "label": "leave"}'
    assert [each.id for each in read("d.jsonl", lines)] == ["7", "d:2"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,label,category\nhi,a,b", {}, "each of 'label', 'category' could be the labels"),
        ("question,sentence,label\na,b,c", {}, "each of 'question', 'sentence' could be the text"),
        ("Tweet,Topic\nhi,a\nquestion,b", {}, "line 1: no column 'text' among 'Tweet', 'Topic'"),
        ("text,topic\nhi,a", {}, "no column 'acts' among 'text', 'topic'"),
        ("text,label,fine\nhi,a,b", {"acts": "fien"}, "no column 'fien'"),
        ("text,label,ticket\nhi,a,b", {"dialogue_id": "tikcet"}, "no column 'tikcet'"),
        ("text,intent,intent_2\nhi,a,b", {}, "each of 'intent', 'intent_2' could be the labels"),
        ("chat_id,session_id,text,label\n1,2,a,b", {}, "'chat_id', 'session_id' could be"),
    ],
)
def test_a_column_in_doubt_is_not_guessed(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read("d.csv", content, columns=options)


def test_raw_text_needs_none_of_the_columns_that_the_config_names(read):
    columns = {"dialogue_id": "Ticket", "speaker": "From", "text": "Said", "acts": "Topic"}
    dialogues = read("d.csv", "row,utterance\n1,hi", labels=False, columns=columns)
    assert turns(dialogues) == [(Turn("user", "hi"),)]


def test_ids_speakers_and_order_are_found_by_name_or_by_value(read):
    content = "conversationId,turnNumber,kind,message,intent\n7,2,agent,b,\n7,1,Customer,a,x"
    assert read("d.csv", content) == [
        Dialogue("7", (Turn("user", "a", ("x",)), Turn("system", "b")))
    ]


@pytest.mark.parametrize("name", ["ticket", "Vorgang", "ref_no", "id"])
def test_an_unknown_id_column_is_refused_in_a_table_of_conversations(read, name):
    body = "".join(f"t{n},user,hi,greet\nt{n},agent,yes,\n" for n in range(4))
    content = f"{name},speaker,text,acts\n{body}"
    with pytest.raises(InputError, match=f"'data.columns.dialogue_id': '{name}'"):
        read("d.csv", content)
    assert len(read("d.csv", content, columns={"dialogue_id": name})) == 4
    assert len(read("d.csv", content, columns={"dialogue_id": False})) == 8


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("case,text,label\na,x,p\nb,y,p\na,z,q", "dialogue_id': 'case'"),
        ("speaker,text,label\nuser,x,p\nagent,y,q", "lose its context"),
        ("chat_id,von,text,label\n1,Kunde,x,p\n1,Berater,y,q", "columns.speaker': 'von'"),
        ("text,slots,topic\na b,O B-x,p", "only slots are read"),
        ("text,label\nto [Oslo](city),p", "inline_slots': True"),
        ("text,label\n#NAME?,p", "took it for a formula"),
    ],
)
def test_what_may_be_lost_gets_a_warning_with_its_place(read, notes, content, message):
    read("d.csv", content)
    [warning] = notes.warnings
    assert "d.csv, line" in warning
    assert message in warning


@pytest.mark.parametrize("name", ["slots", "entities", "Tags"])
@pytest.mark.parametrize("start", ["dialogue_id,speaker,text,acts", "chat_id,role,query,intent"])
def test_slots_are_read_however_the_other_columns_are_named(read, notes, start, name):
    content = f"{start},{name}\n1,user,to Oslo,book,O B-city"
    assert turns(read("d.csv", content)) == [
        (Turn("user", "to Oslo", ("book",), (Slot("city", 3, 7),)),)
    ]
    assert not notes.warnings


def test_a_column_that_is_named_like_slots_and_holds_none_can_be_left_unread(read):
    content = "dialogue_id,speaker,text,acts,entities\n1,user,fly to Oslo,book,Oslo"
    with pytest.raises(InputError, match=r"line 2: .*columns\.slots': False"):
        read("d.csv", content)
    assert turns(read("d.csv", content, columns={"slots": False})) == [
        (Turn("user", "fly to Oslo", ("book",)),)
    ]


def test_keys_of_labels_are_read_where_they_first_appear_after_the_sample(read):
    late = {"text": "to Oslo", "label": "book", "entities": [[3, 7, "city"]]}
    rows = [*[{"text": "hi", "intent": "greet"}] * SAMPLE_ROWS, late]
    last = read("d.jsonl", "\n".join(map(json.dumps, rows)))[-1]
    assert last.turns == (Turn("user", "to Oslo", ("book",), (Slot("city", 3, 7),)),)


def test_a_turn_number_orders_a_table_that_names_its_other_columns(read):
    content = "dialogue_id,turn_id,speaker,text,acts\n1,2,user,b,x\n1,1,user,a,x"
    assert [turn.text for turn in read("d.csv", content)[0].turns] == ["a", "b"]


def test_metadata_is_not_taken_for_a_dialogue_id(read, notes):
    rows = (f"{n},{'web' if n < 5 else 'app'},{n % 3},Ana,text {n},l{n % 3}\n" for n in range(9))
    assert len(read("d.csv", "row_id,channel,label_id,author,text,label\n" + "".join(rows))) == 9
    assert not notes.warnings


@pytest.mark.parametrize("name", ["d.txt", "d.log", "d"])
def test_plain_lines_are_unlabelled_utterances(read, name):
    lines = ["hi, it is me", '"Up" please', "question", "[sic] #1; ok"]
    content = "\ufeff" + "\r\n\r\n".join(lines)
    assert turns(read(name, content, labels=False)) == [(Turn("user", each),) for each in lines]
    with pytest.raises(InputError, match="plain lines of text, which have no labels"):
        read(name, content)


def test_a_transcript_is_not_read_as_plain_lines(read):
    with pytest.raises(InputError, match=r"d\.txt is a transcript"):
        read("d.txt", "Customer: hi\nAgent: hello there", labels=False)
    assert len(read("d.txt", "Agent: I need one\nhello", labels=False)) == 2


def test_a_table_of_one_column_needs_no_quotes(read):
    dialogues = read("d.csv", 'text\nhi, you\n"a, b"\nbye', labels=False)
    assert [each.turns[0].text for each in dialogues] == ["hi, you", "a, b", "bye"]


def test_every_unknown_speaker_is_named_at_once_and_one_setting_covers_them(read):
    rows = [("1", "Ana", 1), ("1", "Bo", 1), ("1", "agent", 2), ("2", "Cy", 1)]
    table = "dialogue_id,speaker,text,acts,turn\n" + "".join(
        f"{d},{s},x,a,{n}\n" for d, s, n in rows
    )
    logs = "".join(json.dumps({"turns": [{"speaker": s, "text": "x"}]}) + "\n" for _, s, _ in rows)
    for name, content in [("d.csv", table), ("d.jsonl", logs)]:
        with pytest.raises(InputError, match=r"(?s)speakers 'Ana', 'Bo', 'Cy'.*others': 'user'"):
            read(name, content)
        said = [t for each in read(name, content, speakers={"others": "user"}) for t in each.turns]
        assert [turn.speaker for turn in said] == ["user", "user", "system", "user"]
        assert [turn.given.extra["speaker_name"] for turn in said] == ["Ana", "Bo", "agent", "Cy"]


@pytest.mark.parametrize("separator", ["+", "#", "<div>", ",", " AND "])
def test_labels_are_split_by_the_chosen_separator(read, separator):
    joined = f"Repair{separator}price"
    files = {
        "d.csv": f'text,intent\nhi,"{joined}"',
        "d.jsonl": json.dumps({"turns": [{"speaker": "user", "text": "hi", "acts": [joined]}]}),
    }
    for name, content in files.items():
        [dialogue] = read(name, content, label_separator=separator)
        assert dialogue.turns[0].acts == ("Repair", "price")


SUGGESTED = [
    ["dialogue_id", "turn", "speaker", "text", "ask", "guess", "acts"],
    ["d2", 5, "user", "'=two", "?", "inform", "-"],
    ["d1", 4, "user", "later", "?", "greet", ""],
    ["d1", 3, "user", "'007", "?", "greet", "new | inform"],
    ["d1", 2, "system", "which?", "", "", ""],
]


@pytest.mark.parametrize("columns", [{}, {"acts": "guess", "turn": "Sent", "dialogue_id": False}])
def test_a_half_filled_and_sorted_table_from_suggest_gives_only_the_filled_labels(read, columns):
    first = (
        Turn("system", "which?"),
        Turn("user", "007", ("inform", "new")),
        Turn("user", "later"),
    )
    expected = [Dialogue("d2", (Turn("user", "=two", ()),)), Dialogue("d1", first)]
    semicolons = "\ufeff" + "\r\n".join(";".join(map(str, row)) for row in SUGGESTED)
    assert read("ask.csv", semicolons, columns=columns) == expected
    assert read("ask.xlsx", saved(workbook(ask=SUGGESTED)), columns=columns) == expected


def test_a_guess_does_not_stand_in_for_a_deleted_acts_column(read):
    with pytest.raises(InputError, match="no column 'acts'"):
        read("ask.csv", "\n".join(",".join(map(str, row[:-1])) for row in SUGGESTED))

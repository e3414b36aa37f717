import json

import pytest

from dialsweep.core.dialogue import Dialogue, Predicate, Slot, Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers import ReadOptions, parse_dialogue, read_dialogues, write_dialogues
from dialsweep.readers.reading import MAX_TURNS
from dialsweep.readers.streams import MAX_LINE_CHARACTERS

HI = {"speaker": "user", "text": "hi"}
LINE = json.dumps({"turns": [HI]}) + "\n"


def turn(labels=True, **fields):
    return parse_dialogue({"turns": [HI | fields]}, ReadOptions(), "here", labels=labels).turns[0]


def chat(*messages):
    listed = [m if isinstance(m, dict) else {"role": m[0], "content": m[1]} for m in messages]
    dialogue = parse_dialogue({"messages": listed}, ReadOptions(), "here")
    return [(each.speaker, each.text) for each in dialogue.turns]


@pytest.mark.parametrize(
    ("given", "acts"),
    [
        (None, None),
        ("", None),
        ([], ()),
        ("-", ()),
        (["request", "GetRefund ", "GetRefund"], ("GetRefund", "request")),
        ("request | inform", ("inform", "request")),
        ([3], ("3",)),
    ],
)
def test_acts_are_tidied_and_unlabelled_is_not_empty(given, acts):
    assert turn(acts=given).acts == acts


def test_unusable_spans_are_kept():
    spans = [(0, 2), (1, 2), (5, 99), (-1, -1)]
    slots = [{"label": " Day ", "start": start, "end": end} for start, end in spans]
    assert turn(slots=slots).slots == tuple(Slot("Day", *span) for span in spans)


def test_without_labels_none_is_looked_at_but_predicates_stay():
    predicates = [{"start": 0, "end": 2, "arguments": "broken"}]
    parsed = turn(labels=False, acts={}, slots=7, act="x", predicates=predicates)
    assert parsed == Turn("user", "hi", predicates=(Predicate(0, 2),))


@pytest.mark.parametrize("key", ["probabilities", "time", "facts", "actor", "predictions"])
def test_unrelated_keys_are_ignored(key):
    assert turn(**{key: {"inform": 0.9}}) == Turn("user", "hi")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"act": ["a"]}, r"turns\[0\]: unknown key 'act'. Did you mean 'acts'"),
        ({"Acts": ["a"]}, "Did you mean 'acts'"),
        ({"slot": []}, "Did you mean 'slots'"),
        ({"predicates": [{"start": 0, "end": 1, "argument": []}]}, "Did you mean 'arguments'"),
        ({"text": None}, "'text' is null"),
        ({"text": 7}, "the text is 7"),
        ({"text": "a\ud83d"}, r"'\\ud83d' at character 1, a lone surrogate"),
        ({"acts": [{"name": "a"}]}, "a label is {'name': 'a'}"),
        ({"speaker": "Bot"}, "system': .'system', 'agent', 'assistant', 'Bot'"),
        ({"slots": {"day": "today"}}, "Write it as a list"),
        ({"slots": [{"label": "a", "start": 0}]}, r"slots\[0\]: no 'end'"),
        ({"slots": [{"label": "a", "start": 0.5, "end": 1}]}, "start is 0.5"),
        ({"slots": [{"label": "a", "start": 0, "end": 2**40}]}, "end is 1099511627776"),
    ],
)
def test_a_bad_turn_is_explained(fields, message):
    with pytest.raises(InputError, match=message):
        turn(**fields)


def test_instructions_and_tool_traffic_are_not_turns():
    assert chat(
        ("system", "Be brief."),
        ("developer", "Be kind."),
        ("user", [{"type": "text", "text": "a"}, {"type": "image_url"}, "b"]),
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        ("tool", "{}"),
        ("assistant", [{"type": "tool_use"}]),
        ("user", [{"type": "tool_result", "content": "{}"}]),
        ("system", "Wrap up."),
        ("Assistant", "c"),
    ) == [("user", "a\nb"), ("system", "c")]


def test_system_is_a_speaker_only_where_it_answers_the_user():
    assert chat(("system", "Be brief."), ("user", "a")) == [("user", "a")]
    answered = [("system", "Hello"), ("user", "a"), ("system", "b")]
    assert chat(*answered) == answered


def test_a_log_without_turns_is_counted_and_left_out(read, notes):
    empty = json.dumps({"messages": [{"role": "system", "content": "Be brief."}]})
    assert [each.id for each in read("logs.jsonl", f"{LINE}{empty}\n\n{LINE}")] == [
        "logs:1",
        "logs:4",
    ]
    assert "line 2: the dialogue has no turns, and is left out" in notes.warnings[0]
    with pytest.raises(InputError, match="here: the dialogue has no turns"):
        chat(("system", "Be brief."))


def test_columns_name_the_keys_of_turns_too(read):
    line = json.dumps({"id": 7, "turns": [{"who": "user", "text": "hi", "intent": "Greet"}]})
    dialogues = read("d.jsonl", line, columns={"speaker": "who", "acts": "intent"})
    assert dialogues == [Dialogue("7", (Turn("user", "hi", ("Greet",)),))]


@pytest.mark.parametrize("name", ["d.jsonl", "d.json", "d.txt", "d"])
def test_json_lines_may_have_marks_crlf_and_blank_lines(read, name):
    content = f"\ufeff\n{LINE}\n\ufeff{LINE}".replace("\n", "\r\n")
    assert [each.turns for each in read(name, content)] == [(Turn("user", "hi"),)] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINE + LINE[:-3], "line 2, column 45: not valid JSON"),
        (LINE.encode() * 900 + b'{"id": "caf\xe9"}', "line 901: byte 0xe9 is not UTF-8"),
        (LINE.encode("utf-16"), "line 1: byte 0xff is not UTF-8"),
        (json.dumps({"turns": [HI]}, indent=1), r"needs the ending \.json"),
        ("[1]", r"the line is \[1\]"),
        (json.dumps({"turn": [HI]}), "no 'turns' or 'messages'"),
        ('{"turns": "hi"}', "turns is 'hi'"),
        ('{"turns": [], "turns": []}', "'turns' stands twice"),
        ("[" * 100_000, "not valid JSON"),
        (json.dumps({"turns": [HI] * (MAX_TURNS + 1)}), "10,001 turns"),
        ("\n \n", "holds no dialogues"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_bad_file_is_explained(read, content, message):
    with pytest.raises(InputError, match=rf"d\.jsonl.*{message}"):
        read("d.jsonl", content)


def test_a_line_past_the_limit_is_refused(read):
    with pytest.raises(InputError, match="line 2: longer than the limit"):
        read("d.jsonl", LINE + "x" * (MAX_LINE_CHARACTERS + 1))


def test_lines_are_streamed(tmp_path):
    (tmp_path / "d.jsonl").write_text(LINE + "broken")
    assert next(read_dialogues(str(tmp_path / "d.jsonl"), ReadOptions())).id == "d:1"


def test_written_text_is_not_escaped(tmp_path):
    write_dialogues(tmp_path / "d.jsonl", [Dialogue("a", (Turn("user", "你好"),))])
    assert "你好" in (tmp_path / "d.jsonl").read_text(encoding="utf-8")

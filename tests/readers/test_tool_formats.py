import json

import pytest

from dialsweep.core.dialogue import Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers import ReadOptions, read_dialogues
from dialsweep.readers.conll import MAX_WORDS
from dialsweep.readers.rasa import MAX_YAML_CHARACTERS


def summary(dialogues):
    """Each turn's text, its acts, and the label and the value of each slot."""
    return [
        (t.text, t.acts, [(slot.label, t.text[slot.start : slot.end]) for slot in t.slots])
        for each in dialogues
        for t in each.turns
    ]


OSLO = [("to Oslo", (), [("city", "Oslo")])]
BOOK_OSLO = [("to Oslo", ("book",), [("city", "Oslo")])]

RASA = """\
version: "3.1"
nlu:
- intent: book+ask_price
  examples: |
    - from [NY]{"entity": "city", "role": "from", "value": "New York"} to [LA](city:Los Angeles)

    # a comment
    - [two][{"entity": "count"}, {"entity": "seats", "group": "1"}] [sic], see [it](https://a.b)
- synonym: New York
  examples: |
    - NY
- regex: zip
  examples: |
    - \\d{5}
- intent: no
  examples:
  - text: |
      007
    metadata: {mood: calm}
- intent: book
- intent: ask_price
  examples:
responses: {utter_hi: [{text: hi}]}
"""


def test_rasa_examples_keep_roles_and_split_multi_intents(read):
    acts = ("ask_price", "book")
    dialogues = read("nlu.yml", RASA)
    assert summary(dialogues) == [
        ("from NY to LA", acts, [("city.from", "NY"), ("city", "LA")]),
        ("two [sic], see [it](https://a.b)", acts, [("count", "two"), ("seats", "two")]),
        ("007", ("no",), []),
    ]
    assert [each.given.place.rpartition(" ")[2] for each in dialogues] == ["5", "8", "17"]
    assert summary(read("nlu.yml", RASA, labels=False))[0] == ("from NY to LA", None, [])


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("d.conll", "-DOCSTART- -X- O O\n\nto TO B-PP O\nOslo NNP B-NP B-city\n", OSLO),
        ("d.bio", "O\tto\nB-city\tOslo\n", OSLO),
        ("d.tsv", "to\tO\nOslo\tS-city\n", OSLO),
        (
            "d.conll",
            "to -X- _ O\nOslo -X- _ B-big city\n",
            [("to Oslo", (), [("big city", "Oslo")])],
        ),
        (
            "d.conll",
            "# intent: book\n# slots: 3:7:city\n1\tto\tbook\tO\n2\tOslo\tbook\tB-city",
            BOOK_OSLO,
        ),
        ("d.conll", "# text = Oslo!\nOslo city\n! O", [("Oslo!", (), [("city", "Oslo")])]),
        ("d.txt", "去 O\n北 B-city\n京 I-city\n", [("去北京", (), [("city", "北京")])]),
        ("d.csv", "text,slots\nto Oslo,\"['O', 'city']\"", OSLO),
        ("d.csv", "text,slots\nto Oslo,to [Oslo](city)", OSLO),
        ("d.csv", "text,labels\nto Oslo,O B-city", OSLO),
        ("d.jsonl", '{"text": "to Oslo", "intent": "book", "slots": {"city": "Oslo"}}', BOOK_OSLO),
        (
            "d.jsonl",
            '{"id": 1, "text": "to Oslo", "label": [[3, 7, "city"]], "Comments": []}',
            OSLO,
        ),
        ("d.jsonl", '{"id": 1, "data": "to Oslo", "label": [[3, 7, "city"]]}', OSLO),
        (
            "d.jsonl",
            '{"text": "a\\r\\nOslo", "label": [[3, 7, "city"]]}',
            [("a\nOslo", *OSLO[0][1:])],
        ),
    ],
)
def test_slots_are_read_where_people_keep_them(read, name, content, expected):
    assert summary(read(name, content)) == expected


def test_rasas_json_is_read(read):
    entity = {"start": 3, "end": 7, "entity": "city", "value": "Christiania"}
    examples = [{"text": "to Oslo", "intent": "book", "entities": [entity]}]
    document = {"rasa_nlu_data": {"common_examples": examples, "entity_synonyms": [{}]}}
    assert summary(read("d.json", json.dumps(document))) == BOOK_OSLO


@pytest.mark.parametrize("span", [(9, 13), (7, 11)], ids=["utf-16 units", "characters"])
def test_offsets_after_emoji_are_counted_as_the_tool_counted_them(read, span):
    entity = {"id": 1, "label": "city", "start_offset": span[0], "end_offset": span[1]}
    line = json.dumps({"text": "😀😀  to Oslo please", "entities": [entity], "relations": []})
    assert summary(read("d.jsonl", line))[0][2] == [("city", "Oslo")]


def test_the_quoted_text_corrects_offsets_that_counted_two_for_a_line_break(read):
    spans = '[{""start"": 6, ""end"": 10, ""text"": ""Oslo"", ""labels"": [""city""]}]'
    [(_, _, slots)] = summary(read("d.csv", f'text,label\r\n"to\r\n\r\nOslo now","{spans}"'))
    assert slots == [("city", "Oslo")]


def test_a_text_that_nobody_labelled_in_doccano_is_unlabelled(read):
    lines = (json.dumps({"text": "a", "label": each, "Comments": []}) for each in (["x"], []))
    assert [acts for _, acts, _ in summary(read("d.jsonl", "\n".join(lines)))] == [("x",), None]


def choice(label, control="intent", **more):
    return {"result": [{"from_name": control, "value": {"choices": [label]}}], **more}


def test_label_studio_gives_the_ground_truth_and_never_a_prediction(read):
    rejected = choice("b", last_action="rejected")
    tasks = [
        {"annotations": [choice("a", ground_truth=True), choice("b")]},
        {"annotations": [choice("a"), choice("b", was_cancelled=True), rejected]},
        {"annotations": [], "predictions": [choice("b")]},
        {"annotations": [{"result": []}]},
        {"annotations": [choice("b"), choice("a")]},
    ]
    content = json.dumps([{"id": n, "data": {"mail": "hi"}} | t for n, t in enumerate(tasks)])
    dialogues = read("d.json", content)
    assert [acts for _, acts, _ in summary(dialogues)] == [("a",), ("a",), None, (), ("a",)]
    assert [each.id for each in dialogues] == list("01234")


def test_one_of_label_studios_controls_must_be_chosen(read):
    result = choice("book")["result"] + choice("angry", "mood")["result"]
    content = json.dumps([{"data": {"text": "hi"}, "annotations": [{"result": result}]}])
    with pytest.raises(InputError, match="each of 'intent', 'mood' could be the labels"):
        read("d.json", content)
    assert summary(read("d.json", content, columns={"acts": "mood"})) == [("hi", ("angry",), [])]


SAID = [("Customer", "Fly me to Oslo."), ("Agent", "From where?"), ("Customer", "Rome")]


def paragraphs_task(marks, keys=("author", "text"), quoted=True):
    def region(at, part, label, control="labels"):
        start = SAID[at][1].index(part)
        value = {"start": str(at), "end": str(at), "paragraphlabels": [label]}
        value |= {"startOffset": start, "endOffset": start + len(part)}
        return {"from_name": control, "value": value | ({"text": part} if quoted else {})}

    said = [dict(zip(keys, each, strict=True)) for each in SAID]
    return {"data": {"chat": said}, "annotations": [{"result": [region(*m) for m in marks]}]}


@pytest.mark.parametrize("quoted", [True, False])
@pytest.mark.parametrize("keys", [("author", "text"), ("role", "content"), ("name", "line")])
def test_label_studios_paragraphs_are_a_dialogue(read, keys, quoted):
    marks = [(0, "Fly me to Oslo", "book"), (0, "Oslo", "city")]
    marks += [(2, "Rome", "city"), (2, "Rome", "inform")]
    [dialogue] = read("d.json", json.dumps([paragraphs_task(marks, keys, quoted)]))
    assert summary([dialogue]) == [
        ("Fly me to Oslo.", ("book",), [("city", "Oslo")]),
        ("From where?", None, []),
        ("Rome", ("inform",), [("city", "Rome")]),
    ]
    assert [turn.speaker for turn in dialogue.turns] == ["user", "system", "user"]


def test_one_short_selection_does_not_make_an_intent_a_slot(read):
    parts = ["Fly me to Oslo."] * 5 + ["me to Oslo."]
    tasks = [paragraphs_task([(0, part, "book")]) for part in parts]
    assert summary(read("d.json", json.dumps(tasks)))[::3] == [(SAID[0][1], ("book",), [])] * 6


def test_each_of_several_controls_marks_intents_or_slots(read):
    marks = [(0, SAID[0][1], "book", "a"), (0, "Oslo", "to", "b"), (2, "Rome", "from", "b")]
    content = json.dumps([paragraphs_task(marks)])
    assert summary(read("d.json", content))[2] == ("Rome", (), [("from", "Rome")])
    assert summary(read("d.json", content, columns={"acts": "b"}))[2] == ("Rome", ("from",), [])


def test_a_selection_that_ends_where_the_next_paragraph_starts_leaves_that_unlabelled(read):
    task = paragraphs_task([(0, SAID[0][1], "book")])
    task["annotations"][0]["result"][0]["value"] |= {"end": "1", "endOffset": 0}
    assert [acts for _, acts, _ in summary(read("d.json", json.dumps([task])))][:2] == [
        ("book",),
        None,
    ]


def messages(role, text, *said):
    return [{role: name, text: content} for name, content in said]


def answer(*parts):
    return {"role": "assistant", "content": parts}


CHAT = messages("role", "content", ("system", "Be brief."), ("user", "a"), ("assistant", "b"))
SHAREGPT = [("system", "Be brief."), ("human", "a"), ("function_call", "{}"), ("observation", "1")]
GEMINI = [("user", [{"text": "a"}]), ("model", [{"functionCall": {}}]), ("model", [{"text": "b"}])]
GEMINI_ANSWER = {"role": "model", "parts": [{"text": "hm", "thought": True}, {"text": "b"}]}
KINDS = ["web_search_call", "custom_tool_call", "custom_tool_call_output", "mcp_list_tools"]
ITEMS = [{"type": kind, "id": "1"} for kind in [*KINDS, "reasoning", "computer_call_output"]]
REASONING = [
    answer({"type": "reasoning", "text": "hm"}),
    answer({"reasoningContent": {"reasoningText": {"text": "hm"}}}),
    answer({"executableCode": {"code": "1"}}),
    answer({"type": "text", "text": ""}, {"type": "tool_use"}),
    {"role": "assistant", "content": "", "reasoning_content": "hm"},
]
LOGS = {
    "sharegpt": {"conversations": messages("from", "value", *SHAREGPT, ("gpt", "b"))},
    "sharegpt as messages": {"messages": messages("from", "value", ("human", "a"), ("gpt", "b"))},
    "sharegpt in columns": {"conversations": {"from": ["human", "gpt"], "value": ["a", "b"]}},
    "lmsys": {"conversation_id": "c", "conversation": CHAT, "model": "m"},
    "gemini": {"contents": messages("role", "parts", *GEMINI)},
    "cohere": {"messages": messages("role", "content", ("User", "a"), ("Chatbot", "b"))},
    "trl": {"prompt": CHAT[:2], "completion": CHAT[2:]},
    "preferences": {"prompt": "a", "chosen": CHAT, "rejected": CHAT[:2]},
    "alpaca": {"instruction": "a", "input": "", "output": "b", "system": "Be brief."},
    "prompt and completion": {"prompt": "a", "completion": "b"},
    "xtuner": {"conversation": [{"system": "Be brief.", "input": "a", "output": "b"}]},
    "bare list": CHAT,
    "responses": {"input": [CHAT[1], *ITEMS, CHAT[2]]},
    "responses as a bare list": [CHAT[1], *ITEMS, {"type": "message", "id": "m", **CHAT[2]}],
    "gemini without a role": {"contents": [{"parts": [{"text": "a"}]}, GEMINI_ANSWER]},
    "refusal": {"messages": [CHAT[1], {"role": "assistant", "content": None, "refusal": "b"}]},
    "refusal as a part": {"messages": [CHAT[1], answer({"type": "refusal", "refusal": "b"})]},
    "reasoning": {"messages": [CHAT[1], *REASONING, CHAT[2]]},
}


@pytest.mark.parametrize("name", LOGS)
def test_a_fine_tuning_tools_log_gives_what_was_said(read, name):
    log = LOGS[name]
    files = {"d.jsonl": json.dumps(log), "d.json": json.dumps([log]), "e.json": json.dumps(log)}
    for file, content in files.items():
        [dialogue] = read(file, content, labels=False)
        assert dialogue.turns == (Turn("user", "a"), Turn("system", "b"))


def test_one_list_of_a_document_is_named_after_a_hash(read, tmp_path):
    with pytest.raises(InputError, match=r"several lists.*d\.json#train, .*d\.json#test"):
        read("d.json", json.dumps({"train": [["hi", "greet"]], "test": [["bye", "leave"]]}))
    dialogues = read_dialogues(f"{tmp_path}/d.json#test", ReadOptions())
    assert summary(dialogues) == [("bye", ("leave",), [])]


def test_the_files_of_a_seq_folder_must_be_equally_long(read, tmp_path):
    (tmp_path / "label").write_text("book\n")
    assert summary(read("seq.in", "to Oslo\n\n")) == [("to Oslo", ("book",), [])]
    with pytest.raises(InputError, match="line 2: only some of the folder's files"):
        read("seq.in", "to Oslo\nbye\n")


INTENT = "nlu:\n- intent: a\n  examples: "


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", "text,slots\nto Oslo!,O city O", "line 2: 'to Oslo!' has 2 words and 3 tags"),
        ("d.jsonl", '{"tokens": ["a"], "ner_tags": [0]}', "line 1: '0' is not the name of a tag"),
        ("d.jsonl", '{"tokens": ["a b"], "ner_tags": ["O", "O"]}', "1 words and 2 tags"),
        ("d.jsonl", '{"text": "a", "slots": {"x": {"span": [0, 1]}}}', "a slot's value is"),
        ("d.conll", "to O\nNew York B-city\n", "line 2: .* is not one word with its tag"),
        ("d.conll", "a O\n" * (MAX_WORDS + 1), "line 10001: .* limit of 10,000 words"),
        ("d.yml", INTENT + "|\n    - a\n    b", "line 5: 'b' does not start with"),
        ("d.yml", INTENT + '|\n    - [a]{"role": "b"}', "line 4: .* is not a whole slot"),
        ("d.yml", INTENT + "|\n    - a\n  intent: b", "line 5: the key 'intent' stands twice"),
        ("d.yml", INTENT + ">\n    - a\n    - b", "line 3: this is not Rasa's NLU format"),
        ("d.yml", "a: &a [1]\nnlu: *a", "line 2: write out the alias .a"),
        ("d.yml", "nlu: " + "[" * 60 + "]" * 60, "line 1: nested more than 50 deep"),
        ("d.yml", "nlu: " + "[" * 100_000, "line 1: .*nest"),
        ("d.yml", "version:\xa03\nnlu:", r"line 2: not valid YAML near 'version:\\xa03"),
        ("d.yml", "nlu:\n\t- a", "line 2: not valid YAML"),
        (
            "d.yml",
            lambda: ("#" * 99 + "\n") * (MAX_YAML_CHARACTERS // 100 + 1),
            "more than 16,000,000 characters",
        ),
        ("d.csv", "text,slots\na," + "[" * 100_000, "line 2: .* is not a slot"),
        ("d.json", json.dumps({"conversations": [CHAT[1]] * 10_001}), "10,001 turns"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "large",
)
def test_a_bad_file_or_one_past_a_limit_is_explained(read, name, content, message):
    with pytest.raises(InputError, match=rf"{name}.*({message})"):
        read(name, content if isinstance(content, str) else content())

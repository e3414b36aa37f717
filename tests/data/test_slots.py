"""Turns with one kind of label, values without offsets, and synonyms."""

import json

import pytest

import dialsweep
from dialsweep.batches.batch import make_batch
from dialsweep.config import trees
from dialsweep.data.sets import DataSettings, Sets
from dialsweep.readers import Notes, ReadOptions, read_dialogues
from dialsweep.serving import standalone
from dialsweep.training.evaluation import judge, outputs
from dialsweep.training.finetuning import build_model
from tests.support import prepared

RASA = """nlu:
- intent: book
  examples: |
    - a table for [two](people:2) [tonight](day)
    - a table for [four]{"entity": "people", "value": 4} [tomorrow](day)
    - [Friday](day) for [three](people)
- intent: thank
  examples: |
    - thanks a lot
    - thank you
"""
EXTRAS = """nlu:
- synonym: today
  examples: |
    - tonight
    - This  Evening
- lookup: day
  examples: |
    - Monday
"""
DEV = "text,intent,slots\nfor two,book,O B-people\nmany thanks,thank,\n"


def turn_line(**turn):
    return json.dumps({"turns": [{"speaker": "user", **turn}]}) + "\n"


def files(folder, **sets):
    """Writes each set's (name, content) pairs, and returns the `data` block."""
    for name, content in (pair for each in sets.values() for pair in each):
        (folder / name).write_text(content, "utf-8")
    return {key: [str(folder / name) for name, _ in each] for key, each in sets.items()}


def slu(encoder, data):
    return {"task": "slu", "data": data, "model": {"encoder": encoder, "labels": "single"}}


SLOT = [{"label": "day", "start": 3, "end": 9}]


@pytest.mark.parametrize(
    ("name", "content", "kinds"),
    [
        ("a.csv", "text,intent\non Monday,book\n", ["intent"]),
        ("a.csv", "text,intent,slots\non Monday,book,\n", ["intent"]),
        ("a.csv", "text,tags\non Monday,O B-day\nno way,O O\n", ["slot", "slot"]),
        ("a.csv", "text,intent,slots\non Monday,,O B-day\nhi,thank,\n", ["slot", "intent slot"]),
        ("a.jsonl", turn_line(text="on Monday", acts=["book"]), ["intent"]),
        (
            "a.jsonl",
            turn_line(text="on Monday", slots=SLOT) + turn_line(text="no", slots=[]),
            ["slot", "slot"],
        ),
        (
            "a.jsonl",
            turn_line(text="on Monday", acts=["book"], slots=SLOT) + turn_line(text="no", slots=[]),
            ["intent slot"],
        ),
    ],
)
def test_a_turn_teaches_and_scores_only_the_kinds_that_its_file_has(
    encoder, tmp_path, name, content, kinds
):
    target = [(name, content), ("both.csv", "text,intent,slots\nnow,book,B-day\n")]
    data = files(tmp_path, train=[("nlu.yml", RASA)], dev=[("dev.csv", DEV)], target=target)
    recipe, ready = prepared(slu(encoder, data))
    model, corpus = build_model(recipe, ready.inputs()), ready.inputs().target
    examples = model.examples(corpus, labeled=True)
    assert len(examples) == len(kinds) + 1
    for example, wanted in zip(examples[:, None], kinds, strict=False):
        batch = make_batch(corpus, example, model.framing)
        assert [h.name for h in model.heads if h.term(batch, batch.tokens).count] == wanted.split()
        [(_, logits)] = outputs(model, corpus, example)
        logits[1][:, 1] = 99  # every word is a slot
        [row] = judge(model, [(batch, logits)]).rows
        assert {each.head for each in row.candidates} == set(wanted.split())


def test_a_row_without_a_heads_labels_adds_nothing_to_its_loss(encoder, tmp_path):
    target = [("a.csv", "text,intent\nfor two,book\n"), ("b.csv", "text,tags\nat six,O B-day\n")]
    data = files(tmp_path, train=[("nlu.yml", RASA)], dev=[("dev.csv", DEV)], target=target)
    recipe, ready = prepared(slu(encoder, data), {"model.labels": "multi"})
    model, corpus = build_model(recipe, ready.inputs()), ready.inputs().target

    def loss(head, examples):
        batch = make_batch(corpus, examples, model.framing)
        term = head.term(batch, batch.tokens)
        return term.total(*model.encoder(term.views)).item(), term.count

    both = model.examples(corpus, labeled=True)
    for head, own in zip(model.heads, both[:, None], strict=True):
        assert loss(head, both) == pytest.approx(loss(head, own), rel=1e-4)
    assert [each for each in ready.sets.warnings if "a.csv has no slots" in each]


@pytest.mark.parametrize(
    ("text", "values", "spans"),
    [
        ("northolt or the north", {"area": "north"}, [(16, 21)]),
        ("the North", {"area": "north"}, [(4, 9)]),
        ("North or north", {"area": "north"}, [(9, 14)]),
        ("at northolt", {"area": "north"}, [(-1, -1)]),
        ("去北京吧", {"city": "北京"}, [(1, 3)]),
        ("2 or 2", {"size": [2, 2]}, [(0, 1), (5, 6)]),
        ("2 people at 2", {"size": "2"}, None),
        ("2 people at 2", {"size": "2", "hour": "2"}, None),
    ],
)
def test_a_value_without_offsets_is_found_as_whole_words(tmp_path, text, values, spans):
    (file := tmp_path / "a.jsonl").write_text(
        json.dumps({"text": text, "label": "a", "slots": values})
    )
    [dialogue] = read_dialogues(str(file), ReadOptions(), notes=(notes := Notes()))
    [turn] = dialogue.turns
    assert [(each.start, each.end) for each in turn.slots] == (spans or [])
    assert (turn.acts, turn.has_slot_labels) == (("a",), bool(spans))
    assert ["line 1: a slot's value stands more" in w for w in notes.warnings] == [True] * (
        not spans
    )


def test_synonyms_come_from_every_form_and_never_from_the_test_set(tmp_path):
    entity = {"entity": "Day", "start": 0, "end": 3, "value": "Monday"}
    rasa = {"common_examples": [{"text": "mon", "intent": "book", "entities": [entity]}]}
    rasa["entity_synonyms"] = [{"value": "Sunday", "synonyms": ["sun"]}]
    native = [
        turn_line(text="on Monday", acts=["book"], slots=[SLOT[0] | {"value": v}]) for v in "122"
    ]
    data = files(
        tmp_path,
        train=[("nlu.yml", RASA), ("more.yml", EXTRAS)],
        target=[("a.json", json.dumps({"rasa_nlu_data": rasa})), ("a.jsonl", "".join(native))],
        dev=[("dev.csv", DEV)],
        test=[("test.csv", "text,intent,slots\nsix,book,[six](people:6)\n")],
    )
    sets = Sets(DataSettings(**data))

    def value(label, text):
        slot = {"label": label, "start": 0, "end": len(text)}
        return standalone.slot_fields(slot, text, sets.synonyms)["value"]

    days = {"TONIGHT": "today", "this evening": "today", "Today": "today", "two": "two"}
    days |= {"mon": "Monday", "sun": "Sunday", "monday": "2"}
    assert {text: value("day", text) for text in days} == days
    assert [value("people", text) for text in ("Two", "four", "six")] == ["2", "4", "six"]
    lookup, disputed = sets.warnings
    assert "more.yml, line 6: a lookup table or a regex is left out" in lookup
    assert "'monday' is ['1', '2']" in disputed


def test_a_model_gives_values_in_torch_and_in_onnx(encoder, tmp_path):
    data = files(tmp_path, train=[("a.yml", RASA), ("b.yml", EXTRAS)], dev=[("dev.csv", DEV)])
    train = {"lr": 5e-3, "epochs": 60, "evaluations": 1}
    dialsweep.train(slu(encoder, data) | {"train": train}, tmp_path / "o")
    dialsweep.export(tmp_path / "o", tmp_path / "o", onnx=True)
    for model in (dialsweep.load(tmp_path / "o"), standalone.Model(tmp_path / "o" / "onnx")):
        slots = model.predict_text("A table for Two tonight")["slots"]
        assert [(s["text"], s["value"]) for s in slots] == [("Two", "2"), ("tonight", "today")]
    (tmp_path / "intents.csv").write_text("text,intent\na table for two tonight,book\n")
    scores = dialsweep.load(tmp_path / "o").evaluate(tmp_path / "intents.csv")
    assert (scores["f1"], list(scores["labels"])) == (1, ["intent:book"])


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("train.losses.dal.enabled", {"choice": [False, True]}, "train.losses.dal"),
        ("model.reject", True, "model.reject"),
    ],
)
def test_a_key_for_intents_is_refused_where_the_data_have_only_slots(
    tmp_path, encoder, key, value, named
):
    lines = "".join(turn_line(text=f"on Monday {n}", slots=SLOT) for n in range(20))
    space = slu(encoder, files(tmp_path, train=[("train.jsonl", lines)]))
    with pytest.raises(dialsweep.DialsweepError, match=f"{named} needs intents or acts"):
        dialsweep.check(trees.with_values(space, {key: value, "model.labels": "multi"}))

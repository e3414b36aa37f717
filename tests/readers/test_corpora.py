import json
import zipfile

import pytest

from dialsweep.core.dialogue import ABSENT, Argument, Dialogue, Predicate, Slot, Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers import ReadOptions, read_dialogues


def load(source, labels=True):
    return list(read_dialogues(source, ReadOptions(), labels=labels))


def turns_of(dialogues):
    return [turn for dialogue in dialogues for turn in dialogue.turns]


@pytest.fixture
def put(tmp_path, monkeypatch):
    """Writes a made-up corpus file where the real one would be."""
    monkeypatch.setenv("DIALSWEEP_DATA", str(tmp_path))

    def write(name, content, member=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        if member:
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr(member, text)
        else:
            path.write_text(text, encoding="utf-8")

    return write


@pytest.mark.parametrize(
    ("part", "counts"),
    [
        ("sim-M/train", (384, 3562, 3774)),
        ("sim-M/dev", (120, 1134, 1221)),
        ("sim-M/test", (264, 2464, 2628)),
        ("sim-R/train", (1116, 11234, 12110)),
        ("sim-R/dev", (349, 2629, 2834)),
        ("sim-R/test", (775, 6097, 6593)),
    ],
)
@pytest.mark.slow
def test_gsim_counts(corpora, part, counts):
    dialogues = load(f"gsim:{part}")
    turns = turns_of(dialogues)
    assert (len(dialogues), len(turns), sum(len(turn.acts) for turn in turns)) == counts


@pytest.mark.parametrize(
    ("domain", "counts"),
    [
        ("Flights", [857, 94, 87]),
        ("Media", [281, 46, 80]),
        ("Music", [394, 35, 25]),
        ("RideSharing", [119, 45, 34]),
    ],
)
@pytest.mark.slow
def test_sgd_counts(corpora, domain, counts):
    if (corpora / "sgd/train/dialogues_037.json").exists() and domain == "Flights":
        counts = [counts[0] + 128, *counts[1:]]
    assert [len(load(f"sgd:{domain}/{split}")) for split in ("train", "dev", "test")] == counts


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("nlupp:banking", (2071, 2071, 48, 88, 944)),
        ("nlupp:hotels/0-9/general", (503, 503, 25, 159, 514)),
        ("multidogo:software/dev", (236, 1847, 14, 0, 898)),
        ("banking77:test", (3080, 3080, 77, 0, 0)),
        ("clinc150:test", (5500, 5500, 150, 1000, 0)),
        ("clinc150:val/in_scope", (3000, 3000, 150, 0, 0)),
    ],
)
def test_dialogues_turns_intents_turns_without_one_and_slots_are_counted(corpora, name, counts):
    dialogues = load(name)
    turns = turns_of(dialogues)
    assert counts == (
        len({dialogue.id for dialogue in dialogues}),
        len(turns),
        len({act for turn in turns for act in turn.acts}),
        sum(turn.acts == () for turn in turns),
        sum(len(turn.slots) for turn in turns),
    )


@pytest.mark.slow
def test_crosswoz_counts(corpora):
    val, test = load("crosswoz:val"), load("crosswoz:test")
    assert (len(val), len(test), len(turns_of(val)), len(turns_of(test))) == (500, 500, 8458, 8476)
    slots = [slot for turn in turns_of(test) for slot in turn.slots]
    assert (len(slots), sum(slot.start == ABSENT for slot in slots)) == (10611, 484)


@pytest.mark.parametrize(
    ("part", "counts"),
    [
        ("duconv.dev", (300, 3300, 7758)),
        ("duconv.test", (300, 3436, 8181)),
        ("newsdialog.test", (300, 3621, 8591)),
        ("en_dog.test", (50, 477, 1054)),
    ],
)
@pytest.mark.slow
def test_csrl_counts(corpora, part, counts):
    dialogues = load(f"csrl:{part}")
    predicates = [each for turn in turns_of(dialogues) for each in turn.predicates]
    assert (len(dialogues), len(predicates), sum(len(p.arguments) for p in predicates)) == counts


@pytest.mark.slow
def test_kvret_counts(corpora):
    splits = ("train", "validation", "test")
    assert [len(load(f"convlab:kvret/{split}")) for split in splits] == [2424, 302, 304]


def test_gsim_maps_acts_and_turns_token_spans_into_characters(put):
    def said(text, *slots):
        return {"text": text, "tokens": text.split(), "slots": list(slots)}

    slot = {"slot": "movie", "start": 1, "exclusive_end": 3}
    first = {"user_utterance": said("hi big fish now", slot), "user_acts": [{"type": "GREETING"}]}
    second = {
        "system_utterance": said("six or ten"),
        "system_acts": [{"type": "SELECT"}, {"type": "OFFER"}],
        "user_utterance": said("bye"),
        "user_acts": [{"type": "GOOD_BYE"}],
    }
    put("gsim/sim-M/dev.json", [{"dialogue_id": "a", "turns": [first, second]}])
    assert turns_of(load("gsim:sim-m/dev")) == [
        Turn("user", "hi big fish now", ("inform", "user-hi"), (Slot("movie", 3, 11),)),
        Turn("system", "six or ten", ("sys-offer",)),
        Turn("user", "bye", ()),
    ]
    assert turns_of(load("gsim:sim-M/dev", labels=False))[0] == Turn("user", "hi big fish now")


def test_sgd_takes_the_single_service_dialogues_of_a_domain(put):
    frame = {
        "actions": [{"act": "INFORM_INTENT"}],
        "slots": [{"slot": "city", "start": 3, "exclusive_end": 7}],
    }
    turns = [{"speaker": "USER", "utterance": "To Oslo", "frames": [frame]}]
    services = {"a": ["Flights_1"], "b": ["Flights_1", "Hotels_1"], "c": ["Music_2"]}
    listed = [{"dialogue_id": k, "services": v, "turns": turns} for k, v in services.items()]
    put("sgd/dev/dialogues_004.json", listed)
    turn = Turn("user", "To Oslo", ("inform_intent",), (Slot("city", 3, 7),))
    assert load("sgd:Flights/dev") == [Dialogue("a", (turn,))]
    with pytest.raises(InputError, match="Did you mean 'Flights'"):
        load("sgd:Flight/dev")


def test_crosswoz_splits_acts_into_intents_and_slots(put):
    acts = [
        ["Inform", "景点", "名称", "故宫"],
        ["Recommend", "景点", "评分", "5分"],
        ["Inform", "酒店", "酒店设施-泳池", "是"],
        ["Request", "景点", "门票", ""],
    ]
    message = {"role": "usr", "content": "去故宫，故宫多少钱", "dialog_act": acts}
    put("crosswoz/val.json.zip", {"1": {"messages": [message]}}, "val.json")
    [turn] = turns_of(load("crosswoz:val"))
    assert turn.acts == ("Inform+酒店+酒店设施-泳池+是", "Request+景点+门票+")
    assert turn.slots == (
        Slot("Inform+景点+名称", 1, 3),
        Slot("Recommend+景点+评分", ABSENT, ABSENT),
    )


def test_convlab_leaves_a_speaker_without_any_act_unlabelled(put):
    values = [
        {"intent": "inform", "slot": "day", "start": 0, "end": 5},
        {"intent": "inform", "slot": "place"},
    ]
    turns = [
        {"speaker": "user", "utterance": "today", "dialogue_acts": {"non-categorical": values}},
        {"speaker": "system", "utterance": "rain", "dialogue_acts": {"binary": []}},
        {"speaker": "user", "utterance": "oh", "dialogue_acts": {"binary": []}},
    ]
    listed = [{"dialogue_id": "a", "data_split": "test", "turns": turns}]
    put("convlab/own/data.zip", listed, "data/dialogues.json")
    assert turns_of(load("convlab:own/test")) == [
        Turn("user", "today", ("inform",), (Slot("day", 0, 5),)),
        Turn("system", "rain"),
        Turn("user", "oh", ()),
    ]
    with pytest.raises(InputError, match="Valid names: convlab:own/test"):
        load("convlab:own/dev")


def test_csrl_merges_the_lines_of_a_dialogue(put):
    put(
        "csrl/duconv.dev.data",
        "1.0|||2|||agent human 看 Big  Fish|||1 0 0 0 0 0|||B-ARG0 O B-V B-ARG1 I-ARG1 I-ARG1\n"
        "1.0|||7|||agent human 看 Big  Fish agent 好|||2 1 1 1 1 1 0 0"
        "|||O O O B-ARG1 O O B-ARG0 O\n"
        "1.0|||2|||agent human 走|||1 0 0|||O O B-V\n",
    )
    first = Predicate(0, 1, (Argument("ARG0", speaker="system"), Argument("ARG1", 0, 1, 9)))
    second = Predicate(0, 1, (Argument("ARG1", 0, 1, 4), Argument("ARG0", speaker="system")))
    merged, other = load("csrl:duconv.dev")
    assert merged.turns == (
        Turn("user", "看Big Fish", predicates=(first,)),
        Turn("system", "好", predicates=(second,)),
    )
    assert other == Dialogue("1.0#2", (Turn("user", "走", predicates=(Predicate(0, 1, ()),)),))
    assert turns_of(load("csrl:duconv.dev", labels=False))[0].predicates == (Predicate(0, 1),)


def test_english_csrl_keeps_its_spaces_and_an_argument_across_turns_is_unusable(put):
    put(
        "csrl/csrl_en_dog_test.txt",
        "1|||5 6|||[agent] [human] Hi ! [agent] Sit down|||2 1 1 1 0 0 0"
        "|||O O O B-TMP I-TMP B-V I-V\n",
    )
    assert turns_of(load("csrl:en_dog.test")) == [
        Turn("user", "Hi !"),
        Turn("system", "Sit down", predicates=(Predicate(0, 8, (Argument("TMP", 0),)),)),
    ]


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("gsim:sim-M", "gsim:sim-M/train"),
        ("sgd:Flights/validation", "sgd:Flights/train"),
        ("crosswoz:dev", "crosswoz:val"),
        ("csrl:duconv", "csrl:duconv.dev"),
        ("convlab:kvret", "convlab:kvret/train"),
        ("nlupp:hotels/10-20", "nlupp:hotels/0-9"),
        ("nlupp:hotels/9-0", "nlupp:hotels/0-9"),
        ("multidogo:airline", "multidogo:airline/train"),
        ("banking77:dev", "banking77:test"),
        ("clinc150:dev", "clinc150:val"),
        ("gism:sim-M/train", "starts with one of banking77:"),
    ],
)
def test_a_wrong_name_is_answered_with_right_ones(put, source, advice):
    with pytest.raises(InputError, match=advice):
        load(source)


def test_a_damaged_corpus_says_where_it_is(put):
    put("gsim/sim-M/dev.json", '[{"dialogue_id"')
    with pytest.raises(InputError, match=r"gsim cannot be read.*Delete them"):
        load("gsim:sim-M/dev")

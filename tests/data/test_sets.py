import random

import pytest

from dialsweep.core.dialogue import SPEAKERS, Argument, Dialogue, Predicate, Slot, Turn
from dialsweep.data.label_names import labels_of
from dialsweep.data.sets import DataSettings, Sets
from dialsweep.messages.errors import InputError
from dialsweep.readers import write_dialogues


def dialogues(name, count, **labels):
    return [
        Dialogue(f"{name}{n}", (Turn("user", f"{name} {n}", **labels), Turn("system", "ok")))
        for n in range(count)
    ]


@pytest.fixture
def sets(tmp_path):
    def write_and_read(**given):
        labeled = {key: dialogues(key, 4, acts=("a",)) for key in ("train", "dev")}
        for key, each in (labeled | given).items():
            write_dialogues(tmp_path / f"{key}.jsonl", each)
        paths = {key: str(tmp_path / f"{key}.jsonl") for key in labeled | given}
        return Sets(DataSettings(**paths))

    return write_and_read


def ids(dialogue_set):
    return {each.id for each in dialogue_set}


def test_the_target_set_is_named_and_leaves_pretraining_text_as_it_was(sets):
    few, raw = dialogues("few", 2, acts=("new",)), dialogues("raw", 5)
    with_target = sets(target=few, unlabeled=raw)
    assert list(with_target.named) == ["train", "target", "unlabeled", "dev"]
    assert list(with_target.target) == few
    assert with_target.text.fingerprint == sets(unlabeled=raw).text.fingerprint
    assert ids(sets(target=few).text) >= {"few0", "few1"}


def test_a_target_set_without_labels_is_refused(sets):
    with pytest.raises(InputError, match=r"data\.target: .* has no labels yet"):
        sets(target=dialogues("few", 2))


def test_a_teacher_gets_predicates_without_their_roles(sets):
    predicate = Predicate(0, 3, (Argument("ARG0", speaker="user"),))
    read = sets(unlabeled=dialogues("raw", 2, predicates=(predicate,)))
    kept = [each.turns[0].predicates for each in read.unlabeled_with_predicates]
    assert kept == [(Predicate(0, 3),)] * 2
    assert list(read.unlabeled) == dialogues("raw", 2)


def lone(*texts, intent="a"):
    return [Dialogue(text, (Turn("user", text, intent and (intent,)),)) for text in texts]


def chat(*texts, acts=("a",)):
    turns = (Turn(SPEAKERS[at % 2], text, acts) for at, text in enumerate(texts))
    return Dialogue(texts[0], tuple(turns))


def texts(dialogue_set, *, labeled=False):
    turns = (turn for each in dialogue_set for turn in each.turns)
    return [turn.text for turn in turns if turn.is_labeled or not labeled]


ASK, OTHER = "where is my blue parcel", "send the invoice again"
BOOKING = "i need a table tonight", "for how many people", "four of us", "which part of town"


@pytest.mark.parametrize(
    ("seen", "scored"),
    [("train", "dev"), ("train", "test"), ("target", "dev"), ("target", "test"), ("dev", "test")],
)
def test_what_was_learnt_from_is_not_scored(sets, seen, scored):
    read = sets(**{seen: lone(ASK, "yes"), scored: lone("Where is my  blue parcel?", "Yes", OTHER)})
    assert texts(read.named[seen]) == [ASK, "yes"]
    assert texts(read.named[scored]) == [OTHER]
    assert {key: len(places) for key, places in read.left_out.items()} == {scored: 2}


@pytest.mark.parametrize(
    ("trained", "scored"),
    [
        (chat(*BOOKING[1:3]), [BOOKING[0], BOOKING[3]]),
        (chat(BOOKING[0]), BOOKING[1:]),
        (chat("hello", *BOOKING, "the centre"), []),
        (chat(BOOKING[2]), BOOKING),
        (chat("book me a place for lunch", *BOOKING[1:]), BOOKING),
    ],
    ids=["a part", "one turn", "a longer copy", "a stock phrase", "the same script"],
)
def test_a_copy_of_some_turns_takes_those_out_of_the_scores(sets, trained, scored):
    test = sets(target=[trained], test=[chat(*BOOKING), chat(ASK)]).tests["test"]
    assert texts(test, labeled=True) == [*scored, ASK]
    assert texts(test) == [*(BOOKING if scored else ()), ASK]  # the others still have their context


def test_a_sentence_that_many_dialogues_have_is_no_copy_of_any(sets):
    test = [chat(f"i need table number {n}", BOOKING[1]) for n in range(20)]
    read = sets(target=lone(BOOKING[1]), unlabeled=[test[3], chat(BOOKING[1])], test=test)
    assert list(read.tests["test"]) == test
    assert texts(read.unlabeled) == [BOOKING[1]]


def test_a_set_with_nothing_left_to_score_is_refused(sets):
    with pytest.raises(InputError, match=r"data\.dev: all its labelled utterances are also in"):
        sets(train=lone(ASK, OTHER), dev=lone(ASK))


@pytest.mark.parametrize("scored", ["dev", "test"])
def test_scored_turns_are_left_out_of_all_unlabelled_text(sets, scored):
    chats = [chat(ASK.upper(), "let me look", "yes", acts=None), chat(OTHER, acts=None)]
    given = {"train": [*lone("hello"), *chats], "unlabeled": chats, scored: lone(ASK, "yes")}
    read, rest = sets(**given), ["let me look", "yes", OTHER]
    assert texts(read.named[scored]) == [ASK, "yes"]
    assert texts(read.unlabeled) == texts(read.unlabeled_with_predicates) == rest
    assert texts(read.train) == ["hello", *rest]
    assert texts(read.text) == ["hello", *rest, *rest]


def test_the_turns_of_a_scored_chat_are_left_out_of_a_log_of_single_lines(sets):
    read = sets(test=[chat(*BOOKING)], unlabeled=lone(BOOKING[0], BOOKING[2], ASK, intent=None))
    assert texts(read.unlabeled) == [BOOKING[2], ASK]


@pytest.mark.parametrize("seed", range(5))
def test_the_held_out_tenth_never_takes_the_last_example_of_a_label(tmp_path, seed):
    rng = random.Random(seed)

    def turn(n):
        slot = Slot(f"slot{rng.randrange(60)}", 0, 4)
        return Turn("user", f"text {seed} {n}", (f"intent{rng.randrange(60)}",), (slot,))

    given = [Dialogue(str(n), (turn(n),)) for n in range(100)]
    write_dialogues(tmp_path / "all.jsonl", given + given[:20])
    read = Sets(DataSettings(train=str(tmp_path / "all.jsonl")))
    assert set(read.train.labels) == {label for d in given for label in labels_of(d.turns[0])}
    assert (len(read.train.labeled), len(read.dev.labeled)) == (90, 10)


def test_one_example_of_each_label_is_too_few_to_hold_any_out(tmp_path):
    write_dialogues(tmp_path / "all.jsonl", lone(ASK) + lone(OTHER, intent="b"))
    with pytest.raises(InputError, match=r"2 labelled utterances, too few .* every intent"):
        Sets(DataSettings(train=str(tmp_path / "all.jsonl")))


def test_spellings_that_differ_in_case_are_joined_under_the_commonest_in_training(sets):
    def spelt(name, acts, slot, role):
        predicate = Predicate(0, 1, (Argument(role, speaker="user"),))
        return Dialogue(name, (Turn("user", name, acts, (Slot(slot, 0, 1),), (predicate,)),))

    read = sets(
        train=[spelt("a", ("GetRefund", "getrefund"), "city", "ARG0")],
        target=[spelt(name, ("GetRefund",), "City", "ARG0") for name in "bc"],
        test=[spelt(name, ("GETREFUND",), "ＣＩＴＹ", "arg0") for name in "defghi"],
    )
    for each in (*read.train, *read.target, *read.tests["test"]):
        assert each == spelt(each.id, ("GetRefund",), "City", "ARG0")

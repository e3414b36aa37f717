from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.folds import NEVER, make_folds


def said(*turns):
    return Dialogue("", tuple(Turn("user", text, acts) for text, acts in turns))


TRAIN = DialogueSet([said(("this is from the old domain", ("old",)))])
ACTS = st.sets(st.sampled_from(["old", "a", "b", "c", "d"]), max_size=2).map(sorted).map(tuple)


@given(st.lists(st.tuples(st.integers(0, 30), ACTS), min_size=1, max_size=40), st.integers(2, 6))
def test_copies_share_a_fold_and_every_label_stays_in_training(rows, count):
    target = [said((f"utterance number {number}", acts)) for number, acts in rows]
    folds = make_folds(DialogueSet(target), TRAIN, count)
    pairs = list(zip(rows, folds.of_dialogues, strict=True))
    assert len({(number, fold) for (number, _), fold in pairs}) == len(dict(rows))
    assert set(folds.of_dialogues) - {NEVER} == set(range(folds.count))
    assert folds.count <= count
    assert folds.never_held_out == folds.of_dialogues.count(NEVER)
    every = {"old", *(act for _, acts in rows for act in acts)}
    for held_out in range(folds.count):
        kept = {act for (_, acts), fold in pairs if fold != held_out for act in acts}
        assert kept | {"old"} == every
    backwards = make_folds(DialogueSet(target[::-1]), TRAIN, count)
    assert backwards.of_dialogues == folds.of_dialogues[::-1]


def test_the_folds_are_alike_in_size_and_in_labels():
    target = [said((f"utterance number {n}", ("rare" if n < 4 else "a",))) for n in range(40)]
    folds = make_folds(DialogueSet(target), TRAIN, 4).of_dialogues
    assert sorted(folds[:4]) == [0, 1, 2, 3]
    assert Counter(folds) == dict.fromkeys(range(4), 10)


def test_a_part_goes_with_its_dialogue_and_a_trained_turn_is_never_scored():
    turns = [(f"turn number {n} of one long chat", ("a",)) for n in range(4)]
    others = [said((f"another utterance, number {n}", ("a",))) for n in range(6)]
    target = [said(*turns), said(*turns[:2]), said(("This is from the old domain.", ("old",)))]
    folds = make_folds(DialogueSet(target + others), TRAIN, 4)
    assert folds.of_dialogues[0] == folds.of_dialogues[1] != NEVER == folds.of_dialogues[2]

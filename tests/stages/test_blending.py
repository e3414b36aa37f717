"""How the answers of several models become one teacher's."""

import numpy as np
import pytest
from scipy import special

from dialsweep.core.scoring import Item
from dialsweep.stages import blending
from dialsweep.stages.blending import FittedBlend


def truth(rng, examples, single, labels=4):
    if single:
        return np.eye(labels)[rng.integers(labels, size=examples)]
    return (rng.random((examples, labels)) < 0.3).astype(float)


def member(rng, gold, single, skill=3.0, bias=0.0):
    """A model whose log-odds are `skill` on the right side, plus noise and `bias`."""
    logits = skill * (2 * gold - 1) + bias + rng.normal(size=gold.shape)
    return special.softmax(logits, axis=1) if single else special.expit(logits)


def accuracy(probabilities, gold, single):
    if single:
        return (probabilities.argmax(axis=1) == gold.argmax(axis=1)).mean()
    return ((probabilities > 0.5) == gold).all(axis=1).mean()


@pytest.mark.parametrize("single", [False, True])
def test_a_label_that_every_member_is_shy_of_is_said_again(single):
    rng, shy = np.random.default_rng(0), np.array([-7, 0, 0, 0])
    gold = truth(rng, 600, single)
    members = np.stack([member(rng, gold, single, bias=shy) for _ in range(2)])
    blend = FittedBlend.fit(members[:, :200], gold[:200], single)
    assert accuracy(members[:, 200:].mean(axis=0), gold[200:], single) < 0.8
    assert accuracy(blend(members[:, 200:]), gold[200:], single) > 0.97


def test_each_label_is_taken_from_the_member_that_knows_it():
    rng, first_half = np.random.default_rng(0), np.array([1, 1, -1, -1])
    gold = truth(rng, 600, False)
    members = np.stack([member(rng, gold, False, skill=3 * way * first_half) for way in (1, -1)])
    blend = FittedBlend.fit(members[:, :200], gold[:200], False)
    assert accuracy(members[:, 200:].mean(axis=0), gold[200:], False) < 0.2
    assert accuracy(blend(members[:, 200:]), gold[200:], False) > 0.97


@pytest.mark.parametrize("single", [False, True])
def test_without_examples_the_members_count_equally(single):
    blend = FittedBlend.fit(np.empty((4, 0, 3)), np.empty((0, 3)), single)
    assert blend.weights.tolist() == [[0.25] * 3] * 4 + [[0] * 3]


def test_turns_whose_one_label_is_unknown_change_nothing():
    rng = np.random.default_rng(0)
    gold = truth(rng, 60, True)
    members = np.stack([member(rng, gold, True, skill=1) for _ in range(2)])
    gold[40:] = 0
    whole, known = (FittedBlend.fit(members[:, :n], gold[:n], True) for n in (60, 40))
    assert whole.weights == pytest.approx(known.weights, abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_any_blend_gives_probabilities_whatever_the_order_of_its_members(seed):
    """Members may be certain and wrong, and a label may never occur."""
    rng, single = np.random.default_rng(seed), seed % 2 == 0
    gold = truth(rng, rng.integers(1, 40), single, labels=rng.integers(1, 6))
    certain = rng.permutation(gold)
    members = np.stack([certain, *(member(rng, gold, single, skill) for skill in (0, 1))])
    said, again = (FittedBlend.fit(each, gold, single)(each) for each in (members, members[::-1]))
    assert ((said >= 0) & (said <= 1)).all()
    assert not single or said.sum(axis=1) == pytest.approx(1)
    assert said == pytest.approx(again, abs=0.01)


def test_greedy_picks_take_the_members_that_help():
    gold = np.eye(4)
    halves = [np.where(np.arange(4)[:, None] // 2 == half, gold, 0.25) for half in (0, 1)]
    members = np.stack([1 - gold, *halves])

    def error(weights):
        return -np.square(np.tensordot(weights, members, 1) - gold).sum()

    assert blending.greedy_weights(3, error).tolist() == [0, 0.5, 0.5]


def test_the_teachers_threshold_is_moved_to_one_half():
    said = np.array([0, 0.1, 0.2, 0.3, 1])
    assert blending.centred(said, 0.2) == pytest.approx([0, 4 / 13, 0.5, 12 / 19, 1])


def test_spans_need_a_majority_and_the_first_member_breaks_a_tie():
    a, b, c = (((0, 0, -1), "slot", Item("slot", label, 0, 0, 3)) for label in "abc")
    assert blending.voted_spans([[a], [b], [b]], np.full(3, 1 / 3)) == [b]
    assert blending.voted_spans([[a], [b], [c]], np.full(3, 1 / 3)) == []
    assert blending.voted_spans([[a], [b]], np.full(2, 0.5)) == [a]

import json

import numpy as np
import pytest
from seqeval import metrics as seqeval
from seqeval.scheme import IOB2
from sklearn import metrics as sklearn

from dialsweep.core.scoring import Breakdown, Item, Tally
from dialsweep.serving.standalone import SpanDecoder, spans_of


@pytest.mark.parametrize("seed", range(5))
def test_act_scores_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    gold = rng.random((80, 6)) < [0.6, 0.3, 0.2, 0.1, 0.05, 0]
    said = gold ^ (rng.random(gold.shape) < 0.15)

    def items(row):
        return [Item("act", str(label)) for label in np.flatnonzero(row)]

    tally = Tally.count((n // 4, items(gold[n]), items(said[n])) for n in range(len(gold)))
    scores, options = tally.scores(), {"zero_division": 0}
    micro = sklearn.precision_recall_fscore_support(gold, said, average="micro", **options)
    assert [scores[key] for key in ("precision", "recall", "f1")] == pytest.approx(micro[:3])
    each = sklearn.f1_score(gold, said, average=None, **options)
    assert [label["f1"] for label in tally.by_label().values()] == pytest.approx(each)
    assert scores["macro_f1"] == pytest.approx(each.mean())
    weights = rng.integers(3, size=20)
    weighted = sklearn.f1_score(gold, said, average="micro", sample_weight=weights.repeat(4))
    assert tally.weighted_scores("f1", weights[None]) == pytest.approx([weighted])
    assert tally.weighted_scores("macro_f1", np.ones((1, 20))) == pytest.approx(
        [tally.score("macro_f1")]
    )


@pytest.mark.parametrize("seed", range(5))
def test_span_f1_matches_seqeval(seed):
    rng, names = np.random.default_rng(seed), ["O", "B-a", "I-a", "B-b", "I-b"]
    logits = rng.normal(size=(60, 9, 5))
    gold, said = (
        [SpanDecoder("ab", {}).best_tags(row, np.arange(9) == 0, np.zeros(9, bool)) for row in each]
        for each in (logits, logits + 0.4 * rng.normal(size=logits.shape))
    )

    def items(tags):
        return [Item("slot", "ab"[label], 0, first, last) for label, first, last in spans_of(tags)]

    ours = Tally.count((n, items(gold[n]), items(said[n])) for n in range(60)).scores()
    spelt = ([[names[tag] for tag in row] for row in each] for each in (gold, said))
    assert 0.2 < ours["f1"] < 0.9
    assert ours["f1"] == pytest.approx(seqeval.f1_score(*spelt, mode="strict", scheme=IOB2))


@pytest.mark.parametrize(
    ("groups", "labels", "parts"),
    [
        (["act"], {"a"}, set()),
        (["intent", "slot"], {"intent:a", "slot:a"}, {"intent_f1", "slot_f1"}),
        (["cross", "intra"], {"a"}, {"intra_f1", "cross_f1"}),
    ],
)
def test_a_tally_stored_without_a_breakdown_keeps_its_names(groups, labels, parts):
    rows = [[0, kind, 1, 0, 0] for kind in range(len(groups))]
    tally = Tally.from_json({"dialogues": 1, "kinds": [[g, "a"] for g in groups], "rows": rows})
    assert set(tally.by_label()) == labels
    assert set(tally.scores()) == {"f1", "precision", "recall", "macro_f1", *parts}


def test_a_tally_is_stored_with_its_breakdown():
    items = [Item("mood", "a"), Item("topic", "a")]
    tally = Tally.count([(0, items, items[:1])], Breakdown(("mood",), prefixed=True))
    stored = Tally.from_json(json.loads(json.dumps(tally.to_json())))
    assert set(stored.by_label()) == {"mood:a", "topic:a"}
    assert stored.scores() == tally.scores()
    assert (stored.scores()["mood_f1"], stored.score("macro_f1")) == (1, 0.5)

"""Gold labels through encoding and decoding: only the counted misses may be lost."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dialsweep.batches.batch import make_batch
from dialsweep.batches.shards import Corpus
from dialsweep.core.dialogue import Dialogue, Slot, Turn
from dialsweep.data.profile import profile
from dialsweep.data.tokenizing import (
    INSIDE_TOKEN,
    NOT_IN_TEXT,
    OUTSIDE,
    OVERLAPPING,
    ShardEncoder,
)
from dialsweep.training.evaluation import tally
from dialsweep.training.finetuning import build_model
from tests.support import prepared, with_spans, write_lines


def perfect_tally(model, corpus):
    """Of a model whose logits are its targets."""

    def logits(head, batch):
        targets = head.targets(batch)
        return (
            20 * (targets if targets.ndim == 2 else np.eye(head.linear.out_features)[targets]) - 10
        )

    examples = model.examples(corpus, labeled=True)
    parts = (examples[at : at + 256] for at in range(0, len(examples), 256))
    batches = (make_batch(corpus, part, model.framing) for part in parts)
    return tally(model, ((each, [logits(head, each) for head in model.heads]) for each in batches))


def round_trip(config, **overrides):
    recipe, ready = prepared(config, overrides)
    model = build_model(recipe, ready.inputs())
    _, spurious, missed = perfect_tally(model, ready.inputs().train).rows[:, 2:].sum(axis=0)
    *_, misses = profile(recipe, ready, "train", model.labels).misses.values()
    return spurious, missed, misses


@pytest.mark.parametrize(
    ("task", "source", "dev", "known"),
    [
        ("slu", "crosswoz:test", "crosswoz:val", {NOT_IN_TEXT: 484}),
        ("slu", "convlab:kvret/test", None, {}),
        ("csrl", "csrl:duconv.dev", None, {}),
    ],
)
@pytest.mark.slow
def test_gold_scores_100_apart_from_the_counted_misses(corpora, config, task, source, dev, known):
    spurious, missed, misses = round_trip(config, task=task, data={"train": source, "dev": dev})
    assert missed == misses.total()
    assert spurious == misses[INSIDE_TOKEN]  # such a span comes back with its whole tokens
    assert known.items() <= misses.items()


def test_unusable_slots_are_counted_and_score_as_misses(config, tmp_path):
    places = [(0, 3), (0, 11), (4, 9), (40, 44), (-1, -1)]
    slots = [{"label": "x", "start": start, "end": end} for start, end in places]
    turns = [{"speaker": "user", "text": "two tickets please", "acts": [], "slots": slots}]
    file = write_lines(tmp_path / "odd.jsonl", [{"turns": turns}])
    spurious, missed, misses = round_trip(config, task="slu", **{"data.train": file})
    assert +misses == {OVERLAPPING: 1, INSIDE_TOKEN: 1, OUTSIDE: 1, NOT_IN_TEXT: 1}
    assert (spurious, missed) == (1, 4)


@pytest.fixture(scope="module")
def _models():
    return {}


WORD = st.text("aZé字😀9ñ-", min_size=1, max_size=5)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(WORD, st.sampled_from([" ", "  ", "\n", "\t "]), st.booleans()), max_size=8)
)
def test_offsets_count_the_characters_of_the_users_own_text(config, _models, words):
    if not _models:
        recipe, ready = prepared(with_spans(config, "slu"))
        _models["slu"] = build_model(recipe, ready.inputs()), ready.base
    model, base = _models["slu"]
    text, slots = "", []
    for word, gap, is_slot in words:
        slots += [Slot("last", len(text), len(text) + len(word))] * is_slot
        text += word + gap
    dialogue = Dialogue("d", (Turn("system", "😀 hello"), Turn("user", text, (), tuple(slots))))
    corpus = Corpus([ShardEncoder(base.tokenizer, base.vocabulary)([dialogue])])
    assert perfect_tally(model, corpus).rows[:, 2:].sum(axis=0).tolist() == [len(slots), 0, 0]


@pytest.mark.parametrize("task", ["slu", "csrl"])
def test_the_loss_against_given_spans_is_the_gold_loss_when_they_are_gold(config, task):
    recipe, ready = prepared(with_spans(config, task))
    model, corpus = build_model(recipe, ready.inputs()), ready.inputs().train
    batch = make_batch(corpus, model.examples(corpus, labeled=True)[:8], model.framing)
    head, gold = model.heads[-1], [model.heads[-1].gold(row) for row in batch.rows]

    def loss(term):
        return term.total(*model.encoder(term.views)).item()

    unusable = [[*items, items[-1]._replace(label="unknown"), items[-1]] for items in gold]
    assert loss(head.term_against(batch, batch.tokens, unusable)) == loss(
        head.term(batch, batch.tokens)
    )
    assert loss(head.term_against(batch, batch.tokens, [[]] * 8)) != loss(
        head.term(batch, batch.tokens)
    )

"""Predicted spans are shaped like the training data's: whole words, and seldom side by side."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from dialsweep.batches.batch import Framing, make_batch
from dialsweep.batches.shards import Corpus
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.data.tokenizing import ShardEncoder
from dialsweep.readers.markup import marked_slots
from dialsweep.serving.standalone import SpanDecoder
from dialsweep.settings.model import ModelSettings
from dialsweep.tasks import TASKS

SLU, VOCABULARY = TASKS["slu"], Vocabulary(200, 1, 2, [3, 4], [[0], [0]])
LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789,é去北京にとうきょ서울에"
PIECES = ["[UNK]", "[CLS]", "[MASK]", "[USER]", "[SYSTEM]", *LETTERS, *(f"##{c}" for c in LETTERS)]


@pytest.fixture(scope="module")
def corpus_of(tmp_path_factory):
    """Takes marked dialogues, whose turns are parted by `|`. Each letter is a token."""
    tokenizer = Tokenizer(models.WordPiece({p: at for at, p in enumerate(PIECES)}))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str((folder := tmp_path_factory.mktemp("letters")) / "tokenizer.json"))

    def make(*dialogues):
        parts = ([marked_slots(turn, "") for turn in each.split("|")] for each in dialogues)
        turns = (tuple(Turn("user", text, ("a",), slots) for text, slots in own) for own in parts)
        return Corpus([ShardEncoder(folder, VOCABULARY)([Dialogue("d", own) for own in turns])])

    return make


def batch_of(corpus, pooled=False):
    framing = Framing(VOCABULARY, 64, 1, pooled)
    return make_batch(corpus, SLU.examples(corpus, [0], labeled=True), framing), framing


def decoded(corpus_of, trained, wished):
    """The slots that a model gives, if its tokens' best tags are those of the `wished` ones."""
    head = SLU.heads(1, SLU.labels(corpus_of(*trained)), ModelSettings())[-1]
    batch, _ = batch_of(corpus_of(wished))
    logits = 3 * np.eye(1 + 2 * len(head.labels))[head.targets(batch)]
    logits[:, 2::2] += 1.5  # going on with a span is the second choice
    text = marked_slots(wished, "")[0]
    return [text[each.start : each.end] for each in head.decode(batch, logits)[0]]


@pytest.mark.parametrize(
    ("trained", "wished", "slots"),
    [
        (["at [lidl](shop)"], "at [walma](shop)rt", ["walmart"]),
        (["at [lidl](shop)"], "at w[almart](shop)", ["walmart"]),
        (["at [lidl](shop)"], "at [walmart](shop), ok", ["walmart"]),
        (["at [lidl](shop)"] * 30 + ["[ald](shop)i"], "at [walma](shop)rt", ["walmart"]),
        (["[5](kilos)kg at [lidl](shop)"], "[12](kilos)kg at [walma](shop)rt", ["12", "walmart"]),
        (["at [lidl](shop)"], "去[北京](shop)", ["北京"]),
        (["at [lidl](shop)"], "[とうきょう](shop)に", ["とうきょう"]),
        (["at [lidl](shop)"], "[서울](shop)에", ["서울"]),
        (["in [rome](city)"] * 9, "in [new](city) [york](city)", ["new york"]),
        (["[red](tint) [tan](tint)"] * 9, "[blue](tint) [grey](tint)", ["blue", "grey"]),
    ],
)
def test_spans_take_the_shape_of_the_training_data(corpus_of, trained, wished, slots):
    assert decoded(corpus_of, trained, wished) == slots


@given(
    st.integers(0, 10**6),
    st.lists(st.sampled_from(["opens", "word", "inside"]), max_size=3),
    st.lists(st.booleans(), min_size=2, max_size=2),
)
def test_decoding_gives_the_best_path(seed, kinds, cuts):
    kinds, followed = np.array(["opens", *kinds]), {"a": {"b": 3}, "b": {}}
    logits = 2 * np.random.default_rng(seed).normal(size=(len(kinds), 5))
    habits = {
        label: {"count": 8, "cuts_words": own, "followed_by": followed[label]}
        for label, own in zip("ab", cuts, strict=True)
    }
    adjacent = {(0, 0): 1 / 9, (1, 1): 1 / 9, (0, 1): 2 / 3, (1, 0): 1 / 3}

    def step(before, tag, kind):
        before = 0 if kind == "opens" else before
        labels = tuple((each - 1) // 2 for each in (before, tag) if each)
        if tag in (2, 4):
            return 0 if before in (tag, tag - 1) else -math.inf
        if kind == "inside" and not all(cuts[label] for label in labels):
            return -math.inf
        return math.log(adjacent.get(labels, 1))

    def score(tags):
        return logits[range(len(tags)), tags].sum() + sum(map(step, (0, *tags), tags, kinds))

    found = SpanDecoder("ab", habits).best_tags(logits, kinds == "opens", kinds == "inside")
    assert tuple(found) == max(product(range(5), repeat=len(kinds)), key=score)

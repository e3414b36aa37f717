"""Characters that a tokenizer drops or merges at the edge of a span stay in the span."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from dialsweep.batches.batch import Framing, make_batch
from dialsweep.batches.examples import turn_examples
from dialsweep.batches.shards import Corpus
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.core.dialogue import Dialogue, Slot, Turn
from dialsweep.data.tokenizing import INSIDE_TOKEN, ShardEncoder
from dialsweep.serving.standalone import token_offsets
from dialsweep.tasks.slu import SlotHead

VOCABULARY = Vocabulary(5, 1, 2, [3, 4], [[0], [0]])
STYLES = {
    "drops marks": (normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()),
    "merges marks": (normalizers.NFKC(), pre_tokenizers.Metaspace()),
    "splits bytes": (normalizers.NFC(), pre_tokenizers.ByteLevel(add_prefix_space=False)),
}


@pytest.fixture(scope="module", params=STYLES)
def folder(request, tmp_path_factory):
    tokenizer = Tokenizer(models.WordLevel({"[UNK]": 0}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = STYLES[request.param]
    tokenizer.save(str((path := tmp_path_factory.mktemp("tokenizer")) / "tokenizer.json"))
    return path


def round_trip(folder, text, start, end):
    """The text that a perfect model finds, whether it counts as right, and the warnings."""
    encoder, head = ShardEncoder(folder, VOCABULARY), SlotHead(1, ["x"])
    corpus = Corpus([encoder([Dialogue("d", (Turn("user", text, (), (Slot("x", start, end),)),))])])
    batch = make_batch(corpus, turn_examples(corpus, [0], labeled=True), Framing(VOCABULARY, 64))
    [[found]] = head.decode(batch, 20 * np.eye(3)[head.targets(batch)])
    return text[found.start : found.end], [found] == head.gold(batch.rows[0]), encoder.misses


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("value", ["José", "Việt", "पुणे", "जम्मू", "서울", "❤️", "അവന്\u200d", "كَتَبَ"])
@pytest.mark.parametrize("after", ["", " please"])
def test_a_span_keeps_the_marks_at_its_end(folder, form, value, after):
    value = unicodedata.normalize(form, value)
    found, is_right, misses = round_trip(folder, f"for {value}{after}", 4, 4 + len(value))
    assert (found, is_right) == (value, True)
    assert not misses["slots"]


@pytest.mark.parametrize("folder", ["drops marks"], indirect=True)
@pytest.mark.parametrize(
    ("text", "start", "end", "value"),
    [
        ("to \u200eOslo\u200b now", 3, 9, "Oslo"),
        ("to \u200eOslo\u200b now", 4, 8, "Oslo"),
        ("to Oslo\x00\ufffd now", 3, 9, "Oslo"),
        ("to Jose\u0301 now", 3, 7, "Jose\u0301"),
    ],
)
def test_an_edge_that_no_model_could_see_is_not_a_miss(folder, text, start, end, value):
    found, is_right, misses = round_trip(folder, text, start, end)
    assert (found, is_right) == (value, True)
    assert not misses["slots"]


def test_a_span_that_ends_inside_a_word_is_still_reported(folder):
    _, is_right, misses = round_trip(folder, "to Jose\u0301phine", 3, 8)
    assert not is_right
    assert misses["slots"] == {INSIDE_TOKEN: 1}


@given(st.text("ae \n.\u0301\u0947\u200d\u200b\ufe0fप❤😀", max_size=12))
def test_offsets_never_fall_and_leave_no_mark_behind_its_letter(folder, text):
    encoding = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text)
    starts, ends = token_offsets(text, encoding.offsets)
    assert starts == sorted(starts)
    assert ends == sorted(ends)
    for end in set(ends[1:]) - set(starts) - {len(text)}:
        assert unicodedata.category(text[end]) != "Mn"

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dialsweep.core.dialogue import Dialogue, Slot, Turn
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.encoders import find_encoder
from dialsweep.data.tokenizing import ShardEncoder
from dialsweep.readers import Notes, ReadOptions, read_dialogues
from tests.readers.utterance_formats import WRITERS

AWKWARD = ["NA", "yes", "007", "=1", '"a"', "a,b", "#", "#1", "O", "-", "it's", "😀", "a😀", "北京"]
WORDS = st.sampled_from(AWKWARD) | st.text("abéß1", min_size=1, max_size=4)
ACTS = st.sets(st.sampled_from(["GetRefund", "no", "ask_price", "7"]), min_size=1, max_size=2)


@st.composite
def utterances(draw):
    """Two slots in a row have different labels, which tags without B and I require."""
    words, slots, last = [], [], None
    for _ in range(draw(st.integers(1, 4))):
        start = len(" ".join([*words, ""]))
        words += draw(st.lists(WORDS, min_size=1, max_size=2))
        label = draw(st.sampled_from([None, *sorted({"city", "Date_from", "E-mail"} - {last})]))
        slots += [Slot(label, start, len(" ".join(words)))] if label else []
        last = label
    return Turn("user", " ".join(words), tuple(sorted(draw(ACTS))), tuple(slots))


@pytest.fixture(scope="module")
def shard(encoder):
    base = find_encoder(str(encoder), needs_weights=False)
    return ShardEncoder(base.tokenizer, base.vocabulary)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=20)
@given(turns=st.lists(utterances(), min_size=1, max_size=4))
@pytest.mark.slow
def test_the_same_utterances_give_the_same_shards_in_every_format(name, shard, turns):
    expected, notes = [Dialogue("", (turn,)) for turn in turns], Notes()
    with tempfile.TemporaryDirectory() as folder:
        source, options = WRITERS[name](Path(folder), turns)
        source = str(source) if isinstance(source, Path) else source
        read = list(read_dialogues(source, ReadOptions(**options), keep_given=True, notes=notes))
    assert [each.turns for each in read] == [each.turns for each in expected]
    assert DialogueSet(read).fingerprint == DialogueSet(expected).fingerprint
    assert shard(read).equals(shard(expected))
    assert not notes.warnings


@pytest.mark.parametrize(
    ("corpus", "file", "options"),
    [
        ("banking77:test", "banking77/test.csv", {}),
        ("clinc150:val/in_scope", "clinc150/data_full.json#val", {}),
        ("multidogo:airline/dev", "multidogo/airline/dev.tsv", {"label_separator": "<div>"}),
    ],
)
def test_public_files_read_as_published_equal_their_corpus(corpora, corpus, file, options):
    notes = Notes()
    read = read_dialogues(f"{corpora}/{file}", ReadOptions(**options), notes=notes)
    expected = read_dialogues(corpus, ReadOptions())
    assert [each.turns for each in read] == [each.turns for each in expected]
    assert not notes.warnings

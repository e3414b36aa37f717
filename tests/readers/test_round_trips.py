import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dialsweep.core.dialogue import SPEAKERS, Argument, Dialogue, Predicate, Slot, Turn
from dialsweep.readers import ReadOptions, read_dialogues
from tests.readers.formats import TABLES, WITH_SPANS

AWKWARD = ["NA", "null", "007", "1e5", "=1+1", " a ", '"a"', "a,b;c\td", "a\nb", "👩‍💻", "a\u2028b"]
NAMES = st.text(st.characters(categories=["Ll", "Lo", "Nd", "So"]), min_size=1, max_size=5)
ACTS = st.none() | st.sets(NAMES, max_size=3).map(sorted).map(tuple)
OFFSETS = st.integers(-1, 40)
SIDES = st.sampled_from(SPEAKERS)


def few(elements, least=0):
    return st.lists(elements, min_size=least, max_size=3).map(tuple)


def corpus(characters, **spans):
    texts = st.sampled_from(AWKWARD) | st.text(characters, max_size=12)
    dialogue = st.builds(Dialogue, NAMES, few(st.builds(Turn, SIDES, texts, ACTS, **spans), 1))
    return st.lists(dialogue, min_size=1, max_size=3, unique_by=lambda each: each.id)


ARGUMENTS = st.builds(Argument, NAMES, OFFSETS, OFFSETS, OFFSETS) | st.builds(
    Argument, NAMES, speaker=SIDES
)
ANNOTATED = corpus(
    st.characters(codec="utf-8"),
    slots=few(st.builds(Slot, NAMES, OFFSETS, OFFSETS)),
    predicates=few(st.builds(Predicate, OFFSETS, OFFSETS, st.none() | few(ARGUMENTS))),
)
IN_CELLS = corpus(st.characters(codec="utf-8", exclude_characters="\r"))
IN_XML = corpus(st.characters(exclude_categories=["Cc", "Cs", "Cn"]))


def through(write, dialogues):
    with tempfile.TemporaryDirectory() as folder:
        return list(read_dialogues(str(write(Path(folder), dialogues)), ReadOptions()))


@pytest.mark.parametrize("name", WITH_SPANS)
@settings(max_examples=20)
@given(ANNOTATED)
@pytest.mark.slow
def test_whole_dialogues_survive(name, dialogues):
    assert through(WITH_SPANS[name], dialogues) == dialogues


@pytest.mark.parametrize("name", TABLES)
@settings(max_examples=20)
@given(st.data())
@pytest.mark.slow
def test_tables_survive(name, data):
    dialogues = data.draw(IN_XML if name == "xlsx" else IN_CELLS)
    assert through(TABLES[name], dialogues) == dialogues


@pytest.mark.slow
def test_a_real_corpus_is_the_same_in_every_format(corpora):
    dialogues = list(read_dialogues("gsim:sim-M/dev", ReadOptions()))
    acts_only = [
        Dialogue(each.id, tuple(replace(turn, slots=()) for turn in each.turns))
        for each in dialogues
    ]
    for name, write in WITH_SPANS.items():
        assert through(write, dialogues) == dialogues, name
    for name, write in TABLES.items():
        assert through(write, acts_only) == acts_only, name

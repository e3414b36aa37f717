import json

import pytest

from dialsweep.messages.errors import InputError

WHOLE = "fly to [Bergen](city)"


@pytest.fixture(params=["rasa", "table", "json"])
def read_marked(request, read):
    """Reads texts in each format that has marks. The first text stands on line 4."""

    def read_texts(*texts, **options):
        if request.param == "rasa":
            lines = ["nlu:", "- intent: fly", "  examples: |", *(f"    - {t}" for t in texts)]
            return read("d.yml", "\n".join(lines), **options)
        options["inline_slots"] = True
        if request.param == "table":
            lines = ["text\tintent", "a\tfly", "b\tfly", *(f"{t}\tfly" for t in texts)]
            return read("d.tsv", "\n".join(lines), **options)[2:]
        turns = ({"speaker": "user", "text": t, "acts": ["fly"]} for t in ("a", "b", "c", *texts))
        return read("d.jsonl", "\n".join(json.dumps({"turns": [t]}) for t in turns), **options)[3:]

    return read_texts


@pytest.mark.parametrize(
    "mark",
    [
        "[Oslo] (city)",
        "[Oslo](city",
        "[Oslo](unheard_of",
        "(Oslo)[city]",
        "[Oslo][city]",
        "(Oslo)(city)",
        "Oslo](city)",
        "[Oslo(city)",
        "[Oslo]city)",
        "[Oslo] (city",
        "[Oslo)(city)",
        "[Oslo]()",
        "[](city)",
        "[Oslo]（city）",
        '[Oslo] {"entity": "city"}',
        '[Oslo]{"entity": "city"',
        "[Oslo](city or [Rome](city)",
    ],
)
def test_a_broken_mark_gets_a_warning_with_its_place(read_marked, notes, mark):
    read_marked(f"to {mark}", WHOLE)
    [warning] = notes.warnings
    assert "line 4" in warning
    assert "markup looks broken" in warning


def test_ordinary_brackets_get_no_warning(read_marked, notes):
    texts = ["a (big) one :) :-(", "a [link](https://a.example/b)", "to [Oslo](city) (city)"]
    read_marked(*texts, "which (city) is it [inaudible]", WHOLE)
    assert not notes.warnings


def test_the_same_slip_in_every_mark_is_counted_and_the_first_places_are_listed(read_marked, notes):
    texts = [f"to [town {n}] (city)" for n in range(9)]
    read_marked(*texts, labels=False)
    assert not notes.warnings
    assert [each.turns[0].text for each in read_marked(*texts)] == texts
    [warning] = notes.warnings
    assert "This happens 9 times" in warning
    assert len(warning.splitlines()) == 5


@pytest.mark.parametrize("cell", ["to (Oslo)[city]", "to [Oslo](city", "to [Oslo] (city)"])
def test_a_broken_mark_in_a_slots_column_is_not_taken_for_tags(read, cell):
    with pytest.raises(InputError, match=r"line 2: .* is not a slot"):
        read("d.csv", f"text,slots,intent\nto Oslo,{cell},fly")

import csv
import io
import random

import pytest

from dialsweep.messages.errors import InputError
from tests.readers.test_tables import saved, workbook

FULL = ["dialogue_id", "speaker", "text", "acts"]
LAYOUTS = [FULL, FULL[::-1], ["text", "acts"], ["acts", "text"], ["id", "text", "acts"]]


def table(header, separator, texts):
    rows = [
        {"dialogue_id": f"d{n}", "id": f"d{n}", "speaker": "user", "text": text, "acts": "ask"}
        for n, text in enumerate(texts)
    ]
    lines = [header, *([row[name] for name in header] for row in rows)]
    return "".join(separator.join(line) + "\n" for line in lines)


@pytest.mark.parametrize("header", LAYOUTS, ids=",".join)
@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("between", [0, 3])
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(read, header, separator, between):
    texts = ["first", '"Fragile is on the box', *["more"] * between, 'a screen of 27"', "last"]
    with pytest.raises(InputError, match=f"line 3: .* one cell of {2 + between} lines"):
        read("d.csv", table(header, separator, texts))


@pytest.mark.parametrize("header", LAYOUTS, ids=",".join)
@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("text", ["Hello,\nmy card, it broke", "a\n\nb", "\nwhy", "Hi,\nthanks"])
def test_a_real_cell_may_hold_line_breaks(read, notes, header, separator, text):
    dialogues = read("d.csv", table(header, separator, ["first", f'"{text}"']))
    assert [each.turns[0].text for each in dialogues] == ["first", text]
    assert not notes.warnings


def test_a_tsv_file_may_say_that_it_quotes_nothing(read):
    texts = ['"Fragile', '"Up" please', '27"']
    dialogues = read("d.tsv", table(FULL, "\t", texts), tsv_quotes=False)
    assert [each.turns[0].text for each in dialogues] == texts


def test_where_nothing_tells_rows_from_lines_there_is_a_warning(read, notes):
    read("d.csv", 'text\n"Fragile\nmore\n27"\n', labels=False)
    assert "line 2: a quote opens on this line, and makes one cell of 3 lines" in notes.warnings[0]


@pytest.mark.parametrize("header", LAYOUTS, ids=",".join)
def test_rows_that_were_sorted_above_the_header_are_not_a_title(read, header):
    first, *rows = table(header, ",", ["a", "b", "c"]).splitlines()
    with pytest.raises(InputError, match="line 1: this row looks like a turn"):
        read("d.csv", "\n".join([rows[0], first, *rows[1:]]))


def test_a_label_may_have_its_columns_name(read):
    assert len(read("d.csv", "text,label\na,label\ntext,label\nb,other")) == 2


@pytest.mark.parametrize("said", ["Question", "question", "text", "message, please"])
def test_an_utterance_may_say_what_a_header_would(read, notes, said):
    texts = ["track the lamp", said, "cancel the desk"]
    from_text = read("d.csv", "\n".join(["question", *texts]), labels=False)
    book = saved(workbook(new=[[each] for each in ["question", *texts]]))
    for dialogues in (from_text, read("d.xlsx", book, labels=False)):
        assert [each.turns[0].text for each in dialogues] == texts
    assert not notes.warnings


def test_only_the_whole_header_is_a_repeated_header(read):
    assert len(read("d.csv", "text,label,note\nhi,label,note\ntext,label,note")) == 1
    assert len(read("d.csv", '"text"\nhi\n\ufeff"text"\nbye', labels=False)) == 2


@pytest.mark.parametrize("content", ["1,hi\nchat_id,text\n2,bye", "text\nhi\nquestion, label\nbye"])
def test_unlabelled_rows_are_not_skipped_as_a_title(read, content):
    with pytest.raises(InputError, match="looks like a turn"):
        read("d.csv", content, labels=False)


@pytest.mark.parametrize("seed", range(30))
def test_no_row_is_lost_whatever_it_says(read, seed):
    draw = random.Random(seed)
    words = ["text", "Question", "intent", "a,", "b;", '"', "|", "\n", "from", "007"]
    texts = ["x " + " ".join(draw.choices(words, k=draw.randint(0, 4))) for _ in range(10)]
    texts += draw.sample(words[:3], 2)
    draw.shuffle(texts)
    content = io.StringIO()
    title = draw.choice([[], [["Data"], []], [["Export", "May"], []]])
    rows = [[text, f"label {number}"] for number, text in enumerate(texts)]
    csv.writer(content, delimiter=draw.choice(",;\t|")).writerows(
        [*title, ["text", "intent"], *rows]
    )
    assert [each.turns[0].text for each in read("d.csv", content.getvalue())] == texts


def test_a_sheet_that_is_not_read_is_named(read, notes):
    content = saved(workbook(may=[FULL, [1, "user", "a", "x"]], june=[[2, "user", "b", "x"]] * 2))
    read("d.xlsx", content)
    assert "sheet 'june': it is not read" in notes.warnings.pop()
    read("d.xlsx", content, sheet="may")
    assert not notes.warnings

import ast
import re
import shlex

import pandas as pd
import pytest

from dialsweep.config.validation import with_reading
from dialsweep.config.yaml_file import parse_overrides
from dialsweep.messages import hints
from dialsweep.messages.errors import InputError
from dialsweep.messages.hints import on_command_line
from dialsweep.readers import ReadOptions, read_dialogues


def pasted(line):
    """The overrides that a command gets when a hint is pasted into a shell."""
    words = shlex.split(line, comments=True)
    assert set(words[::2]) == {"--set"}
    return parse_overrides(words[1::2])


@pytest.mark.parametrize(
    "value",
    [
        "Case Ref",
        "Ticket #",
        "no",
        "Null",
        "007",
        "1e5",
        "a: b",
        "it's",
        "$HOME",
        "意图",
        "a=b",
        ",",
        "\n",
        "|",
        "<div>",
        "x ",
        False,
        True,
        ["Ana", "no", 'B "o"'],
    ],
)
def test_any_value_survives_the_shell_and_yaml(value):
    with on_command_line():
        assert pasted(hints.spelt({"data.key": value})) == {"data.key": value}


@pytest.mark.parametrize(
    "content",
    [
        "Case Ref,who,text,intent\n1,user,a,p\n1,agent,b,q",
        "chat_id,speaker,text,intent\n1,Ana,a,p",
        "message,query,intent\na,b,p",
        'text,intent\na,p\nb,"p,q"',
    ],
)
def test_each_hint_of_a_refusal_makes_the_file_readable(read, content):
    with on_command_line(), pytest.raises(InputError) as raised:
        read("d.csv", content)
    lines = re.findall("--set [^`\n]*", str(raised.value))
    assert lines
    for line in lines:
        options = with_reading(ReadOptions(), pasted(line))
        assert read(
            "d.csv", content, **{key: getattr(options, key) for key in ReadOptions.model_fields}
        )


def test_python_is_told_of_overrides():
    frame = pd.DataFrame({"Case Ref": [1, 1], "who": ["user", "agent"], "text": ["a", "b"]})
    with pytest.raises(InputError, match="your call of load") as raised:
        list(read_dialogues(frame, ReadOptions(), labels=False))
    overrides = ast.literal_eval(re.search("overrides=(.*?)`", str(raised.value))[1])
    [dialogue] = read_dialogues(frame, with_reading(ReadOptions(), overrides), labels=False)
    assert len(dialogue.turns) == 2

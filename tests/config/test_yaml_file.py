import pytest
import yaml

from dialsweep.config.yaml_file import dump_yaml, one_line, parse_yaml
from dialsweep.messages.errors import InputError

VALUES = {
    "1e-5": 1e-5,
    "010": 10,
    "1_000": 1000,
    "1:30": "1:30",
    "2024-05-31": "2024-05-31",
    "off": False,
    "Yes": True,
    "'no'": "no",
    "n": "n",
    "": None,
}


@pytest.mark.parametrize("text", VALUES)
def test_a_value_is_read_as_people_mean_it_and_survives_being_written(text):
    value = VALUES[text]
    for written in (f"key: {text}", dump_yaml({"key": value}), f"key: {one_line(value)}"):
        assert repr(parse_yaml(written, "here")) == repr(({"key": value}, {"key": 1}))


def test_what_is_written_keeps_its_order_and_its_numbers_for_pyyaml():
    tree = {"z": 1e-5, "b": [-2e20, "no", "é"], "a": {}}
    assert list(yaml.safe_load(dump_yaml(tree)).items()) == list(tree.items())


@pytest.mark.parametrize(
    "text",
    ["a: !!int x", "a: !!bool x", "a: -_", "a: " + "9" * 5000, "%YAML 1.3\n---\na: 1", "\0"],
    ids=lambda text: repr(text[:12]),
)
def test_a_value_that_cannot_be_made_is_refused(text):
    with pytest.raises(InputError, match="here: this YAML cannot be read"):
        parse_yaml(text, "here")


def test_a_repeated_key_is_refused_beside_a_merge_too():
    with pytest.raises(InputError, match=r"line 2: .*'b' is given twice"):
        parse_yaml("a: &a {b: 1}\nc: {<<: *a, b: 2, b: 3}", "here")

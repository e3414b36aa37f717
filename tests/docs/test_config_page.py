import re
from pathlib import Path

import pytest

from dialsweep.api import open_space
from dialsweep.config.schema import Config
from dialsweep.config.validation import block_of
from dialsweep.config.yaml_file import parse_yaml

PAGE = (Path(__file__).parents[2] / "docs/config.md").read_text()


def test_the_page_lists_every_key():
    keys = []
    for name, field in Config.model_fields.items():
        block = block_of(field)
        keys += [f"{name}.{each}" for each in block.model_fields] if block else [name]
    listed = set(re.findall(r"`([a-z_]+(?:\.[a-z_]+)?)[`.]", PAGE))
    missing = set(keys) - listed - {"pretrain.enabled", "distill.enabled"}
    assert not missing


@pytest.mark.parametrize("example", re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
def test_each_example_is_a_valid_space(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "best").mkdir()
    (tmp_path / "best/config.yaml").write_text("task: acts\ndata: {train: a.csv}")
    required = {"task": "acts", "data": {"train": "a.csv", "unlabeled": "b.csv"}}
    space = open_space(required | parse_yaml(example, "the page")[0])
    assert len(space.starting_points()) == example.count("    - ")

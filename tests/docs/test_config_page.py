import re
from pathlib import Path

from dialsweep.config.schema import Config
from dialsweep.config.validation import block_of

PAGE = (Path(__file__).parents[2] / "docs/config.md").read_text()


def test_the_page_lists_every_key():
    keys = []
    for name, field in Config.model_fields.items():
        block = block_of(field)
        keys += [f"{name}.{each}" for each in block.model_fields] if block else [name]
    listed = set(re.findall(r"`([a-z_]+(?:\.[a-z_]+)?)[`.]", PAGE))
    missing = set(keys) - listed - {"pretrain.enabled", "distill.enabled"}
    assert not missing

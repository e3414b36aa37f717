import json
import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).with_name("c96bb37")


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Works in a copy of the release's files, and returns a reader of the release's results."""
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "released"))
    return lambda name: json.loads((FIXTURES / "expected" / f"{name}.json").read_text())

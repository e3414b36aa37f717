import json
import shutil
from pathlib import Path

import pytest


@pytest.fixture(params=["c96bb37", "11f03f4"])
def release(request):
    return request.param


@pytest.fixture
def released(release, tmp_path, monkeypatch):
    """Works in a copy of the release's files, and returns a reader of the release's results."""
    fixtures = Path(__file__).with_name(release)
    monkeypatch.chdir(shutil.copytree(fixtures, tmp_path / "released"))
    return lambda name: json.loads((fixtures / "expected" / f"{name}.json").read_text())

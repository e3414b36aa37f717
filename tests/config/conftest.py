import pytest

from dialsweep.api import open_space
from dialsweep.config.yaml_file import parse_overrides


@pytest.fixture
def load(tmp_path):
    """Opens a space from its YAML text, with `--set` assignments."""

    def load(text, *assignments):
        (tmp_path / "space.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_space(tmp_path / "space.yaml", parse_overrides(assignments))

    return load


@pytest.fixture
def load_keys(load):
    """The same, after three lines that give the required keys."""
    return lambda text, *sets: load("task: acts\ndata:\n  train: turns.csv\n" + text, *sets)

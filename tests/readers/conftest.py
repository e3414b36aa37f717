import pytest

from dialsweep.prepare.readers import ReadOptions, read_dialogues
from dialsweep.prepare.readers.corpora import download


@pytest.fixture(autouse=True)
def _no_upstream(monkeypatch):
    """An address without a scheme fails before any connection is made."""
    monkeypatch.setattr(download, "HOST", "nowhere")


@pytest.fixture
def read(tmp_path):
    """Writes a file, and returns its dialogues."""

    def write_and_read(name, content, labels=True, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_dialogues(str(path), ReadOptions(**options), labels=labels))

    return write_and_read

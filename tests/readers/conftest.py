import pytest

from dialsweep.readers import Notes, ReadOptions, read_dialogues
from dialsweep.readers.corpora import download


@pytest.fixture(autouse=True)
def _no_upstream(monkeypatch):
    """An address without a scheme fails before any connection is made."""
    monkeypatch.setattr(download, "HOST", "nowhere")


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def read(tmp_path, notes):
    """Writes a file, and returns its dialogues. What the readers say goes to `notes`."""

    def write_and_read(name, content, labels=True, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        asked = {"labels": labels, "keep_given": True, "notes": notes}
        return list(read_dialogues(str(path), ReadOptions(**options), **asked))

    return write_and_read

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dialsweep.messages.errors import InputError
from dialsweep.readers import ReadOptions, read_dialogues
from dialsweep.readers.corpora import download, gsim, sgd
from dialsweep.storage.files import cache_folder

SAID = {"text": "hi", "tokens": ["hi"], "slots": []}
GSIM = json.dumps([{"dialogue_id": "a", "turns": [{"user_utterance": SAID}]}]).encode()
TURN = {"speaker": "USER", "utterance": "hi", "frames": []}
SGD = json.dumps([{"dialogue_id": "a", "services": ["Music_1"], "turns": [TURN]}]).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.withheld))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.withheld = {}, [], 0
        monkeypatch.setattr(download, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DIALSWEEP_DATA", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def ids(source):
    return [dialogue.id for dialogue in read_dialogues(source, ReadOptions())]


def test_a_missing_corpus_is_downloaded_once(upstream, tmp_path):
    upstream.files[f"/{gsim.UPSTREAM}/sim-M/dev.json"] = GSIM
    assert ids("gsim:sim-M/dev") == ids("gsim:sim-M/dev") == ["a"]
    assert len(upstream.asked) == 1
    assert (tmp_path / "gsim/sim-M/dev.json").read_bytes() == GSIM


def test_a_download_that_breaks_off_leaves_no_file(upstream, tmp_path):
    upstream.files[f"/{gsim.UPSTREAM}/sim-M/dev.json"] = GSIM
    upstream.withheld = 10
    with pytest.raises(InputError, match=r"dev\.json is missing(.|\n)*DIALSWEEP_DATA"):
        ids("gsim:sim-M/dev")
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_an_sgd_split_arrives_whole_or_not_at_all(upstream, tmp_path):
    paths = [f"/{sgd.UPSTREAM}/dev/dialogues_{number:03}.json" for number in range(1, 21)]
    upstream.files = dict.fromkeys(paths[:-1], SGD)
    with pytest.raises(InputError, match="404"):
        ids("sgd:Music/dev")
    assert not list((tmp_path / "sgd").iterdir())
    upstream.files[paths[-1]] = SGD
    assert len(ids("sgd:Music/dev")) == 20


def test_corpora_are_kept_in_the_cache_by_default(monkeypatch):
    monkeypatch.delenv("DIALSWEEP_DATA", raising=False)
    assert download.data_folder() == cache_folder() / "corpora"

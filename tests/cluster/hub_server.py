"""A stand-in for the Hugging Face hub, on loopback. It has one private model."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

NAME, COMMIT = "team/private", "c0" * 20


class _Handler(BaseHTTPRequestHandler):
    def _content(self):
        files, path = self.server.files, self.path.partition("?")[0]
        if "/resolve/" in path:
            return files[path.rpartition("/")[2]]
        if "/tree/" in path:
            found = [
                {
                    "type": "file",
                    "path": name,
                    "size": len(each),
                    "oid": hashlib.sha1(each).hexdigest(),
                }
                for name, each in files.items()
            ]
        else:
            found = {"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": each} for each in files]}
        return json.dumps(found).encode()

    def do_GET(self):
        is_let_in = self.headers.get("Authorization") == f"Bearer {self.server.token}"
        content = self._content() if is_let_in else b"{}"
        self.send_response(200 if is_let_in else 401)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{hashlib.sha1(content).hexdigest()}"')
        self.end_headers()
        self.wfile.write(content * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class HubServer(ThreadingHTTPServer):
    def __init__(self, folder, token):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.token = f"http://127.0.0.1:{self.server_port}", token
        self.files = {file.name: file.read_bytes() for file in Path(folder).iterdir()}
        threading.Thread(target=self.serve_forever, daemon=True).start()

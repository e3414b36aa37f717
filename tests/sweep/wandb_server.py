"""A stand-in for wandb's server, on loopback. It answers what wandb's real client asks."""

import gzip
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

VIEWER = {
    "id": "user",
    "entity": "team",
    "username": "me",
    "email": "me@example.com",
    "flags": "{}",
    "teams": {"edges": []},
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        status, answer = self.server.answer(self.path, body, self.headers.get("Authorization"))
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST

    def log_message(self, *_):
        pass


class WandbServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies, self.logins, self.views, self.uploads = [], set(), [], {}
        self.runs = defaultdict(lambda: {"history": [], "summary": {}})
        self.refuses = lambda operation: False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, path, body, login):
        self.bodies.append(body)
        if path.startswith("/upload/"):
            self.uploads[path.removeprefix("/upload/")] = body
            return 200, {}
        self.logins.add(login)
        asked = json.loads(body)
        if path.endswith("/file_stream"):
            run, files = self.runs[path.split("/")[-2]], asked.get("files", {})
            for line in files.get("wandb-history.jsonl", {}).get("content", ()):
                run["history"].append(json.loads(line))
            for line in files.get("wandb-summary.json", {}).get("content", ()):
                run["summary"] = json.loads(line)
            run["ended"] = asked.get("complete", False)
            return 200, {}
        operation = re.search(r"(?:query|mutation)\s+(\w+)", asked["query"])[1]
        if self.refuses(operation):
            return 400, {"errors": [{"message": "not now"}]}
        return 200, {"data": self._data(operation, asked.get("variables") or {})}

    def _data(self, operation, given):
        if operation == "UpsertBucket":
            name = given.get("name") or given["id"]
            self.runs[name] |= {key: value for key, value in given.items() if value}
            project = {"id": "p", "name": "dialsweep", "entity": {"id": "e", "name": "team"}}
            bucket = {"id": name, "name": name, "project": project, "historyLineCount": 0}
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if operation == "CreateRunFiles":
            files = [{"name": n, "uploadUrl": f"{self.url}/upload/{n}"} for n in given["files"]]
            return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
        if operation.lower().startswith("upsertview"):
            self.views.append(given["spec"])
            view = {"id": "v", "name": given["name"], "updatedAt": "2026-01-01T00:00:00"}
            return {"upsertView": {"view": view, "inserted": True}}
        if "Viewer" in operation:
            return {"viewer": VIEWER}
        return {"project": None}

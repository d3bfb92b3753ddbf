"""A small Hub on loopback: enough of the HTTP API for the real huggingface_hub client to push and load."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

TOKEN = "loopback-token"


@dataclass
class Repository:
    private: bool
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})  # files by name, for each commit
    branches: dict = field(default_factory=lambda: {"main": "0" * 40})


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories, self.requests = {}, 0
        self.url = f"http://127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        path, body = unquote(urlparse(self.path).path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path == "/api/validate-yaml":
            return self.reply({})
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            private = bool(asked.get("private")) or asked.get("visibility") == "private"
            self.server.repositories.setdefault(name, Repository(private))
            return self.reply({"url": f"{self.server.url}/{name}"})
        parts = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(\w+)(?:/([^/]+))?/?(.*))?", path)
        repository = parts and self.server.repositories.get(parts[1])
        if not repository or (repository.private and self.headers.get("Authorization") != f"Bearer {TOKEN}"):
            return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        return self.serve(repository, *parts.groups(), body)

    do_HEAD = do_POST = do_GET

    def serve(self, repository, name, action, revision, file, body):
        if action == "branch":
            repository.branches.setdefault(revision, repository.branches["main"])
            return self.reply({})
        sha = repository.branches.get(revision or "main", revision)
        if sha not in repository.commits:
            return self.reply({}, 404, {"X-Error-Code": "RevisionNotFound"})
        files = repository.commits[sha]
        if action == "preupload":
            asked = json.loads(body)["files"]
            return self.reply(
                {"files": [{"path": part["path"], "uploadMode": "regular", "shouldIgnore": False} for part in asked]}
            )
        if action == "commit":
            added = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            sha = repository.branches[revision] = hashlib.sha1(sha.encode() + body).hexdigest()
            repository.commits[sha] = files | {part["path"]: base64.b64decode(part["content"]) for part in added}
            return self.reply({"commitUrl": f"{self.server.url}/{name}/commit/{sha}", "commitOid": sha})
        if action == "tree":
            listed = [
                {"type": "file", "path": path, "size": len(data), "oid": blob_id(data)} for path, data in files.items()
            ]
            return self.reply([] if file else listed)
        if action != "resolve":
            return self.reply({"id": name, "sha": sha, "siblings": [{"rfilename": path} for path in files]})
        if file not in files:
            return self.reply({}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        return self.reply(files[file], 200, {"ETag": f'"{blob_id(files[file])}"', "X-Repo-Commit": sha})

    def reply(self, content, status=200, headers=None):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def blob_id(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()

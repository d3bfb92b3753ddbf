"""A small Hub on loopback: enough of the HTTP API for the real huggingface_hub client to push and load.

It is strict where a careless push would pass unnoticed: a repository that exists keeps its visibility, writing needs a
token that may write, binary and large files go through LFS, only files that exist can be deleted, a commit can name
its parent, and a card's licence must be a known one.
"""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlparse

TOKEN, READ_TOKEN, USER = "loopback-token", "loopback-read-token", "someone"
LARGEST_REGULAR_FILE = 10 * 2**20
LICENSES = {"apache-2.0", "mit", "cc-by-4.0", "cc-by-nc-4.0", "other"}
ROUTE = re.compile(r"(?:/api/models)?/([^/]+/[^/]+?)(?:\.git/info/(lfs)/objects/batch|/(\w+)(?:/([^/]+))?/?(.*))?")


class Refusal(Exception):
    def __init__(self, status, message, **headers):
        self.status, self.message = status, message
        self.headers = {f"X-{name.replace('_', '-')}": value for name, value in headers.items()}


@dataclass
class Repository:
    private: bool
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})  # files by name, for each commit
    branches: dict = field(default_factory=lambda: {"main": "0" * 40})
    large_files: dict = field(default_factory=dict)  # by SHA-256

    def files(self, branch="main"):
        return self.commits[self.branches[branch]]


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories, self.requests = {}, 0
        self.url = f"http://127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            self.route(urlparse(self.path).path)
        except Refusal as refusal:
            self.reply({"error": refusal.message}, refusal.status, refusal.headers)

    do_HEAD = do_POST = do_PUT = do_GET

    def route(self, path):
        if path == "/api/validate-yaml":
            return self.validate_card()
        if path == "/api/repos/create":
            return self.create()
        parts = ROUTE.fullmatch(path)
        name, lfs, action, revision, file = [part and unquote(part) for part in parts.groups()] if parts else [None] * 5
        repository = self.server.repositories.get(name)
        if action == "upload" and repository:  # an address from the batch call, which like a signed one needs no token
            repository.large_files[hashlib.sha256(self.body).hexdigest()] = self.body
            return self.reply({})
        is_known = self.token in (TOKEN, READ_TOKEN)
        if not repository or (repository.private and not is_known):
            raise Refusal(404 if is_known else 401, "Repository not found", Error_Code="RepoNotFound")
        if self.command == "POST":
            self.check_may_write()
        if lfs:
            upload = {"upload": {"href": f"{self.server.url}/{name}/upload"}}
            return self.reply({"objects": [part | {"actions": upload} for part in json.loads(self.body)["objects"]]})
        return self.serve(repository, name, action, revision, file)

    def check_may_write(self):
        if self.token != TOKEN:
            raise Refusal(403 if self.token == READ_TOKEN else 401, "This needs a token that may write")

    def validate_card(self):
        named = re.search(r"^license: (.*)$", json.loads(self.body)["content"], re.MULTILINE)
        if named and named[1] not in LICENSES:
            return self.reply({"errors": [{"message": f'"license" must be one of {sorted(LICENSES)}'}]}, 400)
        return self.reply({})

    def create(self):
        self.check_may_write()
        asked = json.loads(self.body)
        name = f"{asked['organization'] or USER}/{asked['name']}"
        address = {"url": f"{self.server.url}/{name}"}
        if name in self.server.repositories:
            return self.reply(address | {"error": "You already created this model repo"}, 409)
        self.server.repositories[name] = Repository(bool(asked.get("private")) or asked.get("visibility") == "private")
        return self.reply(address)

    def serve(self, repository, name, action, revision, file):
        if action == "branch":
            if revision in repository.branches:
                raise Refusal(409, "Reference already exists")
            repository.branches[revision] = repository.branches["main"]
            return self.reply({})
        sha = repository.branches.get(revision or "main", revision)
        if sha not in repository.commits:
            raise Refusal(404, "Revision not found", Error_Code="RevisionNotFound")
        files = repository.commits[sha]
        if action == "preupload":
            return self.reply({"files": [upload_mode(part) for part in json.loads(self.body)["files"]]})
        if action == "commit":
            return self.commit(repository, name, revision, sha)
        if action == "tree":
            listed = [
                {"type": "file", "path": path, "size": len(data), "oid": blob_id(data)} for path, data in files.items()
            ]
            return self.reply([] if file else listed)
        if action != "resolve":
            siblings = [{"rfilename": path} for path in files]
            return self.reply({"id": name, "sha": sha, "private": repository.private, "siblings": siblings})
        if file not in files:
            raise Refusal(404, "Entry not found", Error_Code="EntryNotFound", Repo_Commit=sha)
        return self.reply(files[file], 200, {"ETag": f'"{blob_id(files[file])}"', "X-Repo-Commit": sha})

    def commit(self, repository, name, branch, parent):
        files = dict(repository.commits[parent])
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header" and value.get("parentCommit", parent) != parent:
                raise Refusal(412, "A commit has happened since")
            if kind == "file":
                data = files[value["path"]] = base64.b64decode(value["content"])
                if needs_lfs(data, len(data)):
                    raise Refusal(400, f"{value['path']} is binary or large, and must go through LFS")
            elif kind == "lfsFile":
                if value["oid"] not in repository.large_files:
                    raise Refusal(400, f"{value['path']} was never uploaded")
                files[value["path"]] = repository.large_files[value["oid"]]
            elif kind == "deletedFile" and files.pop(value["path"], None) is None:
                raise Refusal(404, "A file with this name doesn't exist", Error_Code="EntryNotFound")
        sha, extra = hashlib.sha1(parent.encode() + self.body).hexdigest(), {}
        if parse_qs(urlparse(self.path).query).get("create_pr"):
            number = 1 + sum(known.startswith("refs/pr/") for known in repository.branches)
            branch, extra = f"refs/pr/{number}", {"pullRequestUrl": f"{self.server.url}/{name}/discussions/{number}"}
        repository.commits[sha], repository.branches[branch] = files, sha
        return self.reply({"commitUrl": f"{self.server.url}/{name}/commit/{sha}", "commitOid": sha} | extra)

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


def needs_lfs(start, size):
    return size > LARGEST_REGULAR_FILE or b"\0" in start[:512]


def upload_mode(file):
    is_large = needs_lfs(base64.b64decode(file["sample"]), file["size"])
    return {"path": file["path"], "uploadMode": "lfs" if is_large else "regular", "shouldIgnore": False}


def blob_id(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()

"""A Hub on the loopback interface, with just enough of the protocol for the real clients."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.hub_cards import card_errors

TOKEN = "hf_loopback"
LARGE = (".parquet", ".safetensors")
FULL = "Private repository storage limit reached, please upgrade your plan to increase your private storage limit"
ERROR_PAGE = b"<html><head><title>502 Bad Gateway</title></head><body><h1>502 Bad Gateway</h1></body></html>"
REPO = r"(?P<repo>[^/]+/[^/]+?)"


@dataclass
class Repo:
    name: str
    path: str
    private: bool = False
    history: list = field(default_factory=lambda: [{}])

    @property
    def files(self):
        return self.history[-1]

    @property
    def commits(self):
        return len(self.history) - 1

    @property
    def sha(self):
        return self.sha_of(self.commits)

    def sha_of(self, number):
        return hashlib.sha1(repr((self.name, number, self.history[number])).encode()).hexdigest()

    def oid_of(self, path):
        """By this the client tells that a file has not changed."""
        if (data := self.files.get(path)) is None:
            return None
        is_large = path.endswith(LARGE)
        return (hashlib.sha256(data) if is_large else hashlib.sha1(b"blob %d\0" % len(data) + data)).hexdigest()

    def at(self, revision):
        number = next((n for n in range(len(self.history)) if self.sha_of(n) == revision), self.commits)
        return self.sha_of(number), self.history[number]

    def commit(self, changes):
        """Add files, or delete those whose content is None."""
        self.history.append({path: data for path, data in (self.files | changes).items() if data is not None})


class Hub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.requests = {}, {}, []
        self.before_commit = None
        # By route, what the next requests get: a status, `(status, headers)`, "page", "drop" or "drop after".
        self.faults = {}
        self.is_full = False
        self.commit_lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add_repo(self, name, files=None, kind="datasets", private=False):
        repo = self.repos[kind, name] = Repo(name, f"datasets/{name}" if kind == "datasets" else name, private)
        if files:
            repo.commit(files)
        return repo

    def dataset(self, name):
        return self.repos["datasets", name]

    def model(self, name):
        return self.repos["models", name]


class Handler(BaseHTTPRequestHandler):
    routes = (
        ("POST", r"/api/repos/create", "create"),
        ("DELETE", r"/api/repos/delete", "delete"),
        ("POST", r"/api/validate-yaml", "validate"),
        ("PUT", r"/blobs/(?P<oid>\w+)", "put_blob"),
        ("POST", rf"/((?P<kind>datasets)/)?{REPO}\.git/info/lfs/objects/batch", "lfs_batch"),
        ("POST", rf"/api/(?P<kind>\w+)/{REPO}/preupload/[^/]+", "preupload"),
        ("POST", rf"/api/(?P<kind>\w+)/{REPO}/commit/[^/]+", "commit"),
        # It can only be made to fail.
        ("GET", r"/api/.+/xet-write-token/[^/]+", "xet_token"),
        ("GET", rf"/api/(?P<kind>\w+)/{REPO}/tree/(?P<revision>[^/]+)/?(?P<folder>.*)", "tree"),
        ("POST", rf"/api/(?P<kind>\w+)/{REPO}/paths-info/(?P<revision>[^/]+)", "paths_info"),
        ("GET", rf"/api/(?P<kind>\w+)/{REPO}(/revision/(?P<revision>[^/]+))?", "info"),
        ("GET", rf"/((?P<kind>datasets)/)?{REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)", "resolve"),
    )

    def dispatch(self):
        url = urlsplit(self.path)
        self.query, self.body = parse_qs(url.query), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, url.path))
        for method, pattern, name in self.routes:
            if method == self.command.replace("HEAD", "GET") and (match := re.fullmatch(pattern, unquote(url.path))):
                if name in ("create", "delete", "commit") and self.headers.get("Authorization") != f"Bearer {TOKEN}":
                    return self.reply({"error": "Invalid credentials"}, 401)
                fault = next(self.server.faults.get(name, iter(())), None)
                if fault == "drop":
                    return None
                if fault == "page":
                    return self.reply(ERROR_PAGE, 502, {"Content-Type": "text/html"})
                if self.server.is_full and name in ("lfs_batch", "xet_token"):
                    return self.reply({"error": FULL}, 403, {"X-Error-Message": FULL})
                if fault == "drop after":
                    self.reply = lambda *args, **kwargs: None
                elif fault:
                    return self.reply({"error": "Made to fail"}, *(fault if isinstance(fault, tuple) else (fault,)))
                values = match.groupdict()
                if "repo" in values:
                    values["repo"] = self.server.repos.get((values.pop("kind") or "models", values["repo"]))
                    if values["repo"] is None:
                        return self.missing("RepoNotFound")
                return getattr(self, name)(**values)
        return self.missing("RepoNotFound" if re.fullmatch(r"/api/\w+/[^/]+", url.path) else "EntryNotFound")

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = dispatch

    def log_message(self, *args):
        pass

    def reply(self, content, status=200, headers=()):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def missing(self, code):
        self.reply({"error": code}, 404, {"X-Error-Code": code})

    def named_repo(self):
        request = json.loads(self.body)
        kind = "datasets" if request.get("type") == "dataset" else "models"
        return kind, f"{request['organization'] or 'me'}/{request['name']}"

    def delete(self):
        return self.reply({}) if self.server.repos.pop(self.named_repo(), None) else self.missing("RepoNotFound")

    def create(self):
        (kind, name), request = self.named_repo(), json.loads(self.body)
        exists = (kind, name) in self.server.repos
        if not exists:
            self.server.add_repo(
                name, kind=kind, private=request.get("visibility") == "private" or bool(request.get("private"))
            )
        self.reply({"url": f"{self.server.url}/{self.server.repos[kind, name].path}"}, 409 if exists else 200)

    def validate(self):
        errors = [{"message": message} for message in card_errors(json.loads(self.body)["content"])]
        self.reply({"errors": errors, "warnings": []}, 400 if errors else 200)

    def info(self, repo, revision):
        sha, files = repo.at(revision)
        licence = re.search(rb"^license: (.+)$", files.get("README.md", b""), re.MULTILINE)
        card = {"cardData": {"license": licence[1].decode()}} if licence else {}
        siblings = [{"rfilename": path} for path in files]
        self.reply({"id": repo.name, "sha": sha, "private": repo.private, "siblings": siblings} | card)

    def tree(self, repo, revision, folder):
        prefix, entries = f"{folder}/".lstrip("/"), {}
        recursive = self.query.get("recursive", [""])[0].lower() in ("true", "1")
        for path, data in repo.at(revision)[1].items():
            if path.startswith(prefix):
                parts = path.removeprefix(prefix).split("/")
                for depth in range(1, len(parts) + 1 if recursive else 2):
                    name, kind = prefix + "/".join(parts[:depth]), "file" if depth == len(parts) else "directory"
                    entries[name] = {
                        "type": kind,
                        "path": name,
                        "size": len(data),
                        "oid": hashlib.sha1(data).hexdigest(),
                    }
        return self.reply(list(entries.values())) if entries or not folder else self.missing("EntryNotFound")

    def paths_info(self, repo, revision):
        files = repo.at(revision)[1]
        asked = [path for path in parse_qs(self.body.decode())["paths"] if path in files]
        self.reply([{"type": "file", "path": path, "size": len(files[path]), "oid": "0" * 40} for path in asked])

    def resolve(self, repo, revision, path):
        sha, files = repo.at(revision)
        if path not in files:
            return self.missing("EntryNotFound")
        data = files[path]
        headers = {"ETag": f'"{hashlib.sha256(data).hexdigest()}"', "X-Repo-Commit": sha}
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return self.reply(data[int(span[1]) : int(span[2] or len(data)) + 1], 206, headers)
        return self.reply(data, headers=headers)

    def preupload(self, repo):
        files = [
            {
                "path": path,
                "uploadMode": "lfs" if path.endswith(LARGE) else "regular",
                "shouldIgnore": False,
                "oid": repo.oid_of(path),
            }
            for path in (file["path"] for file in json.loads(self.body)["files"])
        ]
        self.reply({"files": files})

    def lfs_batch(self, repo):
        objects = [
            item | {"actions": {"upload": {"href": f"{self.server.url}/blobs/{item['oid']}"}}}
            for item in json.loads(self.body)["objects"]
        ]
        self.reply({"objects": objects})

    def put_blob(self, oid):
        self.server.blobs[oid] = self.body
        self.reply({})

    def commit(self, repo):
        if self.server.before_commit:
            self.server.before_commit()
        with self.server.commit_lock:
            return self.apply(repo)

    def apply(self, repo):
        changes = {}
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header" and value.get("parentCommit", repo.sha) != repo.sha:
                return self.reply({"error": "A commit has happened since"}, 412)
            if kind == "deletedFile" and value["path"] not in repo.files:
                return self.missing("EntryNotFound")
            if kind != "header":
                content = (
                    base64.b64decode(value["content"]) if kind == "file" else self.server.blobs.get(value.get("oid"))
                )
                changes[value["path"]] = content
        repo.commit(changes)
        return self.reply({"commitOid": repo.sha, "commitUrl": f"{self.server.url}/{repo.path}/commit/{repo.sha}"})

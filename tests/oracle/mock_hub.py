"""A small Hugging Face Hub on loopback, with a second origin that serves large files as the real one's CDN does."""

import hashlib
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

REPO = "acme/tiny"
PAGE = 5


def is_large(name):
    return name.lower().endswith((".gguf", ".safetensors", ".bin"))


def git_hash(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def content_hash(name, data):
    return hashlib.sha256(data).hexdigest() if is_large(name) else git_hash(data)


@dataclass
class Request:
    origin: str
    path: str
    authorization: str | None
    range: str | None


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.server.hub
        origin = "hub" if self.server is hub.servers[0] else "cdn"
        url = urlsplit(self.path)
        path = unquote(url.path)
        hub.requests.append(Request(origin, path, self.headers["Authorization"], self.headers["Range"]))
        with suppress(ConnectionError):
            if origin == "hub" and hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
                self.reply(401, b"{}", hub.refusal)
            elif path.startswith("/blob/"):
                self.serve_file(hub, path.removeprefix("/blob/"))
            elif hub.api_faults:
                hub.api_faults.pop(0)(self)
            else:
                self.route(hub, path, parse_qs(url.query))

    do_HEAD = do_GET

    def reply(self, status, body=b"", headers=None, sent=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def route(self, hub, path, query):
        if path.startswith(f"/api/models/{REPO}/tree/"):
            start = int(query.get("cursor", [0])[0])
            listing = hub.listing()
            link = f'<{hub.link_origin}{path}?recursive=true&cursor={start + PAGE}>; rel="next"'
            headers = {"Link": link} if start + PAGE < len(listing) else {}
            self.reply(200, json.dumps(listing[start : start + PAGE]).encode(), headers)
        elif path in (f"/api/models/{REPO}", f"/api/models/{REPO}/revision/main"):
            self.reply(200, json.dumps({"id": REPO, "sha": hub.commit}).encode())
        elif path.startswith(f"/{REPO}/resolve/"):
            self.resolve(hub, path.split("/", 5)[5])
        else:
            self.reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})

    def resolve(self, hub, name):
        headers = {"X-Repo-Commit": hub.commit}
        if name not in hub.files:
            return self.reply(404, b"", {**headers, "X-Error-Code": "EntryNotFound"})
        if not is_large(name):
            return self.reply(307, b"Moved", {**headers, "Location": f"/blob/{quote(name)}"})
        headers["X-Linked-Etag"] = f'"{content_hash(name, hub.files[name])}"'
        headers["X-Linked-Size"] = len(hub.files[name])
        return self.reply(302, b"Found", {**headers, "Location": f"{hub.cdn}/blob/{quote(name)}"})

    def serve_file(self, hub, name):
        data = hub.files[name]
        if hub.file_faults:
            return hub.file_faults.pop(0)(self, data)
        headers = {"ETag": f'"{content_hash(name, data)}"', "X-Repo-Commit": hub.commit}
        if not self.headers["Range"]:
            return self.reply(200, data, headers)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        part = data[int(first) : int(last) + 1 if last else None]
        headers["Content-Range"] = f"bytes {first}-{int(first) + len(part) - 1}/{len(data)}"
        return self.reply(206, part, headers)


class MockHub:
    """Each entry of `api_faults` and `file_faults` answers one request in place of the right reply."""

    def __init__(self, tls=None):
        self.files = {}
        self.commit = ""
        self.requests = []
        self.api_faults = []
        self.file_faults = []
        self.token = None
        self.refusal = {}
        self.edit_entry = lambda entry: entry
        self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        for server in self.servers:
            server.hub = self
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        scheme = "https" if tls else "http"
        self.endpoint, self.cdn = (f"{scheme}://127.0.0.1:{server.server_port}" for server in self.servers)
        self.link_origin = self.endpoint

    def publish(self, files):
        self.files = files
        self.commit = git_hash(repr(files).encode())

    def listing(self):
        entries = [{"type": "directory", "oid": "0" * 40, "size": 0, "path": "folder"}]
        for name, data in self.files.items():
            entry = {"type": "file", "oid": git_hash(data), "size": len(data), "path": name}
            if is_large(name):
                entry["lfs"] = {"oid": content_hash(name, data), "size": len(data), "pointerSize": 134}
            entries.append(self.edit_entry(entry))
        return entries

    def downloads(self):
        """The requests for files' contents."""
        return [request for request in self.requests if request.path.startswith("/blob/")]

    def downloaded(self):
        return sorted(request.path.removeprefix("/blob/") for request in self.downloads())

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()

"""Runs one job of page.js in a fresh headless Chromium, which reports to a server on loopback."""

import contextlib
import json
import mimetypes
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

QUIET = ["--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
HEADLESS = ["--headless", "--disable-quic", "--disable-dev-shm-usage", "--enable-unsafe-webgpu", *QUIET]


class Server(ThreadingHTTPServer):
    def __init__(self, folders: dict[str, Path], job: dict[str, Any]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folders = folders
        self.job = job
        self.posts: dict[str, bytes] = {}


class Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, *arguments: object, **options: object) -> None:
        pass

    def begin(self, status: int, length: int, kind: str = "application/octet-stream") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(length))
        if self.server.job["engine"] == "wllama":  # its threads need these; gunnel is measured without
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        self.end_headers()

    def do_POST(self) -> None:
        name, body = self.path.removeprefix("/post/"), self.rfile.read(int(self.headers["Content-Length"]))
        self.begin(200, 0)
        self.server.posts[name] = body
        if name == "log":
            print(f"          {body.decode()}", file=sys.stderr, flush=True)

    def do_GET(self) -> None:
        if self.path == "/job":
            job = json.dumps(self.server.job).encode()
            self.begin(200, len(job))
            self.wfile.write(job)
            return
        folder, _, name = unquote(urlsplit(self.path).path)[1:].partition("/")
        root = self.server.folders.get(folder)
        if not root or name.startswith("/") or ".." in name or not (root / name).is_file():
            self.begin(404, 0)
            return
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(wanted[1]) if wanted else 0
        kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
        self.begin(206 if wanted else 200, (root / name).stat().st_size - start, kind)
        if self.command == "GET":
            with (root / name).open("rb") as file, contextlib.suppress(ConnectionError):
                self.connection.sendfile(file, start)

    do_HEAD = do_GET


def run_job(command: list[str], folders: dict[str, Path], job: dict[str, Any], seconds: float) -> dict[str, bytes]:
    """What the page posted, by name. The "result" is JSON, with an "error" if the job failed."""
    root = ["--no-sandbox"] if os.geteuid() == 0 else []
    with Server(folders, job) as server, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = f"http://127.0.0.1:{server.server_port}/bench/page.html"
        words = [*command, *HEADLESS, *root, f"--user-data-dir={profile}", page]
        log = Path(profile, "log")
        with log.open("w") as output:
            browser = subprocess.Popen(words, stdout=output, stderr=output, start_new_session=True)
        try:
            deadline = time.monotonic() + seconds
            while "result" not in server.posts and browser.poll() is None and time.monotonic() < deadline:
                time.sleep(0.05)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(browser.pid, signal.SIGKILL)
            browser.wait()
            server.shutdown()
        result = json.loads(server.posts.get("result", b'{"error": "the page gave no answer"}'))
        if "error" in result:
            result["error"] += f"; Chromium's last words: {log.read_text(errors='replace')[-1000:]}"
        return server.posts | {"result": json.dumps(result).encode()}

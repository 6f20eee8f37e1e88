#!/usr/bin/env python3
"""Times a picture's way to the first token in `gunnel serve` and in llama-server, as a client sees it.

The models have the shapes of published ones and random weights. Each request has a new JPEG, so nothing is cached.
Prints a Markdown table, and exits 1 if gunnel is the slower or a part fails. Needs numpy, gguf and Pillow.
"""

import argparse
import base64
import http.client
import io
import json
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from compare import ROOT
from PIL import Image
from programs import MeasurementError, log
from report import Report, Row
from write_encoders import SEEING_MODELS, write_seeing_model

CONTEXT = 8192
START_SECONDS = 300


@dataclass
class Server:
    port: int
    process: subprocess.Popen[bytes]

    def is_up(self) -> bool:
        if self.process.poll() is not None:
            raise MeasurementError(f"{self.process.args!r} exited with {self.process.returncode}")
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
                connection.request("GET", "/health")
                return connection.getresponse().status == http.client.OK
        except OSError:
            return False

    def ask(self, picture: str) -> tuple[float, int]:
        """The milliseconds to a reply of one token, and the prompt's tokens."""
        parts = [{"type": "image_url", "image_url": {"url": picture}}, {"type": "text", "text": "What is this?"}]
        # A random model's own token may be half a character.
        request = {"messages": [{"role": "user", "content": parts}], "max_tokens": 1, "logit_bias": {"100": 100}}
        body = json.dumps(request).encode()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            started = time.monotonic()
            connection.request("POST", "/v1/chat/completions", body, {"Content-Type": "application/json"})
            answer = json.load(connection.getresponse())
        if "usage" not in answer:
            raise MeasurementError(f"{self.process.args!r} answered {answer}")
        return 1000 * (time.monotonic() - started), answer["usage"]["prompt_tokens"]

    def warm_up(self, pictures: list[str]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.is_up():
            if time.monotonic() > deadline:
                raise MeasurementError(f"{self.process.args!r} did not start")
            time.sleep(0.05)
        for picture in pictures:
            self.ask(picture)


def start(stack: ExitStack, command: list[Any], log_path: Path) -> Server:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    output = stack.enter_context(log_path.open("w"))
    words = [str(word) for word in (*command, "--port", port, "-c", CONTEXT)]
    process = stack.enter_context(subprocess.Popen(words, stdout=output, stderr=output))
    stack.callback(process.terminate)
    return Server(port, process)


def photograph(size: tuple[int, int], seed: int) -> str:
    """Smooth colours with some grain, which make a JPEG of the usual size."""
    random = np.random.default_rng(seed)
    smooth = Image.fromarray(random.integers(0, 240, (24, 32, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    pixels = np.minimum(np.asarray(smooth), 239) + random.integers(0, 16, (size[1], size[0], 1), np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "jpeg", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def prepare(stack: ExitStack, options: argparse.Namespace, name: str, pictures: list[str]) -> list[Server]:
    model, mmproj = write_seeing_model(options.work / name, SEEING_MODELS[name])
    commands = {
        "gunnel": [options.gunnel, "serve", model],
        "llama.cpp": [options.llama_server, "-m", model, "--mmproj", mmproj, "-ngl", 99, "-np", 1, "--cache-ram", 0],
    }
    servers = [start(stack, command, model.with_name(f"{program}.log")) for program, command in commands.items()]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda server: server.warm_up(pictures), servers))
    return servers


def measure(name: str, servers: list[Server], pictures: list[str]) -> Row:
    ours, theirs = zip(*([server.ask(picture) for server in servers] for picture in pictures), strict=True)
    log(f"{name}: gunnel {ours}, llama.cpp {theirs}")
    medians = [statistics.median(milliseconds for milliseconds, _ in samples) for samples in (ours, theirs)]
    what = f"ms to the first token, after {ours[0][1]} tokens"
    return Row(name, what, medians[0], medians[1], f"llama.cpp, {theirs[0][1]} tokens", most=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gunnel", default=ROOT / "build/gunnel")
    parser.add_argument("--llama-server", default="llama-server")
    parser.add_argument("--work", type=Path, default=ROOT / "build/bench", help="where the models are written")
    parser.add_argument(
        "--models", nargs="+", choices=SEEING_MODELS, default=["smolvlm-256m", "gemma3-4b", "qwen3vl-4b"]
    )
    parser.add_argument("--size", nargs=2, type=int, default=[1280, 960], metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--repetitions", type=int, default=5)
    options = parser.parse_args()
    pictures = [photograph(tuple(options.size), seed) for seed in range(2 + options.repetitions)]
    report = Report(sys.argv)
    # All start side by side, and are timed one at a time once all are idle.
    with ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            started = {name: pool.submit(prepare, stack, options, name, pictures[:2]) for name in options.models}
        for name, servers in started.items():
            try:
                report.rows.append(measure(name, servers.result(), pictures[2:]))
            except (MeasurementError, OSError) as failure:
                report.failures.append(f"{name}: {failure}")
    return report.conclude()


if __name__ == "__main__":
    sys.exit(main())

"""Whole jobs as their users feel them, timed against any server with OpenAI's /v1/completions."""

import http.client
import json
import random
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import Any

from programs import MeasurementError

USERS, CONTEXT = 16, 32768
START_SECONDS = 300
# A model with random weights would write broken UTF-8 with these.
HIGH_BYTES = range(131, 259)


class Client:
    def __init__(self, port: int) -> None:
        self.port, self.random = port, random.Random(0)

    def fresh(self, length: int) -> list[int]:
        return [self.random.randrange(300, 30000) for _ in range(length)]

    def ask(self, path: str, request: object = None) -> tuple[int, bytes]:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)) as connection:
            body = json.dumps(request) if request else None
            connection.request("POST" if request else "GET", path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()

    def complete(self, prompt: list[int], length: int) -> None:
        sampling = {"temperature": 0.7, "top_k": 40, "logit_bias": dict.fromkeys(HIGH_BYTES, -100), "ignore_eos": True}
        status, body = self.ask("/v1/completions", {"prompt": prompt, "max_tokens": length} | sampling)
        if status != http.HTTPStatus.OK or json.loads(body)["usage"]["completion_tokens"] != length:
            raise MeasurementError(f"a request for {length} tokens gave {status}: {body[:300]!r}")


def chat(client: Client) -> None:
    """Two questions of 64 tokens, with answers of 512."""
    for _ in range(2):
        client.complete(client.fresh(64), 512)


def agent(client: Client) -> None:
    """8,192 tokens of instructions, then eight turns that each read 2,048 more and write 200."""
    context = client.fresh(8192)
    for _ in range(8):
        context.extend(client.fresh(2048))
        client.complete(context, 200)


def retrieval(client: Client) -> None:
    """Sixteen users at once, who each send 2,048 tokens twice and get 200 back."""
    prompts = [client.fresh(2048) for _ in range(2 * USERS)]
    with ThreadPoolExecutor(USERS) as pool:
        for done in [pool.submit(client.complete, prompt, 200) for prompt in prompts]:
            done.result()


WORKLOADS: list[Callable[[Client], None]] = [chat, agent, retrieval]


@contextmanager
def started(command: list[Any]) -> Iterator[Client]:
    """Adds `--port` to the command, and waits until the server is ready."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        client = Client(probe.getsockname()[1])
    words = [str(word) for word in (*command, "--port", client.port)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(OSError):
                    if client.ask("/health")[0] == http.HTTPStatus.OK:
                        break
                time.sleep(0.1)
            else:
                raise MeasurementError(f"{words[0]} did not start")
            yield client
        finally:
            process.terminate()


def time_workloads(command: list[Any], runs: int) -> dict[str, list[float]]:
    """The seconds of each run of each workload, after a warm-up. No prompt is sent twice."""
    seconds: dict[str, list[float]] = {workload.__name__: [] for workload in WORKLOADS}
    with started(command) as client:
        client.complete(client.fresh(2100), 16)
        for workload in WORKLOADS:
            for _ in range(runs):
                start = time.perf_counter()
                workload(client)
                seconds[workload.__name__].append(time.perf_counter() - start)
    return seconds

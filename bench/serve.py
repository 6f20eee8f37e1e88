#!/usr/bin/env python3
"""Measures `gunnel serve` as its clients see it, beside `gunnel bench` on the same GPU in the same run.

Prints a Markdown table, and exits 1 if a goal is missed or a part fails. Needs numpy and gguf.
"""

import argparse
import http.client
import json
import random
import shlex
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from compare import generate_model, program_options, settled_rate
from programs import MeasurementError, log, run
from report import Report, Row

# Strings, numbers, choices and punctuation, and too many of them for the reply to end by itself.
PERSON = {
    "name": {"type": "string", "maxLength": 40},
    "age": {"type": "integer", "minimum": 0, "maximum": 120},
    "role": {"enum": ["captain", "mate", "cook"]},
    "aboard": {"type": "boolean"},
}
CREW = {"type": "array", "minItems": 100, "items": {"type": "object", "properties": PERSON, "required": list(PERSON)}}
SCHEMA = {"type": "object", "properties": {"crew": CREW}, "required": ["crew"], "additionalProperties": False}


@dataclass
class Reply:
    """Times are the client's."""

    sent: float
    arrivals: list[float]

    @property
    def milliseconds(self) -> float:
        return 1000 * (self.arrivals[-1] - self.sent)


@contextmanager
def serving(command: list[Any]) -> Iterator[str]:
    """The server's host and port."""
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip() if process.stdout else ""
            if not url:
                raise MeasurementError("the server did not start")
            yield url.removeprefix("http://")
        finally:
            process.terminate()


class Measures:
    def __init__(self, options: argparse.Namespace, address: str) -> None:
        self.options, self.address = options, address
        self.random = random.Random(0)

    def prompt(self, length: int) -> list[int]:
        """One that the cache does not hold."""
        return [self.random.randrange(3, 256) for _ in range(length)]

    def stream(
        self, prompt: list[int], tokens: int, on_first: Callable[[], None] | None = None, **more: object
    ) -> Reply:
        body = {"prompt": prompt, "max_tokens": tokens, "stream": True, "stream_options": {"include_usage": True}}
        encoded = json.dumps({**body, **(more or {"ignore_eos": True})}).encode()
        arrivals, events = [], []
        with closing(http.client.HTTPConnection(self.address)) as connection:
            sent = time.perf_counter()
            connection.request("POST", "/v1/completions", encoded)
            response = connection.getresponse()
            if response.status != 200:
                raise MeasurementError(f"the server answered {response.status}: {response.read().decode()}")
            while block := response.read1():
                arrivals.append(time.perf_counter())
                events.append(block)
                if on_first and len(arrivals) == 2:  # a stream opens before its first token
                    on_first()
        *_, last, end = b"".join(events).decode().removeprefix("data: ").split("\n\ndata: ")
        if end.strip() != "[DONE]" or json.loads(last)["usage"]["completion_tokens"] != tokens:
            raise MeasurementError(f"a reply of {tokens} tokens ended with {last} and {end}")
        return Reply(sent, arrivals)

    def rate(self, streams: int, **more: object) -> float:
        """Tokens per second in all, from the first request's start to the last reply's end."""
        rates = []
        with ThreadPoolExecutor(streams) as pool:
            for tokens in [8] + [self.options.reply] * self.options.repetitions:
                pending = [pool.submit(self.stream, self.prompt(1), tokens, None, **more) for _ in range(streams)]
                replies = [reply.result() for reply in pending]
                seconds = max(reply.arrivals[-1] for reply in replies) - min(reply.sent for reply in replies)
                rates.append(streams * tokens / seconds)
        return statistics.median(rates[1:])

    def first_tokens(self) -> tuple[float, float]:
        """Milliseconds to the first token of a prompt that is repeated, and of the same when it was new."""
        prompts = [self.prompt(self.options.prompt) for _ in range(self.options.repetitions)]
        pairs = [(self.stream(prompt, 1), self.stream(prompt, 1)) for prompt in prompts]
        new, repeated = (statistics.median(reply.milliseconds for reply in side) for side in zip(*pairs, strict=True))
        return repeated, new

    def longest_gap(self) -> tuple[float, float]:
        """Milliseconds that a stream waits for a token while a long prompt is read, and that the reading takes."""
        flowing = threading.Event()
        with ThreadPoolExecutor() as pool:
            pending = pool.submit(self.stream, self.prompt(1), self.options.reply, flowing.set)
            pending.add_done_callback(lambda _: flowing.set())
            flowing.wait()
            long = self.stream(self.prompt(self.options.prompt), 1)
        arrivals = pending.result().arrivals
        gaps = [end - start for start, end in pairwise(arrivals) if end > long.sent and start < long.arrivals[-1]]
        if not gaps:
            raise MeasurementError("the stream ended before the long prompt came; raise --reply")
        return 1000 * max(gaps), long.milliseconds

    def rows(self, bench_rate: float) -> Iterator[Row]:
        name, streams, prompt = self.options.model, self.options.streams, self.options.prompt
        alone = self.rate(1)
        yield Row(name, "One stream, tokens/s", alone, bench_rate, "gunnel bench", least=0.95)
        yield Row(name, f"{streams} streams in all, tokens/s", self.rate(streams), alone, "one stream", least=5)
        schema = {"type": "json_schema", "json_schema": {"name": "crew", "schema": SCHEMA}}
        steered = self.rate(1, response_format=schema)
        yield Row(name, "One stream under a JSON schema, tokens/s", steered, alone, "one stream", least=0.75)
        yield Row(name, f"First token of {prompt} repeated, ms", *self.first_tokens(), "the first time", most=0.1)
        yield Row(name, f"A stream's longest gap while {prompt} are read, ms", *self.longest_gap(), "the reading")


def server_options(description: str | None) -> argparse.ArgumentParser:
    """Those that protocols.py has too."""
    parser = program_options(description)
    add = parser.add_argument
    add("--model", default="llama-7b-q4_0", help="NAME.gguf in --work, made if absent")
    add("--streams", type=int, default=16, help="requests at once")
    add("--reply", type=int, default=256, help="tokens of each reply")
    add("--repetitions", type=int, default=5, help="timed runs, of which the median counts")
    return parser


def parse_options() -> argparse.Namespace:
    parser = server_options(__doc__)
    parser.add_argument("--prompt", type=int, default=2000, help="tokens of the long prompt")
    options = parser.parse_args()
    if min(options.streams, options.prompt, options.reply, options.repetitions) < 1:
        parser.error("sizes and repetitions must be at least 1")
    return options


def main() -> int:
    options = parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    report = Report(sys.argv)
    model = [options.work / f"{options.model}.gguf", *shlex.split(options.gunnel_args)]
    try:
        generate_model(options, options.model)
        sizes = ["-p", 0, "-n", options.reply, "-r", options.repetitions]
        bench = json.loads(run([options.gunnel, "bench", *model, *sizes, "--json"]))
        report.devices[f"gunnel {bench[0]['version']}"] = bench[0]["gpu_info"]
        with serving([options.gunnel, "serve", *model, "--port", 0, "--parallel", options.streams]) as address:
            for row in Measures(options, address).rows(settled_rate(bench, 0, options.reply, 0)):
                report.rows.append(row)
                log(row.markdown())
    except (MeasurementError, OSError, http.client.HTTPException) as error:
        report.failures.append(str(error))
    return report.conclude()


if __name__ == "__main__":
    sys.exit(main())

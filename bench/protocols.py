#!/usr/bin/env python3
"""Measures how fast each protocol of `gunnel serve` streams, beside chat completions from the same server.

Prints a Markdown table, and exits 1 if a goal is missed or a part fails. Needs numpy and gguf.
"""

import argparse
import http.client
import json
import re
import shlex
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from compare import generate_model
from programs import MeasurementError
from report import Report, Row
from serve import server_options, serving

CHAT = "/v1/chat/completions"
# Each protocol's path, its name for the messages, and its name for the reply's tokens.
PROTOCOLS = {
    CHAT: ("messages", "completion_tokens"),
    "/v1/responses": ("input", "output_tokens"),
    "/v1/messages": ("messages", "output_tokens"),
    "/api/chat": ("messages", "eval_count"),
}
# Models of random weights have none of their own.
TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"


def stream(address: str, path: str, tokens: int) -> None:
    """The same seed has every protocol carry the same reply."""
    messages_name, count_name = PROTOCOLS[path]
    request = {messages_name: [{"role": "user", "content": "Hello"}], "max_tokens": tokens, "ignore_eos": True}
    request |= {"seed": 1, "stream": True, "stream_options": {"include_usage": True}}
    with closing(http.client.HTTPConnection(address)) as connection:
        connection.request("POST", path, json.dumps(request).encode())
        reply = connection.getresponse().read().decode()
    if re.findall(rf'"{count_name}":(\d+)', reply)[-1:] != [str(tokens)]:
        raise MeasurementError(f"a reply of {tokens} tokens from {path} ended with {reply[-300:]}")


def rates(options: argparse.Namespace, address: str, streams: int) -> dict[str, float]:
    """Tokens per second in all. The protocols take turns, so that a drifting clock favours none."""
    samples: dict[str, list[float]] = {path: [] for path in PROTOCOLS}
    with ThreadPoolExecutor(streams) as pool:
        for path in list(PROTOCOLS) * (1 + options.repetitions):
            start = time.perf_counter()
            for pending in [pool.submit(stream, address, path, options.reply) for _ in range(streams)]:
                pending.result()
            samples[path].append(streams * options.reply / (time.perf_counter() - start))
    return {path: statistics.median(found[1:]) for path, found in samples.items()}


def rows(options: argparse.Namespace, address: str) -> Iterator[Row]:
    for streams in sorted({1, options.streams}):
        measured = rates(options, address, streams)
        chat = measured.pop(CHAT)
        for path, rate in measured.items():
            yield Row(options.model, f"{path}, {streams} at once, tokens/s", rate, chat, "chat", least=0.97)


def main() -> int:
    options = server_options(__doc__).parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    report = Report(sys.argv)
    template = options.work / "plain.jinja"
    template.write_text(TEMPLATE)
    settings = ["--port", 0, "--parallel", options.streams, "--chat-template", template]
    try:
        model = generate_model(options, options.model)
        with serving([options.gunnel, "serve", model, *settings, *shlex.split(options.gunnel_args)]) as address:
            report.rows += rows(options, address)
    except (MeasurementError, OSError, http.client.HTTPException) as error:
        report.failures.append(str(error))
    return report.conclude()


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Measures what draft tokens cost and save in `gunnel serve`: by default and with `--speculate 7`, beside none.

A bias limits each reply to a few tokens, so random weights will do. Prints a Markdown table, and exits 1 if the default
is ever 2% slower.
"""

import argparse
import http
import json
import re
import shlex
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from programs import MeasurementError
from workloads import Client, started

ROOT = Path(__file__).resolve().parents[1]
SERVERS = {"None": ["--speculate", 0], "Default": [], "Always": ["--speculate", 7]}
# The tokens that a reply may use, and whether it follows a long prompt. Among three, earlier text always matches and
# mostly misleads, which is the worst case.
LOADS = {
    "Never repeats": (range(300, 600), False),
    "Misleads": (range(300, 303), False),
    "Misleads, after a long prompt": (range(300, 303), True),
    "Always repeats": (range(300, 301), False),
}
MOST_COST = 1.02


def seconds_for(client: Client, prompt: list[int], tokens: range, length: int, seed: int) -> float:
    sampling = {"temperature": 2, "top_k": len(tokens), "seed": seed, "logit_bias": dict.fromkeys(tokens, 100)}
    start = time.perf_counter()
    status, body = client.ask("/v1/completions", {"prompt": prompt, "max_tokens": length} | sampling)
    if status != http.HTTPStatus.OK or json.loads(body)["usage"]["completion_tokens"] != length:
        raise MeasurementError(f"a request for {length} tokens gave {status}: {body[:300]!r}")
    return time.perf_counter() - start


def drafted(client: Client) -> int:
    time.sleep(0.01)  # for the worker's report
    return int(re.findall(r"^gunnel_draft_tokens_total (\d+)", client.ask("/metrics")[1].decode(), re.MULTILINE)[0])


def measure(clients: list[Client], options: argparse.Namespace, name: str) -> float:
    """Prints a row, and returns the default's cost. The servers take turns, so that the GPU's clock is alike."""
    tokens, is_deep = LOADS[name]
    prompt = [700 + index % 251 for index in range(options.depth if is_deep else 64)]
    for client in clients:
        seconds_for(client, prompt, tokens, 32, 0)
    before = drafted(clients[1])
    runs = [
        [seconds_for(client, prompt, tokens, options.reply, seed) for client in clients]
        for seed in range(options.repetitions)
    ]
    plain, default, always = (statistics.fmean(side) for side in zip(*runs, strict=True))
    count = drafted(clients[1]) - before
    print(
        f"| {name} | {options.reply / plain:.0f} | {default / plain:.3f} | {count} | {always / plain:.3f} |", flush=True
    )
    return default / plain


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("model", help="three copies must fit on the GPU")
    parser.add_argument("--gunnel", default=ROOT / "build/gunnel", help="the program to measure")
    parser.add_argument("--gunnel-args", default="", help="added to each gunnel command")
    parser.add_argument("--depth", type=int, default=8192, help="tokens of the long prompt")
    parser.add_argument("--reply", type=int, default=256, help="tokens of each reply")
    parser.add_argument("--repetitions", type=int, default=4, help="timed replies, of which the mean counts")
    options = parser.parse_args()
    command = [options.gunnel, "serve", options.model, "-c", options.depth + options.reply + 64]
    with ExitStack() as stack:
        clients = [
            stack.enter_context(started([*command, *shlex.split(options.gunnel_args), *own]))
            for own in SERVERS.values()
        ]
        print("| Reply | Tokens/s with none | Time by default | Its draft tokens | Time with `--speculate 7` |")
        print("|---|--:|--:|--:|--:|")
        costs = [measure(clients, options, name) for name in LOADS]
    return int(max(costs) > MOST_COST)


if __name__ == "__main__":
    sys.exit(main())

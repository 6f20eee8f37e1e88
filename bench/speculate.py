#!/usr/bin/env python3
"""Measures `gunnel run --speculate` beside plain decoding, on a task that repeats its prompt and on another."""

import argparse
import re
import statistics
import subprocess
import sys
from pathlib import Path

from report import number

ROOT = Path(__file__).resolve().parents[1]
CODE = """def mean(values):
    if not values:
        raise ValueError("values is empty")
    return sum(values) / len(values)

def variance(values):
    centre = mean(values)
    return sum((value - centre) ** 2 for value in values) / len(values)

def normalize(values):
    centre, spread = mean(values), variance(values) ** 0.5
    return [(value - centre) / spread for value in values]
"""
TASKS = {
    "Edit code": f"Add a docstring to each function, and write out the whole file.\n\n```python\n{CODE}```",
    "Write a story": "Write a short story about a lighthouse keeper.",
}


def reply(options: argparse.Namespace, prompt: str, drafts: int) -> tuple[float, str]:
    """The median rate, and how many draft tokens were accepted."""
    command = [options.gunnel, "run", options.model, "-p", prompt, "-n", options.reply, "--temp", 0]
    command += ["--speculate", drafts] if drafts else []
    rates, right = [], ""
    for _ in range(1 + options.repetitions):
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", check=False)
        found = re.search(r"([\d.]+) tokens/s(?:; (\d+ of \d+) draft)?", done.stderr)
        if done.returncode != 0 or not found:
            sys.exit(f"gunnel gave no rate: {done.stderr}")
        rates.append(float(found[1]))
        right = found[2] or "none made"
    return statistics.median(rates[1:]), right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("model", help="a chat model with real weights")
    parser.add_argument("--gunnel", default=ROOT / "build/gunnel", help="the program to measure")
    parser.add_argument("--drafts", type=int, default=7, help="the value of --speculate")
    parser.add_argument("--reply", type=int, default=256, help="the most tokens of a reply")
    parser.add_argument("--repetitions", type=int, default=3, help="timed runs, of which the median counts")
    options = parser.parse_args()
    print("| Task | Plain | With drafts | Ratio | Accepted |\n|---|--:|--:|--:|--:|")
    for task, prompt in TASKS.items():
        (plain, _), (drafting, right) = reply(options, prompt, 0), reply(options, prompt, options.drafts)
        print(f"| {task} | {number(plain)} | {number(drafting)} | {drafting / plain:.2f} | {right} |")


if __name__ == "__main__":
    main()

"""Runs the programs that are measured, and watches their time and memory."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class MeasurementError(Exception):
    pass


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(command: list[Any], env: dict[str, str] | None = None, watch: Callable[[int], None] | None = None) -> str:
    """The command's output. `watch` is called with its process id for as long as it runs."""
    words = [str(word) for word in command]
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+", errors="replace") as errors:
        with subprocess.Popen(words, stdout=output, stderr=errors, env=os.environ | (env or {})) as process:
            while watch and process.poll() is None:
                watch(process.pid)
                time.sleep(0.01)
        log(f"{time.monotonic() - started:6.1f} s  {shlex.join(words)[:150]}")
        errors.seek(0)
        output.seek(0)
        if process.returncode != 0:
            raise MeasurementError(f"{words[0]} exited with {process.returncode}: {errors.read()[-1000:].strip()}")
        return output.read()


def seconds_to_output(command: list[Any]) -> float:
    """From launch to the first byte on standard output."""
    words = [str(word) for word in command]
    started = time.monotonic()
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        first = process.stdout.read(1) if process.stdout else b""
        seconds = time.monotonic() - started
        process.communicate()
    if process.returncode != 0 or not first:
        raise MeasurementError(f"{shlex.join(words)} failed or printed nothing")
    return seconds


def private_bytes(pid: int) -> int:
    """RssAnon; from the list of mappings on kernels that do not sum it. 0 once the process has ended."""
    for name, key in (("status", "RssAnon"), ("smaps", "Anonymous")):
        try:
            sizes = re.findall(rf"^{key}:\s+(\d+) kB", Path(f"/proc/{pid}/{name}").read_text(), re.MULTILINE)
        except OSError:
            return 0
        if sizes:
            return 1024 * sum(map(int, sizes))
    return 0


def gpu_bytes_in_use() -> int:
    """Over all NVIDIA cards; 0 where nvidia-smi cannot tell."""
    if not shutil.which("nvidia-smi"):
        return 0
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    listing = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    return sum(int(line) << 20 for line in listing.splitlines() if line.strip().isdigit())


@contextmanager
def sampling(read: Callable[[], int]) -> Iterator[list[int]]:
    """Collects readings until the block ends."""
    readings = [0]
    ended = threading.Event()

    def collect() -> None:
        while not ended.wait(0.01):
            readings.append(read())

    thread = threading.Thread(target=collect)
    thread.start()
    try:
        yield readings
    finally:
        ended.set()
        thread.join()

#!/usr/bin/env python3
"""Measures the npm package in headless Chromium and in Node, beside llama.cpp, wllama and native gunnel, on one GPU
in one run, and checks its logits there.

Prints a Markdown table, writes every sample as JSON, and exits 1 if a goal is missed or a part fails.
Needs `make web`, numpy and gguf, and no network.
"""

import argparse
import json
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from browser import run_job
from compare import MB, ROOT, Comparison, common_options, measure_all, settled_rate
from compare import generate_model as generate_whole
from programs import MeasurementError, log, run
from reference import Floats
from report import Report, Row

HERE = Path(__file__).parent
VULKAN = ["--use-angle=vulkan", "--enable-features=Vulkan", "--disable-vulkan-surface", "--ignore-gpu-blocklist"]
SOFTWARE = ["--use-webgpu-adapter=swiftshader"]
TENSOR_CORES = ["--enable-dawn-features=vulkan_enable_f16_on_nvidia,use_vulkan_memory_model"]
SHARD_BYTES = 1_900_000_000  # wllama takes no file over 2 GB
HOSTS = {"chromium": "Chromium", "plain": "Chromium without f16", "node": "Node on Dawn"}


def first_shard(options: argparse.Namespace, name: str) -> Path | None:
    return next((options.work / "shards").glob(f"{name}-00001-of-*.gguf"), None)


def generate_model(options: argparse.Namespace, name: str) -> None:
    """The whole file, and shards too if wllama needs them."""
    whole = generate_whole(options, name)
    if "wllama" in options.parts and whole.stat().st_size > SHARD_BYTES and not first_shard(options, name):
        (options.work / "shards").mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=options.work) as folder:
            run([sys.executable, ROOT / "bench/write_models.py", folder, name, "--split", SHARD_BYTES])
            for file in sorted(Path(folder).iterdir(), reverse=True):
                file.rename(options.work / "shards" / file.name)


class Measurement(Comparison):
    """Each part is compared with the hosts that were measured before it."""

    def __init__(self, options: argparse.Namespace, name: str, report: Report) -> None:
        super().__init__(options, name, report)
        self.tests = {"prefill": (options.prompt, 0, 0), "decode": (0, options.reply, 0)}
        self.host_rates: dict[str, dict[str, float]] = {}
        self.tokens = self.logit_tokens(self.reference.vocabulary) if "logits" in options.parts else []
        self.found: dict[str, Floats] = {}

    def job(self, model: str, **changes: object) -> dict[str, Any]:
        options = self.options
        sizes = {"prompt": options.prompt, "reply": options.reply, "repetitions": options.repetitions}
        context = max(1024, options.prompt + options.reply, len(self.tokens))
        return {"model": model, "context": context, "tokens": self.tokens, "limits": options.limit} | sizes | changes

    def take(self, part: str, posts: dict[str, bytes]) -> dict[str, Any]:
        result: dict[str, Any] = json.loads(posts["result"])
        if "error" in result:
            raise MeasurementError(result["error"])
        adapter = result["adapter"]
        features = [name for name in ("f16", "subgroups", "subgroupMatrices") if adapter[name]]
        self.report.devices[HOSTS.get(part, part)] = ", ".join([adapter["name"], *features])
        self.report.samples[f"{self.name}: {part}"] = [result]
        if adapter["software"] and not self.options.software:
            raise MeasurementError(f"no GPU was found, only {adapter['name']}; check VK_DRIVER_FILES")
        self.host_rates[part] = {test: median(result[test]) for test in self.tests}
        for test in sorted(self.tests.keys() & posts.keys(), reverse=True):
            logits = np.frombuffer(posts[test], np.float32)
            self.found[f"{test} in {HOSTS[part]}"] = logits.reshape(-1, self.reference.vocabulary)
        return result

    def in_browser(self, part: str, path: Path, flags: list[str], **changes: object) -> dict[str, Any]:
        options = self.options
        folders = {"bench": HERE, "gunnel": options.package, "models": path.parent, "wllama": options.wllama}
        job = self.job(f"/models/{path.name}", engine="gunnel", worker=options.worker) | changes
        command = [options.chromium, *(SOFTWARE if options.software else VULKAN), *flags, *shlex.split(options.flags)]
        started = time.monotonic()
        posts = run_job(command, folders, job, options.timeout)
        log(f"{time.monotonic() - started:6.1f} s  {self.name}, {part}")
        return self.take(part, posts)

    def row(self, host: str, test: str, base: str = "", least: float | None = None) -> Iterator[Row]:
        if host in self.host_rates:
            size = f"pp{self.options.prompt}" if test == "prefill" else f"tg{self.options.reply}"
            rates = self.host_rates[host][test], self.host_rates[base][test] if base else None
            yield Row(self.name, f"{size}, {HOSTS[host]}, tokens/s", *rates, base, least)

    def rows(self, host: str, base: str = "", least: float | None = None) -> Iterator[Row]:
        for test in self.tests:
            yield from self.row(host, test, base, least)

    def chromium(self) -> Iterator[Row]:
        result = self.in_browser("chromium", self.path, TENSOR_CORES)
        yield from self.rows("chromium")
        yield Row(self.name, "Load, s", result["loadSeconds"])
        yield Row(self.name, "wasm memory, MB", result["wasmBytes"] / MB, most=256)

    def plain(self) -> Iterator[Row]:
        self.in_browser("plain", self.path, [])
        yield from self.rows("plain")

    def node(self) -> Iterator[Row]:
        with tempfile.TemporaryDirectory() as folder:
            job = json.dumps(self.job(str(self.path)))
            run([self.options.node, HERE / "node.js", self.options.package, job, folder])
            self.take("node", {file.name: file.read_bytes() for file in Path(folder).iterdir()})
        yield from self.rows("node")

    def peer(self) -> Iterator[Row]:
        self.host_rates["llama.cpp"] = {name: self.peer_rate(test) for name, test in self.tests.items()}
        yield from self.row("node", "prefill", "llama.cpp", least=0.7)
        yield from self.row("chromium", "decode", "llama.cpp", least=1.0)

    def wllama(self) -> Iterator[Row]:
        path = first_shard(self.options, self.name) or self.path
        self.in_browser("wllama", path, TENSOR_CORES, engine="wllama", repetitions=self.options.wllama_repetitions)
        yield from self.rows("chromium", "wllama", least=5)

    def native(self) -> Iterator[Row]:
        results = self.bench("native", "-d", 0, "-r", self.options.repetitions)
        self.host_rates["native"] = {name: settled_rate(results, *test) for name, test in self.tests.items()}
        yield from self.rows("chromium", "native")

    def logits(self) -> Iterator[Row]:
        if not self.found:
            raise MeasurementError("no host gave logits; add chromium or node to --parts")
        yield from self.logit_rows(self.found, self.reference.logits(self.tokens))


def parse_options() -> argparse.Namespace:
    parts = ["chromium", "plain", "node", "peer", "wllama", "native", "logits"]
    parser = common_options(__doc__, parts, ROOT / "build-bench")
    add = parser.add_argument
    add("--node", default="node", help="Node, which must find the package `webgpu` from --package")
    add("--chromium", default="chromium", help="the browser")
    add("--flags", default="", help="added to Chromium's, as in --flags='--no-sandbox'")
    add("--software", action="store_true", help="accept a software adapter, to try this program without a GPU")
    add("--wllama", type=Path, help="the esm folder of the npm package @wllama/wllama")
    add("--package", type=Path, default=ROOT / "web/dist", help="the built npm package")
    add("--worker", action="store_true", help="run gunnel in a Web Worker")
    add("--limit", help="lowers the package's features, as in subgroup-matrix=0")
    add("--wllama-repetitions", type=int, default=2, help="timed runs of wllama")
    add("--timeout", type=float, default=120, help="seconds for one engine on one model")
    options = parser.parse_args()
    options.parts = [part for part in parts if part in options.parts]
    programs = {"chromium": "chromium", "plain": "chromium", "wllama": "chromium", "node": "node"}
    for part, option in (programs | {"peer": "llama-bench", "native": "gunnel"}).items():
        program = getattr(options, option.replace("-", "_"))
        if part in options.parts and not shutil.which(program):
            parser.error(f"cannot run {program}; give its path with --{option}, or leave {part} out of --parts")
    if not (options.package / "gunnel.wasm").exists():
        parser.error(f"{options.package} holds no gunnel.wasm; run `make web`")
    if "wllama" in options.parts and not (options.wllama and (options.wllama / "index.js").exists()):
        parser.error("give --wllama the esm folder of @wllama/wllama, or leave wllama out of --parts")
    return options


def main() -> int:
    options = parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: generate_model(options, name), options.models))
    return measure_all(options, partial(Measurement, options))


if __name__ == "__main__":
    sys.exit(main())

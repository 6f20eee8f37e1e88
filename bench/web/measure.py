#!/usr/bin/env python3
"""Measures the npm package beside wllama and native gunnel, in headless Chromium, on one GPU in one run.

Prints a Markdown table, writes every sample as JSON, and exits 1 if a goal is missed or a part fails.
Needs `make web`, numpy and gguf; it needs neither Node nor a network.
"""

import argparse
import json
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from browser import run_job
from compare import MB, ROOT, MeasurementError, Report, Row, log, median_rate, run

VULKAN = ["--use-angle=vulkan", "--enable-features=Vulkan", "--disable-vulkan-surface", "--ignore-gpu-blocklist"]
SOFTWARE = ["--use-webgpu-adapter=swiftshader"]
F16 = ["--enable-dawn-features=vulkan_enable_f16_on_nvidia"]
SHARD_BYTES = 1_900_000_000  # wllama takes no file over 2 GB
TOKENS = [(index * 7919 + 13) % 1000 for index in range(32)]
# Activations are rounded to 8 bits, so two compilers' last bits grow into differences of about this size.
LOGIT_TOLERANCE = 0.05


def find_model(work: Path, name: str) -> Path | None:
    return next(iter([*work.glob(f"{name}-00001-of-*.gguf"), *work.glob(f"{name}.gguf")]), None)


def generate_model(options: argparse.Namespace, name: str) -> Path:
    if not find_model(options.work, name):
        partial = options.work / f"{name}.partial"
        partial.mkdir(exist_ok=True)
        run([sys.executable, options.generator, partial, name, "--split", SHARD_BYTES])
        for file in sorted(partial.iterdir(), reverse=True):
            file.rename(options.work / file.name)
        partial.rmdir()
    return find_model(options.work, name) or sys.exit(f"{options.generator} wrote no {name}")


class Measurement:
    def __init__(self, options: argparse.Namespace, name: str, path: Path, report: Report) -> None:
        self.options, self.name, self.path, self.report = options, name, path, report
        self.tests = {"prefill": f"pp{options.prompt}", "decode": f"tg{options.reply}"}
        self.rates: dict[str, dict[str, float]] = {}
        self.logits: dict[str, dict[str, bytes]] = {}

    def in_browser(self, part: str, engine: str, flags: list[str], repetitions: int) -> dict[str, Any]:
        options = self.options
        folders = {"bench": Path(__file__).parent, "gunnel": options.package, "models": options.work}
        job = {
            "engine": engine,
            "model": f"/models/{self.path.name}",
            "prompt": options.prompt,
            "reply": options.reply,
            "repetitions": repetitions,
            "context": max(1024, options.prompt + options.reply),
            "tokens": TOKENS,
            "limits": options.limit,
            "worker": options.worker,
        }
        command = [options.chromium, *(SOFTWARE if options.software else VULKAN), *flags, *shlex.split(options.flags)]
        started = time.monotonic()
        posts = run_job(command, folders | {"wllama": options.wllama}, job, options.timeout)
        log(f"{time.monotonic() - started:6.1f} s  {self.name}, {part}")
        result: dict[str, Any] = json.loads(posts["result"])
        if "error" in result:
            raise MeasurementError(result["error"])
        adapter = result["adapter"]
        self.report.devices[part] = f"{adapter['name']}, f16 {adapter['f16']}, subgroups {adapter['subgroups']}"
        self.report.samples[f"{self.name}, {part}"] = [result]
        if adapter["software"] and not options.software:
            raise MeasurementError(f"Chromium found no GPU, only {adapter['name']}; check VK_DRIVER_FILES")
        self.rates[part] = {test: median(result[test]) for test in self.tests}
        self.logits[part] = posts
        return result

    def beside(self, part: str, base: str, least: float | None = None) -> Iterator[Row]:
        label = "" if part == "web" else ", f16 flag off"
        for test, name in self.tests.items() if part in self.rates else []:
            yield Row(self.name, name + label, self.rates[part][test], self.rates.get(base, {}).get(test), base, least)

    def web(self) -> Iterator[Row]:
        result = self.in_browser("web", "gunnel", F16, self.options.repetitions)
        yield from self.beside("web", "")
        yield Row(self.name, "load, s", result["loadSeconds"])
        yield Row(self.name, "wasm memory, MB", result["wasmBytes"] / MB, most=256)

    def wllama(self) -> Iterator[Row]:
        self.in_browser("wllama", "wllama", F16, self.options.wllama_repetitions)
        yield from self.beside("web", "wllama", least=5)

    def no_f16(self) -> Iterator[Row]:
        self.in_browser("no_f16", "gunnel", [], self.options.repetitions)
        yield from self.beside("no_f16", "wllama")

    def native(self) -> Iterator[Row]:
        options = self.options
        sizes = ["-p", options.prompt, "-n", options.reply, "-d", 0, "-r", options.repetitions]
        results = json.loads(run([options.gunnel, "bench", self.path, *sizes, "--json"]))
        self.report.devices["native"] = results[0]["gpu_info"]
        self.report.samples[f"{self.name}, native"] = results
        self.rates["native"] = {
            "prefill": median_rate(results, options.prompt, 0, 0),
            "decode": median_rate(results, 0, options.reply, 0),
        }
        yield from self.beside("web", "native")
        file = options.work / "logits.npy"
        for path, tokens in (("prefill", TOKENS), ("decode", TOKENS[:1])):
            run([options.gunnel, "eval", self.path, "--tokens", ",".join(map(str, tokens)), "--logits", file])
            expected = np.load(file).ravel()
            for part in sorted({"web", "no_f16"} & self.logits.keys(), reverse=True):
                actual = np.frombuffer(self.logits[part][f"{path}-logits"], np.float32)
                error = float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
                label = "" if part == "web" else ", f16 flag off"
                yield Row(self.name, f"{path} logits, error against native{label}", error, most=LOGIT_TOLERANCE)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    parts = ["web", "wllama", "no_f16", "native"]
    add("--parts", nargs="+", choices=parts, default=parts, help="what to measure; each is compared with those before")
    add("--models", nargs="+", default=["llama-7b-q4_0", "llama-1b-q4_0"], help="in --work, made if absent")
    add("--chromium", default="chromium", help="the browser")
    add("--flags", default="", help="added to Chromium's, as in --flags='--no-sandbox'")
    add("--software", action="store_true", help="use SwiftShader, to try this program without a GPU")
    add("--wllama", type=Path, help="the esm folder of the npm package @wllama/wllama")
    add("--package", type=Path, default=ROOT / "web/dist", help="the built npm package")
    add("--worker", action="store_true", help="run gunnel in a Web Worker")
    add("--limit", help="lowers the browser's features, as in subgroups=0")
    add("--gunnel", default=ROOT / "build/gunnel", help="the native program")
    add("--generator", type=Path, default=ROOT.parent / "shared/bench/models.py", help="writes the models")
    add("--work", type=Path, default=ROOT / "build-bench/web", help="keeps the models between runs")
    add("--json", type=Path, help="where to write the results, if not results.json in --work")
    add("--prompt", type=int, default=512, help="tokens to prefill")
    add("--reply", type=int, default=128, help="tokens to decode")
    add("--repetitions", type=int, default=5, help="timed runs, of which the median counts")
    add("--wllama-repetitions", type=int, default=2, help="the same, for wllama")
    add("--timeout", type=float, default=120, help="seconds for one engine on one model")
    options = parser.parse_args()
    options.parts = [part for part in parts if part in options.parts]
    for program in [options.chromium] + ([options.gunnel] if "native" in options.parts else []):
        if not shutil.which(program):
            parser.error(f"cannot run {program}; give its path with --chromium or --gunnel")
    if not (options.package / "gunnel.wasm").exists():
        parser.error(f"{options.package} holds no gunnel.wasm; run `make web`")
    if "wllama" in options.parts and not (options.wllama and (options.wllama / "index.js").exists()):
        parser.error("give --wllama the esm folder of @wllama/wllama, or leave wllama out of --parts")
    return options


def main() -> int:
    options = parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        paths = list(pool.map(lambda name: generate_model(options, name), options.models))

    report = Report(sys.argv)
    for name, path in zip(options.models, paths, strict=True):
        measurement = Measurement(options, name, path, report)
        for part in options.parts:
            measure: Callable[[], Iterator[Row]] = getattr(measurement, part)
            # Whatever was measured is kept, even if a later step fails or is cut off.
            try:
                for row in measure():
                    report.rows.append(row)
                    log(row.markdown())
            except MeasurementError as error:
                report.failures.append(f"{name}, {part}: {error}")
                log(report.failures[-1])
            (options.json or options.work / "results.json").write_text(json.dumps(asdict(report), indent=1) + "\n")
    print(report.markdown())
    return 0 if not report.failures and all(row.met() for row in report.rows) else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Measures gunnel beside llama.cpp's Vulkan back end, on one GPU in one run, and checks gunnel's logits there.

Prints a Markdown table, writes every sample as JSON, and exits 1 if a goal is missed or a part fails.
Only the parts `logits`, `memory` and `speed` are measured on more than the first model.
Needs numpy and gguf. Memory figures need Linux, and those of the GPU need nvidia-smi.
"""

import argparse
import json
import shlex
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from programs import MeasurementError, gpu_bytes_in_use, log, private_bytes, run, sampling, seconds_to_output
from reference import Floats, Llama, open_reference
from report import Report, Results, Row
from workloads import CONTEXT, USERS, time_workloads
from write_models import MODELS

ROOT = Path(__file__).resolve().parents[1]
MB = 1e6
LAUNCHES = 4
STREAMS = 64
FIRST_MODEL_ONLY = ["workloads", "long_prompts", "streams", "depth", "floats", "launch"]
WRITING_GOALS = {"llama-7b-q4_0": 2.6, "llama-7b-q4_k_m": 2.6, "qwen3moe-30b-a3b-q4_k_m": 2}
WORKLOAD_GOALS = {"chat": 2.3, "agent": 1.7, "retrieval": 1.7}
# Neither integer dots nor tensor cores.
OUR_FLOATS = ["--limit", "packed_4x8_integer_dot_product=0,subgroup-matrix=0"]
THEIR_FLOATS = {f"GGML_VK_DISABLE_{feature}": "1" for feature in ("COOPMAT", "COOPMAT2", "INTEGER_DOT_PRODUCT")}


def settled_rate(results: Results, prompt: int, reply: int, depth: int) -> float:
    (test,) = (r for r in results if (r["n_prompt"], r["n_gen"], r["n_depth"]) == (prompt, reply, depth))
    # After a load, an idle GPU's clock can take four short runs to rise.
    return float(statistics.median(test["samples_ts"][-3:]))


def log_softmax(logits: Floats) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


class Comparison:
    """The parts, for one model."""

    def __init__(self, options: argparse.Namespace, name: str, report: Report) -> None:
        self.options, self.name, self.report = options, name, report
        self.path: Path = options.work / f"{name}.gguf"

    @cached_property
    def reference(self) -> Llama:
        return open_reference(self.path)

    def gunnel_command(self, command: str, *arguments: object) -> list[object]:
        return [self.options.gunnel, command, self.path, *arguments, *shlex.split(self.options.gunnel_args)]

    def keep(self, label: str, output: str) -> Results:
        results: Results = json.loads(output)
        self.report.samples[f"{self.name}: {label}"] = results
        return results

    def bench(self, label: str, *arguments: object, watch: Callable[[int], None] | None = None) -> Results:
        sizes = ["-p", self.options.prompt, "-n", self.options.reply]
        results = self.keep(label, run(self.gunnel_command("bench", *sizes, *arguments, "--json"), watch=watch))
        self.report.devices[f"gunnel {results[0]['version']}"] = results[0]["gpu_info"]
        return results

    def llama_bench(self, *arguments: object) -> list[object]:
        return [self.options.llama_bench, "-m", self.path, "-ngl", 99, "-fa", 1, *arguments]

    def peer_program(self, name: str, *arguments: object) -> list[object]:
        """Another program from the folder of llama-bench."""
        return [Path(str(shutil.which(self.options.llama_bench))).with_name(name), *self.llama_bench(*arguments)[1:]]

    def peer_results(
        self, prompt: int | str, reply: int, depths: str = "0", env: dict[str, str] | None = None
    ) -> Results:
        sizes = ["-p", prompt, "-n", reply, "-d", depths, "-r", self.options.repetitions]
        label = f"llama.cpp {prompt, reply, depths}{', floats' if env else ''}"
        results = self.keep(label, run(self.llama_bench(*sizes, "-o", "json"), env))
        if "Vulkan" not in results[0]["backends"] or not results[0]["gpu_info"]:
            raise MeasurementError("llama-bench found no Vulkan GPU, so its figures would be the CPU's")
        self.report.devices[f"llama.cpp {results[0]['build_commit']}"] = results[0]["gpu_info"]
        return results

    def peer_rate(self, test: tuple[int, int, int]) -> float:
        return settled_rate(self.peer_results(test[0], test[1], str(test[2])), *test)

    def rates(self, ours: Results, theirs: Results, goals: tuple[float, float], suffix: str = "") -> Iterator[Row]:
        prompt, reply = self.options.prompt, self.options.reply
        tests = {f"pp{prompt}": (prompt, 0, 0), f"tg{reply}": (0, reply, 0)}
        for (measure, test), least in zip(tests.items(), goals, strict=True):
            rates = settled_rate(ours, *test), settled_rate(theirs, *test)
            yield Row(self.name, f"{measure}{suffix}, tokens/s", *rates, "llama.cpp", least=least)

    def speed(self) -> Iterator[Row]:
        ours = self.bench("gunnel", "-r", self.options.repetitions)
        theirs = self.peer_results(self.options.prompt, self.options.reply)
        yield from self.rates(ours, theirs, (1.15, WRITING_GOALS.get(self.name, 1.6)))

    def floats(self) -> Iterator[Row]:
        ours = self.bench("gunnel, floats", "-r", self.options.repetitions, *OUR_FLOATS)
        theirs = self.peer_results(self.options.prompt, self.options.reply, env=THEIR_FLOATS)
        yield from self.rates(ours, theirs, (1.3, 1.8), " in floats")

    def long_prompts(self) -> Iterator[Row]:
        lengths = ",".join(map(str, self.options.long_prompts))
        ours = self.bench("gunnel, long prompts", "-p", lengths, "-n", 0, "-r", self.options.repetitions)
        theirs = self.peer_results(lengths, 0)
        for length in self.options.long_prompts:
            rates = settled_rate(ours, length, 0, 0), settled_rate(theirs, length, 0, 0)
            yield Row(self.name, f"pp{length}, tokens/s", *rates, "llama.cpp", least=1.1)

    def streams(self) -> Iterator[Row]:
        reply, runs = self.options.reply, self.options.repetitions
        ours = self.bench("gunnel, streams", "--parallel", STREAMS, "-r", runs)
        sizes = ["-c", 4 * STREAMS * reply, "-npp", 1, "-ntg", reply, "-npl", ",".join([str(STREAMS)] * runs)]
        lines = run(self.peer_program("llama-batched-bench", *sizes, "--output-format", "jsonl")).splitlines()
        theirs = self.keep("llama.cpp, streams", f"[{','.join(line for line in lines if line.startswith('{'))}]")
        rates = statistics.median(ours[0]["samples_ts"]), statistics.median(line["speed_tg"] for line in theirs)
        yield Row(self.name, f"{STREAMS} streams, tokens/s", *rates, "llama.cpp", least=2)

    def workloads(self) -> Iterator[Row]:
        """llama-server divides its context among its slots, where gunnel's share one cache."""
        sizes = ["-c", CONTEXT, "--parallel", USERS, "--cache-tokens", 2 * CONTEXT]
        servers = [
            # Random weights repeat themselves, which would flatter draft tokens.
            self.gunnel_command("serve", *sizes, "--speculate", 0),
            self.peer_program("llama-server", "-c", USERS * CONTEXT, "-np", USERS, "--cache-ram", 0),
        ]
        ours, theirs = self.report.samples[f"{self.name}: workloads"] = [time_workloads(s, 2) for s in servers]
        for name, goal in WORKLOAD_GOALS.items():
            yield Row(self.name, f"{name} workload, s", min(ours[name]), min(theirs[name]), "llama.cpp", most=1 / goal)

    def depth(self) -> Iterator[Row]:
        reply, depths = self.options.reply, ",".join(map(str, self.options.depths))
        ours = self.bench("gunnel at depth", "-p", 0, "-d", depths, "-r", self.options.repetitions)
        theirs = self.peer_results(0, reply, depths)
        for depth in self.options.depths:
            rates = settled_rate(ours, 0, reply, depth), settled_rate(theirs, 0, reply, depth)
            yield Row(self.name, f"tg{reply} at depth {depth:,}, tokens/s", *rates, "llama.cpp", least=1.3)

    def launch(self) -> Iterator[Row]:
        """Both read a prompt of 8 tokens. The first launch, which fills the caches of file and shaders, is dropped."""
        ours = self.gunnel_command("run", "--raw", "-p", "a b c ", "-n", 1, "--temp", 0)
        theirs = self.llama_bench("-p", 8, "-n", 0, "-r", 1, "--no-warmup", "-o", "jsonl")
        times = [{"gunnel": seconds_to_output(ours), "llama.cpp": seconds_to_output(theirs)} for _ in range(LAUNCHES)]
        self.report.samples[f"{self.name}: launches"] = times
        medians = [statistics.median(pair[program] for pair in times[1:]) for program in ("gunnel", "llama.cpp")]
        yield Row(self.name, "Launch to first token, s", medians[0], medians[1], "llama.cpp", most=1)

    def memory(self) -> Iterator[Row]:
        """Has its own run, since watching would disturb a timed one."""
        host, idle = [0], gpu_bytes_in_use()
        with sampling(gpu_bytes_in_use) as gpu:
            arguments = ["-d", self.options.depths[0], "-r", 1]
            result = self.bench("memory", *arguments, watch=lambda pid: host.append(private_bytes(pid)))[0]
        needed = (self.reference.weight_bytes() + self.reference.cache_bytes(result["n_ctx"])) / MB
        against = f"weights + KV cache of {result['n_ctx']}"
        counted = result["weight_bytes"] + result["cache_bytes"] + result["work_bytes"]
        yield Row(self.name, "GPU buffers by gunnel's count, MB", counted / MB, needed, against)
        if max(host) > 0:
            yield Row(self.name, "Peak private host memory, load included, MB", max(host) / MB, most=512)
        else:
            self.report.failures.append(f"{self.name}: host memory, which /proc does not give here")
        if max(gpu) <= idle:
            raise MeasurementError("nvidia-smi is missing, or saw no use of the GPU")
        yield Row(self.name, "Peak GPU memory over idle, MB", (max(gpu) - idle) / MB, needed, against, most=1.15)

    def logit_tokens(self, vocabulary: int) -> list[int]:
        return list(map(int, np.random.default_rng(0).integers(0, vocabulary, self.options.logit_tokens)))

    def logits(self) -> Iterator[Row]:
        tokens = self.logit_tokens(self.reference.vocabulary)
        output = self.options.work / "logits.npy"
        with ThreadPoolExecutor() as pool:
            pending = pool.submit(self.reference.logits, tokens)
            found = {}
            for path, batch in (("prefill", []), ("decode", ["--batch", "1"])):
                run(self.gunnel_command("eval", "--tokens", ",".join(map(str, tokens)), "--logits", output, *batch))
                found[path] = np.load(output)
                output.unlink()
        yield from self.logit_rows(found, pending.result())

    def logit_rows(self, found: dict[str, Floats], all_expected: Floats) -> Iterator[Row]:
        """Each of `found` holds the first rows of `all_expected`, as computed by the path that it is named for."""
        for path, logits in found.items():
            expected = all_expected[: len(logits)]
            theirs = log_softmax(expected)
            # Random weights give flat distributions, which KL forgives, so the logits themselves are held too.
            errors = np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1)
            divergence = (np.exp(theirs) * (theirs - log_softmax(logits))).sum(axis=1).mean()
            # Where two experts nearly tie, rounding may choose the other, so a few rows of a mixture stray further.
            mixture = self.reference.setting("expert_count", 0) > 0
            measure = f"Logits by {path}: {{}} relative error of a row"
            yield Row(self.name, measure.format("worst"), float(errors.max()), most=0.2 if mixture else 0.05)
            if mixture:
                yield Row(self.name, measure.format("median"), float(np.median(errors)), most=0.05)
            yield Row(self.name, f"Logits by {path}: mean KL", float(divergence), most=1e-3)


def generate_model(options: argparse.Namespace, name: str) -> Path:
    """Moves the file into place when it is whole, so that an interrupted run leaves nothing to reuse."""
    path: Path = options.work / f"{name}.gguf"
    if not path.exists():
        if name not in MODELS:
            sys.exit(f"{path} is absent; put it there, or name one of {', '.join(MODELS)}")
        with tempfile.TemporaryDirectory(dir=options.work) as folder:
            run([sys.executable, ROOT / "bench/write_models.py", folder, name])
            (Path(folder) / path.name).rename(path)
    return path


def program_options(description: str | None, work: Path = ROOT / "build-bench") -> argparse.ArgumentParser:
    """For a benchmark that runs gunnel on models that it writes."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--gunnel", default=ROOT / "build/gunnel", help="the native program")
    add("--gunnel-args", default="", help="added to each gunnel command, as in --gunnel-args='--limit subgroups=0'")
    add("--work", type=Path, default=work, help="keeps the models between runs")
    return parser


def common_options(description: str | None, parts: list[str], work: Path) -> argparse.ArgumentParser:
    """Those that web/measure.py has too."""
    parser = program_options(description, work)
    add = parser.add_argument
    add("--parts", nargs="+", choices=parts, default=parts, help="what to measure")
    add("--models", nargs="+", default=["llama-7b-q4_k_m", "llama-1b-q4_0"], help="NAME.gguf in --work, made if absent")
    add("--llama-bench", default="llama-bench", help="the peer, built with Vulkan")
    add("--json", type=Path, help="where to write the results, if not results.json in --work")
    add("--prompt", type=int, default=512, help="tokens to prefill")
    add("--reply", type=int, default=128, help="tokens to decode")
    add("--repetitions", type=int, default=7, help="timed runs; the median of the last three counts")
    add("--logit-tokens", type=int, default=256, help="tokens whose logits are checked")
    return parser


def parse_options() -> argparse.Namespace:
    parser = common_options(__doc__, ["logits", "memory", "speed", *FIRST_MODEL_ONLY], ROOT / "build-bench")
    parser.add_argument("--depths", nargs="+", type=int, default=[4096, 16384], help="tokens already in the cache")
    parser.add_argument("--long-prompts", nargs="+", type=int, default=[4096, 16384], help="their tokens")
    options = parser.parse_args()
    if min(options.prompt, options.reply, *options.depths, options.repetitions, options.logit_tokens) < 1:
        parser.error("sizes and repetitions must be at least 1")
    for program in [options.gunnel] + ([options.llama_bench] if set(options.parts) - {"logits", "memory"} else []):
        if not shutil.which(program):
            parser.error(f"cannot run {program}; give its path with --gunnel or --llama-bench")
    return options


def measure_all(options: argparse.Namespace, comparison_of: Callable[[str, Report], Comparison]) -> int:
    """Calls the method of each part's name for each model, prints the table, and returns the exit status."""
    report = Report(sys.argv)
    for name in options.models:
        comparison = comparison_of(name, report)
        for part in options.parts:
            if part in FIRST_MODEL_ONLY and name != options.models[0]:
                continue
            # Whatever was measured is kept, even if a later step fails or is cut off.
            try:
                for row in getattr(comparison, part)():
                    report.rows.append(row)
                    log(row.markdown())
            except MeasurementError as error:
                report.failures.append(f"{name}, {part}: {error}")
                log(report.failures[-1])
            (options.json or options.work / "results.json").write_text(json.dumps(asdict(report), indent=1) + "\n")
    return report.conclude()


def main() -> int:
    options = parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: generate_model(options, name), options.models))
    return measure_all(options, partial(Comparison, options))


if __name__ == "__main__":
    sys.exit(main())

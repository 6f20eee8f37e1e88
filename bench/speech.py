#!/usr/bin/env python3
"""Measures transcription beside whisper.cpp, from a recording's upload to its text, on servers that are warm.

The weights are random, but for a table of positions that makes both engines write the same tokens in each window.
"""

import argparse
import json
import socket
import statistics
import struct
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import whisper_models as models
from programs import MeasurementError, log
from report import Report, Row
from whisper_models import SHAPES, Shape, Weights

ROOT = Path(__file__).resolve().parents[1]
SEGMENTS = 4
# From transformers' names to whisper.cpp's, in this order.
RENAMES = {
    "model.": "",
    ".layers.": ".blocks.",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}


def script_of(shape: Shape, words: int) -> list[int]:
    """What follows each position of a window, of which the first two are within the prompt."""
    script = [shape.words + 2] * 2
    for segment in range(SEGMENTS):
        spoken = range(1000 + segment * words // SEGMENTS, 1000 + (segment + 1) * words // SEGMENTS)
        script += [shape.timestamp(segment * 7), *spoken, shape.timestamp(segment * 7 + 7)]
    return [*script, shape.words]


def write_ggml(path: Path, shape: Shape, weights: Weights) -> Path:
    heads = shape.width // shape.head_size
    sizes = [shape.vocabulary, shape.seconds * 50, shape.width, heads, shape.encoder_layers]
    sizes += [shape.context, shape.width, heads, shape.decoder_layers, shape.mel_bins]
    with path.open("wb") as file:
        file.write(struct.pack("<14i", 0x67676D6C, *sizes, 1, shape.mel_bins, 201))
        file.write(np.eye(shape.mel_bins, 201, dtype=np.float32).data)  # any mel filters take as long
        file.write(struct.pack("<i", shape.words))
        file.writelines(struct.pack("<i", len(word)) + word for word in map(models.word_bytes, range(shape.words)))
        for name, values in weights.items():
            for ours, theirs in RENAMES.items():
                name = name.replace(ours, theirs)
            is_half = values.ndim > 1 and "positional" not in name
            axes = (1, *values.shape) if "conv" in name and values.ndim == 1 else values.shape[::-1]
            file.write(struct.pack(f"<{3 + len(axes)}i", len(axes), len(name), is_half, *axes) + name.encode())
            file.write((values if is_half else values.astype(np.float32)).data)
    return path


@contextmanager
def serving(command: list[object], logs: Path) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    words = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    with logs.open("w") as errors, subprocess.Popen(words, stdout=errors, stderr=errors) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        except OSError as error:
            raise MeasurementError(f"{words[0]}: {error}: {logs.read_text()[-1000:]}") from None
        finally:
            server.terminate()


def measure(url: str, recording: Path, repetitions: int) -> tuple[float, list[str]]:
    """The median seconds, after one run that does not count, and the words."""
    fields = {"file": recording.read_bytes(), "language": b"en", "response_format": b"json"}
    head = '--gunnel-bench\r\nContent-Disposition: form-data; name="{}"; filename="part"\r\n\r\n'
    form = b"".join(head.format(name).encode() + value + b"\r\n" for name, value in fields.items())
    headers = {"Content-Type": "multipart/form-data; boundary=gunnel-bench"}
    times = []
    for _ in range(1 + repetitions):
        started = time.monotonic()
        with urllib.request.urlopen(urllib.request.Request(url, form + b"--gunnel-bench--\r\n", headers)) as reply:
            words = json.load(reply)["text"].split()
        times.append(time.monotonic() - started)
    log(f"{url}: {' '.join(f'{seconds:.3f}' for seconds in times)} s")
    return statistics.median(times[1:]), words


def compare(options: argparse.Namespace, name: str, folder: Path, report: Report) -> None:
    shape, logs = SHAPES[name], folder / "log"
    weights = models.random_weights(shape)
    script = script_of(shape, options.words)
    models.follow_script(weights, script)
    recording = models.write_wav(folder / "babble.wav", models.babble(options.windows * shape.seconds))
    expected = [f"w{token}" for token in script if token < shape.words] * options.windows

    def speed(command: list[object], path: str) -> float:
        with serving(command, logs) as url:
            seconds, words = measure(url + path, recording, options.repetitions)
        if words != expected:
            raise MeasurementError(f"{command[0]} wrote {len(words)} words, and not the script's {len(expected)}")
        return float(options.windows * shape.seconds / seconds)

    ours = speed(
        [options.gunnel, "serve", models.write_folder(folder / name, shape, weights)], "/v1/audio/transcriptions"
    )
    row = Row(f"whisper-{name}", "seconds of sound a second", ours)
    report.rows.append(row)
    if options.whisper_server:
        greedy = ["--best-of", 1, "--beam-size", 1, "--no-fallback", "--max-context", 0, "--threads", 8]
        model = write_ggml(folder / "ggml.bin", shape, weights)
        row.base = speed([options.whisper_server, "--model", model, *greedy], "/inference")
        row.base_name, row.least = "whisper.cpp", 1.5
        used = [line for line in logs.read_text().splitlines() if "backend_init_gpu: using" in line]
        report.devices["whisper.cpp"] = used[0].partition("using ")[2] if used else "no GPU"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=SHAPES)
    parser.add_argument("--gunnel", default=ROOT / "build/gunnel")
    parser.add_argument("--whisper-server", help="whisper.cpp's, with Vulkan")
    parser.add_argument("--windows", type=int, default=10, help="of 30 seconds; at least 2")
    parser.add_argument("--words", type=int, default=100, help="tokens of text in each window")
    parser.add_argument("--repetitions", type=int, default=3)
    options = parser.parse_args()
    report = Report([])
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            try:
                compare(options, name, Path(folder), report)
            except MeasurementError as error:
                report.failures.append(f"whisper-{name}: {error}")
    print(report.markdown())


if __name__ == "__main__":
    main()

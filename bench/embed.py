#!/usr/bin/env python3
"""Embeds many sentences through `gunnel serve` and through llama-server, with the same client and the same file.

The models have the shapes of published encoders, and random weights. Prints a Markdown table, and exits 1 if a goal
is missed. Needs numpy and gguf.
"""

import argparse
import base64
import http.client
import itertools
import json
import shlex
import socket
import string
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from compare import program_options
from numpy.typing import NDArray
from programs import MeasurementError, log
from report import Report, Row
from serve import serving

# Layers, width and heads.
ENCODERS = {"minilm-l6": (6, 384, 12), "bert-base": (12, 768, 12), "bert-small": (2, 64, 2)}
CONTROL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
WORDS = ["".join(letters) for letters in itertools.islice(itertools.product(string.ascii_lowercase, repeat=4), 30517)]
CONTEXT = 512


def write_encoder(path: Path, layers: int, width: int, heads: int) -> None:
    """A BERT with F16 matrices, as llama.cpp's converter writes one."""
    writer, random = gguf.GGUFWriter(path, "bert"), np.random.default_rng(0)
    writer.add_block_count(layers)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(4 * width)
    writer.add_head_count(heads)
    writer.add_layer_norm_eps(1e-12)
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_tokenizer_model("bert")
    writer.add_token_list(CONTROL + [f"▁{word}" for word in WORDS])
    writer.add_token_types([gguf.TokenType.CONTROL] * len(CONTROL) + [gguf.TokenType.NORMAL] * len(WORDS))
    writer.add_token_type_count(2)
    for number, role in enumerate(["pad", "unk", "bos", "sep", "mask"]):
        getattr(writer, f"add_{role}_token_id")(number)

    def add(name: str, *sizes: int, mean: float = 0, spread: float = 0.1, kind: type = np.float32) -> None:
        writer.add_tensor(name, (mean + spread * random.standard_normal(sizes, np.float32)).astype(kind))

    add("token_embd.weight", len(CONTROL) + len(WORDS), width, spread=1, kind=np.float16)
    add("token_types.weight", 2, width)
    add("position_embd.weight", CONTEXT, width)
    norms = ["token_embd_norm"]
    matrices = dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output"], (width, width))
    for layer in range(layers):
        norms += [f"blk.{layer}.attn_output_norm", f"blk.{layer}.layer_output_norm"]
        for name, (rows, columns) in (
            matrices | {"ffn_up": (4 * width, width), "ffn_down": (width, 4 * width)}
        ).items():
            add(f"blk.{layer}.{name}.weight", rows, columns, spread=0.5 / columns**0.5, kind=np.float16)
            add(f"blk.{layer}.{name}.bias", rows, spread=0.02)
    for name in norms:
        add(f"{name}.weight", width, mean=1)
        add(f"{name}.bias", width, spread=0.02)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def make_sentences(count: int, seed: int) -> list[str]:
    """Of 8 to 40 tokens each."""
    random = np.random.default_rng(seed)
    return [" ".join(WORDS[i] for i in random.integers(0, len(WORDS), random.integers(6, 39))) for _ in range(count)]


def fetch(address: str, path: str, body: bytes | None = None) -> bytes:
    with closing(http.client.HTTPConnection(address)) as connection:
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise MeasurementError(f"{path} answered {response.status}: {response.read()[:300]!r}")
        return response.read()


@contextmanager
def serving_llama(command: list[Any]) -> Iterator[str]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    words = [*map(str, command), "--port", address.partition(":")[2]]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            healthy = False
            while not healthy and process.poll() is None:
                time.sleep(0.05)
                with suppress(OSError, MeasurementError):
                    healthy = bool(fetch(address, "/health"))
            if not healthy:
                raise MeasurementError(f"llama-server exited with {process.returncode}")
            yield address
        finally:
            process.kill()


def embed(address: str, sentences: list[str], options: argparse.Namespace) -> tuple[float, NDArray[np.float32]]:
    """Sentences per second, and the vectors. They come in base64, as OpenAI's client asks for them."""
    parts = [sentences[at : at + options.batch] for at in range(0, len(sentences), options.batch)]
    bodies = [json.dumps({"input": part, "encoding_format": "base64"}).encode() for part in parts]
    with ThreadPoolExecutor(options.clients) as pool:
        started = time.perf_counter()
        replies = list(pool.map(lambda body: fetch(address, "/v1/embeddings", body), bodies))
        seconds = time.perf_counter() - started
    items = [item["embedding"] for reply in replies for item in json.loads(reply)["data"]]
    return len(sentences) / seconds, np.array([np.frombuffer(base64.b64decode(item), np.float32) for item in items])


def measure(name: str, options: argparse.Namespace) -> list[Row]:
    path = options.work / f"{name}.gguf"
    write_encoder(path, *ENCODERS[name])
    ours = serving([options.gunnel, "serve", path, "--port", 0, *shlex.split(options.gunnel_args)])
    theirs = serving_llama([options.llama_server, "-m", path, "--embedding", *shlex.split(options.llama_args)])
    results = []
    for server in (ours, theirs):
        with server as address:
            embed(address, make_sentences(options.batch * options.clients, 1), options)  # compiles the shaders
            results.append(embed(address, make_sentences(options.sentences, 0), options))
    (rate, vectors), (peer_rate, peer_vectors) = results
    distance = 1 - float((vectors * peer_vectors).sum(1).min())
    return [
        Row(name, "sentences/s", rate, peer_rate, "llama-server", least=1.5),
        Row(name, "1 - the lowest cosine with llama-server", distance, most=1e-3),
    ]


def main() -> int:
    parser = program_options(__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=ENCODERS, default=["minilm-l6", "bert-base"], help="the shapes to measure")
    add("--llama-server", default="llama-server", help="the program to compare with")
    add("--llama-args", default="-ngl 99 -np 64 -c 32768 -b 2048 -ub 2048", help="added to its command")
    add("--sentences", type=int, default=10000, help="in the timed run")
    add("--batch", type=int, default=250, help="sentences in a request")
    add("--clients", type=int, default=4, help="requests at once")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    report = Report(sys.argv)
    for name in options.models:
        try:
            report.rows += measure(name, options)
            log(report.rows[-2].markdown())
        except (MeasurementError, OSError, http.client.HTTPException) as error:
            report.failures.append(f"{name}: {error}")
    return report.conclude()


if __name__ == "__main__":
    sys.exit(main())

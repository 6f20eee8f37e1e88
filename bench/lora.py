#!/usr/bin/env python3
"""Measures what a LoRA adapter on every linear layer costs, with random weights.

Prints a Markdown table, and exits 1 if the goal is missed. Needs numpy and gguf.
"""

import json
import shlex
import sys
from pathlib import Path

import gguf
import numpy as np
from compare import generate_model, program_options, settled_rate
from programs import run
from report import Report, Row
from write_models import MODELS, Shape


def write_adapter(path: Path, shape: Shape, rank: int) -> Path:
    """For a Llama. Each term is about a tenth of its layer's result."""
    writer, random = gguf.GGUFWriter(path, shape.architecture), np.random.default_rng(0)
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, rank)
    width, hidden = shape.width, shape.hidden
    queries, keys = shape.heads * shape.head_size, shape.key_heads * shape.head_size
    matrices = {"attn_q": (queries, width), "attn_k": (keys, width), "attn_v": (keys, width)}
    matrices |= {"attn_output": (width, queries), "ffn_gate": (hidden, width), "ffn_up": (hidden, width)}
    for name, (rows, columns) in (matrices | {"ffn_down": (width, hidden)}).items():
        down = random.normal(0, columns**-0.5, (rank, columns)).astype(np.float16)
        up = random.normal(0, 0.1 * rank**-0.5, (rows, rank)).astype(np.float16)
        for layer in range(shape.layers):
            writer.add_tensor(f"blk.{layer}.{name}.weight.lora_a", down)
            writer.add_tensor(f"blk.{layer}.{name}.weight.lora_b", up)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def main() -> int:
    parser = program_options(__doc__)
    add = parser.add_argument
    llamas = [name for name, shape in MODELS.items() if shape.architecture == "llama"]
    add("--model", choices=llamas, default="llama-7b-q4_k_m", help="NAME.gguf in --work, made if absent")
    add("--rank", type=int, default=16, help="of the adapter")
    add("--prompt", type=int, default=512, help="tokens to read")
    add("--reply", type=int, default=128, help="tokens to write")
    add("--repetitions", type=int, default=5, help="timed runs, of which the median of the last three counts")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    adapter = write_adapter(options.work / f"{options.model}-lora.gguf", MODELS[options.model], options.rank)
    command = [options.gunnel, "bench", generate_model(options, options.model), *shlex.split(options.gunnel_args)]
    command += ["-p", options.prompt, "-n", options.reply, "-r", options.repetitions, "--json"]
    plain, adapted = (json.loads(run(command + more)) for more in ([], ["--lora", adapter]))

    report = Report(sys.argv, {f"gunnel {plain[0]['version']}": plain[0]["gpu_info"]})
    for measure, prompt, reply, most in [("writing", 0, options.reply, 1.15), ("reading", options.prompt, 0, None)]:
        ours, base = (1000 / settled_rate(results, prompt, reply, 0) for results in (adapted, plain))
        report.rows.append(Row(options.model, f"ms a token, {measure}", ours, base, "no adapter", most=most))
    return report.conclude()


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Writes models with the shapes and formats of published ones and random weights, for timing. Needs numpy and gguf.

Layers repeat their large matrices, which makes them quick to write and to check; the file holds every copy.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Format
from numpy.typing import NDArray

# What a block adds to the residual stream, which starts at 1. More would let rounding pick other experts too often.
BLOCK_GAIN = 0.25
# The spread of a router's logits. As in a trained model, the last of the chosen experts then weighs little.
ROUTER_GAIN = 3.0


@dataclass(frozen=True)
class Mix:
    """The formats of a file's matrices."""

    file_type: gguf.LlamaFileType
    most: Format
    finer: Format | None = None  # for V and the down matrix of some layers
    output: Format | None = None


Q4_0 = Mix(gguf.LlamaFileType.MOSTLY_Q4_0, Format.Q4_0)
Q8_0 = Mix(gguf.LlamaFileType.MOSTLY_Q8_0, Format.Q8_0)
BF16 = Mix(gguf.LlamaFileType.MOSTLY_BF16, Format.BF16)
Q3_K_S = Mix(gguf.LlamaFileType.MOSTLY_Q3_K_S, Format.Q3_K, output=Format.Q6_K)
Q4_K_M = Mix(gguf.LlamaFileType.MOSTLY_Q4_K_M, Format.Q4_K, finer=Format.Q6_K, output=Format.Q6_K)


@dataclass(frozen=True)
class Shape:
    architecture: str
    mix: Mix
    layers: int
    width: int
    hidden: int
    heads: int
    key_heads: int
    vocabulary: int
    experts: int = 0
    chosen: int = 0
    head_size: int = 128
    tied: bool = False
    # For the models of write_encoders.py.
    markers: tuple[str, ...] = ()
    template: str = ""
    deepstack: int = 0


MODELS = {
    "llama-1b-q4_0": Shape("llama", Q4_0, 16, 2048, 8192, 32, 8, 128256, head_size=64, tied=True),
    "llama-3b-bf16": Shape("llama", BF16, 28, 3072, 8192, 24, 8, 128256, tied=True),
    "llama-7b-q4_0": Shape("llama", Q4_0, 32, 4096, 11008, 32, 32, 32000),
    "llama-7b-q4_k_m": Shape("llama", Q4_K_M, 32, 4096, 14336, 32, 8, 32000),
    "llama-8b-q8_0": Shape("llama", Q8_0, 32, 4096, 14336, 32, 8, 128256),
    "qwen35-9b-q3_k_s": Shape("qwen35", Q3_K_S, 32, 4096, 12288, 16, 4, 248320, head_size=256),
    "qwen3moe-30b-a3b-q4_k_m": Shape("qwen3moe", Q4_K_M, 48, 2048, 768, 32, 4, 151936, experts=128, chosen=8),
    # To try the benchmarks without a GPU.
    "llama-small": Shape("llama", Q4_0, 2, 256, 512, 4, 2, 1000, head_size=64),
    "qwen35-small": Shape("qwen35", Q3_K_S, 4, 256, 512, 2, 1, 1000, head_size=256),
    "qwen3moe-small": Shape("qwen3moe", Q4_K_M, 2, 256, 256, 4, 2, 1000, experts=16, chosen=4),
}
# Qwen3.5 has attention in every fourth layer, and in the others a delta net with twice as many value heads as `heads`.
ATTENTION_INTERVAL, DELTA_HEAD_SIZE, DELTA_TAPS = 4, 128, 4

# Where a block keeps its f16 scales, and those at which random bytes decode to weights with a spread of 1.
SCALES = {
    Format.Q4_0: (slice(0, 2), [1 / 4.64]),
    Format.Q8_0: (slice(0, 2), [1 / 73.9]),
    Format.Q3_K: (slice(-2, None), [1 / 43.3]),
    Format.Q4_K: (slice(0, 4), [1 / 258, 7.5 / 258]),
    Format.Q6_K: (slice(-2, None), [1 / 1367]),
}


def random_blocks(
    random: np.random.Generator, shape: tuple[int, ...], kind: Format, spread: float
) -> NDArray[np.uint8]:
    """Random bytes, under scales that give the weights a mean of 0 and a standard deviation of about `spread`."""
    values, size = gguf.GGML_QUANT_SIZES[kind]
    count = int(np.prod(shape)) // values
    blocks = np.frombuffer(bytearray(random.bytes(count * size)), np.uint8).reshape(count, size)
    if kind == Format.BF16:
        # The sign and the lowest 8 bits stay random, which gives sizes of 1 to 4 times the least.
        halves = blocks.view(np.uint16)
        halves &= 0x80FF
        halves += np.uint16(np.float32(spread / 2.4).view(np.uint32) >> 16)
    else:
        place, scales = SCALES[kind]
        blocks[:, place] = (spread * random.choice([-1.0, 1.0], (count, 1)) * scales).astype(np.float16).view(np.uint8)
    return blocks.reshape(*shape[:-1], -1)


def add_settings(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_file_type(shape.mix.file_type)
    writer.add_block_count(shape.layers)
    writer.add_context_length(32768)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.hidden * max(shape.chosen, 1))
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.key_heads)
    writer.add_key_length(shape.head_size)
    writer.add_value_length(shape.head_size)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_rope_freq_base(1e6)
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(shape.chosen)
        writer.add_expert_feed_forward_length(shape.hidden)
    if shape.template:
        writer.add_chat_template(shape.template)
    if shape.architecture == "gemma3":
        writer.add_sliding_window(1024)
    if shape.architecture == "qwen3vl":
        writer.add_rope_dimension_sections([24, 20, 20, 0])
        writer.add_uint32("qwen3vl.n_deepstack_layers", shape.deepstack)
    if shape.architecture == "qwen35":
        writer.add_rope_dimension_count(64)
        writer.add_rope_dimension_sections([11, 11, 10, 0])
        writer.add_full_attention_interval(ATTENTION_INTERVAL)
        writer.add_ssm_conv_kernel(DELTA_TAPS)
        writer.add_ssm_state_size(DELTA_HEAD_SIZE)
        writer.add_ssm_group_count(shape.heads)
        writer.add_ssm_time_step_rank(2 * shape.heads)
        writer.add_ssm_inner_size(2 * shape.heads * DELTA_HEAD_SIZE)


def add_vocabulary(writer: gguf.GGUFWriter, size: int, markers: tuple[str, ...] = ()) -> None:
    """Text becomes a token per byte, and the other tokens are never reached."""
    kinds = gguf.TokenType
    tokens = {"<unk>": kinds.UNKNOWN, "<s>": kinds.CONTROL, "</s>": kinds.CONTROL}
    tokens |= {f"<0x{byte:02X}>": kinds.BYTE for byte in range(256)}
    tokens |= dict.fromkeys(markers, kinds.CONTROL)
    tokens |= {f"[word {index}]": kinds.NORMAL for index in range(len(tokens), size)}
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_token_scores([0.0] * size)


class Weights:
    def __init__(self, writer: gguf.GGUFWriter, shape: Shape) -> None:
        self.writer, self.shape = writer, shape
        self.random = np.random.default_rng(0)
        self.made: dict[tuple[str, Format], NDArray[np.uint8]] = {}

    def matrix(self, name: str, *sizes: int, kind: Format | None = None, gain: float = 1) -> None:
        kind = kind or self.shape.mix.most
        role = name.split(".")[-1], kind
        if role not in self.made:
            self.made[role] = random_blocks(self.random, sizes, kind, gain / sizes[-1] ** 0.5)
        self.writer.add_tensor(f"{name}.weight", self.made[role], raw_dtype=kind)

    def floats(self, name: str, *sizes: int, mean: float = 1, spread: float = 0.2, suffix: str = ".weight") -> None:
        self.writer.add_tensor(name + suffix, self.random.normal(mean, spread, sizes).astype(np.float32))

    def attention(self, block: str, finer: Format | None) -> None:
        shape, width = self.shape, self.shape.width
        queries, keys = shape.heads * shape.head_size, shape.key_heads * shape.head_size
        self.matrix(f"{block}.attn_q", 2 * queries if shape.architecture == "qwen35" else queries, width)  # with gates
        self.matrix(f"{block}.attn_k", keys, width)
        self.matrix(f"{block}.attn_v", keys, width, kind=finer)
        self.matrix(f"{block}.attn_output", width, queries, gain=BLOCK_GAIN)
        if shape.architecture != "llama":
            self.floats(f"{block}.attn_q_norm", shape.head_size)
            self.floats(f"{block}.attn_k_norm", shape.head_size)

    def delta_net(self, block: str) -> None:
        width, heads = self.shape.width, 2 * self.shape.heads
        values = heads * DELTA_HEAD_SIZE  # queries and keys together are as many
        self.matrix(f"{block}.attn_qkv", 2 * values, width)
        self.matrix(f"{block}.attn_gate", values, width)
        self.matrix(f"{block}.ssm_alpha", heads, width)
        self.matrix(f"{block}.ssm_beta", heads, width)
        self.matrix(f"{block}.ssm_out", width, values, gain=BLOCK_GAIN)
        self.floats(f"{block}.ssm_conv1d", 2 * values, DELTA_TAPS, mean=0.25)
        self.floats(f"{block}.ssm_dt", heads, mean=0, suffix=".bias")
        self.floats(f"{block}.ssm_a", heads, mean=-0.1, spread=0.02, suffix="")
        self.floats(f"{block}.ssm_norm", DELTA_HEAD_SIZE)

    def feed_forward(self, block: str, finer: Format | None) -> None:
        shape, width = self.shape, self.shape.width
        stack, suffix = ([shape.experts], "_exps") if shape.experts else ([], "")
        if shape.experts:
            self.floats(f"{block}.ffn_gate_inp", shape.experts, width, mean=0, spread=ROUTER_GAIN / width**0.5)
        self.matrix(f"{block}.ffn_gate{suffix}", *stack, shape.hidden, width)
        self.matrix(f"{block}.ffn_up{suffix}", *stack, shape.hidden, width)
        self.matrix(f"{block}.ffn_down{suffix}", *stack, width, shape.hidden, kind=finer, gain=BLOCK_GAIN)

    def layer(self, index: int) -> None:
        shape, block = self.shape, f"blk.{index}"
        # Q4_K_M gives V and the down matrix more bits in the first and last eighth, and in every third layer between.
        edge = shape.layers // 8
        finer = shape.mix.finer if not edge <= index < 7 * shape.layers // 8 or (index - edge) % 3 == 2 else None
        hybrid = shape.architecture == "qwen35"
        self.floats(f"{block}.attn_norm", shape.width)
        if hybrid and (index + 1) % ATTENTION_INTERVAL:
            self.delta_net(block)
        else:
            self.attention(block, finer)
        self.floats(f"{block}.post_attention_norm" if hybrid else f"{block}.ffn_norm", shape.width)
        self.feed_forward(block, finer)
        if shape.architecture == "gemma3":
            self.floats(f"{block}.post_attention_norm", shape.width)
            self.floats(f"{block}.post_ffw_norm", shape.width)


def write_model(path: Path, shape: Shape, shard_bytes: int = 0) -> Path:
    writer = gguf.GGUFWriter(path, shape.architecture, split_max_size=shard_bytes)
    add_settings(writer, shape)
    add_vocabulary(writer, shape.vocabulary, shape.markers)
    weights = Weights(writer, shape)
    # As the output matrix, the embedding must be small, or each token would only ever predict itself.
    weights.matrix("token_embd", shape.vocabulary, shape.width, gain=1 if shape.tied else shape.width**0.5)
    for index in range(shape.layers):
        weights.layer(index)
    weights.floats("output_norm", shape.width)
    if not shape.tied:
        weights.matrix("output", shape.vocabulary, shape.width, kind=shape.mix.output)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=MODELS)
    parser.add_argument("--split", type=int, default=0, metavar="BYTES", help="write shards of at most this size")
    options = parser.parse_args()
    for name in options.names:
        write_model(options.folder / f"{name}.gguf", MODELS[name], options.split)

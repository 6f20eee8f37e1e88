#!/usr/bin/env python3
"""Writes Q4_K_M models with the shapes of published ones and random weights, for timing. Needs numpy and gguf.

Layers repeat their large matrices, which makes them quick to write and to check; the file holds every copy.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

Q4_K, Q6_K = gguf.GGMLQuantizationType.Q4_K, gguf.GGMLQuantizationType.Q6_K
# What a block adds to the residual stream, which starts at 1. More would let rounding pick other experts too often.
BLOCK_GAIN = 0.25
# The spread of a router's logits. As in a trained model, the last of the chosen experts then weighs little.
ROUTER_GAIN = 3.0


@dataclass(frozen=True)
class Shape:
    architecture: str
    layers: int
    width: int
    hidden: int
    heads: int
    key_heads: int
    vocabulary: int
    experts: int = 0
    chosen: int = 0
    head_size: int = 128


MODELS = {
    "llama-7b-q4_k_m": Shape("llama", 32, 4096, 14336, 32, 8, 32000),
    "qwen3moe-30b-a3b-q4_k_m": Shape("qwen3moe", 48, 2048, 768, 32, 4, 151936, experts=128, chosen=8),
    "qwen3moe-small": Shape("qwen3moe", 2, 256, 256, 4, 2, 1000, experts=16, chosen=4),
}


def random_blocks(
    random: np.random.Generator, shape: tuple[int, ...], kind: gguf.GGMLQuantizationType, spread: float
) -> NDArray[np.uint8]:
    """Random bytes, under scales that give the weights a mean of 0 and a standard deviation of about `spread`."""
    values, size = gguf.GGML_QUANT_SIZES[kind]
    count = int(np.prod(shape)) // values
    blocks = np.frombuffer(bytearray(random.bytes(count * size)), np.uint8).reshape(count, size)
    scales = spread * random.choice([-1.0, 1.0], (count, 1))
    if kind == Q4_K:
        blocks[:, :4] = (scales / 258 * [1, 7.5]).astype(np.float16).view(np.uint8)
    else:
        blocks[:, -2:] = (scales / 1367).astype(np.float16).view(np.uint8)
    return blocks.reshape(*shape[:-1], -1)


def add_settings(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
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


def add_vocabulary(writer: gguf.GGUFWriter, size: int) -> None:
    """Text becomes a token per byte, and the other tokens are never reached."""
    kinds = gguf.TokenType
    tokens = {"<unk>": kinds.UNKNOWN, "<s>": kinds.CONTROL, "</s>": kinds.CONTROL}
    tokens |= {f"<0x{byte:02X}>": kinds.BYTE for byte in range(256)}
    tokens |= {f"[word {index}]": kinds.NORMAL for index in range(len(tokens), size)}
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_token_scores([0.0] * size)


class Weights:
    def __init__(self, writer: gguf.GGUFWriter) -> None:
        self.writer = writer
        self.random = np.random.default_rng(0)
        self.made: dict[tuple[str, int], NDArray[np.uint8]] = {}

    def matrix(self, name: str, *shape: int, kind: gguf.GGMLQuantizationType = Q4_K, gain: float = 1) -> None:
        role = name.split(".")[-1], kind
        if role not in self.made:
            self.made[role] = random_blocks(self.random, shape, kind, gain / shape[-1] ** 0.5)
        self.writer.add_tensor(f"{name}.weight", self.made[role], raw_dtype=kind)

    def floats(self, name: str, *shape: int, mean: float = 1, spread: float = 0.2) -> None:
        self.writer.add_tensor(f"{name}.weight", self.random.normal(mean, spread, shape).astype(np.float32))

    def layer(self, shape: Shape, index: int) -> None:
        # Q4_K_M gives V and the down matrix more bits in the first and last eighth, and in every third layer between.
        edge = shape.layers // 8
        finer = Q6_K if not edge <= index < 7 * shape.layers // 8 or (index - edge) % 3 == 2 else Q4_K
        block, width = f"blk.{index}", shape.width
        queries, keys = shape.heads * shape.head_size, shape.key_heads * shape.head_size
        self.floats(f"{block}.attn_norm", width)
        self.matrix(f"{block}.attn_q", queries, width)
        self.matrix(f"{block}.attn_k", keys, width)
        self.matrix(f"{block}.attn_v", keys, width, kind=finer)
        self.matrix(f"{block}.attn_output", width, queries, gain=BLOCK_GAIN)
        self.floats(f"{block}.ffn_norm", width)
        stack, suffix = ([shape.experts], "_exps") if shape.experts else ([], "")
        if shape.experts:
            self.floats(f"{block}.attn_q_norm", shape.head_size)
            self.floats(f"{block}.attn_k_norm", shape.head_size)
            self.floats(f"{block}.ffn_gate_inp", shape.experts, width, mean=0, spread=ROUTER_GAIN / width**0.5)
        self.matrix(f"{block}.ffn_gate{suffix}", *stack, shape.hidden, width)
        self.matrix(f"{block}.ffn_up{suffix}", *stack, shape.hidden, width)
        self.matrix(f"{block}.ffn_down{suffix}", *stack, width, shape.hidden, kind=finer, gain=BLOCK_GAIN)


def write_model(path: Path, shape: Shape) -> Path:
    writer = gguf.GGUFWriter(path, shape.architecture)
    add_settings(writer, shape)
    add_vocabulary(writer, shape.vocabulary)
    weights = Weights(writer)
    weights.matrix("token_embd", shape.vocabulary, shape.width, gain=shape.width**0.5)
    for index in range(shape.layers):
        weights.layer(shape, index)
    weights.floats("output_norm", shape.width)
    weights.matrix("output", shape.vocabulary, shape.width, kind=Q6_K)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=MODELS)
    options = parser.parse_args()
    for name in options.names:
        write_model(options.folder / f"{name}.gguf", MODELS[name])

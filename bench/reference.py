"""A Llama forward pass in NumPy, over weights that the gguf package dequantizes. It shares no code with gunnel.

It covers what the benchmark models use: plain RoPE, no biases, one file.
"""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


class Llama:
    def __init__(self, path: Path) -> None:
        self.reader = gguf.GGUFReader(path)
        self.tensors = {tensor.name: tensor for tensor in self.reader.tensors}
        self.layers = int(self.setting("block_count"))
        self.head_dim = int(self.setting("attention.key_length"))
        self.kv_heads = int(self.setting("attention.head_count_kv"))
        self.vocabulary = len(self.tensors["token_embd.weight"].data)
        self.latest: dict[tuple[int, ...], tuple[gguf.ReaderTensor, Floats]] = {}

    def setting(self, key: str) -> float:
        return float(self.reader.fields[f"llama.{key}"].contents())

    def weight_bytes(self) -> int:
        return sum(int(tensor.n_bytes) for tensor in self.tensors.values())

    def cache_bytes(self, context: int) -> int:
        """Keys and values, in f16."""
        return 2 * 2 * self.layers * self.kv_heads * self.head_dim * context

    def weight(self, name: str) -> Floats:
        """Benchmark models repeat their large matrices, so the latest of each shape is kept."""
        tensor = self.tensors[f"{name}.weight"]
        kept = self.latest.get(tensor.data.shape)
        if kept is None or not np.array_equal(kept[0].data, tensor.data):
            kept = self.latest[tensor.data.shape] = tensor, gguf.dequantize(tensor.data, tensor.tensor_type)
        return kept[1]

    def norm(self, x: Floats, name: str) -> Floats:
        mean_square = np.mean(x * x, axis=-1, keepdims=True)
        scaled = x / np.sqrt(mean_square + self.setting("attention.layer_norm_rms_epsilon"))
        return scaled * self.weight(name)

    def heads(self, x: Floats, name: str) -> Floats:
        """As [head, token, element]."""
        return (x @ self.weight(name).T).reshape(len(x), -1, self.head_dim).swapaxes(0, 1)

    def rotate(self, x: Floats) -> Floats:
        base = self.setting("rope.freq_base") if "llama.rope.freq_base" in self.reader.fields else 10000.0
        angles = np.outer(np.arange(x.shape[1]), base ** -(np.arange(0, self.head_dim, 2) / self.head_dim))
        turned = np.ascontiguousarray(x).view(np.complex64) * np.exp(1j * angles)
        return np.asarray(turned, np.complex64).view(np.float32)

    def attention(self, x: Floats, layer: str) -> Floats:
        queries = self.rotate(self.heads(x, f"{layer}.attn_q"))
        group = len(queries) // self.kv_heads
        keys = self.rotate(self.heads(x, f"{layer}.attn_k")).repeat(group, axis=0)
        values = self.heads(x, f"{layer}.attn_v").repeat(group, axis=0)
        scores = np.where(np.tri(len(x), dtype=bool), queries @ keys.swapaxes(1, 2) * self.head_dim**-0.5, -np.inf)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = shares @ values / shares.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(len(x), -1) @ self.weight(f"{layer}.attn_output").T

    def feed_forward(self, x: Floats, layer: str) -> Floats:
        gate = x @ self.weight(f"{layer}.ffn_gate").T
        hidden = gate / (1 + np.exp(-gate)) * (x @ self.weight(f"{layer}.ffn_up").T)
        return hidden @ self.weight(f"{layer}.ffn_down").T

    def logits(self, tokens: list[int]) -> Floats:
        embedding = self.tensors["token_embd.weight"]
        x = gguf.dequantize(embedding.data[tokens], embedding.tensor_type)
        for layer in (f"blk.{index}" for index in range(self.layers)):
            x = x + self.attention(self.norm(x, f"{layer}.attn_norm"), layer)
            x = x + self.feed_forward(self.norm(x, f"{layer}.ffn_norm"), layer)
        output = "output" if "output.weight" in self.tensors else "token_embd"
        return self.norm(x, "output_norm") @ self.weight(output).T

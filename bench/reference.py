"""Forward passes in NumPy, over weights that the gguf package dequantizes. They share no code with gunnel.

They cover what the benchmark models use: plain RoPE, no biases, one file.
"""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


def sigmoid(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)


def silu(x: Floats) -> Floats:
    return x * sigmoid(x)


def softmax(x: Floats) -> Floats:
    shares = np.exp(x - x.max(axis=-1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True))


class Llama:
    second_norm = "ffn_norm"

    def __init__(self, reader: gguf.GGUFReader) -> None:
        self.reader = reader
        self.architecture = reader.fields["general.architecture"].contents()
        self.tensors = {tensor.name: tensor for tensor in self.reader.tensors}
        self.layers = int(self.setting("block_count"))
        self.head_dim = int(self.setting("attention.key_length"))
        self.kv_heads = int(self.setting("attention.head_count_kv"))
        self.vocabulary = len(self.tensors["token_embd.weight"].data)
        self.latest: dict[tuple[str, tuple[int, ...]], tuple[gguf.ReaderTensor, Floats]] = {}

    def setting(self, key: str, default: float | None = None) -> float:
        name = f"{self.architecture}.{key}"
        return float(self.reader.fields[name].contents() if default is None or name in self.reader.fields else default)

    def weight_bytes(self) -> int:
        return sum(int(tensor.n_bytes) for tensor in self.tensors.values())

    def cache_bytes(self, context: int) -> int:
        """Keys and values, in f16."""
        layers = sum(name.endswith("attn_k.weight") for name in self.tensors)
        return 2 * 2 * layers * self.kv_heads * self.head_dim * context

    def weight(self, name: str) -> Floats:
        """Benchmark models repeat their large matrices, so the latest of each role and size is kept."""
        tensor = self.tensors.get(f"{name}.weight") or self.tensors[name]
        role = name.split(".", 2)[-1], tensor.data.shape
        kept = self.latest.get(role)
        if kept is None or not np.array_equal(kept[0].data, tensor.data):
            kept = self.latest[role] = tensor, gguf.dequantize(tensor.data, tensor.tensor_type)
        return kept[1]

    def linear(self, x: Floats, name: str) -> Floats:
        return x @ self.weight(name).T

    def norm(self, x: Floats, name: str) -> Floats:
        mean_square = np.mean(x * x, axis=-1, keepdims=True)
        scaled = x / np.sqrt(mean_square + self.setting("attention.layer_norm_rms_epsilon"))
        return scaled * self.weight(name)

    def heads(self, x: Floats) -> Floats:
        """As [head, token, element]."""
        return x.reshape(len(x), -1, self.head_dim).swapaxes(0, 1)

    def turns(self, tokens: int, size: int) -> NDArray[np.complex128]:
        angles = np.outer(np.arange(tokens), self.setting("rope.freq_base", 10000) ** -(np.arange(0, size, 2) / size))
        return np.exp(1j * angles)

    def place(self, x: Floats, name: str) -> Floats:
        """Gives the heads that the matrix `name` made their positions."""
        turned = np.ascontiguousarray(x).view(np.complex64) * self.turns(x.shape[1], self.head_dim)
        return np.asarray(turned, np.complex64).view(np.float32)

    def attend(self, queries: Floats, x: Floats, layer: str) -> Floats:
        queries = self.place(queries, f"{layer}.attn_q")
        group = len(queries) // self.kv_heads
        keys = self.place(self.heads(self.linear(x, f"{layer}.attn_k")), f"{layer}.attn_k").repeat(group, axis=0)
        values = self.heads(self.linear(x, f"{layer}.attn_v")).repeat(group, axis=0)
        scores = np.where(np.tri(len(x), dtype=bool), queries @ keys.swapaxes(1, 2) * self.head_dim**-0.5, -np.inf)
        return (softmax(scores) @ values).swapaxes(0, 1).reshape(len(x), -1)

    def mix(self, x: Floats, layer: str) -> Floats:
        mixed = self.attend(self.heads(self.linear(x, f"{layer}.attn_q")), x, layer)
        return self.linear(mixed, f"{layer}.attn_output")

    def feed_forward(self, x: Floats, layer: str) -> Floats:
        hidden = silu(self.linear(x, f"{layer}.ffn_gate")) * self.linear(x, f"{layer}.ffn_up")
        return self.linear(hidden, f"{layer}.ffn_down")

    def logits(self, tokens: list[int]) -> Floats:
        embedding = self.tensors["token_embd.weight"]
        x = gguf.dequantize(embedding.data[tokens], embedding.tensor_type)
        for layer in (f"blk.{index}" for index in range(self.layers)):
            x = x + self.mix(self.norm(x, f"{layer}.attn_norm"), layer)
            x = x + self.feed_forward(self.norm(x, f"{layer}.{self.second_norm}"), layer)
        output = "output" if "output.weight" in self.tensors else "token_embd"
        return self.norm(x, "output_norm") @ self.weight(output).T


class Qwen3(Llama):
    def place(self, x: Floats, name: str) -> Floats:
        """Heads have a norm, and turn their halves against each other."""
        size = int(self.setting("rope.dimension_count", self.head_dim))
        first, second, rest = np.split(self.norm(x, f"{name}_norm"), [size // 2, size], axis=-1)
        turned = (first + 1j * second) * self.turns(x.shape[1], size)
        return np.concatenate([turned.real, turned.imag, rest], axis=-1).astype(np.float32)


class Qwen3Moe(Qwen3):
    def feed_forward(self, x: Floats, layer: str) -> Floats:
        scores = self.linear(x, f"{layer}.ffn_gate_inp")
        chosen = np.argsort(-scores)[:, : int(self.setting("expert_used_count"))]
        shares = softmax(np.take_along_axis(scores, chosen, axis=1))
        gate, up, down = (self.weight(f"{layer}.ffn_{role}_exps") for role in ("gate", "up", "down"))
        total = np.zeros_like(x)
        for expert in np.unique(chosen):
            rows, places = np.nonzero(chosen == expert)
            hidden = silu(x[rows] @ gate[expert].T) * (x[rows] @ up[expert].T)
            total[rows] += shares[rows, places, None] * (hidden @ down[expert].T)
        return total


class Qwen35(Qwen3):
    second_norm = "post_attention_norm"

    def cache_bytes(self, context: int) -> int:
        """With one copy of the recurrent state, in f32."""
        matrices = int(self.setting("ssm.inner_size") * self.setting("ssm.state_size"))
        taps = [int(tensor.n_elements) for name, tensor in self.tensors.items() if "ssm_conv1d" in name]
        return super().cache_bytes(context) + 4 * (sum(taps) + len(taps) * matrices)

    def delta_net(self, x: Floats, layer: str) -> Floats:
        heads, key_heads = int(self.setting("ssm.time_step_rank")), int(self.setting("ssm.group_count"))
        size, taps = int(self.setting("ssm.state_size")), self.weight(f"{layer}.ssm_conv1d")
        padded = np.pad(self.linear(x, f"{layer}.attn_qkv"), ((taps.shape[1] - 1, 0), (0, 0)))
        mixed = silu(np.sum([padded[i : i + len(x)] * tap for i, tap in enumerate(taps.T)], axis=0))
        both = mixed[:, : 2 * key_heads * size].reshape(len(x), 2, key_heads, size)
        both = np.tile(both / np.sqrt((both * both).sum(-1, keepdims=True) + 1e-6), (heads // key_heads, 1))
        values = mixed[:, 2 * key_heads * size :].reshape(len(x), heads, 1, -1)
        steps = np.logaddexp(0, self.linear(x, f"{layer}.ssm_alpha") + self.weight(f"{layer}.ssm_dt.bias"))
        decays, betas = np.exp(self.weight(f"{layer}.ssm_a") * steps), sigmoid(self.linear(x, f"{layer}.ssm_beta"))
        state = np.zeros((heads, size, values.shape[-1]), np.float32)
        answers = np.zeros_like(values)
        for t, (query, key) in enumerate(both[:, :, :, None]):
            state *= decays[t, :, None, None]
            state += key.swapaxes(1, 2) * (betas[t, :, None, None] * (values[t] - key @ state))
            answers[t] = query @ state * size**-0.5
        normed = self.norm(answers, f"{layer}.ssm_norm").reshape(len(x), -1)
        return self.linear(normed * silu(self.linear(x, f"{layer}.attn_gate")), f"{layer}.ssm_out")

    def mix(self, x: Floats, layer: str) -> Floats:
        if f"{layer}.ssm_a" in self.tensors:
            return self.delta_net(x, layer)
        both = self.heads(self.linear(x, f"{layer}.attn_q"))
        gates = sigmoid(both[1::2].swapaxes(0, 1).reshape(len(x), -1))
        return self.linear(self.attend(both[::2], x, layer) * gates, f"{layer}.attn_output")


def open_reference(path: Path) -> Llama:
    reader = gguf.GGUFReader(path)
    kinds = {"llama": Llama, "qwen3moe": Qwen3Moe, "qwen35": Qwen35}
    return kinds[reader.fields["general.architecture"].contents()](reader)

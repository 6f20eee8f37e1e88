"""Whisper models with seeded random weights, and sound for them to hear."""

import json
import math
import struct
import wave
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

RATE = 16000
Weights = dict[str, NDArray[np.float16]]


@dataclass(frozen=True)
class Shape:
    width: int
    encoder_layers: int
    decoder_layers: int
    mel_bins: int = 80
    languages: int = 99
    words: int = 50257
    seconds: int = 30
    context: int = 448
    head_size: int = 64

    def controls(self) -> dict[str, int]:
        """The tokens that follow the words, up to the first timestamp."""
        codes = ["en", "de", "fr", *(f"x{i}" for i in range(self.languages - 3))]
        tasks = ["translate", "transcribe", "startoflm", "startofprev", "nospeech", "notimestamps"]
        return {
            f"<|{name}|>": self.words + i for i, name in enumerate(["endoftext", "startoftranscript", *codes, *tasks])
        }

    def timestamp(self, seconds: float) -> int:
        return self.words + len(self.controls()) + round(seconds * 50)

    @property
    def vocabulary(self) -> int:
        return self.timestamp(self.seconds) + 1


SHAPES = {
    "tiny": Shape(384, 4, 4),
    "base": Shape(512, 6, 6),
    "small": Shape(768, 12, 12),
    "large-v3-turbo": Shape(1280, 32, 4, mel_bins=128, languages=100),
    "large-v3": Shape(1280, 32, 32, mel_bins=128, languages=100),
}


def word_bytes(token: int) -> bytes:
    return bytes([token]) if token < 256 else f" w{token}".encode()


def tensor_shapes(shape: Shape) -> dict[str, tuple[int, ...]]:
    width = shape.width
    layers: dict[str, tuple[int, ...]] = {
        "encoder.conv1": (width, shape.mel_bins, 3),
        "encoder.conv2": (width, width, 3),
        "encoder.embed_positions": (shape.seconds * 50, width),
        "decoder.embed_positions": (shape.context, width),
        "decoder.embed_tokens": (shape.vocabulary, width),
    }
    for stack, count in (("encoder", shape.encoder_layers), ("decoder", shape.decoder_layers)):
        layers[f"{stack}.layer_norm"] = (width,)
        for block in (f"{stack}.layers.{i}" for i in range(count)):
            for attention in ("self_attn", "encoder_attn")[: 1 + (stack == "decoder")]:
                layers |= {f"{block}.{attention}.{part}_proj": (width, width) for part in ("q", "k", "v", "out")}
                layers[f"{block}.{attention}_layer_norm"] = (width,)
            layers[f"{block}.final_layer_norm"] = (width,)
            layers |= {f"{block}.fc1": (4 * width, width), f"{block}.fc2": (width, 4 * width)}
    biases = {name: sizes[:1] for name, sizes in layers.items() if "embed" not in name and "k_proj" not in name}
    return {f"model.{name}.weight": sizes for name, sizes in layers.items()} | {
        f"model.{name}.bias": sizes for name, sizes in biases.items()
    }


def random_weights(shape: Shape, seed: int = 0) -> Weights:
    """Large matrices of one shape are the same, which saves time and memory."""
    random = np.random.default_rng(seed)
    weights: Weights = {}
    large: dict[tuple[int, ...], NDArray[np.float16]] = {}
    for name, sizes in tensor_shapes(shape).items():
        if sizes in large:
            weights[name] = large[sizes]
            continue
        spread = 0.1 if len(sizes) == 1 else 1 if "embed" in name else math.prod(sizes[1:]) ** -0.5
        values = random.standard_normal(sizes, np.float32) * spread + name.endswith("layer_norm.weight")
        weights[name] = values.astype(np.float16)
        if values.size > 1 << 19:
            large[sizes] = weights[name]
    return weights


def follow_script(weights: Weights, script: Sequence[int]) -> None:
    """Makes position i call for `script[i]`, and later ones for its last, so loudly that no sound changes it."""
    tokens, positions = (weights[f"model.decoder.embed_{table}.weight"] for table in ("tokens", "positions"))
    wanted = [script[min(i, len(script) - 1)] for i in range(len(positions))]
    weights["model.decoder.embed_positions.weight"] = tokens[wanted] * np.float16(100)


def write_tokenizer(folder: Path, shape: Shape) -> None:
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in plain]
    letters = {byte: chr(byte) for byte in plain} | {byte: chr(256 + i) for i, byte in enumerate(others)}
    words = {"".join(letters[byte] for byte in word_bytes(token)): token for token in range(shape.words)}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    tokenizer = {
        "added_tokens": [{"id": token, "content": name, **flags} for name, token in shape.controls().items()],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": words, "merges": []},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


def write_settings(folder: Path, shape: Shape, tied: bool, multilingual: bool) -> None:
    ids = shape.controls()
    end, start = ids["<|endoftext|>"], ids["<|startoftranscript|>"]
    common = {"bos_token_id": end, "eos_token_id": end, "pad_token_id": end, "decoder_start_token_id": start}
    config = {
        "model_type": "whisper",
        "d_model": shape.width,
        "vocab_size": shape.vocabulary,
        "num_mel_bins": shape.mel_bins,
        "max_source_positions": shape.seconds * 50,
        "max_target_positions": shape.context,
        "tie_word_embeddings": tied,
    }
    for stack, layers in (("encoder", shape.encoder_layers), ("decoder", shape.decoder_layers)):
        sizes = {"layers": layers, "attention_heads": shape.width // shape.head_size, "ffn_dim": 4 * shape.width}
        config |= {f"{stack}_{name}": size for name, size in sizes.items()}
    generation = {
        "max_length": shape.context,
        "is_multilingual": multilingual,
        "begin_suppress_tokens": [32, end],
        "suppress_tokens": [*range(10), *range(128, 256), *range(start, ids["<|notimestamps|>"])],
        "no_timestamps_token_id": ids["<|notimestamps|>"],
        "prev_sot_token_id": ids["<|startofprev|>"],
        "max_initial_timestamp_index": 10,
    }
    if multilingual:
        generation["lang_to_id"] = dict(list(ids.items())[2 : 2 + shape.languages])
        generation["forced_decoder_ids"] = [[1, None], [2, ids["<|transcribe|>"]]]
        generation["task_to_id"] = {task: ids[f"<|{task}|>"] for task in ("transcribe", "translate")}
    (folder / "config.json").write_text(json.dumps(config | common))
    (folder / "generation_config.json").write_text(json.dumps(generation | common))


def write_folder(folder: Path, shape: Shape, weights: Weights, multilingual: bool = True) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    write_tokenizer(folder, shape)
    write_settings(folder, shape, "proj_out.weight" not in weights, multilingual)
    index, offset = {}, 0
    for name, values in weights.items():
        index[name] = {"dtype": "F16", "shape": values.shape, "data_offsets": [offset, offset + values.nbytes]}
        offset += values.nbytes
    header = json.dumps(index).encode()
    header += b" " * (-len(header) % 8)
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.writelines(values.data for values in weights.values())
    return folder


def babble(seconds: float, seed: int = 0) -> NDArray[np.int16]:
    """Syllables of random pitch and loudness, five a second."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * RATE)) / RATE
    pitch, loudness = (
        random.uniform(*span, int(seconds * 5) + 1)[(time * 5).astype(int)] for span in ((90, 900), (0, 1))
    )
    voice = np.sin(2 * np.pi * pitch * time) ** 7 + 0.05 * random.standard_normal(len(time))
    samples: NDArray[np.int16] = (voice * (loudness * np.sin(np.pi * 5 * time)) ** 4 * 20000).astype(np.int16)
    return samples


def write_wav(path: Path, samples: NDArray[np.int16]) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return path

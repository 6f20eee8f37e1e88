"""Writes models that see, with the shapes of published ones and random weights: a decoder and its mmproj."""

from dataclasses import dataclass, replace
from pathlib import Path

import gguf
import numpy as np
from write_models import Q4_K_M, Q8_0, Shape, write_model

FAKE = "<fake_token_around_image>"
TILES = tuple(f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7))
# By projector: what a chat template writes for a picture, and the tokens that the vocabulary needs.
PLACEHOLDERS = {
    "idefics3": ("<image>", ("<image>", FAKE, "<global-img>", "\n\n", *TILES)),
    "gemma3": ("<start_of_image>", ("<start_of_image>", "<image_soft_token>", "<end_of_image>")),
    "qwen3vl_merger": (
        "<|vision_start|><|image_pad|><|vision_end|>",
        ("<|vision_start|>", "<|image_pad|>", "<|vision_end|>"),
    ),
}
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}:{% if m.content is string %}{{ m.content }}{% else %}"
    "{% for part in m.content %}{% if part.text is defined %}{{ part.text }}{% else %}PLACEHOLDER{% endif %}"
    "{% endfor %}{% endif %}{% endfor %}assistant:"
)


@dataclass(frozen=True)
class Encoder:
    decoder: Shape
    projector: str
    layers: int
    width: int
    hidden: int
    heads: int
    side: int
    patch: int
    merge: int
    deepstack: tuple[int, ...] = ()


SMOLLM = Shape("llama", Q8_0, 30, 576, 1536, 9, 3, 49280, head_size=64)
GEMMA3 = Shape("gemma3", Q4_K_M, 34, 2560, 10240, 8, 4, 262144, head_size=256, tied=True)
QWEN3VL = Shape("qwen3vl", Q4_K_M, 36, 2560, 9728, 32, 8, 151936, tied=True)
QWEN35 = Shape("qwen35", Q4_K_M, 32, 4096, 12288, 16, 4, 248320, head_size=256)
SMALL = Shape("llama", Q8_0, 2, 64, 64, 2, 1, 400, head_size=32)
SEEING_MODELS = {
    "smolvlm-256m": Encoder(SMOLLM, "idefics3", 12, 768, 3072, 12, 512, 16, 4),
    "gemma3-4b": Encoder(GEMMA3, "gemma3", 27, 1152, 4304, 16, 896, 14, 4),
    "qwen3vl-4b": Encoder(QWEN3VL, "qwen3vl_merger", 24, 1024, 4096, 16, 768, 16, 2, (5, 11, 17)),
    "qwen35-9b": Encoder(QWEN35, "qwen3vl_merger", 27, 1152, 4304, 16, 768, 16, 2),
    # To try the benchmark without a GPU.
    "smolvlm-small": Encoder(SMALL, "idefics3", 1, 32, 64, 2, 64, 16, 4),
    "gemma3-small": Encoder(replace(SMALL, architecture="gemma3", layers=6), "gemma3", 1, 32, 64, 2, 112, 14, 4),
    "qwen3vl-small": Encoder(
        replace(SMALL, architecture="qwen3vl", head_size=128), "qwen3vl_merger", 1, 32, 64, 2, 64, 16, 2, (0,)
    ),
}


class EncoderWeights:
    """Matrices are F16, and layers repeat them."""

    def __init__(self, writer: gguf.GGUFWriter) -> None:
        self.writer = writer
        self.made: dict[tuple[tuple[int, ...], type], np.ndarray] = {}

    def add(self, name: str, *sizes: int, kind: type = np.float16) -> None:
        if (sizes, kind) not in self.made:
            values = np.random.default_rng(0).standard_normal(sizes, np.float32) / np.prod(sizes[1:]) ** 0.5
            self.made[sizes, kind] = values.astype(kind)
        self.writer.add_tensor(name, self.made[sizes, kind])

    def layer(self, name: str, *sizes: int) -> None:
        """A norm or a linear layer, with its bias."""
        self.add(f"{name}.weight", *sizes, kind=np.float16 if sizes[1:] else np.float32)
        self.add(f"{name}.bias", sizes[0], kind=np.float32)


def add_projector(weights: EncoderWeights, e: Encoder) -> None:
    square, text = e.width * e.merge**2, e.decoder.width
    if e.projector == "idefics3":
        weights.add("mm.model.fc.weight", text, square)
    elif e.projector == "gemma3":
        weights.add("mm.soft_emb_norm.weight", e.width, kind=np.float32)
        weights.add("mm.input_projection.weight", e.width, text)
    else:
        weights.add("v.patch_embd.weight.1", e.width, 3, e.patch, e.patch)
        weights.layer("mm.0", square, square)
        weights.layer("mm.2", text, square)
    for index in e.deepstack:
        weights.layer(f"v.deepstack.{index}.norm", square)
        weights.layer(f"v.deepstack.{index}.fc1", square, square)
        weights.layer(f"v.deepstack.{index}.fc2", text, square)


def write_mmproj(path: Path, e: Encoder) -> Path:
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_string("clip.projector_type", e.projector)
    writer.add_bool("clip.has_vision_encoder", True)
    writer.add_bool("clip.use_gelu", True)
    sizes = {
        "projection_dim": e.decoder.width,
        "image_size": e.side,
        "patch_size": e.patch,
        "embedding_length": e.width,
        "feed_forward_length": e.hidden,
        "block_count": e.layers,
        "attention.head_count": e.heads,
        "spatial_merge_size" if e.projector == "qwen3vl_merger" else "projector.scale_factor": e.merge,
    } | ({"preproc_image_size": 4 * e.side} if e.projector == "idefics3" else {})
    for key, size in sizes.items():
        writer.add_uint32(f"clip.vision.{key}", size)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    writer.add_array("clip.vision.image_mean", [0.5] * 3)
    writer.add_array("clip.vision.image_std", [0.5] * 3)
    weights = EncoderWeights(writer)
    weights.layer("v.patch_embd", e.width, 3, e.patch, e.patch)
    weights.add("v.position_embd.weight", (e.side // e.patch) ** 2, e.width, kind=np.float32)
    for block in (f"v.blk.{index}" for index in range(e.layers)):
        inputs = ["qkv"] if e.projector == "qwen3vl_merger" else ["q", "k", "v"]
        for name in inputs:
            weights.layer(f"{block}.attn_{name}", e.width * len(name), e.width)
        weights.layer(f"{block}.attn_out", e.width, e.width)
        weights.layer(f"{block}.ffn_up", e.hidden, e.width)
        weights.layer(f"{block}.ffn_down", e.width, e.hidden)
        weights.layer(f"{block}.ln1", e.width)
        weights.layer(f"{block}.ln2", e.width)
    weights.layer("v.post_ln", e.width)
    add_projector(weights, e)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_seeing_model(folder: Path, e: Encoder) -> tuple[Path, Path]:
    """The model and its mmproj."""
    folder.mkdir(parents=True, exist_ok=True)
    placeholder, markers = PLACEHOLDERS[e.projector]
    template = TEMPLATE.replace("PLACEHOLDER", placeholder)
    decoder = replace(e.decoder, markers=markers, template=template, deepstack=len(e.deepstack))
    return write_model(folder / "model.gguf", decoder), write_mmproj(folder / "mmproj.gguf", e)

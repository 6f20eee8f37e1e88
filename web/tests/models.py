"""Writes the models that the web tests load into the folder argv[1]."""

import sys
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/oracle"))
from scripted_model import write_scripted_model

WIDTH, FEED_FORWARD, VOCABULARY = 256, 512, 9000


def write_random_model(path: Path, seed: int, tensors_per_shard: int = 0) -> None:
    """Cheap to run, but its embedding makes it span several chunks of the cache."""
    random = np.random.default_rng(seed)
    writer = gguf.GGUFWriter(path, "llama", split_max_tensors=tensors_per_shard)
    writer.add_block_count(1)
    writer.add_context_length(128)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(FEED_FORWARD)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    writer.add_key_length(WIDTH // 4)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    words = ["▁", *(f"▁t{index}" for index in range(VOCABULARY - 260))]
    writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *words])
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * len(words))
    writer.add_token_scores([0.0] * VOCABULARY)
    matrices = {
        "output": (VOCABULARY, WIDTH, Type.Q4_0),
        "token_embd": (VOCABULARY, WIDTH, Type.F32),
        "blk.0.attn_q": (WIDTH, WIDTH, Type.Q4_0),
        "blk.0.attn_k": (WIDTH // 2, WIDTH, Type.Q4_0),
        "blk.0.attn_v": (WIDTH // 2, WIDTH, Type.Q4_0),
        "blk.0.attn_output": (WIDTH, WIDTH, Type.F16),
        "blk.0.ffn_gate": (FEED_FORWARD, WIDTH, Type.Q8_0),
        "blk.0.ffn_up": (FEED_FORWARD, WIDTH, Type.Q8_0),
        "blk.0.ffn_down": (WIDTH, FEED_FORWARD, Type.Q4_0),
    }
    for name, (rows, columns, kind) in matrices.items():
        values = random.normal(0, columns**-0.5, (rows, columns)).astype(np.float32)
        writer.add_tensor(f"{name}.weight", gguf.quantize(values, kind), raw_dtype=kind)
    for name in ("blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"):
        writer.add_tensor(f"{name}.weight", random.uniform(0.5, 1.5, WIDTH).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "scripted").mkdir(parents=True, exist_ok=True)
    write_scripted_model(folder / "scripted")
    write_random_model(folder / "random.gguf", seed=1)
    write_random_model(folder / "sharded.gguf", seed=1, tensors_per_shard=6)
    write_random_model(folder / "other.gguf", seed=2)

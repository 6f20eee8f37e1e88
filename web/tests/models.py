"""Writes the models that the web tests load into the folder argv[1]."""

import sys
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from safetensors.numpy import save_file

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/oracle"))
from scripted_model import TEMPLATE, write_scripted_model

WIDTH, FEED_FORWARD, VOCABULARY = 256, 512, 9000
TOOL_TEMPLATE = "{% for tool in tools or [] %}<tool_call>{{ tool.function.name }}{% endfor %}" + TEMPLATE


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


def write_encoder(path: Path, *, scores: bool = False) -> None:
    """A BERT model of one layer, whose words are letters. With `scores` it is a cross-encoder."""
    random = np.random.default_rng(3)
    width, context, letters = 64, 48, "abcdefghijklmnopqrstuvwxyz"
    control = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    spellings = [*control, *letters, *(f"▁{letter}" for letter in letters)]
    writer = gguf.GGUFWriter(path, "bert")
    writer.add_block_count(1)
    writer.add_context_length(context)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    writer.add_head_count(2)
    writer.add_layer_norm_eps(1e-12)
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_tokenizer_model("bert")
    writer.add_token_list(spellings)
    writer.add_token_types([3 if spelling in control else 1 for spelling in spellings])
    writer.add_token_type_count(2)
    writer.add_unk_token_id(1)
    writer.add_bos_token_id(2)
    writer.add_sep_token_id(3)

    def add(name: str, *shape: int) -> None:
        writer.add_tensor(name, random.normal(0, 0.2, shape).astype(np.float32))

    for name, rows in [("token_embd", len(spellings)), ("token_types", 2), ("position_embd", context)]:
        add(f"{name}.weight", rows, width)
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_up", "ffn_down"):
        add(f"blk.0.{name}.weight", width, width)
        add(f"blk.0.{name}.bias", width)
    for name in ("token_embd_norm", "blk.0.attn_output_norm", "blk.0.layer_output_norm"):
        add(f"{name}.weight", width)
        add(f"{name}.bias", width)
    if scores:
        add("cls.weight", width, width)
        add("cls.output.weight", 1, width)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_adapter(folder: Path) -> None:
    """For the random model, as PEFT saves one."""
    random = np.random.default_rng(4)
    folder.mkdir(exist_ok=True)
    (folder / "adapter_config.json").write_text('{"peft_type": "LORA", "lora_alpha": 4}')
    shapes = {"self_attn.q_proj": (WIDTH, WIDTH), "mlp.down_proj": (WIDTH, FEED_FORWARD)}
    tensors = {
        f"base_model.model.model.layers.0.{name}.lora_{half}.weight": random.normal(0, 0.1, shape).astype(np.float32)
        for name, (rows, columns) in shapes.items()
        for half, shape in [("A", (4, columns)), ("B", (rows, 4))]
    }
    save_file(tensors, folder / "adapter_model.safetensors")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "scripted").mkdir(parents=True, exist_ok=True)
    write_scripted_model(folder / "scripted")
    (folder / "thinker").mkdir(exist_ok=True)
    write_scripted_model(folder / "thinker", ["\n<think>Why</think>OK<|end|>"], added=["<think>", "</think>"])
    (folder / "thinker/1_Pooling").mkdir(exist_ok=True)
    (folder / "thinker/1_Pooling/config.json").write_text('{"pooling_mode_lasttoken": true}')
    (folder / "thinker/sentence_bert_config.json").write_text('{"max_seq_length": 8}')
    (folder / "thinker/config_sentence_transformers.json").write_text('{"prompts": {"query": "q:"}, "truncate_dim": 8}')
    (folder / "thinker/modules.json").write_text('[{"type": "sentence_transformers.models.Pooling"}]')
    (folder / "caller").mkdir(exist_ok=True)
    write_scripted_model(folder / "caller", [], added=["<tool_call>", "</tool_call>"])
    (folder / "caller/chat_template.jinja").write_text(TOOL_TEMPLATE)
    write_encoder(folder / "bert.gguf")
    write_encoder(folder / "reranker.gguf", scores=True)
    write_adapter(folder / "adapter")
    write_random_model(folder / "random.gguf", seed=1)
    write_random_model(folder / "sharded.gguf", seed=1, tensors_per_shard=6)
    write_random_model(folder / "other.gguf", seed=2)

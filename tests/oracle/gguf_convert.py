"""Between Hugging Face folders and GGUF files of the Llama architecture, by llama.cpp's conventions."""

import json
import subprocess

import gguf
import numpy as np
import torch
from transformers import AutoModelForCausalLM


def load_reference(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()


def gguf_names(model):
    """The GGUF name of each parameter. A tied output matrix is not among them."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    return {names.get_name(name, (".weight", ".bias")): value for name, value in model.named_parameters()}


def row_order(name, rows, head_dim):
    """transformers rotates element i of a head with i + head_dim / 2; GGUF files hold those two side by side."""
    order = np.arange(rows)
    if ".attn_q." in name or ".attn_k." in name:
        return order.reshape(-1, 2, head_dim // 2).swapaxes(1, 2).ravel()
    return order


def add_shape(writer, config):
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)


def add_rope(writer, model):
    rope, head_dim = model.config.rope_parameters, model.config.head_dim
    writer.add_rope_dimension_count(head_dim)
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(rope["factor"])
    if rope["rope_type"] == "yarn":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    if rope["rope_type"] == "llama3":
        plain = rope["rope_theta"] ** -(np.arange(0, head_dim, 2) / head_dim)
        writer.add_tensor("rope_freqs.weight", (plain / model.model.rotary_emb.inv_freq.numpy()).astype(np.float32))


def add_vocabulary(writer, folder, config, pre_tokenizer, add_bos):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    control = {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    spellings = {index: spelling for spelling, index in tokenizer["model"]["vocab"].items()} | control
    ids = range(config.vocab_size)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list([spellings[i] for i in ids])
    writer.add_token_types([gguf.TokenType.CONTROL if i in control else gguf.TokenType.NORMAL for i in ids])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(config.eos_token_id)
    writer.add_add_bos_token(add_bos)
    stated = json.loads((folder / "tokenizer_config.json").read_text()).get("chat_template")
    writer.add_chat_template(stated or (folder / "chat_template.jinja").read_text())


def write_gguf(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert(folder, path, matrix_type="F16", *, pre_tokenizer="gpt-2", add_bos=False, shard_tensors=0):
    """Writes the folder's model as GGUF, and returns the files."""
    model = load_reference(folder)
    writer = gguf.GGUFWriter(path, "llama", split_max_tensors=shard_tensors)
    add_shape(writer, model.config)
    add_rope(writer, model)
    add_vocabulary(writer, folder, model.config, pre_tokenizer, add_bos)
    for name, value in gguf_names(model).items():
        kind = gguf.GGMLQuantizationType[matrix_type if value.ndim == 2 else "F32"]
        values = value.detach().numpy()[row_order(name, len(value), model.config.head_dim)]
        writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
    write_gguf(writer)
    return writer.format_shard_names(path)


def requantize(source, path, *arguments):
    """Runs llama.cpp's quantizer. The last argument is the type."""
    subprocess.run(["llama-quantize", *arguments[:-1], source, path, arguments[-1]], check=True, capture_output=True)
    return path


def load_dequantized(folder, files):
    """The folder's model in transformers, with the weights that the GGUF files hold."""
    model = load_reference(folder)
    stored = {tensor.name: tensor for file in files for tensor in gguf.GGUFReader(file).tensors}
    for name, value in gguf_names(model).items():
        values = np.array(gguf.dequantize(stored[name].data, stored[name].tensor_type), np.float32)
        value.data[row_order(name, len(value), model.config.head_dim)] = torch.from_numpy(values)
    return model

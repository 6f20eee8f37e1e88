"""A small seeded model of each dense architecture, as a transformers folder and as its GGUF twin."""

import math

import gguf
import numpy as np
import torch
from gguf_convert import add_vocabulary, row_order
from scripted_model import VOCABULARY, write_tokenizer
from transformers import AutoConfig, AutoModelForCausalLM

TOKENS = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
SHAPE = TOKENS | {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
}
WINDOW = 7  # so its ring has 63 rows
SLIDING, FULL = "sliding_attention", "full_attention"
PLAIN = {"rope_type": "default", "rope_theta": 500.0}
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 500.0,
    "partial_rotary_factor": 0.75,
    "short_factor": [1.0, 1.1, 1.2, 1.5, 2.0, 2.5],
    "long_factor": [1.2, 2.0, 3.0, 5.0, 8.0, 9.0],
}
YARN = {"rope_type": "yarn", "rope_theta": 500.0, "factor": 8.0, "mscale": 1.0, "mscale_all_dim": 1.0}
GEMMA = SHAPE | {"head_dim": 32, "sliding_window": WINDOW, "final_logit_softcapping": 2.0}
GEMMA4 = GEMMA | {
    "model_type": "gemma4_text",
    "vocab_size_per_layer_input": VOCABULARY,
    "rope_parameters": {
        SLIDING: {"rope_type": "default", "rope_theta": 50.0},
        FULL: {"rope_type": "proportional", "rope_theta": 500.0, "partial_rotary_factor": 0.25},
    },
}
GRANITE = SHAPE | {
    "rope_parameters": PLAIN,
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.4,
    "residual_multiplier": 0.6,
    "logits_scaling": 1.5,
}

# By the name of the GGUF architecture, and then a word for the variant.
CONFIGS = {
    "qwen2": SHAPE | {"model_type": "qwen2", "rope_parameters": PLAIN, "tie_word_embeddings": True},
    "qwen3": SHAPE | {"model_type": "qwen3", "rope_parameters": PLAIN, "head_dim": 32},
    "phi3": SHAPE | {"model_type": "phi3", "rope_parameters": LONG_ROPE, "original_max_position_embeddings": 32},
    "mistral3": SHAPE
    | {
        "model_type": "ministral3",
        "head_dim": 32,
        "rope_parameters": YARN | {"original_max_position_embeddings": 32, "llama_4_scaling_beta": 0.3},
    },
    "gemma3": GEMMA
    | {
        "model_type": "gemma3_text",
        "layer_types": [SLIDING, FULL],
        "query_pre_attn_scalar": 32,
        "rope_parameters": {
            SLIDING: {"rope_type": "default", "rope_theta": 50.0},
            FULL: {"rope_type": "linear", "rope_theta": 500.0, "factor": 4.0},
        },
    },
    "gemma4": GEMMA4
    | {
        "num_hidden_layers": 4,
        "layer_types": [SLIDING, FULL] * 2,
        "global_head_dim": 64,
        "hidden_size_per_layer_input": 32,
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
    },
    "gemma4 large": GEMMA4
    | {
        "layer_types": [SLIDING, FULL],
        "global_head_dim": 512,
        "hidden_size_per_layer_input": 0,
        "attention_k_eq_v": True,
        "num_global_key_value_heads": 1,
        "enable_moe_block": True,
        "num_experts": 6,
        "top_k_experts": 2,
        "moe_intermediate_size": 32,
    },
    "granite": GRANITE
    | {
        "model_type": "granitemoehybrid",
        "layer_types": [FULL] * 2,
        "position_embedding_type": "rope",
        "num_local_experts": 0,
        "num_experts_per_tok": 0,
        "shared_intermediate_size": SHAPE["intermediate_size"],
        "tie_word_embeddings": True,
    },
    "smollm3": SHAPE | {"model_type": "smollm3", "rope_parameters": PLAIN, "num_hidden_layers": 4},
    "gpt2": TOKENS | {"model_type": "gpt2", "n_embd": 64, "n_head": 4, "n_layer": 2, "n_positions": 256},
}


def randomize(model):
    """Keeps activations near 1, so that attention is far from uniform and every parameter counts."""
    torch.manual_seed(0)
    kind = model.config.model_type
    for name, value in model.state_dict().items():
        if value.ndim > 1:
            inputs = 0 if kind == "gpt2" and ".h." in name else 2 if ".experts." in name else 1
            value.normal_(0, value.shape[inputs] ** -0.5)
        elif name.endswith("bias") or kind.startswith("gemma3"):
            value.normal_(0, 0.3)
        else:
            # Gemma 4 does not scale its scores, and leaves that to this norm.
            value.uniform_(0.5, 1.5).mul_(0.15 if kind.startswith("gemma4") and "q_norm" in name else 1)
    return model.eval()


def make_model(name, **changes):
    config = AutoConfig.for_model(**CONFIGS[name] | changes)
    return randomize(AutoModelForCausalLM.from_config(config, attn_implementation="eager"))


def save_folder(model, folder):
    model.save_pretrained(folder)
    write_tokenizer(folder)
    return folder


def add_decoder(writer, config):
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    rope = config["rope_parameters"].get(FULL, config["rope_parameters"])
    writer.add_rope_freq_base(rope["rope_theta"])
    if "head_dim" in config:
        writer.add_key_length(config.get("global_head_dim", config["head_dim"]))
        writer.add_value_length(config.get("global_head_dim", config["head_dim"]))
    if rope["rope_type"] in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(rope["factor"])


def add_phi3(writer, config):
    rope, original = config["rope_parameters"], config["original_max_position_embeddings"]
    stretch = config["max_position_embeddings"] / original
    writer.add_sliding_window(0)
    writer.add_rope_dimension_count(2 * len(rope["long_factor"]))
    writer.add_rope_scaling_orig_ctx_len(original)
    writer.add_rope_scaling_attn_factors(math.sqrt(1 + math.log(stretch) / math.log(original)))
    for length in ("long", "short"):
        writer.add_tensor(f"rope_factors_{length}.weight", np.float32(rope[f"{length}_factor"]))


def add_mistral3(writer, config):
    rope = config["rope_parameters"]
    writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    writer.add_rope_scaling_yarn_log_mul(rope["mscale_all_dim"])
    writer.add_attn_temperature_scale(rope["llama_4_scaling_beta"])


def add_gemma(writer, config, pattern=2):
    writer.add_sliding_window(config["sliding_window"])
    writer.add_sliding_window_pattern(pattern)
    writer.add_rope_freq_base_swa(config["rope_parameters"][SLIDING]["rope_theta"])
    writer.add_final_logit_softcapping(config["final_logit_softcapping"])


def add_gemma4(writer, config):
    slides = [kind == SLIDING for kind in config["layer_types"]]
    size, shared, hidden = config["global_head_dim"], config["num_kv_shared_layers"], config["intermediate_size"]
    add_gemma(writer, config, slides)
    writer.add_shared_kv_layers(shared)
    writer.add_embedding_length_per_layer_input(config["hidden_size_per_layer_input"])
    writer.add_key_length_swa(config["head_dim"])
    writer.add_value_length_swa(config["head_dim"])
    writer.add_rope_dimension_count(size)
    writer.add_rope_dimension_count_swa(config["head_dim"])
    writer.add_feed_forward_length([hidden] * (len(slides) - shared) + [2 * hidden] * shared)
    if config["attention_k_eq_v"]:
        writer.add_head_count_kv([config["num_key_value_heads"] if slide else 1 for slide in slides])
    if config["enable_moe_block"]:
        writer.add_expert_count(config["num_experts"])
        writer.add_expert_used_count(config["top_k_experts"])
        writer.add_expert_feed_forward_length(config["moe_intermediate_size"])
    writer.add_tensor("rope_freqs.weight", np.float32([1] * (size // 8) + [1e30] * (3 * size // 8)))


def add_granite(writer, config):
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])
    writer.add_expert_count(0)
    writer.add_rope_scaling_finetuned(True)
    writer.add_head_count_kv([config["num_key_value_heads"]] * config["num_hidden_layers"])


def add_gpt2(writer, config):
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])


def gguf_values(architecture, name, values, head_size):
    """A tensor as llama.cpp's converter stores it."""
    if architecture == "gemma3" and "norm" in name:
        return values + 1
    if architecture == "gpt2" and name.startswith("blk."):
        return values.T
    if architecture in ("mistral3", "granite", "smollm3"):
        return values[row_order(name, len(values), head_size)]
    return values


def named_weights(model):
    """With Granite 4's shared expert under the names of a plain feed-forward block."""
    for name, value in model.named_parameters():
        if "shared_mlp.input" in name:
            for part, half in zip(("gate", "up"), value.chunk(2), strict=True):
                yield name.replace("shared_mlp.input_linear", f"mlp.{part}_proj"), half
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), value


def begin_gguf(path, architecture, config):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_head_count(config.num_attention_heads)
    return writer


def finish_gguf(writer, model, matrix_type="F32"):
    kind = next(kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == writer.arch)
    names = gguf.get_tensor_name_map(kind, model.config.num_hidden_layers)
    scalars = {f"{name}.weight": value for name, value in model.named_buffers() if name.endswith("layer_scalar")}
    head_size = vars(model.config).get("head_dim") or model.config.hidden_size // model.config.num_attention_heads
    for source, value in (dict(named_weights(model)) | scalars).items():
        source = source.replace("router.scale", "router.proj.scale")
        source = source.replace("router.per_expert_scale", "experts.down_proj.scale")
        name = names.get_name(source + ".weight" * source.endswith("_proj"), (".weight", ".bias", ".scale"))
        stored = gguf.GGMLQuantizationType[matrix_type if value.ndim == 2 else "F32"]
        values = np.ascontiguousarray(gguf_values(writer.arch, name, value.detach().numpy(), head_size))
        writer.add_tensor(name, gguf.quantize(values, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def save_gguf(name, model, folder, path, matrix_type="F32", pooling=None, pre_tokenizer="gpt-2"):
    """`folder` holds the tokenizer."""
    architecture, config = name.split()[0], model.config.to_dict() | CONFIGS[name]
    writer = begin_gguf(path, architecture, model.config)
    if architecture != "gpt2":
        add_decoder(writer, config)
    extras = {"phi3": add_phi3, "mistral3": add_mistral3, "gemma3": add_gemma, "gemma4": add_gemma4, "gpt2": add_gpt2}
    extras["granite"] = add_granite
    if architecture in extras:
        extras[architecture](writer, config)
    if pooling:
        writer.add_pooling_type(pooling)
    add_vocabulary(writer, folder, model.config, pre_tokenizer, False)
    finish_gguf(writer, model, matrix_type)
    return path

"""GGUF twins of hybrid models and mixtures of experts, by llama.cpp's conventions."""

import gguf
import numpy as np
from gguf_convert import add_vocabulary, write_gguf

ARCHITECTURES = {
    "qwen3_5_text": gguf.MODEL_ARCH.QWEN35,
    "qwen3_5_moe_text": gguf.MODEL_ARCH.QWEN35MOE,
    "gpt_oss": gguf.MODEL_ARCH.GPT_OSS,
    "lfm2": gguf.MODEL_ARCH.LFM2,
    "qwen3_moe": gguf.MODEL_ARCH.QWEN3MOE,
}


def tile_value_heads(values, config, axis=0):
    """transformers groups value heads by their key head, and GGUF takes one of each group in turn."""
    groups = config.linear_num_key_heads
    order = np.arange(values.shape[axis]).reshape(groups, config.linear_num_value_heads // groups, -1)
    return values.take(order.swapaxes(0, 1).ravel(), axis)


def qwen35_tensor(name, values, config):
    if name.endswith("norm.weight") and "linear_attn" not in name:
        return name, values + 1
    if "linear_attn" not in name or "linear_attn.norm" in name:
        return name, values
    if "in_proj_qkv" in name or "conv1d" in name:
        keys, rest = np.split(values.squeeze(), [2 * config.linear_num_key_heads * config.linear_key_head_dim])
        return name, np.concatenate([keys, tile_value_heads(rest, config)])
    values = tile_value_heads(values, config, axis=int("out_proj" in name))
    return name.replace("dt_bias", "dt_proj.bias"), -np.exp(values) if "A_log" in name else values


def add_delta_net(writer, config):
    writer.add_rope_dimension_sections([3, 3, 2, 0])
    writer.add_ssm_conv_kernel(config.linear_conv_kernel_dim)
    writer.add_ssm_state_size(config.linear_key_head_dim)
    writer.add_ssm_group_count(config.linear_num_key_heads)
    writer.add_ssm_time_step_rank(config.linear_num_value_heads)
    writer.add_ssm_inner_size(config.linear_num_value_heads * config.linear_value_head_dim)
    writer.add_uint32(f"{writer.arch}.full_attention_interval", config.layer_types.index("full_attention") + 1)


def add_experts(writer, config):
    writer.add_expert_count(config.num_experts)
    writer.add_expert_used_count(config.num_experts_per_tok)
    writer.add_expert_feed_forward_length(getattr(config, "moe_intermediate_size", config.intermediate_size))
    if hasattr(config, "shared_expert_intermediate_size"):
        writer.add_expert_shared_feed_forward_length(config.shared_expert_intermediate_size)


def add_settings(writer, config, draft_layers):
    writer.add_block_count(config.num_hidden_layers + draft_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    if config.model_type == "lfm2":
        writer.add_head_count_kv([0 if kind == "conv" else config.num_key_value_heads for kind in config.layer_types])
        writer.add_shortconv_l_cache(config.conv_L_cache)
    else:
        writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.norm_eps if config.model_type == "lfm2" else config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_rope_dimension_count(int(config.head_dim * config.rope_parameters.get("partial_rotary_factor", 1)))
    if draft_layers:
        writer.add_nextn_predict_layers(draft_layers)
        writer.add_tensor(f"blk.{config.num_hidden_layers}.nextn.enorm.weight", np.ones(8, np.float32))
    if config.model_type.startswith("qwen3_5"):
        add_delta_net(writer, config)
    if config.model_type == "gpt_oss":
        writer.add_sliding_window(config.sliding_window)
    if config.rope_parameters["rope_type"] == "yarn":
        writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        writer.add_rope_scaling_factor(config.rope_parameters["factor"])
        writer.add_rope_scaling_orig_ctx_len(config.rope_parameters["original_max_position_embeddings"])
    if "moe" in config.model_type or config.model_type == "gpt_oss":
        add_experts(writer, config)


def gpt_oss_experts(name, values):
    """transformers holds the matrices transposed, with the rows of gate and up in turn."""
    name, values = (name.replace("_bias", ".bias"), values) if "bias" in name else (name + ".weight", values.mT)
    if "gate_up" in name:
        return [(name.replace("gate_up", role), values[:, i::2]) for i, role in enumerate(("gate", "up"))]
    return [(name, values)]


def tensors_of(model):
    """Pairs of a name that the gguf package knows, and the values that llama.cpp expects under it."""
    config = model.config
    for name, parameter in model.named_parameters():
        values = parameter.detach().numpy()
        if config.model_type == "gpt_oss" and "experts" in name:
            yield from gpt_oss_experts(name, values)
        elif name.endswith("sinks"):
            yield name + ".weight", values
        elif name.endswith("conv.conv.weight"):
            yield name, values.squeeze()
        elif name.endswith("experts.gate_up_proj"):
            for role, half in zip(("gate", "up"), np.split(values, 2, axis=1), strict=True):
                yield name.replace("gate_up", role) + ".weight", half
        elif name.endswith("experts.down_proj"):
            yield name + ".weight", values
        elif "shared_expert_gate" in name:
            yield name, values[0]
        elif config.model_type.startswith("qwen3_5"):
            yield qwen35_tensor(name, values, config)
        else:
            yield name, values


def convert(model, folder, kind_of=lambda name: "F32", draft_layers=0):
    """Writes the model that was saved in `folder` beside it. `kind_of` gives each matrix's type."""
    config, path = model.config, folder / "twin.gguf"
    architecture = ARCHITECTURES[config.model_type]
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    add_settings(writer, config, draft_layers)
    add_vocabulary(writer, folder, config, "gpt-2", add_bos=False)
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for own_name, values in tensors_of(model):
        name = names.get_name(own_name, (".weight", ".bias"))
        matrix = (
            values.ndim > 1
            and name.endswith("weight")
            and not name.endswith(("conv1d.weight", "conv.weight"))
            and "gate_inp" not in name
        )
        kind = gguf.GGMLQuantizationType[kind_of(name) if matrix else "F32"]
        writer.add_tensor(name, gguf.quantize(np.ascontiguousarray(values), kind), raw_dtype=kind)
    write_gguf(writer)
    return path

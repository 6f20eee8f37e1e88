"""Small random models with recurrent layers or experts, against transformers and llama.cpp."""

import json
import re
import shutil

import gguf
import numpy as np
import pytest
import torch
from hybrid_convert import convert
from measures import PROSE, gunnel_logits, gunnel_perplexity, llama_cpp_perplexity, reference_logits, worst_error
from reference import open_reference
from safetensors.torch import load_file, save_file
from scripted_model import VOCABULARY, write_tokenizer
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.integrations.mxfp4 import convert_moe_packed_tensors
from write_models import MODELS as BENCHMARK_MODELS
from write_models import write_model

FLOAT_TOLERANCE = 5e-3
QUANTIZED_TOLERANCE = 5e-2
TOKENS = np.random.default_rng(0).integers(0, VOCABULARY, 75).tolist()  # past a chunk of 64
PLAIN = ["--limit", "shader-f16=0,subgroups=0"]

COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "max_position_embeddings": 256,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": None,
}
DELTA_NET = {
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "rope_parameters": {"rope_type": "default", "rope_theta": 500.0, "mrope_section": [3, 3, 2]},
}
EXPERTS = {"num_experts": 12, "num_experts_per_tok": 3, "moe_intermediate_size": 96}
MODELS = {
    "qwen3_5_text": DELTA_NET,
    "qwen3_5_moe_text": DELTA_NET | EXPERTS | {"shared_expert_intermediate_size": 32},
    "gpt_oss": {
        "num_local_experts": 6,
        "num_experts_per_tok": 2,
        "sliding_window": 5,
        "rope_parameters": {"rope_type": "default", "rope_theta": 500.0},
    },
    "lfm2": {
        "num_hidden_layers": 3,
        "layer_types": ["conv", "full_attention", "conv"],
        "head_dim": 16,
        "block_auto_adjust_ff_dim": False,
        "norm_eps": 1e-2,
    },
    "qwen3_moe": EXPERTS | {"norm_topk_prob": True},
}


def make_model(folder, model_type, **changes):
    """Matrices hold values that Q8_0 stores exactly, so that one reference serves every file."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **COMMON | MODELS[model_type] | changes)
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager", dtype=torch.float32).eval()
    for name, value in model.named_parameters():
        if "norm" in name:
            value.data += torch.rand_like(value) - 0.5
        elif "A_log" in name:
            value.data.uniform_(-4, 0)
        elif value.ndim == 1 or "conv1d" in name or "conv.conv" in name:
            value.data.normal_(0, 0.5)
        elif "gate_up_proj_bias" in name:
            value.data.normal_(0, 4)  # some reach the GLU's limit
        else:
            values = value.data.normal_(0, value.shape[-1] ** -0.5).numpy()
            kind = gguf.GGMLQuantizationType.Q8_0
            value.data = torch.from_numpy(gguf.dequantize(gguf.quantize(values, kind), kind))
    model.save_pretrained(folder)
    write_tokenizer(folder)
    return model


@pytest.fixture(scope="module", params=MODELS)
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return make_model(folder, request.param), folder


@pytest.fixture
def check(gunnel, tmp_path):
    def compare(path, model, *runs, tolerance=FLOAT_TOLERANCE):
        expected = reference_logits(model, TOKENS)
        for options in runs or ([], ["--batch", 1]):
            assert worst_error(gunnel_logits(gunnel, path, TOKENS, tmp_path, *options), expected) < tolerance, options

    return compare


def test_folder(check, saved):
    model, folder = saved
    check(folder, model, [], [*PLAIN, "--batch", 1])


def test_gguf(gunnel, check, saved, tmp_path):
    """llama.cpp shows that the twin follows its conventions."""
    model, folder = saved
    path, text = convert(model, folder), tmp_path / "text.txt"
    check(path, model, [*PLAIN, "--batch", 32], ["--batch", 1])
    text.write_text(PROSE[:200] + "\n")
    expected = llama_cpp_perplexity(path, text, "-c", 32)
    assert gunnel_perplexity(gunnel, path, text, "-c", 32) == pytest.approx(expected, rel=2e-3)


def test_qwen35_in_mixed_formats_with_a_drafting_layer(check, tmp_path):
    model = make_model(tmp_path, "qwen3_5_text", tie_word_embeddings=True)
    floats = ("attn_gate", "ssm_beta", "attn_v")
    path = convert(model, tmp_path, lambda name: "F16" if name.split(".")[-2] in floats else "Q8_0", draft_layers=1)
    check(path, model, tolerance=QUANTIZED_TOLERANCE)


def test_qwen35_as_published_with_a_vision_tower(check, tmp_path):
    model = make_model(tmp_path, "qwen3_5_text", linear_num_value_heads=6, linear_value_head_dim=64)
    path = tmp_path / "model.safetensors"
    tensors = {
        name.replace("language_model.", "").replace("model.", "model.language_model."): value
        for name, value in load_file(path).items()
    }
    save_file(tensors | {"model.visual.pos_embed.weight": torch.ones(8), "mtp.fc.weight": torch.ones(8)}, path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"model_type": "qwen3_5", "text_config": json.loads(config.read_text())}))
    check(tmp_path, model, [])


def test_fused_experts_in_parts_with_weights_not_normalized(check, tmp_path):
    model = make_model(tmp_path, "qwen3_moe", norm_topk_prob=False, num_experts=35, num_hidden_layers=1)
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    small = ["--limit", "maxStorageBufferBindingSize=300KiB"]
    check(tmp_path, model, small, [*small, "--batch", 1])


@pytest.mark.parametrize("model_type", ["qwen3_5_text", "qwen3_moe"])
def test_the_benchmark_reference_agrees_with_transformers(tmp_path, model_type):
    model = make_model(tmp_path, model_type)
    logits = open_reference(convert(model, tmp_path)).logits(TOKENS)
    assert worst_error(logits, reference_logits(model, TOKENS)) < 1e-4


def test_the_benchmark_mixture(gunnel, tmp_path):
    path = write_model(tmp_path / "model.gguf", BENCHMARK_MODELS["qwen3moe-small"])
    logits = gunnel_logits(gunnel, path, TOKENS, tmp_path)
    assert worst_error(logits, open_reference(path).logits(TOKENS)) < QUANTIZED_TOLERANCE


def test_gpt_oss_as_published_in_mxfp4(check, tmp_path):
    rope = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64, "truncate": False}
    model = make_model(tmp_path, "gpt_oss", num_local_experts=100, rope_parameters={"rope_theta": 500.0, **rope})
    tensors = load_file(tmp_path / "model.safetensors")
    for name, value in model.named_parameters():
        if name.endswith(("experts.gate_up_proj", "experts.down_proj")):
            shape = (len(value), value.shape[2], value.shape[1] // 32)
            blocks = tensors[f"{name}_blocks"] = torch.randint(256, (*shape, 16), dtype=torch.uint8)
            scales = tensors[f"{name}_scales"] = torch.randint(120, 123, shape, dtype=torch.uint8)
            value.data = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
            del tensors[name]
    save_file(tensors, tmp_path / "model.safetensors")
    check(tmp_path, model, ["--limit", "maxStorageBufferBindingSize=300KiB"])
    check(convert(model, tmp_path, lambda name: "MXFP4" if "_exps" in name else "F32"), model, ["--batch", 1])


def test_an_unsupported_delta_net_is_refused(gunnel, tmp_path):
    make_model(tmp_path, "qwen3_5_text", linear_value_head_dim=40)
    assert "value heads of size 40" in gunnel.error("run", tmp_path, "-p", "Hello")


def test_absurd_sizes_are_refused(gunnel, saved, tmp_path):
    folder = shutil.copytree(saved[1], tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    sizes = ("hidden_size", "head_dim", "expert", "moe_", "linear_", "conv_L")
    keys = [key for key, value in config.items() if type(value) is int and any(part in key for part in sizes)]
    assert len(keys) >= 3
    for key in keys:
        (folder / "config.json").write_text(json.dumps(config | {key: 1 << 24}))
        assert re.search("settings|supported|limit", gunnel.error("run", folder, "-p", "Hello")), key

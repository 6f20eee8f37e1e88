"""The dense architectures beyond Llama against transformers, from folders and from GGUF."""

import json
import os
import random
import re
import shutil
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from architectures import CONFIGS, WINDOW, make_model, randomize, save_folder, save_gguf
from measures import PROSE, gunnel_logits, gunnel_perplexity, llama_cpp_perplexity, reference_logits, worst_error
from scripted_model import VOCABULARY
from test_tiny_models import FLOAT_TOLERANCE, QUANTIZED_TOLERANCE, edit_config
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer

# Twice around a ring, and past every original context.
TOKENS = np.random.default_rng(0).integers(0, VOCABULARY, 130).tolist()
DECODE = ["--batch", 1]
BARE = ["--limit", "shader-f16=0,subgroups=0"]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    @cache
    def make(name):
        model, place = make_model(name), tmp_path_factory.mktemp("tiny")
        folder = save_folder(model, place / "folder")
        gguf = save_gguf(name, model, folder, place / "model.gguf")
        return SimpleNamespace(model=model, folder=folder, gguf=gguf, logits=reference_logits(model, TOKENS))

    return make


@pytest.fixture
def error(gunnel, tmp_path):
    def measure(model, expected, *options):
        return worst_error(gunnel_logits(gunnel, model, TOKENS[: len(expected)], tmp_path, *options), expected)

    return measure


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize(
    ("source", "options"),
    [("folder", []), ("gguf", DECODE), ("gguf", BARE), ("folder", DECODE + BARE)],
    ids=["folder-prefill", "gguf-decode", "gguf-prefill-bare", "folder-decode-bare"],
)
def test_logits(tiny, error, name, source, options):
    assert error(getattr(tiny(name), source), tiny(name).logits, *options) < FLOAT_TOLERANCE


@pytest.mark.parametrize("batch", [1, pytest.param(20, marks=pytest.mark.slow)])
def test_gemma4_experts_on_the_kernels_of_gpus(tiny, error, batch):
    made = tiny("gemma4 large")
    assert error(made.gguf, made.logits[:20], "--limit", "kernels=gpu", "--batch", batch) < FLOAT_TOLERANCE


@pytest.mark.parametrize("name", CONFIGS)
def test_llama_cpp_reads_the_twin_alike(gunnel, tiny, tmp_path, name):
    """So the twins follow llama.cpp's conventions, and not only gunnel's reading of them."""
    text = tmp_path / "text.txt"
    text.write_text(PROSE[:140] + "\n")
    expected = llama_cpp_perplexity(tiny(name).gguf, text, "-c", 64, "-b", 64, "-t", 1)
    assert gunnel_perplexity(gunnel, tiny(name).gguf, text, "-c", 64) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", ["phi3", "gpt2"])
def test_fused_and_transposed_matrices_quantize_as_they_load(gunnel, tiny, error, tmp_path, name):
    made = tiny(name)
    path = save_gguf(name, made.model, made.folder, tmp_path / "q8.gguf", "Q8_0")
    from_file = gunnel_logits(gunnel, path, TOKENS, tmp_path)
    assert FLOAT_TOLERANCE < worst_error(from_file, made.logits) < 2 * QUANTIZED_TOLERANCE
    assert error(made.folder, from_file, "--quant", "q8_0") < FLOAT_TOLERANCE / 2


def test_long_rope_takes_its_short_factors_in_a_short_context(tiny, error):
    made = tiny("phi3")
    expected = reference_logits(make_model("phi3"), TOKENS[:32])
    assert worst_error(expected, made.logits[:32]) > 10 * FLOAT_TOLERANCE
    for model in (made.folder, made.gguf):
        assert error(model, expected) < FLOAT_TOLERANCE


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("qwen2", {"use_sliding_window": True, "sliding_window": WINDOW, "max_window_layers": 1}),
        ("phi3", {"sliding_window": WINDOW, "rope_parameters": None}),
        ("gemma3", {"query_pre_attn_scalar": 12, "final_logit_softcapping": None}),
        ("granite", {"model_type": "granite"}),
        ("granite", {"position_embedding_type": "nope", "shared_intermediate_size": 32}),
        ("smollm3", {"no_rope_layers": [0, 1, 1, 1]}),
    ],
)
def test_settings_that_only_folders_have(error, tmp_path, name, changes):
    model = make_model(name, **changes)
    assert error(save_folder(model, tmp_path), reference_logits(model, TOKENS)) < FLOAT_TOLERANCE


def test_gemma3_config_as_released(error, tmp_path):
    """It leaves out whatever is the default, and has the older spellings."""
    sizes = {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "query_pre_attn_scalar": 256}
    folder = save_folder(make_model("gemma3", **sizes), tmp_path)
    edit_config(folder, **dict.fromkeys([*sizes, "layer_types", "rope_parameters"]))
    edit_config(folder, sliding_window_pattern=2, rope_scaling={"rope_type": "linear", "factor": 8.0})
    expected = reference_logits(AutoModelForCausalLM.from_pretrained(folder), TOKENS[:40])
    assert error(folder, expected) < FLOAT_TOLERANCE


@pytest.mark.parametrize("name", ["gemma3", "gemma4", "mistral3"])
def test_text_of_a_multimodal_folder(error, tmp_path, name):
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision |= {"model_type": "pixtral"} if name == "mistral3" else {}
    text = CONFIGS[name] | {"pad_token_id": 2} | ({"final_logit_softcapping": None} if name == "gemma3" else {})
    config = AutoConfig.for_model(name, text_config=text, vision_config=vision)
    model = randomize(AutoModelForImageTextToText.from_config(config))
    assert error(save_folder(model, tmp_path), reference_logits(model, TOKENS[:20])) < FLOAT_TOLERANCE


@pytest.mark.parametrize(
    ("name", "changes", "named"),
    [
        ("qwen2", {"hidden_act": "relu"}, "relu"),
        ("qwen2", {"model_type": "qwen2_vl"}, "qwen2_vl"),
        ("qwen3", {"model_type": "qwen2"}, "_norm.weight"),
        ("qwen3", {"is_causal": False}, "not causal"),
        ("phi3", {"rope_parameters": {"long_factor": [1.0], "short_factor": [1.0]}}, "short_factor"),
        ("mistral3", {"text_config": {"model_type": "mistral4"}}, "mistral4"),
        ("mistral3", {"rope_parameters": None}, "llama_4_scaling_beta"),
        ("gemma4", {"rope_parameters": None}, "rope_theta"),
        ("gemma3", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
        ("gemma3", {"layer_types": ["chunked_attention", "full_attention"]}, "chunked_attention"),
        ("gemma4", {"enable_moe_block": True}, "experts"),
        ("gemma4", {"num_kv_shared_layers": 4}, "no earlier one"),
        ("granite", {"layer_types": ["attention", "mamba"]}, "mamba"),
        ("granite", {"num_local_experts": 8}, "num_local_experts"),
        ("smollm3", {"use_sliding_window": True}, "use_sliding_window"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx"),
    ],
)
def test_unknown_variant_is_refused_by_name(gunnel, tiny, tmp_path, name, changes, named):
    edit_config(save_folder(tiny(name).model, tmp_path), **changes)
    assert named in gunnel.error("run", tmp_path, "-p", "Hello")
    facts = json.loads(gunnel("info", tmp_path, "--json").stdout)
    assert not facts["runs"]
    assert named in facts["reason"]


@pytest.mark.parametrize("name", CONFIGS)
def test_any_setting_gets_a_verdict(gunnel, tiny, tmp_path, name):
    folder = Path(shutil.copytree(tiny(name).folder, tmp_path / "model"))
    original, draw = (folder / "config.json").read_text(), random.Random(name)
    odd = [None, 0, 1, 2, 3, 8, 64, -1, 0.5, 2**24, 2**32, 1e300, True, "x", [], [1], ["x"], {}]
    verdicts = set()
    for _ in range(int(os.environ.get("GUNNEL_FUZZ_ROUNDS", "25"))):
        config = json.loads(original)
        for _ in range(draw.randint(1, 2)):
            part = draw.choice([config, config, *(value for value in config.values() if value and type(value) is dict)])
            part[draw.choice(list(part))] = draw.choice(odd)
        (folder / "config.json").write_text(json.dumps(config))
        facts = json.loads(gunnel("info", folder, "--json").stdout)
        assert facts["runs"] or facts["reason"]
        verdicts.add(facts["runs"])
    assert verdicts == {True, False}


def test_gpt2_has_no_positions_past_its_context(gunnel, tiny):
    assert "only 256 tokens" in gunnel.error("run", tiny("gpt2").folder, "-p", "Hello", "-c", 257)


@pytest.mark.parametrize("name", CONFIGS)
def test_greedy_reply(gunnel, tiny, name):
    """Unlike eval, a prompt keeps only its last row for the last layer."""
    made, text = tiny(name), PROSE[:70]
    tokenizer = Tokenizer.from_file(str(made.folder / "tokenizer.json"))
    prompt = tokenizer.encode(text).ids
    output = made.model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=8)
    expected = tokenizer.decode(output[0, len(prompt) :].tolist())
    assert gunnel("run", made.folder, "--raw", "-p", text, "--temp", 0, "-n", 8).stdout == expected + "\n"


@pytest.mark.slow
@pytest.mark.usefixtures("optimized")
def test_real_gpt2_gives_transformers_greedy_text(gunnel):
    from huggingface_hub import snapshot_download

    files = ["config.json", "generation_config.json", "model.safetensors", "tokenizer*.json"]
    folder = Path(snapshot_download("openai-community/gpt2", allow_patterns=files))
    tokenizer, text = AutoTokenizer.from_pretrained(folder), "The meaning of life is"
    prompt = tokenizer(text, return_tensors="pt").input_ids
    output = AutoModelForCausalLM.from_pretrained(folder).generate(prompt, do_sample=False, max_new_tokens=24)
    expected = tokenizer.decode(output[0, prompt.shape[1] :])
    assert gunnel("run", folder, "--raw", "-p", text, "--temp", 0, "-n", 24).stdout.rstrip() == expected.rstrip()


@pytest.mark.parametrize("name", ["qwen3", "gemma4", "phi3"])
def test_info_tells_the_memory_that_a_run_takes(gunnel, tiny, name):
    options = [tiny(name).folder, "--quant", "q8_0", "--json"]
    facts = json.loads(gunnel("info", *options, "-c", 200, "--device", "no such card").stdout)
    assert (facts["runs"], facts["use"], facts["gpu_context"]) == (True, "text", 200)
    measured = json.loads(gunnel("bench", *options, "-c", 200, "-p", 0, "-n", 1, "-r", 1).stdout)[0]
    assert facts["gpu_weight_bytes"] == measured["weight_bytes"]
    assert facts["gpu_cache_bytes"] == pytest.approx(measured["cache_bytes"], rel=0.02)
    assert facts["gpu_total_bytes"] > facts["gpu_weight_bytes"] + facts["gpu_cache_bytes"]


def test_suppressed_tokens_are_never_sampled(gunnel, tmp_path):
    model = make_model("gemma4")
    folder = save_folder(model, tmp_path / "folder")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = tokenizer.encode("Hello there").ids
    # All but the letters, so that the reply is plain text.
    banned = [token for token in range(VOCABULARY) if not re.fullmatch("[a-z]", tokenizer.decode([token]))]

    def reference(**options):
        output = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=6, **options)
        return output[0, len(prompt) :].tolist()

    assert set(reference()) & set(banned)
    (folder / "generation_config.json").write_text(json.dumps({"suppress_tokens": banned}))
    reply = gunnel("run", folder, "--raw", "-p", "Hello there", "--temp", 0, "-n", 6).stdout
    assert reply.strip() == tokenizer.decode(reference(suppress_tokens=banned))


def test_gemma4_unified_folder(gunnel, tmp_path):
    settings = {key: value for key, value in CONFIGS["gemma4"].items() if "per_layer_input" not in key}
    config = AutoConfig.for_model(**settings | {"model_type": "gemma4_unified_text"})
    model = randomize(AutoModelForCausalLM.from_config(config, attn_implementation="eager"))
    logits = gunnel_logits(gunnel, save_folder(model, tmp_path / "folder"), TOKENS, tmp_path)
    assert worst_error(logits, reference_logits(model, TOKENS)) < FLOAT_TOLERANCE

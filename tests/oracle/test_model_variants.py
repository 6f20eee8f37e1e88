"""Models whose settings are easy to misread, against transformers."""

import json

import gguf
import numpy as np
import pytest
import torch
from architectures import FULL, SLIDING, make_model, save_folder, save_gguf
from measures import gunnel_logits, reference_logits, worst_error
from server_rig import Server
from test_tiny_models import FLOAT_TOLERANCE, edit_config
from transformers import AutoModelForCausalLM, MistralConfig

TOKENS = np.random.default_rng(0).integers(2, 200, 40).tolist()


def test_long_rope_follows_the_text_and_not_the_context(gunnel, tmp_path):
    """The original context is 32 tokens, so the first reply crosses it."""
    model = make_model("phi3")
    folder = save_folder(model, tmp_path / "model")
    logits = gunnel_logits(gunnel, folder, TOKENS[:32], tmp_path, "-c", 200)
    assert worst_error(logits, reference_logits(model, TOKENS[:32])) < FLOAT_TOLERANCE

    with Server(gunnel, folder) as server:
        for prompt in (TOKENS[:28], TOKENS, TOKENS[:5]):
            theirs = model.generate(
                torch.tensor([prompt]), max_new_tokens=9, output_logits=True, return_dict_in_generate=True
            )
            expected = torch.cat(theirs.logits).log_softmax(-1).max(-1).values.tolist()
            request = {"prompt": prompt, "max_tokens": 9, "temperature": 0, "logprobs": 1}
            (choice,) = server.json("/v1/completions", request)["choices"]
            assert choice["logprobs"]["token_logprobs"] == pytest.approx(expected, abs=5e-3)


def rewrite_gguf(source, path, keys, tensors=()):
    """A copy with other `keys`, where None drops one, and with more `tensors`."""
    reader = gguf.GGUFReader(source)
    kept = {name: field for name, field in reader.fields.items() if not name.startswith(("GGUF.", "general."))}
    keys = dict(keys)
    writer = gguf.GGUFWriter(path, keys.pop("general.architecture", reader.fields["general.architecture"].contents()))
    for name, field in kept.items():
        if name not in keys:
            writer.add_key_value(name, field.contents(), field.types[0])
    for name, value in keys.items():
        if value is not None:
            writer.add_key_value(name, value, gguf.GGUFValueType.get_type(value))
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    for name in tensors:
        writer.add_tensor(name, np.ones(8, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def twin(name, folder, **changes):
    model = make_model(name, **changes)
    return model, save_gguf(name, model, save_folder(model, folder / "model"), folder / "twin.gguf")


NO_ROPE = dict.fromkeys(
    f"gemma3.rope.{key}" for key in ["freq_base", "freq_base_swa", "scaling.type", "scaling.factor"]
)


@pytest.mark.parametrize(
    ("keys", "tensors", "bases", "factor"),
    [
        ({"gemma3.rope.global.freq_base": 700.0, "gemma3.rope.local.freq_base": 50.0}, [], (700, 50), 1),
        ({"gemma3.context_length": 131072}, ["v.blk.0.attn_q.weight", "mm.mm_soft_emb_norm.weight"], (1e6, 1e4), 8),
        ({}, [], (1e6, 1e4), 1),
    ],
    ids=["Ollama's 1B", "Ollama's 4B", "unstated"],
)
def test_gemma3_rope_as_ollama_leaves_it(gunnel, tmp_path, keys, tensors, bases, factor):
    rope = {
        FULL: {"rope_type": "linear", "rope_theta": float(bases[0]), "factor": float(factor)},
        SLIDING: {"rope_type": "default", "rope_theta": float(bases[1])},
    }
    model, source = twin("gemma3", tmp_path, rope_parameters=rope)
    unstated = NO_ROPE | {"gemma3.attention.layer_norm_rms_epsilon": None, "tokenizer.chat_template": None}
    path = rewrite_gguf(source, tmp_path / "blob", unstated | keys, tensors)
    assert worst_error(gunnel_logits(gunnel, path, TOKENS, tmp_path), reference_logits(model, TOKENS)) < FLOAT_TOLERANCE
    assert ("Ollama" in gunnel.error("run", path, "Hello")) == bool(keys)


@pytest.mark.parametrize(
    ("name", "keys", "tensors"),
    [
        ("qwen3", {"general.architecture": "gptoss"}, []),
        ("qwen3", {"general.architecture": "qwen35", "qwen35.attention.head_count_kv": [0, 2]}, []),
        ("qwen3", {"general.architecture": "qwen35moe"}, ["blk.0.ssm_dt"]),
        ("qwen3", {"general.architecture": "lfm2"}, []),
        ("mistral3", {}, ["v.patch_conv.weight", "mm.norm.weight"]),
        ("mistral3", {"mistral3.attention.temperature_scale": None, "mistral3.rope.scaling_beta": 0.3}, []),
        ("mistral3", {"general.parameter_count": 1, "tokenizer.ggml.pre": "default"}, []),
        ("gemma4", {}, ["a.blk.0.attn_q.weight"]),
        ("gemma4", {"tokenizer.ggml.model": "llama"}, []),
    ],
)
def test_ollamas_other_files_are_refused_by_name(gunnel, tmp_path, name, keys, tensors):
    path = rewrite_gguf(twin(name, tmp_path)[1], tmp_path / "blob", keys, tensors)
    message = gunnel.error("run", path, "Hello")
    assert "Ollama" in message
    assert "hf:" in message
    assert "again" not in message


@pytest.mark.parametrize("name", ["qwen2", "qwen3", "mistral3"])
def test_a_gguf_file_does_not_borrow_llamas_rope(gunnel, tmp_path, name):
    source = twin(name, tmp_path)[1]
    stated = rewrite_gguf(source, tmp_path / "stated", {"general.parameter_count": 1})
    assert json.loads(gunnel("info", stated, "--json").stdout)["runs"]
    path = rewrite_gguf(source, tmp_path / "unstated", {f"{name}.rope.freq_base": None})
    assert f"{name}.rope.freq_base is missing" in gunnel.error("run", path, "Hello")


def test_a_folder_takes_its_own_defaults(gunnel, tmp_path):
    """Ministral 3's epsilon is not Llama's, which shows with small embeddings."""
    model = make_model("mistral3")
    model.get_input_embeddings().weight.data *= 0.01
    folder = save_folder(model, tmp_path / "model")
    edit_config(folder, rms_norm_eps=None)
    assert "rms_norm_eps" not in json.loads((folder / "config.json").read_text())
    expected = reference_logits(AutoModelForCausalLM.from_pretrained(folder), TOKENS)
    assert worst_error(gunnel_logits(gunnel, folder, TOKENS, tmp_path), expected) < FLOAT_TOLERANCE


def test_mistrals_window_is_there_unless_it_is_null(gunnel, tmp_path):
    folder = save_folder(make_model("mistral3"), tmp_path)
    config = json.loads((folder / "config.json").read_text()) | {"model_type": "mistral"}

    def cache_bytes(**window):
        config.pop("sliding_window", None)
        (folder / "config.json").write_text(json.dumps(config | window))
        return json.loads(gunnel("info", folder, "-c", 16384, "--json").stdout)["gpu_cache_bytes"]

    assert (
        cache_bytes() == cache_bytes(sliding_window=MistralConfig().sliding_window) < cache_bytes(sliding_window=None)
    )

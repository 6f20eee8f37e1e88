"""A model or request that cannot run gives one error that names the cause, and exit status 1."""

import json
import re
import struct

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scripted_model import VOCABULARY


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def small_gguf(tmp_path):
    path = tmp_path / "model.gguf"
    writer = gguf.GGUFWriter(path, "mamba")
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))])
    writer.add_token_types([2, 3, 3] + [6] * 256)
    writer.add_token_scores([0.0] * 259)
    writer.add_tensor("token_embd.weight", np.zeros((259, 64), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("command", ["run -p a", "chat", "info", "tokenize -p a", "bench"])
def test_missing_model(gunnel, tmp_path, command):
    assert "absent.gguf" in gunnel.error(*command.split(), tmp_path / "absent.gguf")


def test_a_hub_name_without_its_prefix(gunnel, tmp_path):
    assert "write hf:owner/Tiny-1.5B " in gunnel.error("info", "owner/Tiny-1.5B", cwd=tmp_path)
    assert "write hf:owner/repo" in gunnel.error("info", "https://huggingface.co/a/b", cwd=tmp_path)
    assert "hf:" not in gunnel.error("info", "models/absent.gguf", cwd=tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:20],
        lambda data: data[:1000],
        lambda data: data[:-100],
        lambda data: b"<!DOCTYPE html><html>Not found</html>",
        lambda data: data[:4] + struct.pack("<I", 99) + data[8:],
        lambda data: data[:8] + struct.pack("<Q", 2**60) + data[16:],
        lambda data: data[:24] + struct.pack("<Q", 2**40) + data[32:],
    ],
    ids=["empty", "cut-header", "cut-metadata", "cut-weights", "web-page", "version", "tensor-count", "key-length"],
)
def test_damaged_gguf_fails_before_a_gpu_is_opened(gunnel, small_gguf, damage):
    small_gguf.write_bytes(damage(small_gguf.read_bytes()))
    assert "model.gguf" in gunnel.error("run", small_gguf, "--raw", "-p", "a", "--device", "no such card")


def test_other_architecture_is_named_and_can_still_be_described(gunnel, small_gguf):
    assert "mamba" in gunnel.error("run", small_gguf, "--raw", "-p", "a")
    assert json.loads(gunnel("info", small_gguf, "--json").stdout)["architecture"] == "mamba"


@pytest.mark.parametrize("command", ["run -p a", "chat"])
def test_missing_template_fails_before_a_gpu_is_opened(gunnel, scripted_copy, command):
    edit_json(scripted_copy / "tokenizer_config.json", chat_template=None)
    assert "chat template" in gunnel.error(*command.split(), scripted_copy, "--device", "no such card")


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_folder_with_a_file_cut_short_or_missing(gunnel, scripted_copy, name):
    path = scripted_copy / name
    path.write_bytes(path.read_bytes()[:-10])
    assert name in gunnel.error("run", scripted_copy, "-p", "a")
    path.unlink()
    assert name in gunnel.error("run", scripted_copy, "-p", "a")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model_type": "gptj", "architectures": ["GPTJForCausalLM"]}, "gptj"),
        ({"hidden_act": "relu"}, "hidden_act"),
        ({"rope_scaling": {"rope_type": "dynamic"}}, "dynamic"),
        ({"num_attention_heads": 0}, "num_attention_heads"),
        ({"num_attention_heads": "one"}, "num_attention_heads"),
        ({"num_hidden_layers": 2**31 - 1}, "num_hidden_layers"),
        ({"num_hidden_layers": 2}, r"layers\.1\."),
        ({"intermediate_size": 96}, "96"),
    ],
)
def test_config_that_cannot_be_run(gunnel, scripted_copy, change, named):
    edit_json(scripted_copy / "config.json", **change)
    assert re.search(named, gunnel.error("run", scripted_copy, "-p", "a"))


def test_unsupported_tensor_type(gunnel, scripted_copy):
    path = scripted_copy / "model.safetensors"
    tensors = load_file(path)
    save_file(tensors | {"lm_head.weight": tensors["lm_head.weight"].astype(np.int8)}, path)
    message = gunnel.error("run", scripted_copy, "-p", "a")
    assert "lm_head.weight" in message
    assert "I8" in message


def test_prompt_past_the_context_gives_both_numbers(gunnel, scripted, tmp_path):
    assert re.search(r"\b100\b.*\b64\b", gunnel.error("run", scripted, "--raw", "-p", "0" * 100, "-c", 64))
    assert re.search(r"\b20000\b.*\b16384\b", gunnel.error("run", scripted, "--raw", stdin="0" * 20000))
    assert re.search(r"\b118\b.*\b64\b", gunnel.error("chat", scripted, "-c", 64, stdin="0" * 100))
    tokens = ["--tokens", "1,2,3,4,5", "--logits", tmp_path / "out.npy"]
    assert re.search(r"\b5\b.*\b4\b", gunnel.error("eval", scripted, *tokens, "-c", 4))


def test_what_the_headers_tell_is_found_before_a_device_opens(gunnel, scripted, small_gguf):
    no_device = ["--device", "absent"]
    assert "16384" in gunnel.error("run", scripted, "--raw", *no_device, stdin="0" * 20000)
    assert "mamba" in gunnel.error("chat", small_gguf, *no_device)


def test_context_too_big_for_the_gpu(gunnel, scripted_copy):
    edit_json(scripted_copy / "config.json", max_position_embeddings=2**24)
    limit = ["--limit", f"maxBufferSize={2**27}"]  # the same on every GPU
    assert "context" in gunnel.error("run", scripted_copy, "-p", "a", "-c", 2**24, *limit)


def test_token_outside_the_vocabulary_spares_the_old_output(gunnel, scripted, tmp_path):
    path = tmp_path / "out.npy"
    path.write_text("old")
    assert str(VOCABULARY) in gunnel.error("eval", scripted, "--tokens", f"1,{VOCABULARY}", "--logits", path)
    assert path.read_text() == "old"


def test_text_too_short_for_a_chunk(gunnel, scripted):
    assert re.search(r"\b10\b.*\b64\b", gunnel.error("eval", scripted, "-f", "-", "-c", 64, stdin="0" * 10))


@pytest.mark.parametrize("option", ["--quant", "--device", "--limit"])
def test_unknown_value_is_named(gunnel, scripted, option):
    assert "nonsense" in gunnel.error("run", scripted, "-p", "a", option, "nonsense")

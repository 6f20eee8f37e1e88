"""LoRA adapters, as PEFT folders and in GGUF, against peft and llama.cpp."""

import json
import os
import random
import shutil
import subprocess
from functools import cache
from types import SimpleNamespace

import architectures
import gguf
import gguf_convert
import hybrid_convert
import numpy as np
import pytest
import test_hybrid_models
import test_tiny_models
import torch
from measures import PROSE, gunnel_logits, gunnel_perplexity, llama_cpp_perplexity, reference_logits, worst_error
from peft import LoraConfig, get_peft_model
from python_rig import output_of, start_python
from safetensors.torch import load_file, save_file
from server_rig import Server
from test_gpu_kernels import SHORT_SHADERS, steady
from test_tiny_models import FLOAT_TOLERANCE, QUANTIZED_TOLERANCE

TOKENS = test_tiny_models.TOKENS[:20]
LINEAR = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
BASE = "owner/tiny-llama"
GPU = ["--limit", "kernels=gpu", "--tuning", SHORT_SHADERS]


def adapt(model, folder, **settings):
    """Saves an adapter that changes the logits by far more than any tolerance, and returns the model with it."""
    torch.manual_seed(2)
    model.name_or_path = BASE
    adapted = get_peft_model(model, LoraConfig(**{"r": 8, "lora_alpha": 12, "target_modules": LINEAR} | settings))
    for name, value in adapted.named_parameters():
        if "lora_" in name:
            value.data.normal_(0, (0.3 if "lora_B" in name else 1) * value.shape[-1] ** -0.5)
    adapted.save_pretrained(folder, save_embedding_layers=False)
    return adapted.eval()


def convert_adapter(folder, config, architecture="llama"):
    """As llama.cpp's converter does it for a Llama."""
    writer = gguf.GGUFWriter(folder.parent / f"{folder.name}-{architecture}.gguf", architecture)
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(
        gguf.Keys.Adapter.LORA_ALPHA, json.loads((folder / "adapter_config.json").read_text())["lora_alpha"]
    )
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for source, value in load_file(folder / "adapter_model.safetensors").items():
        module, half, _ = source.removeprefix("base_model.model.").rsplit(".", 2)
        name, values = f"{names.get_name(module)}.weight.{half.lower()}", value.numpy()
        order = gguf_convert.row_order(name, len(values), config.head_dim) if half == "lora_B" else slice(None)
        writer.add_tensor(name, values[order])
    path = writer.path
    gguf_convert.write_gguf(writer)
    return path


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    place = tmp_path_factory.mktemp("lora")
    folder = test_tiny_models.make_model(place / "model")
    steady(gguf_convert.load_reference(folder)).save_pretrained(folder)
    twin = cache(lambda kind: gguf_convert.convert(folder, place / f"{kind}.gguf", kind)[0])
    model = gguf_convert.load_reference(folder)
    plain = reference_logits(model, TOKENS)
    model = adapt(model, place / "adapter")
    logits = reference_logits(model, TOKENS)
    assert worst_error(plain, logits) > 2 * QUANTIZED_TOLERANCE
    return SimpleNamespace(
        folder=folder,
        twin=twin,
        model=model,
        logits=logits,
        peft=place / "adapter",
        gguf=convert_adapter(place / "adapter", model.config),
    )


@pytest.fixture
def error(gunnel, tmp_path):
    def measure(model, adapter, expected, *options):
        return worst_error(gunnel_logits(gunnel, model, TOKENS, tmp_path, "--lora", adapter, *options), expected)

    return measure


def test_either_kind_of_adapter_on_either_kind_of_model(llama, error):
    for model in (llama.folder, llama.twin("F32")):
        for adapter in (llama.peft, llama.gguf):
            assert error(model, adapter, llama.logits) < FLOAT_TOLERANCE


def test_llama_cpp_reads_the_twin_alike(gunnel, llama, tmp_path):
    text, options = tmp_path / "text.txt", ["--lora", llama.gguf, "-c", 64]
    text.write_text(PROSE[:140] + "\n")
    expected = llama_cpp_perplexity(llama.twin("F32"), text, *options, "-b", 64, "-t", 1)
    assert gunnel_perplexity(gunnel, llama.twin("F32"), text, *options) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("batch", [1, *(pytest.param(rows, marks=pytest.mark.slow) for rows in (4, 20))])
def test_quantized_model_on_the_kernels_of_gpus(llama, error, tmp_path, batch):
    path, shaders = llama.twin("Q4_0"), tmp_path / "shaders"
    expected = reference_logits(
        adapt(gguf_convert.load_dequantized(llama.folder, [path]), tmp_path / "adapter"), TOKENS
    )
    assert (
        error(path, tmp_path / "adapter", expected, *GPU, "--batch", batch, "--dump-wgsl", shaders)
        < QUANTIZED_TOLERANCE
    )
    # For one token, the terms ride in the model's own products.
    assert any("low_rank" in path.name for path in shaders.iterdir()) == (batch > 1)


def test_ranks_and_scales_by_module(llama, error, tmp_path):
    settings = {
        "r": 6,
        "use_rslora": True,
        "target_modules": ["q_proj", "v_proj", "up_proj"],
        "layers_to_transform": [1],
    }
    patterns = {
        "rank_pattern": {"v_proj": 1},
        "alpha_pattern": {r"^model.layers.\d.mlp.up_proj": 2, "up_proj": 90, "v_proj": 3},
    }
    model = adapt(gguf_convert.load_reference(llama.folder), tmp_path / "adapter", **settings | patterns)
    assert (
        error(llama.folder, tmp_path / "adapter/adapter_model.safetensors", reference_logits(model, TOKENS))
        < FLOAT_TOLERANCE
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "phi3", "qwen3", "gemma3", "gemma4", "mistral3", "smollm3"])
def test_other_architecture(error, tmp_path, name):
    model = architectures.make_model(name)
    folder = architectures.save_folder(model, tmp_path / "model")
    twin = architectures.save_gguf(name, model, folder, tmp_path / "model.gguf")
    adapted = adapt(model, tmp_path / "adapter", target_modules="all-linear", fan_in_fan_out=name == "gpt2")
    for source in (folder, twin):
        assert error(source, tmp_path / "adapter", reference_logits(adapted, TOKENS)) < FLOAT_TOLERANCE


@pytest.mark.slow
def test_recurrent_layers(gunnel, error, tmp_path):
    model = test_hybrid_models.make_model(tmp_path / "model", "qwen3_5_text")
    twin = hybrid_convert.convert(model, tmp_path / "model")
    expected = reference_logits(adapt(model, tmp_path / "adapter", target_modules="all-linear"), TOKENS)
    for options in [], [*GPU, "--batch", 1]:
        assert error(tmp_path / "model", tmp_path / "adapter", expected, *options) < FLOAT_TOLERANCE
    assert "reorders the heads" in gunnel.error("run", twin, "--lora", tmp_path / "adapter", "-p", "a")


@pytest.mark.slow
def test_server_and_python(gunnel, llama):
    program = """
import gunnel, sys
with gunnel.load(sys.argv[1], lora=sys.argv[2]) as engine:
    print(engine.logits(map(int, sys.argv[3:])).tolist())
"""
    logits = np.array(json.loads(output_of(start_python(program, llama.folder, llama.peft, *TOKENS))))
    assert worst_error(logits, llama.logits) < FLOAT_TOLERANCE
    with Server(gunnel, llama.folder, "--lora", llama.gguf) as server:
        reply = server.json("/v1/completions", {"prompt": TOKENS, "max_tokens": 1, "temperature": 0, "logprobs": 0})
    best = float(torch.from_numpy(llama.logits[-1]).log_softmax(-1).max())
    assert reply["choices"][0]["logprobs"]["token_logprobs"] == pytest.approx([best], abs=FLOAT_TOLERANCE)
    assert "--lora" in gunnel.error("serve", llama.folder, llama.twin("F32"), "--lora", llama.peft, status=2)


def test_an_adapter_for_another_model_is_refused_by_name(gunnel, llama, tmp_path):
    for changes, cause in [
        ({"intermediate_size": 96}, "160 x 128"),
        ({"num_hidden_layers": 1}, "layers.1."),
        ({"num_hidden_layers": 3}, "layer 2"),
    ]:
        message = gunnel.error(
            "run", test_tiny_models.make_model(tmp_path / "other", **changes), "--lora", llama.peft, "-p", "a"
        )
        assert f"the adapter for {BASE} does not fit" in message
        assert cause in message
    other = convert_adapter(llama.peft, llama.model.config, "qwen2")
    assert "architecture qwen2" in gunnel.error("run", llama.folder, "--lora", other, "-p", "a")
    assert "no LoRA adapter" in gunnel.error("run", llama.folder, "--lora", llama.twin("F32"), "-p", "a")
    assert "adapter_config.json" in gunnel.error("run", llama.folder, "--lora", llama.folder, "-p", "a")
    assert "--lora" in gunnel.error("run", llama.gguf, "-p", "a")


DOWN, UP = (f"base_model.model.model.layers.0.mlp.up_proj.lora_{half}.weight" for half in "AB")


@pytest.mark.parametrize(
    ("settings", "tensors", "named"),
    [
        ({"use_dora": True}, {}, "use_dora"),
        ({"peft_type": "IA3"}, {}, "IA3"),
        ({"init_lora_weights": "pissa_niter_4"}, {}, "pissa"),
        ({"init_lora_weights": "astra"}, {}, "astra"),
        ({"init_lora_weights": "OLoRA"}, {}, "OLoRA"),
        ({"lora_alpha": "x"}, {}, "alpha"),
        ({"alpha_pattern": {"(": 1}}, {}, "alpha_pattern"),
        ({}, {UP: None}, "no partner"),
        ({}, {UP: torch.zeros(160, 9)}, "no partner"),
        ({}, {UP: torch.zeros(160, 8, dtype=torch.int32)}, "I32"),
        ({}, {DOWN: torch.full((8, 128), torch.nan)}, "not finite"),
        ({}, {DOWN: torch.zeros(1025, 128), UP: torch.zeros(160, 1025)}, "limit is 1024"),
        ({}, {"base_model.model.lm_head.weight": torch.zeros(8, 8)}, "lm_head.weight"),
    ],
)
def test_what_is_wrong_with_an_adapter_is_named(gunnel, llama, tmp_path, settings, tensors, named):
    folder = shutil.copytree(llama.peft, tmp_path / "adapter")
    config, weights = folder / "adapter_config.json", folder / "adapter_model.safetensors"
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))
    save_file({name: value for name, value in (load_file(weights) | tensors).items() if value is not None}, weights)
    assert named in gunnel.error(
        "eval", llama.folder, "--lora", folder, "--tokens", 1, "--logits", tmp_path / "logits.npy"
    )


def test_a_damaged_file_gets_a_verdict(gunnel, llama, tmp_path):
    folder, draw, verdicts = shutil.copytree(llama.peft, tmp_path / "adapter"), random.Random(0), set()
    twin = shutil.copy(llama.gguf, tmp_path)
    targets = [
        (folder, folder / "adapter_config.json"),
        (folder, folder / "adapter_model.safetensors"),
        (twin, tmp_path / llama.gguf.name),
    ]
    for number in range(int(os.environ.get("GUNNEL_FUZZ_ROUNDS", "30"))):
        adapter, path = targets[number % 3]
        original = path.read_bytes()
        at = draw.randrange(min(len(original), 2000))
        path.write_bytes(original[:at] + draw.choice([b"9", b"\xff", b"\0", b" "]) + original[at + 1 :] * (number > 5))
        result = subprocess.run(
            [gunnel.path, "info", llama.folder, "--lora", adapter, "--json"], capture_output=True, check=False
        )
        path.write_bytes(original)
        assert (result.returncode, result.stderr.count(b"gunnel: error: ")) in [(0, 0), (1, 1)]
        verdicts.add(result.returncode == 0 and json.loads(result.stdout)["runs"])
    assert verdicts == {True, False}

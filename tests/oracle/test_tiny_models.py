"""Small random models against transformers: every way to store a model, and every variant of the architecture."""

import json
from itertools import product

import gguf
import numpy as np
import pytest
import torch
from gguf_convert import convert, load_dequantized, load_reference, requantize
from measures import PROSE, gunnel_logits, gunnel_perplexity, llama_cpp_perplexity, reference_logits, worst_error
from reference import open_reference
from scripted_model import VOCABULARY, write_tokenizer
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModelForCausalLM

# The f16 KV cache keeps 11 bits. Beside quantized weights, activations may be rounded to 8 bits.
FLOAT_TOLERANCE = 5e-3
QUANTIZED_TOLERANCE = 5e-2
TOKENS = np.random.default_rng(0).integers(0, VOCABULARY, 75).tolist()

SHAPE = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "bos_token_id": 0,
    "eos_token_id": 1,
}
WIDE = {"hidden_size": 256, "intermediate_size": 768, "head_dim": 64}
ORIGINAL = {"original_max_position_embeddings": 64}
ROPES = {
    "plain": {"rope_type": "default"},
    "linear": {"rope_type": "linear", "factor": 4.0},
    "llama3": {"rope_type": "llama3", "factor": 4.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, **ORIGINAL},
    "yarn": {"rope_type": "yarn", "factor": 4.0, **ORIGINAL},
    "yarn-tuned": {"rope_type": "yarn", "factor": 4.0, "beta_fast": 4, "beta_slow": 2, "attention_factor": 0.8}
    | ORIGINAL,
}


def make_model(folder, model_type="llama", dtype=torch.float32, shard="1GB", add_bos=False, **changes):
    """Weights keep activations near 1, so that attention is far from uniform and every parameter counts."""
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **SHAPE | changes))
    for name, value in model.named_parameters():
        if "norm" in name:
            value.data.uniform_(0.5, 1.5)
        else:
            value.data.normal_(0, 0.3 if value.ndim == 1 else value.shape[1] ** -0.5)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    write_tokenizer(folder, add_bos)
    return folder


def edit_config(folder, **changes):
    """A change to None removes the key."""
    path = folder / "config.json"
    config = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in config.items() if value is not None}))


@pytest.fixture
def check(gunnel, tmp_path):
    """Compares logits by prefill and by decode, and returns the expected ones."""

    def compare(model, reference, *options, tolerance=FLOAT_TOLERANCE):
        expected = reference_logits(reference, TOKENS)
        for path in ([], ["--batch", 1]):
            logits = gunnel_logits(gunnel, model, TOKENS, tmp_path, *options, *path)
            assert worst_error(logits, expected) < tolerance, path
        return expected

    return compare


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"dtype": torch.float16, "tie_word_embeddings": True},
        {"dtype": torch.bfloat16, "shard": "100KB"},
        {"num_key_value_heads": 4},
        {"num_key_value_heads": 1},
        {"hidden_size": 192, "num_attention_heads": 6, "head_dim": 80},
        {"head_dim": 128},
        {"hidden_size": 72, "intermediate_size": 104, "head_dim": 16},
        {"attention_bias": True},
        {"mlp_bias": True},
        {"rms_norm_eps": 0.05},
        {"model_type": "mistral", "sliding_window": None},
    ],
    ids=lambda variant: ",".join(f"{key}={value}" for key, value in variant.items()) or "plain",
)
def test_folder(check, tmp_path, variant):
    folder = make_model(tmp_path, **variant)
    check(folder, load_reference(folder))


def test_sliding_window(check, tmp_path):
    folder = make_model(tmp_path, "mistral", sliding_window=19)
    expected = check(folder, load_reference(folder))
    edit_config(folder, sliding_window=20)
    assert worst_error(reference_logits(load_reference(folder), TOKENS), expected) > 10 * FLOAT_TOLERANCE


@pytest.mark.parametrize(
    ("kind", "spelling"),
    [
        *product(ROPES, ["rope_parameters", "rope_scaling"]),
        *product(["plain", "linear", "llama3", "yarn"], ["gguf"]),
        ("linear", "type"),  # the oldest configs say "type" for "rope_type"
    ],
)
def test_rope(check, tmp_path, kind, spelling):
    rope = ROPES[kind]
    folder = make_model(tmp_path, rope_parameters={"rope_theta": 500.0, **rope})
    if spelling == "rope_scaling":
        edit_config(folder, rope_parameters=None, rope_theta=500.0, rope_scaling=None if kind == "plain" else rope)
    if spelling == "type":
        edit_config(folder, rope_parameters=None, rope_theta=500.0, rope_scaling={"type": kind, "factor": 4.0})
    model = convert(folder, tmp_path / "model.gguf", "F32")[0] if spelling == "gguf" else folder
    expected = check(model, load_reference(folder))

    edit_config(folder, rope_parameters=None, rope_scaling=None, rope_theta=1e4 if kind == "plain" else 500.0)
    assert worst_error(reference_logits(load_reference(folder), TOKENS), expected) > 10 * FLOAT_TOLERANCE


@pytest.mark.parametrize("batch", [2, 7, 64])
def test_prompt_in_chunks(gunnel, tmp_path, batch):
    folder = make_model(tmp_path)
    logits = gunnel_logits(gunnel, folder, TOKENS, tmp_path, "--batch", batch)
    assert worst_error(logits, reference_logits(load_reference(folder), TOKENS)) < FLOAT_TOLERANCE


@pytest.mark.parametrize(
    ("kind", "variant"),
    [
        ("F16", {"tie_word_embeddings": True}),
        ("BF16", {"attention_bias": True, "mlp_bias": True}),
        ("Q8_0", {}),
        ("Q4_0", {"tie_word_embeddings": True}),
    ],
)
def test_gguf(check, tmp_path, kind, variant):
    folder = make_model(tmp_path, **variant)
    files = convert(folder, tmp_path / "model.gguf", kind)
    tolerance = QUANTIZED_TOLERANCE if kind.startswith("Q") else FLOAT_TOLERANCE
    check(files[0], load_dequantized(folder, files), tolerance=tolerance)


def test_any_shard_names_the_model_and_a_missing_one_is_named(gunnel, check, tmp_path):
    folder = make_model(tmp_path)
    files = convert(folder, tmp_path / "model.gguf", shard_tensors=8)
    assert len(files) == 3
    check(files[1], load_dequantized(folder, files))
    files[2].unlink()
    assert files[2].name in gunnel.error("run", files[0], "-p", "Hello")


@pytest.mark.parametrize(
    ("arguments", "types"),
    [
        (["--pure", "Q4_K_M"], {"Q4_K"}),
        (["--pure", "Q6_K"], {"Q6_K"}),
        (["Q4_K_M"], {"Q4_K", "Q6_K"}),
        (
            ["--tensor-type", "attn_k=q8_0", "--tensor-type", "ffn_up=q4_0", "--token-embedding-type", "f16", "Q4_K_M"],
            {"Q4_K", "Q6_K", "Q8_0", "Q4_0", "F16"},
        ),
    ],
    ids=["Q4_K", "Q6_K", "Q4_K_M", "mixed"],
)
def test_k_quants(check, tmp_path, arguments, types):
    folder = make_model(tmp_path, **WIDE)
    path = requantize(convert(folder, tmp_path / "f16.gguf")[0], tmp_path / "model.gguf", *arguments)
    assert {tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors} == types | {"F32"}
    check(path, load_dequantized(folder, [path]), tolerance=QUANTIZED_TOLERANCE)


@pytest.mark.parametrize("kind", ["q8_0", "q4_0"])
def test_quantizing_on_load_equals_a_quantized_file(gunnel, check, tmp_path, kind):
    folder = make_model(tmp_path, dtype=torch.bfloat16)
    files = convert(folder, tmp_path / "model.gguf", kind.upper())
    check(folder, load_dequantized(folder, files), "--quant", kind, tolerance=QUANTIZED_TOLERANCE)
    # That tolerance would also pass q8_0 weights left unquantized; their size would not.
    bench = ["-p", 0, "-n", 1, "-r", 1, "--json"]
    from_file, from_folder = (
        json.loads(gunnel("bench", *model, *bench).stdout)[0]["weight_bytes"]
        for model in ([files[0]], [folder, "--quant", kind])
    )
    assert from_folder == from_file


def test_greedy_text(gunnel, tmp_path):
    folder = make_model(tmp_path)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = tokenizer.encode("the quick fox").ids
    output = load_reference(folder).generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=40)
    expected = tokenizer.decode(output[0, len(prompt) :].tolist())
    assert len(set(expected)) > 5
    assert gunnel("run", folder, "--raw", "-p", "the quick fox", "--temp", 0, "-n", 40).stdout == expected + "\n"


@pytest.mark.parametrize("add_bos", [False, True])
def test_perplexity_follows_llama_cpp(gunnel, tmp_path, add_bos):
    """With float weights the two agree so closely that scoring any other tokens would show."""
    folder = make_model(tmp_path, add_bos=add_bos)
    path = convert(folder, tmp_path / "model.gguf", "F32", add_bos=add_bos)[0]
    text = tmp_path / "text.txt"
    text.write_text(PROSE[:200] + "\n")
    expected = llama_cpp_perplexity(path, text, "-c", 32)
    for model in (path, folder):
        assert gunnel_perplexity(gunnel, model, text, "-c", 32) == pytest.approx(expected, rel=1e-3)


def test_the_benchmark_reference_agrees_with_transformers(tmp_path):
    folder = make_model(tmp_path, rope_parameters={"rope_type": "default", "rope_theta": 500.0})
    files = convert(folder, tmp_path / "model.gguf", "Q4_0")
    expected = reference_logits(load_dequantized(folder, files), TOKENS)
    assert worst_error(open_reference(files[0]).logits(TOKENS), expected) < 1e-4


@pytest.mark.parametrize("window", [None, 4])
def test_byte_cache(gunnel, tmp_path, window):
    """The window is short enough for its ring to wrap."""
    folder = make_model(tmp_path, "mistral", sliding_window=window)
    expected = reference_logits(load_reference(folder), TOKENS)
    for batch in ([], ["--batch", 1]):
        logits = gunnel_logits(gunnel, folder, TOKENS, tmp_path, "--kv-cache", "Q8_0", *batch)
        assert FLOAT_TOLERANCE < worst_error(logits, expected) < QUANTIZED_TOLERANCE
    bench = ["bench", folder, "-p", 0, "-n", 1, "-r", 1, "-c", 256, "--json", "--kv-cache"]
    halves, bytes_ = (json.loads(gunnel(*bench, kind).stdout)[0]["cache_bytes"] for kind in ("f16", "q8_0"))
    assert bytes_ < 0.7 * halves


def test_byte_cache_is_refused_by_name(gunnel, tmp_path):
    folder = make_model(tmp_path, head_dim=24)
    assert "this model's is 24" in gunnel.error("run", folder, "--raw", "-p", "a", "--kv-cache", "q8_0")
    assert "use f16 or q8_0" in gunnel.error("run", folder, "--raw", "-p", "a", "--kv-cache", "q4_0")

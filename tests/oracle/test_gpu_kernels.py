"""Every architecture, quantized and on the kernels that GPUs use, against transformers: alone, and in the server.

On a software adapter the time goes into compiling, and sizes are constants in a shader. So the models have one shape
as far as they can, and the server's plans have as many rows as those of `eval`.
"""

import re
import string
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import architectures
import gguf
import gguf_convert
import hybrid_convert
import numpy as np
import pytest
import test_hybrid_models
import test_tiny_models
import torch
from measures import gunnel_logits, reference_logits, worst_error
from scripted_model import VOCABULARY
from server_rig import Server
from test_tiny_models import QUANTIZED_TOLERANCE
from tokenizers import Tokenizer

TENSOR_CORES, NO_TENSOR_CORES = "kernels=gpu", "kernels=gpu,subgroup-matrix=0"
WIDTH = 128  # the least at which a step of a few rows begins each norm in the product before it
ROUTING = 32  # columns of the residual stream; see settle_routing
CONTEXT, PAGE = 128, 32
TOKENS = np.random.default_rng(0).integers(0, VOCABULARY, 3 * PAGE + 18).tolist()
SIZES = {"hidden_size": WIDTH, "intermediate_size": WIDTH}
WINDOW = {"sliding_window": 12}  # its ring has room for a batch of 96, and still wraps
LONG_ROPE = architectures.LONG_ROPE | {"partial_rotary_factor": 0.375}  # as many factors, for heads twice as wide
OTHER_SIZES = {
    "gpt2": {"n_embd": WIDTH},
    "phi3": SIZES | {"rope_parameters": LONG_ROPE},
    "gemma3": SIZES | WINDOW,
    "gemma4": SIZES | WINDOW,
    "gpt_oss": SIZES | WINDOW,
    "granite": SIZES | {"shared_intermediate_size": WIDTH},
}
# These unroll less, and so compile in half the time. Llama keeps the defaults.
SHORT_SHADERS = "byte-depth=1,float-depth=1,few-rows=2,expert-tile=8,matvec-loads=1,prefill-queries=1,prefill-columns=8"
# Variants, and SmolLM3, use no kernel that the others leave out.
DENSE = [name for name in architectures.CONFIGS if " " not in name and name != "smollm3"]
NAMES = ["llama", *DENSE, *test_hybrid_models.MODELS]


def steady(model):
    """A layer magnifies rounding errors, unless the residual stream starts as large as what the layer adds."""
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding):
            module.weight.data *= 2 if hasattr(module, "embed_scale") else 16  # powers of two keep Q8_0 exact
    return model


def make_llama(folder):
    test_tiny_models.make_model(folder, hidden_size=256, intermediate_size=256, head_dim=64)
    steady(gguf_convert.load_reference(folder)).save_pretrained(folder)
    path = gguf_convert.requantize(gguf_convert.convert(folder, folder / "f16.gguf")[0], folder / "k.gguf", "Q4_K_M")
    return gguf_convert.load_dequantized(folder, [path]), path


def make_dense(folder, name):
    model = steady(architectures.make_model(name))
    kind = gguf.GGMLQuantizationType.Q8_0
    for source, value in model.named_parameters():
        if value.ndim == 2:
            rows = value.data.T if name == "gpt2" and ".h." in source else value.data
            rows.copy_(torch.from_numpy(gguf.dequantize(gguf.quantize(rows.contiguous().numpy(), kind), kind)))
    architectures.save_folder(model, folder)
    return model, architectures.save_gguf(name, model, folder, folder / "model.gguf", "Q8_0")


def settle_routing(model):
    """Rounding would tip a near tie between experts. So routers read only columns that no layer writes."""
    for name, value in model.named_parameters():
        if re.search(r"(mlp\.gate|router)\.weight$", name):
            value.data[:, ROUTING:] = 0
            value.data *= 2
        elif name.endswith("router.bias"):
            value.data.zero_()
        elif re.search(r"(o_proj|out_proj|down_proj)(\.weight)?$", name):
            transposed = model.config.model_type == "gpt_oss" and "experts" in name
            value.data.narrow(-1 if transposed else -2, 0, ROUTING).zero_()


def make_hybrid(folder, name):
    model = steady(test_hybrid_models.make_model(folder, name, head_dim=32, **OTHER_SIZES.get(name, SIZES)))
    if hasattr(model.config, "num_experts_per_tok"):
        settle_routing(model)
    return model, hybrid_convert.convert(model, folder, lambda _: "Q8_0")


@pytest.fixture(scope="module")
def quantized(tmp_path_factory):
    @cache
    def make(name):
        folder = tmp_path_factory.mktemp("quantized")
        if name == "llama":
            model, path = make_llama(folder)
        elif name in architectures.CONFIGS:
            with patch.dict(architectures.CONFIGS[name], OTHER_SIZES.get(name, SIZES)):
                model, path = make_dense(folder, name)
        else:
            model, path = make_hybrid(folder, name)
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        options = ["-c", CONTEXT, "--tuning", "off" if name == "llama" else SHORT_SHADERS]
        return SimpleNamespace(model=model, path=path, options=options, tokenizer=tokenizer)

    return make


@pytest.fixture
def check(gunnel, quantized, tmp_path):
    """Compares logits, and returns the names of the kernels that gave them."""

    def compare(name, limits, batch, count=None):
        made, shaders = quantized(name), tmp_path / "shaders"
        options = ["--limit", limits, "--batch", batch, *made.options, "--dump-wgsl", shaders]
        logits = gunnel_logits(gunnel, made.path, TOKENS[:count], tmp_path, *options)
        # Not the first rows of a longer text's logits: LongRoPE's factors follow the length.
        assert worst_error(logits, reference_logits(made.model, TOKENS[:count])) < QUANTIZED_TOLERANCE
        return {re.match("[a-z]+(_few|_tensor_cores)?", path.name)[0] for path in shaders.iterdir()}

    return compare


@pytest.mark.parametrize("name", NAMES)
def test_decode(check, name):
    assert "matvec" in check(name, TENSOR_CORES, 1, count=30)


@pytest.mark.parametrize("name", NAMES)
def test_a_few_rows(check, name):
    assert "matmul_few" in check(name, TENSOR_CORES, 4, count=31)


@pytest.mark.parametrize("name", NAMES)
def test_prefill(check, name):
    assert "matmul" in check(name, NO_TENSOR_CORES, 96)


# These compile longest. The three have K-quants, experts and sinks, and recurrent layers.
ON_TENSOR_CORES = [
    pytest.param(name, 64, marks=[] if name in {"llama", "gpt_oss", "qwen3_5_moe_text"} else pytest.mark.slow)
    for name in NAMES
]


@pytest.mark.parametrize(("name", "batch"), [*ON_TENSOR_CORES, ("qwen3", 96)])
def test_prefill_on_tensor_cores(check, name, batch):
    assert "matmul_tensor_cores" in check(name, TENSOR_CORES, batch, count=75)


def complete(server, made, prompts, length):
    """Holds each reply's logprobs to the reference, and returns how many tokens the cache held."""
    letters = {letter: made.tokenizer.token_to_id(letter) for letter in string.ascii_letters + string.digits}
    request = {"prompt": prompts, "max_tokens": length, "logprobs": 20, "seed": 1}
    # The reply is held to letters, whose tokens can be told from its text.
    bias = {token: 100 if token in letters.values() else -100 for token in range(VOCABULARY)}
    reply = server.json("/v1/completions", request | {"logit_bias": bias})
    for prompt, choice in zip(prompts, reply["choices"], strict=True):
        written, found = [letters[letter] for letter in choice["text"]], choice["logprobs"]
        assert len(written) == length
        logits = reference_logits(made.model, prompt + written[:-1])[-length:]
        expected = torch.from_numpy(logits).log_softmax(-1).numpy()
        for at, (row, best) in enumerate(zip(expected, found["top_logprobs"], strict=True)):
            errors = [best[letter] - row[token] for letter, token in letters.items() if letter in best]
            errors.append(found["token_logprobs"][at] - row[written[at]])
            assert np.sqrt(np.mean(np.square(errors)) / np.mean(np.square(logits[at]))) < QUANTIZED_TOLERANCE
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def serve(gunnel, made, limits, parallel):
    return Server(gunnel, made.path, *made.options, "--limit", limits, "--parallel", parallel, "--cache-tokens", 2048)


@pytest.mark.parametrize("name", NAMES)
def test_server_batches_that_go_on_from_a_cached_prefix(gunnel, quantized, name):
    made = quantized(name)
    with serve(gunnel, made, NO_TENSOR_CORES, 4) as server:
        assert complete(server, made, [TOKENS], 1) == 0
        prompts = [[*TOKENS[: 3 * PAGE], token] for token in (10, 11, 12)]
        assert complete(server, made, prompts, 3) == 3 * 3 * PAGE


@pytest.mark.parametrize("limits", [TENSOR_CORES, NO_TENSOR_CORES])
def test_server_batches_of_many_rows(gunnel, quantized, limits):
    made = quantized("qwen3")
    with serve(gunnel, made, limits, 16) as server:
        complete(server, made, [TOKENS], 1)
        assert complete(server, made, [[*TOKENS[: PAGE * (1 + i % 3)], i + 10] for i in range(13)], 3) == 25 * PAGE

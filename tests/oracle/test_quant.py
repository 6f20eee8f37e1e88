"""The weight formats' C code against the `gguf` package. The kernel check ties the shaders to that C code."""

import subprocess

import numpy as np
import pytest
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, GGUFReader, quants
from gguf_convert import convert, load_dequantized, requantize
from measures import gunnel_logits, reference_logits, worst_error
from test_tiny_models import QUANTIZED_TOLERANCE, TOKENS, WIDE, make_model


@pytest.fixture(scope="module")
def quant_filter(gunnel):
    def run(*arguments, data=b""):
        command = [gunnel.path.parent / "tests/quant_filter", *arguments]
        return subprocess.run(command, input=data, capture_output=True, timeout=60, check=True).stdout

    return run


def test_every_format_decodes_random_blocks_exactly(quant_filter):
    names = quant_filter().decode().split()
    assert {"F16", "Q3_K", "MXFP4"} <= set(names)
    random = np.random.default_rng(1)
    for name in names:
        kind = GGMLQuantizationType[name]
        values, size = GGML_QUANT_SIZES[kind]
        # Enough to meet every codebook entry many times, and scales that are subnormal, infinite or NaN.
        blocks = random.integers(0, 256, (2048, 256 // values * size), dtype=np.uint8)
        with np.errstate(all="ignore"):
            expected = quants.dequantize(blocks, kind).ravel()
        got = np.frombuffer(quant_filter(name, "F32", data=blocks.tobytes()), np.float32)
        np.testing.assert_array_equal(got, expected, err_msg=name)


@pytest.mark.parametrize("name", ["Q8_0", "Q4_0"])
def test_encoders_write_the_same_bytes(quant_filter, name):
    random = np.random.default_rng(2)
    weights = random.standard_normal((4096, 32)) * 10 ** random.uniform(-8, 4, (4096, 1))
    # Values halfway between two steps, and equal extremes of both signs.
    ties = [
        np.hstack([np.full((512, 1), top), random.integers(-2 * top, 2 * top + 1, (512, 31)) / 2]) for top in (8, 127)
    ]
    values = np.vstack([weights, *ties, -ties[0], np.zeros((8, 32))]).astype(np.float32)
    expected = quants.quantize(values, GGMLQuantizationType[name])
    got = np.frombuffer(quant_filter("F32", name, data=values.tobytes()), np.uint8)
    np.testing.assert_array_equal(got, expected.ravel())


def test_a_mixed_file_gives_the_logits_of_its_weights(gunnel, tmp_path):
    """Q and K share a matrix and its codebook. Gate and up share a kernel, with a codebook each."""
    types = {"attn_q": "IQ3_S", "attn_k": "IQ3_S", "attn_v": "MXFP4", "attn_output": "IQ4_XS", "ffn_down": "Q3_K"}
    options = [word for name, kind in types.items() for word in ("--tensor-type", f"{name}={kind}")]
    options += ["--token-embedding-type", "Q2_K", "--output-tensor-type", "Q5_K"]
    folder = make_model(tmp_path, **WIDE, num_hidden_layers=1)
    path = requantize(convert(folder, tmp_path / "f16.gguf")[0], tmp_path / "model.gguf", *options, "IQ3_S")
    assert {tensor.tensor_type.name for tensor in GGUFReader(path).tensors} == {*types.values(), "Q2_K", "Q5_K", "F32"}
    expected = reference_logits(load_dequantized(folder, [path]), TOKENS)
    assert worst_error(gunnel_logits(gunnel, path, TOKENS, tmp_path), expected) < QUANTIZED_TOLERANCE

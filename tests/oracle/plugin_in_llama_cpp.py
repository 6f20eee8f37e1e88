"""llama.cpp on the ggml plug-in, against its own CPU back end. `make test-ggml` builds both and runs this file."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

import architectures
import gguf_convert
import hybrid_convert
import llama_cpp
import numpy as np
import pytest
import test_hybrid_models
from measures import worst_error
from scripted_model import VOCABULARY

LIBGGML = str(Path(os.environ["LLAMA_CPP_LIB_PATH"]) / "libggml.so")
TOKENS = np.random.default_rng(0).integers(0, VOCABULARY, 15).tolist()
PROMPT = 12  # of those; the others go one by one


@pytest.fixture(scope="module")
def load():
    """Loads a model on the plug-in or on the CPU. `load.log` gathers what llama.cpp and the plug-in say."""

    def load_model(path, on_plugin, **options):
        load_model.log.clear()
        layers = -1 if on_plugin else 0
        options |= {"n_ctx": 256, "n_threads": 1, "n_threads_batch": 1, "offload_kqv": on_plugin, "verbose": False}
        return llama_cpp.Llama(str(path), n_gpu_layers=layers, **options)

    load_model.log = []
    callback = llama_cpp.llama_log_callback(lambda _level, line, _user: load_model.log.append(line.decode("latin-1")))
    llama_cpp.llama_log_set(callback, ctypes.c_void_p())
    os.environ["GUNNEL_TRACE"] = "1"
    ctypes.CDLL(LIBGGML).ggml_backend_load_all()
    yield load_model
    llama_cpp.llama_log_set(llama_cpp.llama_log_callback(), ctypes.c_void_p())


def plans_in(log):
    """The nodes and dispatches of each plan that was made."""
    return [tuple(map(int, found)) for found in re.findall(r"planned (\d+) nodes as (\d+)", "".join(log))]


def test_smollm_gives_the_same_greedy_text(load, smollm, tmp_path):
    # With quantized weights the CPU rounds activations to 8 bits, and at a near tie leaves transformers' text.
    path = gguf_convert.convert(smollm, tmp_path / "model.gguf", "F16", pre_tokenizer="smollm")[0]

    def text(on_plugin):
        with_flash = load(path, on_plugin, flash_attn=True)
        reply = with_flash("The capital of France is", max_tokens=12, temperature=0)["choices"][0]["text"]
        with_flash.close()
        return reply

    expected = text(on_plugin=False)
    assert "Paris" in expected
    assert plans_in(load.log) == []
    assert text(on_plugin=True) == expected
    path.unlink()
    # One for the prompt and one for every later token, each with all 30 layers.
    assert len(plans_in(load.log)) == 2
    for nodes, dispatches in plans_in(load.log):
        assert nodes > 900
        assert dispatches < nodes / 3


def dense(name):
    def write(folder):
        model = architectures.make_model(name)
        return architectures.save_gguf(name, model, architectures.save_folder(model, folder), folder / "model.gguf")

    return write


def hybrid(name, kind):
    return lambda folder: hybrid_convert.convert(test_hybrid_models.make_model(folder, name), folder, lambda _: kind)


Q8_CACHE = {"flash_attn": True, "type_k": llama_cpp.GGML_TYPE_Q8_0, "type_v": llama_cpp.GGML_TYPE_Q8_0}


# The CPU rounds the inputs of quantized matrices to 8 bits, and the plug-in on a software GPU does not.
@pytest.mark.parametrize(
    ("write", "options", "tolerance"),
    [
        pytest.param(dense("gemma3"), {"flash_attn": False}, 5e-3, id="gemma3 without flash attention"),
        pytest.param(dense("qwen3"), Q8_CACHE, 5e-2, id="qwen3 with a Q8_0 cache"),
        pytest.param(hybrid("gpt_oss", "Q8_0"), {"flash_attn": True}, 5e-2, id="gpt-oss"),
        pytest.param(hybrid("qwen3_5_text", "F32"), {"flash_attn": True}, 5e-3, id="qwen3.5"),
    ],
)
def test_logits(load, tmp_path, write, options, tolerance):
    path = write(tmp_path)

    def logits(on_plugin):
        model = load(path, on_plugin, logits_all=True, **options)
        model.eval(TOKENS[:PROMPT])
        for token in TOKENS[PROMPT:-1]:
            model.eval([token])
        model.load_state(model.save_state())
        model.eval(TOKENS[-1:])
        scores = model.scores[: len(TOKENS)].copy()
        model.close()
        return scores

    expected, got = logits(on_plugin=False), logits(on_plugin=True)
    assert plans_in(load.log)
    assert worst_error(got, expected) < tolerance


@pytest.mark.parametrize(
    ("variable", "value"), [("GUNNEL_DEVICE", "no such card"), ("GUNNEL_LIMITS", "no-such-limit=1")]
)
def test_a_wrong_setting_is_named_and_leaves_the_cpu(variable, value):
    program = (
        "import ctypes, sys; g = ctypes.CDLL(sys.argv[1]); g.ggml_backend_load_all(); print(g.ggml_backend_dev_count())"
    )
    command = [sys.executable, "-c", program, LIBGGML]
    done = subprocess.run(command, env=os.environ | {variable: value}, capture_output=True, text=True, check=True)
    assert done.stdout == "1\n"
    assert value.split("=")[0] in done.stderr

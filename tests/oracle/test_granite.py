"""A real model that calls tools, granite-4.0-350m, against transformers and llama.cpp."""

import json
from pathlib import Path

import pytest
from architectures import CONFIGS, save_gguf
from gguf_convert import load_reference
from measures import PROSE, gunnel_logits, gunnel_perplexity, llama_cpp_perplexity, mean_kl, reference_logits
from server_rig import Server
from transformers import AutoTokenizer

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("optimized")]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "description": "The weather", "parameters": CITY}}]


@pytest.fixture(scope="module")
def folder():
    from huggingface_hub import snapshot_download

    return Path(snapshot_download("ibm-granite/granite-4.0-350m"))


@pytest.fixture(scope="module")
def reference(folder):
    return load_reference(folder)


def test_logits(gunnel, folder, reference, tmp_path):
    tokens = AutoTokenizer.from_pretrained(folder).encode(PROSE)[:48]
    divergence = mean_kl(gunnel_logits(gunnel, folder, tokens, tmp_path), reference_logits(reference, tokens))
    print(f"mean KL {divergence:.2e}")
    assert divergence < 1e-3


def test_perplexity_of_its_gguf_twin(gunnel, folder, reference, tmp_path, monkeypatch):
    monkeypatch.setitem(CONFIGS, "granite", {})  # so that its own settings are written
    path = save_gguf("granite", reference, folder, tmp_path / "model.gguf", "Q8_0", pre_tokenizer="dbrx")
    tokenizer, text = AutoTokenizer.from_pretrained(folder), tmp_path / "text.txt"
    text.write_text(tokenizer.decode(tokenizer.encode(PROSE)[:135]))  # two chunks, the least that llama.cpp takes
    ours = gunnel_perplexity(gunnel, path, text, "-c", 64)[0]
    theirs = llama_cpp_perplexity(path, text, "-c", 64, "-b", 64)[0]
    path.unlink()
    print(f"gunnel {ours}, llama.cpp {theirs}")
    assert ours == pytest.approx(theirs, rel=0.01)


def test_it_calls_a_tool_and_uses_the_result(gunnel, folder):
    messages = [{"role": "user", "content": "What is the weather in Oslo?"}]
    with Server(gunnel, folder, "-c", 512, "--parallel", 1, "--quant", "q8_0") as server:
        client = server.client().with_options(timeout=1800)

        def ask():
            options = {"tools": TOOLS, "temperature": 0, "max_tokens": 30}
            return client.chat.completions.create(model="granite", messages=messages, **options).choices[0].message

        called = ask()
        (call,) = called.tool_calls
        assert (call.function.name, json.loads(call.function.arguments)) == ("get_weather", {"city": "Oslo"})
        messages += [called, {"role": "tool", "tool_call_id": call.id, "content": "Hail, 17 degrees"}]
        assert "17" in ask().content

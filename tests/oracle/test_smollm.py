"""A real model, SmolLM2-135M-Instruct, against transformers and llama.cpp."""

import pytest
from gguf_convert import convert, load_reference, requantize
from measures import PROSE, gunnel_logits, gunnel_perplexity, llama_cpp_perplexity, mean_kl, reference_logits
from transformers import AutoTokenizer

slow = pytest.mark.slow
pytestmark = pytest.mark.usefixtures("optimized")


@pytest.fixture(scope="module")
def tokenizer(smollm):
    return AutoTokenizer.from_pretrained(smollm)


@pytest.fixture(scope="module")
def reference(smollm):
    return load_reference(smollm)


@pytest.fixture(scope="module")
def f16_gguf(smollm, tmp_path_factory):
    path = convert(smollm, tmp_path_factory.mktemp("smollm") / "f16.gguf", pre_tokenizer="smollm")[0]
    yield path
    path.unlink()


@pytest.mark.parametrize("options", [[], pytest.param(["--batch", 1], marks=slow)], ids=["prefill", "decode"])
def test_logits(gunnel, smollm, tokenizer, reference, tmp_path, options):
    tokens = tokenizer.encode(PROSE)[:256]
    assert len(tokens) == 256
    logits = gunnel_logits(gunnel, smollm, tokens, tmp_path, *options)
    divergence = mean_kl(logits, reference_logits(reference, tokens))
    print(f"mean KL {divergence:.2e}")
    assert divergence < 1e-3


def test_greedy_chat_reply(gunnel, smollm, tokenizer, reference):
    question = "What is the capital of France?"
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    output = reference.generate(**prompt, do_sample=False, max_new_tokens=16)
    expected = tokenizer.decode(output[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)
    assert "Paris" in expected
    assert gunnel("run", smollm, "-p", question, "--temp", 0, "-n", 16).stdout == expected + "\n"


# The model's width, 576, is no multiple of 256, so most matrices of its Q4_K_M file are Q5_0 and Q8_0.
@slow
@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "Q4_K_M"])
def test_perplexity(gunnel, f16_gguf, tokenizer, tmp_path, kind):
    path = requantize(f16_gguf, tmp_path / "model.gguf", kind)
    text = tmp_path / "text.txt"
    text.write_text(tokenizer.decode(tokenizer.encode(PROSE)[:1100]))  # two chunks, the least that llama.cpp takes
    ours, theirs = gunnel_perplexity(gunnel, path, text)[0], llama_cpp_perplexity(path, text)[0]
    path.unlink()
    print(f"{kind}: gunnel {ours}, llama.cpp {theirs}")
    assert ours == pytest.approx(theirs, rel=0.01)

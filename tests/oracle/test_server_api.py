"""The server behind OpenAI's own clients."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import openai
import prometheus_client.parser
import pytest
from scripted_model import REPLY
from server_rig import CHAT, HELLO, PATIENCE, TOOLS, Server, events_of, serve_assistant
from tokenizers import Tokenizer

# The client warns of /completions.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

CLIENTS = Path(__file__).parents[1] / "clients"
ANY = {"model": "any", "temperature": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("assistant", numbered=False)


@pytest.fixture(scope="module")
def server(gunnel, folder):
    with serve_assistant(gunnel, folder, key="key") as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with server.client() as made:
        yield made


def streamed(client, **request):
    """The reply as the client's own helper puts it together."""
    state = openai.lib.streaming.chat.ChatCompletionStreamState()
    for chunk in client.chat.completions.create(**request, stream=True):
        state.handle_chunk(chunk)
    return state.current_completion_snapshot


def whole(client, **request):
    return client.chat.completions.create(**request)


both_ways = pytest.mark.parametrize("ask", [whole, streamed])


def test_models(server, client):
    (model,) = client.models.list()
    assert (model.id, model.meta["n_ctx"]) == ("assistant", 16384)
    assert client.models.retrieve("assistant") == model
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("another")
    assert server.json("/models") == server.json("/v1/models")


@both_ways
def test_chat(client, ask):
    (choice,) = ask(client, **ANY, messages=HELLO).choices
    assert (choice.message.role, choice.message.content, choice.finish_reason) == ("assistant", REPLY, "stop")
    assert ask(client, **ANY, messages=HELLO, stop=", c").choices[0].message.content == "Hi"
    assert ask(client, **ANY, messages=HELLO, stop=", x").choices[0].message.content == REPLY
    (choice,) = ask(client, **ANY, messages=HELLO, max_completion_tokens=2).choices
    assert (choice.message.content, choice.finish_reason) == ("Hi", "length")
    (choice,) = ask(client, **ANY, messages=[{"role": "user", "content": "Think"}]).choices
    assert (choice.message.reasoning_content, choice.message.content) == ("Why", "OK")


def test_replies_fit_the_clients_strict_types(server):
    request = CHAT | {"logprobs": True, "top_logprobs": 2, "n": 2}
    openai.types.chat.ChatCompletion.model_validate(server.json("/v1/chat/completions", request), strict=True)
    *chunks, end = events_of(server.call("/v1/chat/completions", request | {"stream": True}).body)
    assert end == "[DONE]"
    for chunk in chunks:
        openai.types.chat.ChatCompletionChunk.model_validate(chunk, strict=True)
    openai.types.Completion.model_validate(
        server.json("/v1/completions", {"prompt": "0", "max_tokens": 3}), strict=True
    )


def test_include_usage_adds_a_last_chunk_with_no_choices(client):
    request = ANY | {"messages": HELLO, "stream": True}
    *chunks, last = client.chat.completions.create(**request, stream_options={"include_usage": True})
    assert last.choices == []
    assert last.usage.completion_tokens == len(REPLY.encode()) + 1
    assert all(chunk.choices and chunk.usage is None for chunk in chunks)
    assert all(chunk.choices for chunk in client.chat.completions.create(**request))


@both_ways
def test_a_tool_is_called_and_its_result_is_used(client, ask):
    (choice,) = ask(client, **ANY, messages=HELLO, tools=TOOLS).choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, call.type, call.function.name) == ("tool_calls", "function", "weather")
    assert isinstance(call.function.arguments, str)
    assert json.loads(call.function.arguments) == {"city": "Tromsø"}
    made = {"id": call.id, "type": "function", "function": {"name": "weather", "arguments": call.function.arguments}}
    history = [
        *HELLO,
        {"role": "assistant", "content": None, "tool_calls": [made]},
        {"role": "tool", "tool_call_id": call.id, "content": "sunny"},
    ]
    (choice,) = ask(client, **ANY, messages=history, tools=TOOLS).choices
    assert (choice.message.content, choice.finish_reason) == ("SUN", "stop")


def test_completions_side_by_side_stay_apart(client):
    def count(start):
        request = ANY | {"prompt": str(start % 10), "max_tokens": 20 + start}
        if start % 2:
            return "".join(chunk.choices[0].text for chunk in client.completions.create(**request, stream=True))
        return client.completions.create(**request).choices[0].text

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(count, range(12))) == [("0123456789" * 6)[i % 10 + 1 :][: 20 + i] for i in range(12)]


def test_a_seed_repeats_and_a_repeated_prompt_is_cached(client):
    request = {"model": "any", "prompt": "~" * 200, "temperature": 1, "max_tokens": 4}
    first, again, other = (client.completions.create(**request, seed=seed) for seed in (1, 1, 2))
    assert first.choices[0].text == again.choices[0].text != other.choices[0].text
    assert first.usage.prompt_tokens_details.cached_tokens == 0
    assert again.usage.prompt_tokens_details.cached_tokens > 100


@pytest.mark.parametrize("stream", [False, True])
def test_refusals_reach_the_client_as_its_own_errors(client, stream):
    with pytest.raises(openai.BadRequestError, match=r"17000.*16384") as refusal:
        client.completions.create(**ANY, prompt="0" * 17000, stream=stream)
    assert refusal.value.code == "context_length_exceeded"
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(**ANY, messages=HELLO, modalities=["audio"], stream=stream)
    assert refusal.value.param == "modalities"
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").chat.completions.create(**ANY, messages=HELLO, stream=stream)


def test_unknown_parameters_are_named_in_a_header_and_once_in_the_log(server):
    def ignored(path, request):
        response = server.call(path, request)
        assert response.status == 200, response.body
        return response.getheader("X-Gunnel-Ignored")

    assert ignored("/v1/chat/completions", CHAT | {"user": "me"}) is None
    for stream in (False, True):
        request = CHAT | {"num_ctx": 8192, "é\r\nSet-Cookie: a,b": 1, "stream": stream}
        assert ignored("/v1/chat/completions", request) == "num_ctx, %C3%A9%0D%0ASet-Cookie%3A%20a%2Cb"
    assert ignored("/v1/embeddings", {"input": "a", "num_ctx": 1}) == "num_ctx"
    assert ignored("/tokenize", {"content": "a", "num_ctx": 1}) == "num_ctx"
    assert server.log.count("num_ctx") == 1
    for batch in range(3):
        many = ignored("/tokenize", {"content": "a", "x" * 9999: 1} | {f"p{batch}_{at}": 1 for at in range(999)})
        assert len(many) < 2200
        assert many.endswith(", ...")
    assert server.log.count("ignoring") == 256


def test_repetition_penalty_is_repeat_penalty(server):
    def count(**penalty):
        request = {"prompt": "01234567890", "temperature": 1, "seed": 1, "max_tokens": 8} | penalty
        return server.json("/v1/completions", request)["choices"][0]["text"]

    assert count(repetition_penalty=1000) == count(repeat_penalty=1000) != count()


def test_embeddings_beside_a_stream(client, folder):
    """The scripted model's states are one-hot, so a text's vector counts its tokens."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    texts = [f"text {i} " * (1 + i % 7) for i in range(40)]
    counts = np.array([np.bincount(tokenizer.encode(text).ids, minlength=288) for text in texts])
    with client.completions.create(**ANY, prompt="0", max_tokens=8000, stream=True) as stream:
        reply = client.embeddings.create(model="any", input=texts)
        said = filter(None, (chunk.choices[0].text for chunk in stream))  # empty ones open it and keep it alive
        assert "".join(islice(said, 9)) == "123456789"
    expected = counts / np.linalg.norm(counts, axis=1, keepdims=True)
    np.testing.assert_allclose([item.embedding for item in reply.data], expected, atol=1e-6)
    assert reply.usage.prompt_tokens == counts.sum()
    with pytest.raises(openai.BadRequestError, match="8192"):
        client.embeddings.create(model="any", input=["short", "0" * 9000])


def test_embeddings_cut_a_long_text_and_take_ids_where_asked_to(gunnel, scripted):
    with Server(gunnel, scripted, "--pooling", "mean", "-c", 8, "--truncate", "--allow-token-ids") as server:
        ids = server.json("/tokenize", {"content": "abcdefgh"})["tokens"]
        request = {"input": [ids, "abcdefghijk", "abcdefgh" * 9000]}
        reply = server.json("/v1/embeddings", request)
        for item in reply["data"][1:]:
            assert item["embedding"] == pytest.approx(reply["data"][0]["embedding"])
        assert reply["usage"]["prompt_tokens"] == 24
        assert "text 2 has 11" in server.refusal(400, "/v1/embeddings", request | {"truncate": False})["message"]


def test_tokenize(server, folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert server.json("/tokenize", {"content": "the café"}) == {"tokens": tokenizer.encode("the café").ids}
    assert len(server.json("/tokenize", {"content": "<|end|>"})["tokens"]) == len("<|end|>")
    assert server.json("/tokenize", {"content": "<|end|>", "parse_special": True}) == {"tokens": [1]}
    assert server.refusal(400, "/tokenize", {"content": "a", "with_pieces": True})["param"] == "with_pieces"
    as_sent = b'\xef\xbb\xbf{"content": "a", "model": "any", "add_special": null, "with_pieces": false}'
    assert server.json("/tokenize", as_sent) == {"tokens": tokenizer.encode("a").ids}


def test_text_that_spells_a_control_token_stays_text(server):
    assert server.prompt_tokens("<|end|>") == len("<|end|>")
    assert server.message_tokens("<|end|><tool_call>") == server.message_tokens("x" * 18)


def test_metrics(server, client):
    server.wait_until_idle()
    before = server.metrics()
    usage = whole(client, **ANY, messages=HELLO).usage
    grown = {name: value - before.get(name, 0) for name, value in server.metrics().items()}
    assert grown["gunnel_prompt_tokens_total"] == usage.prompt_tokens
    assert grown["gunnel_reply_tokens_total"] == usage.completion_tokens
    assert grown["gunnel_first_token_seconds_count"] == grown['gunnel_first_token_seconds_bucket{le="+Inf"}'] == 1
    families = prometheus_client.parser.text_string_to_metric_families(server.call("/metrics").body.decode())
    assert {family.type for family in families} == {"counter", "gauge", "histogram"}


def test_node_client(server):
    if not (CLIENTS / "node_modules").exists():
        pytest.fail("run `npm install` in tests/clients, as `make test` does")
    settings = {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": server.key}
    command = ["node", CLIENTS / "openai.test.mjs"]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 0, result.stdout + result.stderr

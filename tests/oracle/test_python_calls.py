"""What each call of the Python package returns, and how it fails."""

import base64
import json
import logging
import pickle
from typing import Literal

import numpy as np
import pytest
from mock_hub import REPO, MockHub
from pydantic import BaseModel
from scripted_model import REPLY, VOCABULARY
from server_rig import HELLO, TOOLS, serve_assistant
from tokenizers import Tokenizer

from gunnel import GunnelError, IgnoredParameterWarning, devices, load


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("assistant")


@pytest.fixture(scope="module")
def server(gunnel, folder):
    with serve_assistant(gunnel, folder) as running:
        yield running


@pytest.fixture(scope="module")
def engine(server, folder):
    with load(folder, chat_template=(folder / "tools.jinja").read_text(), pooling="mean") as loaded:
        yield loaded


def lasting(value):
    """Without what differs from one call to the next, or is empty."""
    if isinstance(value, dict):
        passing = {"id", "created", "model", "timings", "prompt_tokens_details"}
        return {name: lasting(part) for name, part in value.items() if name not in passing and part is not None}
    return [lasting(part) for part in value] if isinstance(value, list) else value


SEEDED = {"seed": 7, "temperature": 1, "max_tokens": 12}
SCHEMA = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "array", "items": {"enum": [1, 2]}}}}


@pytest.mark.filterwarnings("ignore:deprecated")  # OpenAI's client, of its text completions
@pytest.mark.parametrize("stream", [{}, {"stream": True, "stream_options": {"include_usage": True}}])
@pytest.mark.parametrize(
    "body",
    [
        {"messages": HELLO, "logprobs": True, "top_logprobs": 2},
        {"messages": HELLO, "tools": TOOLS},
        {"messages": HELLO, "response_format": SCHEMA},
        {"messages": [{"role": "user", "content": "Think"}]},
        {"prompt": "~", "logprobs": 1},
    ],
)
def test_replies_equal_those_that_openais_client_gets_from_the_server(engine, server, body, stream):
    def replies(client):
        endpoint = client.chat.completions if "messages" in body else client.completions
        reply = endpoint.create(model="any", **SEEDED, **body, **stream)
        return [lasting(part.model_dump(exclude_unset=True)) for part in (reply if stream else [reply])]

    assert replies(engine) == replies(server.client())


def test_a_call_goes_back_as_it_came(engine):
    message = engine.chat.completions.create(messages=HELLO, tools=TOOLS).choices[0].message
    (call,) = message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("weather", {"city": "Tromsø"})
    history = [*HELLO, message, {"role": "tool", "tool_call_id": call.id, "content": "sunny"}]
    assert engine.chat.completions.create(messages=history, tools=TOOLS).choices[0].message.content == "SUN"


def test_a_stream_that_has_ended_stays_ended(engine):
    stream = engine.chat.completions.create(messages=HELLO, stream=True)
    assert "".join(chunk.choices[0].delta.content for chunk in stream) == REPLY
    assert list(stream) == list(stream) == []


class Sail(BaseModel):
    kind: Literal["jib", "main"]


class Boat(BaseModel):
    sail: Sail
    afloat: bool


def test_a_class_as_the_format(engine):
    reply = engine.chat.completions.create(messages=HELLO, response_format=Boat, seed=1, n=2)
    for choice in reply.choices:
        assert choice.message.parsed == Boat(**json.loads(choice.message.content))
    (cut,) = engine.chat.completions.create(messages=HELLO, response_format=Boat, max_tokens=2).choices
    assert (cut.finish_reason, cut.message.parsed) == ("length", None)


def test_embeddings_equal_the_servers(engine, server):
    texts = ["A boat", "A ship"]
    expected = [item.embedding for item in server.client().embeddings.create(model="any", input=texts).data]
    ids = [np.array(engine.tokenize(text)) for text in texts]
    for given in (texts, ids):
        np.testing.assert_allclose(
            [item.embedding for item in engine.embeddings.create(input=given).data], expected, atol=1e-6
        )
    packed = engine.embeddings.create(input=texts[0], encoding_format="base64").data[0].embedding
    np.testing.assert_allclose(np.frombuffer(base64.b64decode(packed), np.float32), expected[0], atol=1e-6)


def test_tokenize(engine, folder):
    oracle = Tokenizer.from_file(str(folder / "tokenizer.json"))
    for text in ("", "the café\0 🚤", "\ufeffthe"):
        assert engine.tokenize(text) == oracle.encode(text).ids
        assert engine.detokenize(engine.tokenize(text)) == text
    assert engine.detokenize([1, *engine.tokenize("aé")[:-1]]) == "a\ufffd"
    assert engine.tokenize("a\ud800") == oracle.encode("a\ufffd").ids
    assert engine.tokenize("<|end|>", control=True) == [1]
    assert len(engine.tokenize("<|end|>")) == len("<|end|>")


def test_logits_have_a_row_for_each_token(engine):
    ids = engine.tokenize("0123456789" * 30)
    logits = engine.logits(np.array(ids))
    assert (logits.shape, logits.dtype) == ((300, engine.model.vocabulary), np.float32)
    # The norm scales a one-hot state to the root of the width, and the script's weight is 10.
    expected = np.zeros_like(logits)
    expected[range(300), np.roll(ids, -1)] = 10 / np.sqrt(1 / engine.model.dimensions + 1e-5)
    np.testing.assert_allclose(logits, expected, rtol=2e-3)


@pytest.mark.parametrize(
    ("call", "code", "cause"),
    [
        (lambda engine: engine.chat.completions.create(messages=[], stream=True), "argument", "messages"),
        (lambda engine: engine.completions.create(prompt="0", temperature=float("nan")), "argument", "float"),
        (lambda engine: engine.completions.create(prompt=b"0"), "argument", "bytes"),
        (lambda engine: engine.completions.create(prompt="0", best_of=2), "unsupported", "best_of"),
        (lambda engine: engine.completions.create(prompt="0" * 9000), "limit", "8192"),
        (lambda engine: engine.logits([3] * 9000), "limit", "8192"),
        (lambda engine: engine.logits([10**6]), "argument", "1000000"),
        (lambda engine: engine.logits([2**32]), "argument", "token ids"),
        (lambda engine: engine.logits("text"), "argument", "token ids"),
        (lambda engine: engine.detokenize([-1]), "argument", "-1"),
        (lambda engine: engine.tokenize(None), "argument", "str"),
    ],
)
def test_errors_name_the_cause_and_spoil_nothing(engine, call, code, cause):
    with pytest.raises(GunnelError, match=cause) as raised:
        call(engine)
    assert pickle.loads(pickle.dumps(raised.value)).code == code
    assert engine.completions.create(prompt="0", max_tokens=3).choices[0].text == "123"


def test_a_misspelled_parameter_warns_at_the_callers_line(engine):
    with pytest.warns(IgnoredParameterWarning, match="temprature") as warnings:
        engine.completions.create(prompt="0", max_tokens=1, temprature=0)
    assert warnings[0].filename == __file__


@pytest.mark.parametrize(
    "option", [{"context": -1}, {"context": "8"}, {"pooling": "max"}, {"quant": "q9"}, {"limits": "a\0"}]
)
def test_a_bad_option_is_named(scripted, option):
    with pytest.raises(GunnelError, match=next(iter(option))):
        load(scripted, **option)


def test_load_names_a_missing_model_and_an_unknown_option(tmp_path):
    with pytest.raises(GunnelError, match="absent"):
        load(tmp_path / "absent")
    with pytest.raises(TypeError, match="n_ctx"):
        load(tmp_path, n_ctx=8)


def test_devices_are_the_commands(gunnel, engine, monkeypatch):
    listing = gunnel("devices").stdout
    monkeypatch.setenv("GUNNEL_DEVICE", "no such card")
    assert engine.device.name == devices()[0].name
    for device in devices():
        assert device.name in listing
        assert device.spec in listing


@pytest.fixture
def hub(scripted, tmp_path, monkeypatch):
    mock = MockHub()
    mock.publish({path.name: path.read_bytes() for path in scripted.iterdir()})
    monkeypatch.setenv("HF_ENDPOINT", mock.endpoint)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    yield mock
    mock.close()


def test_a_download_reports_progress_and_notices_are_logged(hub, caplog):
    events = []
    with caplog.at_level(logging.INFO, "gunnel"), load(f"hf:{REPO}", context=64, progress=events.append) as engine:
        assert (engine.model.context, engine.model.vocabulary) == (64, VOCABULARY)
        assert engine.device.name in caplog.text
    whole = {(event.phase, event.file): event.total for event in events if event.loaded == event.total}
    assert whole["download", "model.safetensors"] == len(hub.files["model.safetensors"])
    assert ("load", None) in whole


def test_an_exception_in_the_progress_callback_ends_the_load(hub):
    with pytest.raises(ZeroDivisionError):
        load(f"hf:{REPO}", progress=lambda _: 1 / 0)


@pytest.mark.parametrize("progress", [True, None])
def test_the_bar_is_for_terminals_unless_asked_for(hub, capsys, progress):
    load(f"hf:{REPO}", progress=progress).close()
    written = capsys.readouterr()
    assert (written.out, "model.safetensors" in written.err) == ("", bool(progress))

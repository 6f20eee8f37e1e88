"""Responses, Anthropic's Messages and Ollama's API on the wire. The types of the makers' clients check each reply."""

import base64
import json
import signal
import time
from contextlib import ExitStack, closing
from itertools import groupby

import anthropic
import ollama
import openai
import pydantic
import pytest
from colour_model import write_colour_models, write_pictures
from scripted_model import REPLY
from server_rig import CITY, HELLO, Server, error_of, serve_assistant, wait_for

THINK = [{"role": "user", "content": "Think"}]
PATHS = ["/v1/responses", "/v1/messages", "/api/chat"]
RESPONSE_EVENT = pydantic.TypeAdapter(openai.types.responses.ResponseStreamEvent)
MESSAGE_EVENT = pydantic.TypeAdapter(anthropic.types.RawMessageStreamEvent)
WEATHER = {"type": "function", "name": "weather", "parameters": CITY}
YES_OR_NO = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
YES_OR_NO["additionalProperties"] = False


@pytest.fixture(scope="module")
def server(gunnel, tmp_path_factory):
    with serve_assistant(gunnel, tmp_path_factory.mktemp("assistant"), "-c", 8192, key="key") as running:
        yield running


def request_for(path, messages=HELLO, **more):
    return {"input" if path == "/v1/responses" else "messages": messages, "stream": False} | more


def chunks_of(path, body):
    if path.startswith("/api/"):
        assert body.endswith(b"\n")
        return [json.loads(line) for line in body.splitlines()]
    *events, rest = (event.split("\n") for event in body.decode().split("\n\n"))
    assert rest == [""]
    chunks = [json.loads(data.removeprefix("data: ")) for _, data in events]
    assert [name for name, _ in events] == [f"event: {chunk['type']}" for chunk in chunks]
    return chunks


def stream(server, path, request):
    response = server.call(path, request | {"stream": True})
    assert response.status == 200, response.body
    kind = "application/x-ndjson" if path.startswith("/api/") else "text/event-stream"
    assert response.getheader("Content-Type") == kind
    return chunks_of(path, response.body)


def message_of(path, error):
    """Checks the protocol's shape."""
    if path.startswith("/api/"):
        assert set(error) == {"error"}
        return error["error"]
    if path.startswith("/v1/messages"):
        return anthropic.types.ErrorResponse.model_validate(error).error.message
    return error_of(error)["message"]


def runs_of(names):
    return [name for name, _ in groupby(names)]


# ---- Responses ----


def respond(server, **request):
    """The response and its stream's events, which must tell the same."""
    whole = openai.types.responses.Response.model_validate(server.json("/v1/responses", request), strict=True)
    events = [RESPONSE_EVENT.validate_python(event, strict=True) for event in stream(server, "/v1/responses", request)]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    streamed = events[-1].response
    assert [event.item for event in events if event.type == "response.output_item.done"] == streamed.output
    for item, other in zip(streamed.output, whole.output, strict=True):
        assert item.model_dump(exclude={"id", "call_id"}) == other.model_dump(exclude={"id", "call_id"})
        own = [event for event in events if getattr(event, "item_id", None) == item.id]
        assert {event.output_index for event in own} == {streamed.output.index(item)}
        said = item.arguments if item.type == "function_call" else (item.content or item.summary)[0].text
        assert "".join(event.delta for event in own if event.type.endswith(".delta")) == said
    return whole, events


def item_events(part, text):
    opening, closing_ = ([f"{part}.added"], [f"{part}.done"]) if part else ([], [])
    return ["output_item.added", *opening, f"{text}.delta", f"{text}.done", *closing_, "output_item.done"]


@pytest.mark.parametrize(
    ("request_", "first_item"),
    [
        ({}, item_events("content_part", "reasoning_text")),
        ({"reasoning": {"summary": "auto"}}, item_events("reasoning_summary_part", "reasoning_summary_text")),
    ],
)
def test_responses_events_come_in_order(server, request_, first_item):
    whole, events = respond(server, input="Think", **request_)
    names = runs_of(event.type.removeprefix("response.") for event in events)
    assert names == ["created", "in_progress", *first_item, *item_events("content_part", "output_text"), "completed"]
    thought = whole.output[0]
    assert ((thought.content or thought.summary)[0].text, whole.output_text) == ("Why", "OK")
    assert whole.usage.output_tokens_details.reasoning_tokens == len("Why")


def test_responses_call_tools_and_name_hosted_ones_as_ignored(server):
    request = {"input": "Hello", "tools": [{"type": "web_search"}, WEATHER]}
    whole, events = respond(server, **request)
    names = runs_of(event.type.removeprefix("response.") for event in events)
    assert names[2:-1] == item_events(None, "function_call_arguments")
    assert json.loads(whole.output[0].arguments) == {"city": "Tromsø"}
    assert [tool.name for tool in whole.tools] == ["weather"]
    assert server.call("/v1/responses", request).getheader("X-Gunnel-Ignored") == "tools.web_search"


def test_a_response_that_is_cut_short_says_so_and_has_logprobs(server):
    whole, events = respond(server, input="Hello", max_output_tokens=2, top_logprobs=2)
    assert (whole.output_text, whole.status, events[-1].type) == ("Hi", "incomplete", "response.incomplete")
    assert whole.incomplete_details.reason == "max_output_tokens"
    assert [(one.token, len(one.top_logprobs)) for one in whole.output[0].content[0].logprobs] == [("H", 2), ("i", 2)]
    assert [event.logprobs[0].token for event in events if event.type.endswith(".delta")] == ["H", "i"]


def test_a_previous_response_stands_for_its_conversation_without_its_instructions(server):
    def tokens(**request):
        return server.json("/v1/responses/input_tokens", request)["input_tokens"]

    first = server.json("/v1/responses", {"input": "Hello", "instructions": "Be brief"})
    second = stream(server, "/v1/responses", {"input": "Think", "previous_response_id": first["id"]})[-1]["response"]
    history = [*HELLO, *first["output"], *THINK]
    assert second["usage"]["input_tokens"] == tokens(input=history)
    assert tokens(input=HELLO, previous_response_id=second["id"]) == tokens(input=[*history, *second["output"], *HELLO])
    assert tokens(input=[*HELLO, {"id": first["output"][0]["id"]}, *THINK]) == tokens(input=history)
    unkept = server.json("/v1/responses", {"input": "Hello", "store": False})
    error = server.refusal(400, "/v1/responses", {"input": "Hello", "previous_response_id": unkept["id"]})
    assert (error["param"], error["code"]) == ("previous_response_id", "previous_response_not_found")


# ---- Anthropic ----


@pytest.fixture(scope="module")
def claude(server):
    with anthropic.Anthropic(base_url=server.url, api_key=server.key, max_retries=0) as client:
        yield client


def converse(claude, **request):
    """The message, which the client's helper must also make of a stream."""
    request = {"model": "any", "max_tokens": 99, "messages": HELLO} | request
    whole = claude.messages.create(**request)
    anthropic.types.Message.model_validate(whole.to_dict(), strict=True)
    with claude.messages.stream(**request) as events:
        streamed = events.get_final_message()
    assert [block.to_dict(exclude_none=True) for block in streamed.content] == whole.to_dict()["content"]
    assert (streamed.stop_reason, streamed.stop_sequence) == (whole.stop_reason, whole.stop_sequence)
    assert streamed.usage.output_tokens == whole.usage.output_tokens
    return whole


def test_messages_tell_why_they_end(claude):
    def ending(**request):
        message = converse(claude, **request)
        return message.content[0].text, message.stop_reason, message.stop_sequence

    assert ending(stop_sequences=["x"]) == (REPLY, "end_turn", None)
    assert ending(stop_sequences=["!", ", c"]) == ("Hi", "stop_sequence", ", c")
    assert ending(max_tokens=2) == ("Hi", "max_tokens", None)
    assert ending(messages=[*HELLO, {"role": "assistant", "content": "Hi, c"}]) == ("afé!", "end_turn", None)


def test_messages_have_thinking_only_when_it_is_on(server, claude):
    assert [block.type for block in converse(claude, messages=THINK).content] == ["text"]
    request = {"messages": THINK, "thinking": {"type": "adaptive"}}
    thought, answer = converse(claude, **request).content
    assert (thought.thinking, answer.text) == ("Why", "OK")
    events = [MESSAGE_EVENT.validate_python(event, strict=True) for event in stream(server, "/v1/messages", request)]
    names = runs_of(event.delta.type if event.type == "content_block_delta" else event.type for event in events)
    assert " ".join(names).replace("content_block_", "") == (
        "message_start start thinking_delta signature_delta stop start text_delta stop message_delta message_stop"
    )


def test_messages_count_tokens_also_past_the_context(claude):
    def count(content):
        return claude.messages.count_tokens(model="any", messages=[{"role": "user", "content": content}]).input_tokens

    request = {"model": "any", "max_tokens": 1, "messages": [{"role": "user", "content": "x" * 100}]}
    *_, usage = (claude.messages.create(**request).usage for _ in range(2))
    assert usage.cache_read_input_tokens > 64
    assert usage.input_tokens + usage.cache_read_input_tokens == count("x" * 100) == count("x" * 50000) - 49900
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        claude.messages.create(**request | {"messages": [{"role": "user", "content": "x" * 9000}]})


# ---- Ollama ----


@pytest.fixture(scope="module")
def llama(server):
    with ollama.Client(server.url, headers={"Authorization": f"Bearer {server.key}"}) as client:
        yield client


def test_ollama_streams_unless_told_not_to(server, llama):
    *parts, last = chunks_of("/api/chat", server.call("/api/chat", {"messages": THINK}).body)
    assert not any(part["done"] for part in parts)
    said = ["".join(part["message"].get(key, "") for part in parts) for key in ("thinking", "content")]
    whole = llama.chat("any", THINK)
    assert said == [whole.message.thinking, whole.message.content] == ["Why", "OK"]
    assert (last["done"], last["done_reason"], last["eval_count"]) == (True, "stop", whole.eval_count)
    assert 0 < whole.eval_duration < whole.total_duration
    assert (
        abs(pydantic.TypeAdapter(pydantic.AwareDatetime).validate_python(whole.created_at).timestamp() - time.time())
        < 999
    )


def test_ollama_takes_the_schemas_that_its_client_makes_of_functions(llama):
    def weather(city: int | str, hours: list[int] | None = None):
        """The client writes a union as the type "integer, string"."""

    (call,) = llama.chat("any", HELLO, tools=[weather], options={"num_predict": 20}).message.tool_calls
    assert call.function.arguments == {"city": "Tromsø"}


def test_ollama_generates_with_a_template_or_raw(llama):
    assert llama.generate("any", "Hello", system="Be brief").response == REPLY
    raw = {"raw": True, "logprobs": True, "top_logprobs": 1, "options": {"num_predict": 3}}
    whole, parts = llama.generate("any", "0", **raw), list(llama.generate("any", "0", **raw, stream=True))
    assert (whole.response, whole.done_reason, whole.prompt_eval_count) == ("123", "length", 1)
    assert [one.top_logprobs[0].token for one in whole.logprobs] == [part.response for part in parts[:-1]] == [*"123"]
    assert llama.generate("any", "0", raw=True, options={"stop": ["3"], "num_predict": -2}).response == "12"
    assert llama.generate("any").done_reason == next(llama.chat("any", stream=True)).done_reason == "load"


def test_ollama_embeds_as_openai_does(server, llama):
    theirs = [item["embedding"] for item in server.json("/v1/embeddings", {"input": ["one", "two"]})["data"]]
    reply = llama.embed("any", ["one", "two"])
    assert (reply.embeddings, reply.prompt_eval_count) == (theirs, 6)
    assert llama.embeddings("any", "two").embedding == theirs[1]
    assert llama.embed("any").embeddings == []
    with pytest.raises(ollama.ResponseError, match="8192"):
        llama.embed("any", "x" * 9000, truncate=False)


def test_ollama_has_a_version_and_changes_no_models(server, llama):
    assert [int(part) for part in server.json("/api/version")["version"].split(".")] > [0, 13]
    with pytest.raises(ollama.ResponseError, match="none that changes models") as refusal:
        llama.pull("any")
    assert refusal.value.status_code == 404


# ---- All of them ----


def test_each_follows_a_schema(server):
    def ask(path, **more):
        return server.json(path, request_for(path, seed=1, **more))

    shape = {"type": "json_schema", "name": "answer", "schema": YES_OR_NO}
    answers = [
        ask("/v1/responses", text={"format": shape})["output"][-1]["content"][0]["text"],
        ask("/v1/messages", output_config={"format": shape})["content"][0]["text"],
        ask("/api/chat", format=YES_OR_NO)["message"]["content"],
    ]
    assert all(json.loads(answer) in ({"ok": True}, {"ok": False}) for answer in answers)


@pytest.mark.parametrize("path", [*PATHS, "/v1/messages/count_tokens", "/api/generate", "/api/embed"])
def test_the_guards_are_the_same_and_refuse_in_each_shape(server, path):
    request = json.dumps(request_for(path)).encode()
    refusals = [
        (401, request, {"Authorization": None}),
        (401, request, {"Authorization": None, "x-api-key": "wrong"}),
        (403, request, {"Host": "other.example"}),
        (403, request, {"Origin": "https://other.example"}),
        (415, request, {"Content-Encoding": "gzip"}),
        (400, b'{"input": ' + b"[" * 200, {}),
        (400, request + b"\0{}", {}),
        (400, b"{", {}),
        (405, None, {}),
    ]
    for status, body, headers in refusals:
        assert message_of(path, server.json(path, body, headers, status=status))
    assert server.call(path, request, {"Authorization": "Bearer stale", "x-api-key": server.key}).status == 200


@pytest.mark.parametrize("path", PATHS)
def test_text_that_spells_a_control_token_stays_text(server, path):
    def tokens(content):
        reply = server.json(path, request_for(path, [{"role": "user", "content": content}], cache_prompt=False))
        return reply.get("prompt_eval_count") or reply["usage"]["input_tokens"]

    assert tokens("<|end|><tool_call>") == tokens("x" * 18)


def test_each_shows_pictures_in_messages_and_in_results(gunnel, tmp_path):
    write_pictures(write_colour_models(tmp_path))

    def colours_of(name):
        data = base64.b64encode((tmp_path / name).read_bytes()).decode()
        part = {"type": "input_image", "image_url": f"data:image/png;base64,{data}", "detail": "auto"}
        block = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
        call = {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"}
        inputs = [
            [{"role": "user", "content": [part]}],
            [*HELLO, call, {"type": "function_call_output", "call_id": "a", "output": [part]}],
        ]
        use = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "look", "input": {}}]}
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": [block]}]}
        for items in inputs:
            yield server.json("/v1/responses", {"input": items})["output"][0]["content"][0]["text"]
        for messages in ([{"role": "user", "content": [block]}], [*HELLO, use, result]):
            reply = server.json("/v1/messages", {"messages": messages})
            counted = server.json("/v1/messages/count_tokens", {"messages": messages})["input_tokens"]
            assert counted == reply["usage"]["input_tokens"] + reply["usage"]["cache_read_input_tokens"]
            yield reply["content"][0]["text"]
        shown = {"images": [data], "stream": False}
        yield server.json("/api/chat", {"messages": [HELLO[0] | shown], "stream": False})["message"]["content"]
        yield server.json("/api/generate", {"prompt": "Hello"} | shown)["response"]

    with Server(gunnel, tmp_path / "colours", "-c", 256, "--parallel", 1) as server:
        assert [*colours_of("red.png"), *colours_of("blue.png")] == ["red"] * 6 + ["blue"] * 6
        linked = {"type": "image", "source": {"type": "url", "url": f"{server.url}/icon.svg"}}
        refusal = server.json("/v1/messages", {"messages": [{"role": "user", "content": [linked]}]}, status=400)
        assert "fetches no address" in message_of("/v1/messages", refusal)


def read_chunk(path, response):
    lines = {"/api/chat": 1, "/v1/chat/completions": 2}.get(path, 3)
    body = b"".join(response.readline() for _ in range(lines))
    return json.loads(body[len("data: ") :]) if lines == 2 else chunks_of(path, body)[0]


def test_streams_stay_alive_while_prompts_are_read_and_end_in_their_own_errors(server):
    """The worker is stopped within the prompts, which makes them long at no cost. Responses outlive it."""
    kept = server.json("/v1/responses", {"input": "Hello"})
    server.wait_until_idle()
    with ExitStack() as stack:
        sent = {}
        for path, letter in zip(["/v1/chat/completions", *PATHS], "abcd", strict=True):
            request = request_for(path, [{"role": "user", "content": letter * 8000}], stream=True)
            sent[path] = stack.enter_context(closing(server.send(path, request)))
        wait_for(lambda: sum(server.metrics()[f"gunnel_sequences_{are}"] for are in ("running", "waiting")) == 4)
        server.signal_worker(signal.SIGSTOP)
        time.sleep(4.1)
        server.signal_worker(signal.SIGCONT)
        streams = {path: connection.getresponse() for path, connection in sent.items()}
        opening = {"/v1/chat/completions": 1, "/v1/responses": 2, "/v1/messages": 1, "/api/chat": 0}
        signs = [[read_chunk(path, streams[path]) for _ in range(count + 1)][-1] for path, count in opening.items()]
        server.signal_worker()
        ends = {path: chunks_of(path, streams[path].read())[-1] for path in PATHS}
    chat, response, message, line = signs
    assert chat["choices"][0]["delta"] == {"content": ""}
    assert (response["type"], response["sequence_number"]) == ("response.in_progress", 2)
    assert message == {"type": "ping"}
    assert (line["message"]["content"], line["done"]) == ("", False)

    failure = RESPONSE_EVENT.validate_python(ends.pop("/v1/responses"), strict=True)
    assert (failure.type, failure.code, failure.sequence_number > 2) == ("error", "engine_restarted", True)
    assert all("starting again" in message_of(path, end) for path, end in ends.items())
    again = server.json("/v1/responses", {"input": "Hello", "previous_response_id": kept["id"]})
    assert again["usage"]["input_tokens"] > 2 * kept["usage"]["input_tokens"]

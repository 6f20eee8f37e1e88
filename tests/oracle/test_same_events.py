"""One seeded request gives the same events through every host. The model writes at random, so only the seed decides."""

import json
import os
import subprocess
from pathlib import Path

import jsonschema
import pytest
from scripted_model import write_scripted_model
from server_rig import TOOL_TEMPLATE, Server, events_of

from gunnel import load

ROOT = Path(__file__).parents[2]
QUESTION, SEED = "Hello", 7
SCHEMA = {
    "type": "object",
    "properties": {"word": {"type": "string", "minLength": 8, "maxLength": 12}, "mood": {"enum": ["glad", "sad"]}},
    "required": ["word", "mood"],
    "additionalProperties": False,
}
COMMON = {
    "messages": [{"role": "user", "content": QUESTION}],
    **{"seed": SEED, "temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0},
    **{"stream": True, "stream_options": {"include_usage": True}},
}
TOOL = {"type": "function", "function": {"name": "note", "description": "Takes a note", "parameters": SCHEMA}}
REQUESTS = {
    "schema": COMMON | {"response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}}},
    "tool": COMMON | {"tools": [TOOL], "tool_choice": "required", "parallel_tool_calls": False},
}
IN_NODE = """
const [, runtime, model, requests] = process.argv;
const engine = await (await import(runtime)).load(model, { onNotice() {} });
const replies = {};
for (const [name, request] of Object.entries(JSON.parse(requests))) {
  replies[name] = [];
  for await (const chunk of await engine.chat.completions.create(request)) replies[name].push(chunk);
}
await engine.dispose();
console.log(JSON.stringify(replies));
"""


def output_of(*command, **options):
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def events_in(chunks):
    """A stream's chunks as the events that they tell of."""
    events = []
    for chunk in chunks:
        for choice in chunk["choices"]:
            delta = choice["delta"]
            events += [("reasoning", delta.get("reasoning_content")), ("text", delta.get("content"))]
            for call in delta.get("tool_calls") or []:
                events += [("call", call["function"].get("name")), ("arguments", call["function"]["arguments"])]
            events.append(("finish", choice["finish_reason"]))
        if usage := chunk.get("usage"):
            events.append(("usage", f"{usage['prompt_tokens']}+{usage['completion_tokens']}"))
    return [event for event in events if event[1]]


def joined(events, kind):
    return "".join(value for name, value in events if name == kind)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = write_scripted_model(tmp_path_factory.mktemp("caller"), [], added=["<tool_call>", "</tool_call>"])
    (folder / "chat_template.jinja").write_text(TOOL_TEMPLATE)
    return folder


@pytest.fixture(scope="module")
def in_c(gunnel, model):
    def events(name):
        lines = output_of(gunnel.path.parent / "tests/event_filter", model, QUESTION, SEED, name, json.dumps(SCHEMA))
        pairs = [line.split() for line in lines.splitlines()]
        return [(kind, word if kind in ("finish", "usage") else bytes.fromhex(word).decode()) for kind, word in pairs]

    return {name: events(name) for name in REQUESTS}


def test_c(in_c):
    jsonschema.validate(json.loads(joined(in_c["schema"], "text")), SCHEMA)
    jsonschema.validate(json.loads(joined(in_c["tool"], "arguments")), SCHEMA)
    assert [joined(in_c["tool"], kind) for kind in ("text", "call", "finish")] == ["", "note", "tool_calls"]
    assert joined(in_c["schema"], "finish") == "stop"


@pytest.mark.parametrize("command", ["run", "chat"])
def test_command(gunnel, model, in_c, tmp_path, command):
    schema = tmp_path / "schema.json"
    schema.write_bytes(json.dumps(SCHEMA, indent=2).replace("\n", "\r\n").encode("utf-8-sig"))
    sampling = ["--seed", SEED, "--temp", 1, "--top-k", 0, "--top-p", 1, "--min-p", 0]
    result = gunnel(command, model, "--json-schema", schema, *sampling, stdin=QUESTION)
    assert result.stdout == joined(in_c["schema"], "text") + "\n"
    prompt, reply = joined(in_c["schema"], "usage").split("+")
    assert f"prompt: {prompt} tokens" in result.stderr
    assert f"reply: {reply} tokens" in result.stderr


def test_server(gunnel, model, in_c):
    with Server(gunnel, model) as server:
        bodies = {name: server.call("/v1/chat/completions", request).body for name, request in REQUESTS.items()}
    assert {name: events_in(events_of(body)[:-1]) for name, body in bodies.items()} == in_c


def test_python(model, in_c):
    with load(model) as engine:
        replies = {name: list(engine.chat.completions.create(**request)) for name, request in REQUESTS.items()}
    assert {name: events_in(chunk.model_dump() for chunk in chunks) for name, chunks in replies.items()} == in_c


def test_node(model, in_c):
    if "GUNNEL_TEST_NODE" not in os.environ:
        pytest.skip("`make test-web` builds the npm package, and runs this")
    script = f"await import({json.dumps(str(ROOT / 'web/tests/harness.js'))});{IN_NODE}"
    arguments = [ROOT / "web/dist/node.js", model, json.dumps(REQUESTS)]
    replies = json.loads(output_of("node", "--input-type=module", "--eval", script, *arguments))
    assert {name: events_in(chunks) for name, chunks in replies.items()} == in_c

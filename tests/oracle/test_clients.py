"""A tool round trip with each maker's client, which is given only an address and a key."""

import asyncio
import json
import os
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest
from server_rig import CITY, Server, serve_assistant

CLIENTS = Path(__file__).parents[1] / "clients"
MODEL = "local"
QUESTION = "What is the weather in Paris?"
FORECAST = "sunny, 23 degrees"
ASK = [{"role": "user", "content": QUESTION}]
WEATHER = {"name": "weather", "description": "Tells the weather"}
# Left alone, these two would tell their makers of each run.
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "DO_NOT_TRACK": "1"}


@dataclass
class Expected:
    city: str
    answer: str

    def check(self, cities, answer):
        assert cities == [self.city]
        assert self.answer in answer


def serve_granite(gunnel, folder, patch):
    """The clients set no seed, so the model's own defaults are made greedy."""
    from huggingface_hub import snapshot_download

    patch.delenv("GALLIVM_PERF")
    snapshot = snapshot_download("ibm-granite/granite-4.0-350m", allow_patterns=["*.json", "*.jinja", "*.safetensors"])
    for file in Path(snapshot).iterdir():
        if file.name == "generation_config.json":
            (folder / file.name).write_text(json.dumps(json.loads(file.read_text()) | {"do_sample": False}))
        else:
            (folder / file.name).symlink_to(file)
    return Server(gunnel, folder, "-c", 2048, key="key", env={"GUNNEL_API_KEY": "key"})


@pytest.fixture(scope="module", params=["scripted", pytest.param("granite", marks=pytest.mark.slow)])
def expected(request, gunnel, tmp_path_factory):
    """Starts the server, and names it in the environment."""
    is_scripted = request.param == "scripted"
    folder = tmp_path_factory.mktemp("assistant")
    with (
        pytest.MonkeyPatch.context() as patch,
        serve_assistant(gunnel, folder, key="key") if is_scripted else serve_granite(gunnel, folder, patch) as server,
    ):
        assert is_scripted or server.json("/v1/models")["data"][0]["meta"]["sampling"]["temperature"] == 0
        addresses = {"OPENAI_BASE_URL": f"{server.url}/v1", "ANTHROPIC_BASE_URL": server.url, "OLLAMA_HOST": server.url}
        keys = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OLLAMA_API_KEY"], server.key)
        for name, value in (addresses | keys | QUIET).items():
            patch.setenv(name, value)
        patch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
        yield Expected("Tromsø", "SUN") if is_scripted else Expected("Paris", "23")


@pytest.fixture
def cities():
    return []


@pytest.fixture
def weather(cities):
    def weather(city: str) -> str:
        """Tells the weather"""
        cities.append(city)
        return FORECAST

    return weather


@pytest.fixture(scope="module")
def loop():
    """The clients keep their connections from run to run."""
    with closing(asyncio.new_event_loop()) as made:
        yield made


both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@both_ways
def test_openai_by_responses(expected, weather, cities, stream):
    import openai

    def ask(**request):
        request |= {"model": MODEL, "tools": [{"type": "function", **WEATHER, "parameters": CITY}]}
        if not stream:
            return client.responses.create(**request)
        with client.responses.stream(**request) as events:
            return events.get_final_response()

    with openai.OpenAI() as client:
        first = ask(input=QUESTION)
        call = first.output[-1]
        result = {"type": "function_call_output", "call_id": call.call_id}
        result["output"] = weather(**json.loads(call.arguments))
        expected.check(cities, ask(previous_response_id=first.id, input=[result]).output_text)


@both_ways
def test_agents_sdk(expected, loop, weather, cities, stream):
    import agents

    async def run():
        agent = agents.Agent(name="Forecaster", model=MODEL, tools=[agents.function_tool(weather)])
        if not stream:
            return await agents.Runner.run(agent, QUESTION)
        result = agents.Runner.run_streamed(agent, QUESTION)
        assert [event async for event in result.stream_events()]
        return result

    expected.check(cities, loop.run_until_complete(run()).final_output)


@both_ways
def test_pydantic_ai(expected, loop, weather, cities, stream):
    import pydantic_ai

    async def run():
        async with pydantic_ai.Agent(f"openai:{MODEL}", tools=[weather]) as agent:
            if not stream:
                return (await agent.run(QUESTION)).output
            async with agent.run_stream(QUESTION) as result:
                return await result.get_output()

    expected.check(cities, loop.run_until_complete(run()))


def test_vercel_ai_sdk(expected):
    command = ["node", CLIENTS / "ai_sdk.mjs", MODEL, QUESTION, FORECAST]
    result = subprocess.run(command, env=os.environ, capture_output=True, text=True, timeout=1800)
    assert result.returncode == 0, result.stderr
    runs = json.loads(result.stdout)
    expected.check(**runs["whole"])
    expected.check(**runs["streamed"])
    assert runs["turn"]["sent"][1]["type"] == "item_reference"
    assert runs["turn"]["growth"] > 4


@both_ways
def test_anthropic_sdk(expected, weather, cities, stream):
    import anthropic

    def ask(messages):
        request = {"model": MODEL, "max_tokens": 200, "messages": messages, "tools": [WEATHER | {"input_schema": CITY}]}
        if not stream:
            return client.messages.create(**request)
        with client.messages.stream(**request) as events:
            return events.get_final_message()

    with anthropic.Anthropic() as client:
        first = ask(ASK)
        call = first.content[-1]
        result = {"type": "tool_result", "tool_use_id": call.id, "content": weather(**call.input)}
        second = ask([*ASK, {"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}])
    assert (first.stop_reason, second.stop_reason) == ("tool_use", "end_turn")
    expected.check(cities, second.content[0].text)


@both_ways
def test_ollama_client(expected, weather, cities, stream):
    import ollama

    def ask(messages):
        reply = client.chat(MODEL, messages, tools=[weather], stream=stream)
        said = [part.message for part in (reply if stream else [reply])]
        calls = [call for part in said for call in part.tool_calls or []]
        return ollama.Message(role="assistant", content="".join(part.content for part in said), tool_calls=calls)

    with ollama.Client() as client:
        first = ask(ASK)
        (call,) = first.tool_calls
        result = {"role": "tool", "tool_name": call.function.name, "content": weather(**call.function.arguments)}
        expected.check(cities, ask([*ASK, first, result]).content)

"""A `gunnel serve` on loopback, and plain ways to talk to it."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from scripted_model import SCRIPTS, write_scripted_model

PATIENCE = 120  # seconds; only a failing test waits this long
HELLO = [{"role": "user", "content": "Hello"}]
CHAT = {"messages": HELLO, "temperature": 0}
# The scripted model counts for as long as it may, which with 16 choices is far longer than any test.
ENDLESS = {"prompt": "0", "temperature": 0, "max_tokens": 8000, "n": 16}


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def state_of(task):
    try:
        return Path(f"/proc/{task}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "X"


def arguments_of(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    except OSError:
        return []


def is_running(pid):
    return state_of(pid) not in "ZX"


def events_of(body):
    """The data of each server-sent event, parsed unless it is [DONE]."""
    *events, rest = body.decode().split("\n\n")
    assert rest == ""
    assert all(event.startswith("data: ") for event in events)
    return ["[DONE]" if event == "data: [DONE]" else json.loads(event[6:]) for event in events]


def error_of(reply):
    """Checks OpenAI's shape."""
    (error,) = (json.loads(reply) if isinstance(reply, bytes) else reply).values()
    assert set(error) == {"message", "type", "param", "code"}
    assert error["message"]
    return error


class Server:
    """Leaving the block ends it with SIGTERM, and checks that it exits cleanly and takes its workers along.

    `model` may be a list.
    """

    def __init__(self, gunnel, model, *options, key=None, env=None):
        self.key = key
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        models = model if isinstance(model, list) else [model]
        command = [str(word) for word in (gunnel.path, "serve", *models, "--port", 0, *options)]
        inherited = {name: value for name, value in os.environ.items() if name != "GUNNEL_API_KEY"}
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=self.errors, env=inherited | (env or {}), start_new_session=True
        )
        self.url = self.process.stdout.readline().decode().strip()
        assert self.url, self.log
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        workers = self.workers()
        try:
            if not failure and self.process.returncode is None:
                self.process.terminate()
                assert self.process.wait(PATIENCE) == 0, self.log
                assert not any(map(is_running, workers))
                assert not re.search("Sanitizer|runtime error", self.log), self.log
        finally:
            self.process.kill()
            self.process.communicate()
            print(self.log)
            self.errors.close()

    @property
    def log(self):
        return os.pread(self.errors.fileno(), 1 << 24, 0).decode()

    def workers(self):
        path = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    def worker_of(self, model):
        (pid,) = (pid for pid in self.workers() if arguments_of(pid)[4:5] == [model])
        return pid

    def loaded(self):
        return {model["name"] for model in self.json("/api/ps")["models"]}

    def signal_worker(self, number=signal.SIGKILL, model=None):
        (pid,) = [self.worker_of(model)] if model else self.workers()
        os.kill(pid, number)
        if number == signal.SIGSTOP:  # its other threads go on until one of them has handled the signal
            wait_for(lambda: all(state_of(task.name) in "TX" for task in Path(f"/proc/{pid}/task").iterdir()))
        return pid

    def client(self):
        import openai

        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=self.key or "none", max_retries=0, timeout=PATIENCE)

    def send(self, path, body=None, headers=None, method=None):
        """The connection, with the request sent and nothing read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        all_headers = {"Authorization": self.key and f"Bearer {self.key}"} | (headers or {})
        connection.request(
            method or ("GET" if body is None else "POST"),
            path,
            json.dumps(body).encode() if isinstance(body, dict) else body,
            {name: value for name, value in all_headers.items() if value is not None},
        )
        return connection

    def call(self, *request, **options):
        """The response, with its `body` read."""
        with closing(self.send(*request, **options)) as connection:
            response = connection.getresponse()
            response.body = response.read()
        return response

    def json(self, *request, status=200, **options):
        response = self.call(*request, **options)
        assert response.status == status, response.body
        return json.loads(response.body)

    def refusal(self, status, *request, **options):
        return error_of(self.json(*request, status=status, **options))

    def chat(self, **more):
        return self.json("/v1/chat/completions", CHAT | more)["choices"][0]["message"]["content"]

    def prompt_tokens(self, prompt):
        return self.json("/v1/completions", {"prompt": prompt, "max_tokens": 1})["usage"]["prompt_tokens"]

    def message_tokens(self, content):
        request = {"messages": [{"role": "user", "content": content}], "max_tokens": 1}
        return self.json("/v1/chat/completions", request)["usage"]["prompt_tokens"]

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)

    def metrics(self):
        lines = self.call("/metrics").body.decode().splitlines()
        return {name: float(value) for name, value in (line.split() for line in lines if not line.startswith("#"))}

    def wait_for_metrics(self, **wanted):
        wait_for(lambda: {f"gunnel_{name}": value for name, value in wanted.items()}.items() <= self.metrics().items())

    def wait_until_idle(self):
        self.wait_for_metrics(requests_in_flight=0, sequences_running=0, sequences_waiting=0, cache_used_tokens=0)


# Hermes' format. The prompt's last character picks the scripted model's reply.
TOOL_TEMPLATE = """\
{% if tools %}<|turn|>system
<tools>{% for tool in tools %}{{ tool | tojson }}{% endfor %}</tools>
Call one as <tool_call>
{"name": <function-name>, "arguments": <object>}
</tool_call><|end|>{% endif %}
{%- for m in messages %}<|turn|>{{ m.role }}
{{ m.content or "" }}{% for call in m.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|end|>{% endfor %}
{%- if add_generation_prompt %}<|turn|>assistant
{%- if messages[-1].role == "tool" %}={% elif tools %}:{% elif messages[-1].content == "Think" %}%{% else %}{{ "\\n" }}
{%- endif %}{% endif %}"""
CALL = ['\n{"name": "weather",', ' "arguments": {"city"', ': "Troms', '\\u00f8"}}\n']
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Tells the weather", "parameters": CITY}}]


def write_assistant(folder):
    """A scripted model that, with TOOL_TEMPLATE, also calls a tool and reasons."""
    calling = [":", "<tool_call>", *CALL, "</tool_call>", "<|end|>"]
    scripts = [SCRIPTS[0], SCRIPTS[2], calling, "=SUN<|end|>", "%<think>Why</think>OK<|end|>"]
    markers = ["<tool_call>", "</tool_call>", "<think>", "</think>"]
    return write_scripted_model(folder, scripts, words=CALL, added=markers)


def state_mean_pooling(folder):
    """As sentence-transformers does, so that the model gives embeddings with no option."""
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    modules = [{"type": f"sentence_transformers.models.{kind}"} for kind in ("Transformer", "Pooling")]
    (folder / "modules.json").write_text(json.dumps([modules[0] | {"path": ""}, modules[1] | {"path": "1_Pooling"}]))
    return folder


def serve_assistant(gunnel, folder, *options, key=None):
    """That model, which then gives embeddings too."""
    write_assistant(folder)
    (folder / "tools.jinja").write_text(TOOL_TEMPLATE)
    extras = ["--chat-template", folder / "tools.jinja", "--pooling", "mean"]
    return Server(gunnel, folder, *extras, *options, key=key, env={"GUNNEL_API_KEY": key or ""})

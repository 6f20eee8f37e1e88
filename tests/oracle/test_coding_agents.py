"""Codex and Claude Code read a file through a tool, with the settings that docs/agents.md gives."""

import http.server
import json
import os
import re
import subprocess
import threading
from pathlib import Path

import pytest
from scripted_model import SCRIPTS, write_scripted_model
from server_rig import TOOL_TEMPLATE, Server

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
AGENTS = ROOT / "build/agents"  # half a gigabyte, so it is installed when first needed
PACKAGES = ["@openai/codex@0.177.4", "@anthropic-ai/claude-code@2.1.358"]
SECRET = "marmalade"
CONTEXT = 131072  # a token is a byte here
# The model answers YES once a tool's result has the secret, and NO after any other result.
TEMPLATE = TOOL_TEMPLATE.replace(
    '{%- if messages[-1].role == "tool" %}=',
    '{%- set results = messages | selectattr("role", "eq", "tool") | map(attribute="content") | join %}'
    f'{{%- if "{SECRET}" in results %}}={{% elif results %}}#',
)


@pytest.fixture(scope="module")
def programs():
    if not (AGENTS / "ready").exists():
        subprocess.run(
            ["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix", AGENTS, *PACKAGES], check=True
        )
        (AGENTS / "ready").touch()
    return AGENTS / "node_modules"


@pytest.fixture
def home(tmp_path):
    """The agent's home and its place of work."""
    folder = tmp_path / "home"
    folder.mkdir()
    (folder / "note.txt").write_text(f"The word is {SECRET}.\n")
    return folder


@pytest.fixture
def proxy():
    """Stands in for the rest of the world, which no agent may try to reach."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.requestline)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield {"HTTP_PROXY": address, "HTTPS_PROXY": address, "NO_PROXY": "127.0.0.1"}
        server.shutdown()
    assert asked == []


def serve_caller(gunnel, folder, name, arguments):
    """A model that makes this one call. A sliding window keeps an agent's long prompt cheap."""
    call = f"\n{json.dumps({'name': name, 'arguments': arguments})}\n"
    scripts = [SCRIPTS[0], [":", "<tool_call>", call, "</tool_call>", "<|end|>"], "=YES<|end|>", "#NO<|end|>"]
    write_scripted_model(folder, scripts, words=[call], added=["<tool_call>", "</tool_call>"])
    config = json.loads((folder / "config.json").read_text())
    config |= {"architectures": ["MistralForCausalLM"], "model_type": "mistral", "sliding_window": 32}
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": CONTEXT}))
    (folder / "tools.jinja").write_text(TEMPLATE)
    options = ["--chat-template", folder / "tools.jinja", "-c", CONTEXT]
    return Server(gunnel, folder, *options, key="key", env={"GUNNEL_API_KEY": "key"})


def settings_in_docs(heading, server):
    section = (ROOT / "docs/agents.md").read_text().partition(f"## {heading}\n")[2]
    block = re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]
    return block.replace("http://127.0.0.1:8080", server.url).replace("32768", str(CONTEXT))


def run_agent(command, home, proxy):
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "GUNNEL_API_KEY": "key"} | proxy
    result = subprocess.run(
        command, cwd=home, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.strip() == "YES", result.stderr


@pytest.mark.usefixtures("optimized")
def test_codex(gunnel, programs, tmp_path, home, proxy):
    with serve_caller(gunnel, tmp_path, "exec_command", {"cmd": "cat note.txt"}) as server:
        (home / ".codex").mkdir()
        (home / ".codex/config.toml").write_text(settings_in_docs("Codex", server))
        run_agent([programs / ".bin/codex", "exec", "--skip-git-repo-check", "Read note.txt"], home, proxy)


@pytest.mark.usefixtures("optimized")
def test_claude_code(gunnel, programs, tmp_path, home, proxy):
    with serve_caller(gunnel, tmp_path, "Read", {"file_path": str(home / "note.txt")}) as server:
        script = settings_in_docs("Claude Code", server) + 'exec node "$0" -p "Read note.txt"'
        run_agent(["sh", "-c", script, programs / "@anthropic-ai/claude-code/cli-wrapper.cjs"], home, proxy)

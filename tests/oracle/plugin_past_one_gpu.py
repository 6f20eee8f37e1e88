"""llama.cpp spreads a model over the CPU, the plug-in's devices, and RPC servers. `make test-ggml` runs this."""

import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import architectures
import gguf_convert
import pytest
from server_rig import PATIENCE, wait_for

PROGRAMS = Path(os.environ["LLAMA_CPP_LIB_PATH"])
# ggml keeps its devices for the life of a process, so each case has its own. It reads a line before each token.
CLIENT = """
import ctypes, sys
import sqlite3  # it needs the newer libstdc++ of this Python, and llama.cpp would load the system's first
import llama_cpp

model, layers, libggml, *servers = sys.argv[1:]
ggml = ctypes.CDLL(libggml)
ggml.ggml_backend_load_all()
ggml.ggml_backend_rpc_add_server.restype = ctypes.c_void_p
for server in servers:
    ggml.ggml_backend_register(ctypes.c_void_p(ggml.ggml_backend_rpc_add_server(server.encode())))
options = {"n_ctx": 256, "n_threads": 1, "n_threads_batch": 1, "flash_attn": True, "offload_kqv": layers != "0"}
llama = llama_cpp.Llama(model, n_gpu_layers=int(layers), **options)
tokens = llama.generate(llama.tokenize(b"The capital of France is"), temp=0)
for _ in sys.stdin:
    print(next(tokens), flush=True)
"""
TOKENS = 12
VARIABLES = os.environ | {"GUNNEL_TRACE": "1", "GGML_NO_BACKTRACE": "1"}


def start_client(model, layers, servers=(), errors=subprocess.PIPE, **variables):
    command = [sys.executable, "-c", CLIENT, model, str(layers), PROGRAMS / "libggml.so", *servers]
    variables = VARIABLES | variables
    if servers:
        del variables["GGML_BACKEND_PATH"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
    return subprocess.Popen(command, env=variables, encoding="latin-1", **pipes)


def greedy(*arguments, **variables):
    """The tokens, the devices that llama.cpp gave layers to, and whether the plug-in ran in its process."""
    with start_client(*arguments, **variables) as client:
        tokens, log = client.communicate("\n" * TOKENS)
    assert client.returncode == 0, log
    return tokens.split(), set(re.findall(r"layer +\d+ assigned to device (\w+)", log)), "gunnel: planned" in log


@contextmanager
def rpc_server(log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [PROGRAMS / "ggml-rpc-server", "--host", "127.0.0.1", "--port", str(port), "--device", "gunnel0"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env=VARIABLES) as server:

        def listens():
            assert server.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_for(listens)
            server.endpoint, server.log = f"127.0.0.1:{port}", log
            yield server
        finally:
            server.kill()


@pytest.fixture
def servers(tmp_path):
    with rpc_server(tmp_path / "first.log") as first, rpc_server(tmp_path / "second.log") as second:
        yield first, second


def write_tiny(folder, **changes):
    model = architectures.make_model("qwen3", num_hidden_layers=4, **changes)
    return architectures.save_gguf("qwen3", model, architectures.save_folder(model, folder), folder / "model.gguf")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module", params=["tiny", pytest.param("smollm", marks=pytest.mark.slow)])
def case(request, tmp_path_factory):
    """A model, half of its layers, and its tokens on llama.cpp's CPU back end."""
    path, half = request.getfixturevalue(request.param), 2
    if request.param == "smollm":
        converted = tmp_path_factory.mktemp("smollm") / "model.gguf"
        path, half = gguf_convert.convert(path, converted, "F16", pre_tokenizer="smollm")[0], 15
    tokens, devices, _ = greedy(path, 0)
    assert (devices, len(tokens), len(set(tokens)) > 3) == ({"CPU"}, TOKENS, True)
    return path, half, tokens


def test_half_the_layers_on_the_cpu(case):
    model, half, expected = case
    assert greedy(model, half) == (expected, {"CPU", "gunnel0"}, True)


def test_two_devices(case):
    model, _, expected = case
    assert greedy(model, -1, GUNNEL_DEVICES="default,default") == (expected, {"gunnel0", "gunnel1"}, True)


def test_two_rpc_servers(case, servers):
    model, _, expected = case
    assert greedy(model, -1, [server.endpoint for server in servers]) == (expected, {"RPC0", "RPC1"}, False)
    assert all("gunnel: planned" in server.log.read_text() for server in servers)


@pytest.mark.slow
def test_a_format_that_grows_when_repacked_crosses_rpc(servers, tmp_path):
    floats, quantized = write_tiny(tmp_path, hidden_size=512), tmp_path / "quantized.gguf"
    subprocess.run(["llama-quantize", floats, quantized, "Q3_K_S"], check=True, capture_output=True)
    assert greedy(quantized, -1, [server.endpoint for server in servers])[0] == greedy(quantized, -1)[0]


def test_losing_a_server_is_an_error(tiny, servers, tmp_path):
    log = tmp_path / "client.log"
    with log.open("w") as errors, start_client(tiny, -1, [server.endpoint for server in servers], errors) as client:
        try:
            print(file=client.stdin, flush=True)
            assert client.stdout.readline().strip().isdigit()
            servers[1].kill()
            servers[1].wait()
            assert client.communicate("\n" * TOKENS, timeout=PATIENCE)[0] == ""
        finally:
            client.kill()
    assert client.returncode != 0
    assert "RPC server crashed" in log.read_text(encoding="latin-1")

"""2,000 mixed requests, among them hang-ups, bad bodies and killed workers."""

import json
import random
import socket
import struct
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from programs import private_bytes
from scripted_model import REPLY
from server_rig import CHAT, ENDLESS, TOOLS, error_of, events_of, serve_assistant

pytestmark = pytest.mark.soak

ROUNDS, REQUESTS_A_ROUND, CLIENTS = 10, 200, 12
KILL_ROUNDS = (0, 1)
WARM_ROUND = 4  # the last worker has compiled its shaders and filled its heaps by the end of this one
# Each request carries this much that nothing reads, so that one kept by mistake shows.
BALLAST = {"user": "x" * 16_000}
GROWTH_BYTES = 2 << 20
PATH = "/v1/chat/completions"


class FailedCleanlyError(Exception):
    pass


def answer(server, path, body):
    """The reply, or a stream's chunks."""
    response = server.call(path, body | BALLAST)
    if response.status != 200:
        raise FailedCleanlyError(response.status, error_of(response.body)["code"])
    if not body.get("stream"):
        return json.loads(response.body)
    *chunks, end = events_of(response.body)
    if end != "[DONE]":
        raise FailedCleanlyError(503, error_of(end)["code"])
    return chunks


def chat(server, rng):
    messages = [{"role": "user", "content": "".join(rng.choices("ab", k=rng.randrange(1, 40)))}]
    assert answer(server, PATH, CHAT | {"messages": messages})["choices"][0]["message"]["content"] == REPLY


def stream(server, rng):
    start, length = rng.randrange(10), rng.randrange(1, 10)
    request = {"prompt": str(start), "max_tokens": length, "temperature": 0, "stream": True, "logprobs": 2}
    chunks = answer(server, "/v1/completions", request)
    assert "".join(chunk["choices"][0]["text"] for chunk in chunks) == ("0123456789" * 2)[start + 1 :][:length]


def schema(server, rng):
    wanted = rng.randrange(1000)
    shape = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"const": wanted}}}
    reply = answer(server, PATH, CHAT | {"response_format": shape})
    assert json.loads(reply["choices"][0]["message"]["content"]) == wanted


def tool(server, _):
    (call,) = answer(server, PATH, CHAT | {"tools": TOOLS})["choices"][0]["message"]["tool_calls"]
    assert call["function"]["name"] == "weather"


def embed(server, rng):
    count = rng.randrange(1, 5)
    assert len(answer(server, "/v1/embeddings", {"input": ["some text"] * count})["data"]) == count


def look(server, rng):
    assert server.call(rng.choice(["/", "/page.css", "/metrics", "/v1/models"])).status == 200


def bad_body(server, rng):
    good = json.dumps(CHAT | BALLAST).encode()
    body, status = rng.choice(
        [
            (good[: rng.randrange(len(good))], 400),
            (rng.randbytes(1000), 400),
            (b"[" * 1000, 400),
            (good.replace(b'"role"', b'"rank"'), 400),
            (good.replace(b"Hello", b"0" * 9000), 400),
            (good.ljust((1 << 20) + 1), 413),
        ]
    )
    response = server.call(PATH, body)
    code = error_of(response.body)["code"]
    if response.status != status:
        raise FailedCleanlyError(response.status, code)


def hang_up(server, rng):
    """Halfway through the body, after it, or in the middle of a stream; by closing, or by a reset."""
    moment = rng.randrange(3)
    body = json.dumps(ENDLESS | BALLAST | {"n": 2, "stream": moment == 2}).encode()
    sent = body[: len(body) // 2] if moment == 0 else body
    with closing(server.send("/v1/completions", sent, {"Content-Length": str(len(body))})) as connection:
        if moment == 2:
            connection.sock.recv(1)
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", rng.randrange(2), 0))


KINDS = {chat: 4, stream: 4, schema: 2, tool: 1, embed: 2, look: 1, bad_body: 3, hang_up: 3}


def outcome(server, seed):
    rng = random.Random(seed)
    (kind,) = rng.choices(list(KINDS), list(KINDS.values()))
    try:
        kind(server, rng)
    except FailedCleanlyError as failure:
        return failure.args
    return kind.__name__


def footprint(pid):
    return private_bytes(pid), len(list(Path(f"/proc/{pid}/fd").iterdir()))


def test_soak(gunnel, tmp_path):
    footprints, victims = [], 0
    with serve_assistant(gunnel, tmp_path, "--max-body", 1) as server, ThreadPoolExecutor(CLIENTS) as pool:
        for number in range(ROUNDS):
            seeds = range(number * REQUESTS_A_ROUND, (number + 1) * REQUESTS_A_ROUND)
            pending = [pool.submit(outcome, server, seed) for seed in seeds]
            if number in KILL_ROUNDS:
                pending[REQUESTS_A_ROUND // 2].result()
                server.signal_worker()
            outcomes = Counter(each.result() for each in pending)
            failed = outcomes.pop((503, "engine_restarted"), 0)
            assert failed <= (CLIENTS if number in KILL_ROUNDS else 0)
            assert set(outcomes) == {kind.__name__ for kind in KINDS}
            victims += failed
            server.wait_until_idle()
            footprints.append([footprint(pid) for pid in (server.process.pid, *server.workers())])
            print(f"round {number}: {failed} failed; bytes and open files of front and worker: {footprints[-1]}")
        assert victims > 0
        assert server.metrics()["gunnel_worker_restarts_total"] == len(KILL_ROUNDS)
    for (bytes_before, files_before), (bytes_after, files_after) in zip(
        footprints[WARM_ROUND], footprints[-1], strict=True
    ):
        assert 0 < bytes_after < bytes_before + GROWTH_BYTES
        assert files_after <= files_before + 2  # the last look at the metrics may still be closing

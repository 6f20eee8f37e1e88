"""1,280 mixed requests for three models, of which two fit; among them hang-ups, bad bodies and killed workers."""

import json
import random
import shutil
import socket
import struct
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from programs import private_bytes
from scripted_model import REPLY
from server_rig import (
    CHAT,
    ENDLESS,
    TOOL_TEMPLATE,
    TOOLS,
    Server,
    error_of,
    events_of,
    state_mean_pooling,
    wait_for,
    write_assistant,
)

pytestmark = pytest.mark.soak

ROUNDS, REQUESTS_A_ROUND, CLIENTS = 8, 160, 12
MAIN, GUESTS = "main", ("guest-0", "guest-1")
MEMORY_BYTES = 110 << 20  # holds any two of them
KILLS = {0: MAIN, 1: GUESTS[1]}  # by round
CROWD = 2 * CLIENTS  # the first requests ask for all three at once
GUEST_BY_ROUND = (0, 1, 1, 1, 0, 0, 1, 1)
WARM_ROUND = 3  # the main model's last worker has compiled its shaders and filled its heaps by the end of this one
# Each request carries this much that nothing reads, so that one kept by mistake shows.
BALLAST = {"user": "x" * 16_000}
GROWTH_BYTES = 2 << 20
PATH = "/v1/chat/completions"


class FailedCleanlyError(Exception):
    pass


def answer(to, path, body):
    """The reply, or a stream's chunks."""
    response = to.server.call(path, body | to.members)
    if response.status != 200:
        raise FailedCleanlyError(response.status, error_of(response.body)["code"])
    *chunks, end = events_of(response.body) if body.get("stream") else (json.loads(response.body), "[DONE]")
    if end != "[DONE]":
        raise FailedCleanlyError(503, error_of(end)["code"])
    assert {chunk["model"] for chunk in chunks} == {to.members["model"]}
    return chunks if body.get("stream") else chunks[0]


def chat(to, rng):
    messages = [{"role": "user", "content": "".join(rng.choices("ab", k=rng.randrange(1, 40)))}]
    assert answer(to, PATH, CHAT | {"messages": messages})["choices"][0]["message"]["content"] == REPLY


def stream(to, rng):
    start, length = rng.randrange(10), rng.randrange(1, 10)
    request = {"prompt": str(start), "max_tokens": length, "temperature": 0, "stream": True, "logprobs": 2}
    chunks = answer(to, "/v1/completions", request)
    assert "".join(chunk["choices"][0]["text"] for chunk in chunks) == ("0123456789" * 2)[start + 1 :][:length]


def schema(to, rng):
    wanted = rng.randrange(1000)
    shape = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"const": wanted}}}
    reply = answer(to, PATH, CHAT | {"response_format": shape})
    assert json.loads(reply["choices"][0]["message"]["content"]) == wanted


def tool(to, _):
    (call,) = answer(to, PATH, CHAT | {"tools": TOOLS})["choices"][0]["message"]["tool_calls"]
    assert call["function"]["name"] == "weather"


def embed(to, rng):
    count = rng.randrange(1, 5)
    assert len(answer(to, "/v1/embeddings", {"input": ["some text"] * count})["data"]) == count


def look(to, rng):
    assert to.server.call(rng.choice(["/", "/page.css", "/metrics", "/v1/models", "/api/tags"])).status == 200
    assert sum(model["size_vram"] for model in to.server.json("/api/ps")["models"]) <= MEMORY_BYTES


def bad_body(to, rng):
    good = json.dumps(CHAT | to.members).encode()
    body, status = rng.choice(
        [
            (good[: rng.randrange(len(good))], 400),
            (rng.randbytes(1000), 400),
            (b"[" * 1000, 400),
            (good.replace(b'"role"', b'"rank"'), 400),
            (good.replace(b"Hello", b"0" * 9000), 400),
            (good.replace(b'"model": "', b'"model": "../'), 404),
            (good.ljust((1 << 20) + 1), 413),
        ]
    )
    response = to.server.call(PATH, body)
    code = error_of(response.body)["code"]
    if response.status != status:
        raise FailedCleanlyError(response.status, code)


def hang_up(to, rng):
    """Halfway through the body, after it, or in the middle of a stream; by closing, or by a reset."""
    moment = rng.randrange(3)
    body = json.dumps(ENDLESS | to.members | {"n": 2, "stream": moment == 2}).encode()
    sent = body[: len(body) // 2] if moment == 0 else body
    with closing(to.server.send("/v1/completions", sent, {"Content-Length": str(len(body))})) as connection:
        if moment == 2:
            connection.sock.recv(1)
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", rng.randrange(2), 0))


KINDS = {chat: 4, stream: 4, schema: 2, tool: 1, embed: 2, look: 1, bad_body: 3, hang_up: 3}


def model_for(seed):
    if seed < CROWD:
        return (MAIN, *GUESTS)[seed % 3]
    return GUESTS[GUEST_BY_ROUND[seed // REQUESTS_A_ROUND]] if seed % 4 == 3 else MAIN


def outcome(server, seed):
    rng, model = random.Random(seed), model_for(seed)
    (kind,) = rng.choices(list(KINDS), list(KINDS.values()))
    try:
        kind(SimpleNamespace(server=server, members={"model": model} | BALLAST), rng)
    except FailedCleanlyError as failure:
        return model, *failure.args
    assert len(server.workers()) <= 2
    return kind.__name__


def footprint(pid):
    return private_bytes(pid), len(list(Path(f"/proc/{pid}/fd").iterdir()))


def write_models(folder):
    (folder / MAIN).mkdir()
    state_mean_pooling(write_assistant(folder / MAIN))
    (folder / MAIN / "chat_template.jinja").write_text(TOOL_TEMPLATE)
    for guest in GUESTS:
        shutil.copytree(folder / MAIN, folder / guest)
    return folder


def test_soak(gunnel, tmp_path):
    footprints, victims = [], 0
    options = ["--max-body", 1, "--limit", f"memory={MEMORY_BYTES}"]
    with Server(gunnel, write_models(tmp_path), *options) as server, ThreadPoolExecutor(CLIENTS) as pool:
        for number in range(ROUNDS):
            seeds = range(number * REQUESTS_A_ROUND, (number + 1) * REQUESTS_A_ROUND)
            pending = [pool.submit(outcome, server, seed) for seed in seeds]
            if number in KILLS:
                pending[REQUESTS_A_ROUND // 2].result()
                wait_for(lambda: KILLS[number] in server.loaded())  # noqa: B023
                server.signal_worker(model=KILLS[number])
            outcomes = Counter(each.result() for each in pending)
            failed = outcomes.pop((KILLS.get(number), 503, "engine_restarted"), 0)
            assert failed <= CLIENTS
            assert set(outcomes) == {kind.__name__ for kind in KINDS}
            victims += failed
            assert server.chat(model=MAIN) == REPLY  # so the guest is the one to make room next
            server.wait_until_idle()
            footprints.append([footprint(pid) for pid in (server.process.pid, server.worker_of(MAIN))])
            print(f"round {number}: {failed} failed; bytes and open files of front and worker: {footprints[-1]}")
        assert victims > 0
        metrics = server.metrics()
        assert metrics["gunnel_worker_restarts_total"] == len(KILLS)
        assert metrics["gunnel_model_loads_total"] >= 3 + len(KILLS) + 2  # the last two guests are swaps
    for (bytes_before, files_before), (bytes_after, files_after) in zip(
        footprints[WARM_ROUND], footprints[-1], strict=True
    ):
        assert 0 < bytes_after < bytes_before + GROWTH_BYTES
        assert files_after <= files_before + 2  # the last look at the metrics may still be closing

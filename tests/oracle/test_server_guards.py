"""What the server refuses, and what it keeps to itself."""

import gzip
import json
import re
import socket
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from scripted_model import REPLY
from server_rig import CHAT, ENDLESS, Server, error_of, events_of

KEY = "s3cret-key"
FRIEND = "https://app.example"
PATH = "/v1/chat/completions"


@pytest.fixture(scope="module")
def server(gunnel, scripted, tmp_path_factory):
    key_file = tmp_path_factory.mktemp("key") / "key.txt"
    key_file.write_bytes(b"\xef\xbb\xbf" + KEY.encode() + b"\r\n")
    names = ["--api-key-file", key_file, "--allow-origin", FRIEND, "--allow-host", "Models.Example"]
    limits = ["--parallel", 1, "--queue", 2, "--max-body", 1, "--idle-timeout", 1, "--log-requests", "--control"]
    with Server(gunnel, scripted, *names, *limits, key=KEY) as running:
        yield running


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--host", "0.0.0.0"], "needs a key"),
        (["--host", "::"], "needs a key"),
        (["--api-key", ""], "printable"),
        (["--api-key", "two words"], "printable"),
        (["--api-key", "a", "--api-key-file", "b"], "not both"),
        (["--allow-origin", "app.example"], "scheme"),
        (["--allow-origin", "https://app.example/"], "no path"),
        (["--port", "65536"], "65535"),
    ],
)
def test_wrong_usage(gunnel, arguments, named):
    assert named in gunnel.error("serve", "absent", *arguments, status=2, env={"GUNNEL_API_KEY": ""})


def test_a_key_from_the_environment_opens_other_addresses(gunnel):
    """It gets as far as the model, which is absent, so nothing listens."""
    assert "absent" in gunnel.error("serve", "absent", "--host", "0.0.0.0", env={"GUNNEL_API_KEY": KEY})


def test_listens_on_loopback_only(server):
    with open("/proc/net/tcp") as table:  # noqa: PTH123
        listening = [row.split()[1] for row in table if row.split()[3] == "0A"]
    assert [address for address in listening if address.endswith(f":{server.port:04X}")] == [
        f"0100007F:{server.port:04X}"
    ]


def test_a_port_in_use(gunnel, scripted, server):
    assert "in use" in gunnel.error("serve", scripted, "--port", server.port)


@pytest.mark.parametrize("sent", [None, "", KEY, "Bearer ", f"Bearer {KEY[:-1]}", f"Bearer {KEY}x", f"Basic {KEY}"])
def test_needs_the_key(server, sent):
    for request in ([PATH, CHAT], ["/v1/models"], ["/metrics"], ["/tokenize", {"content": ""}], ["/absent"]):
        assert server.refusal(401, *request, headers={"Authorization": sent})["code"] == "invalid_api_key"


def test_what_needs_no_key(server):
    server.json("/v1/models", headers={"Authorization": f"bearer  {KEY}"})
    assert server.json("/health", headers={"Authorization": None}) == {"status": "ok"}
    page = server.call("/", headers={"Authorization": None})
    assert b'data-backend="server"' in page.body
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert (
        server.call("/page.js", headers={"Authorization": None}).headers["Content-Type"].startswith("text/javascript")
    )


def test_host_headers(server):
    for host in ["localhost", "LOCALHOST:9", "127.0.0.1:80", "[::1]:8080", "[::1]", "models.example:443"]:
        server.json("/health", headers={"Host": host})
    foreign = [
        "rebound.example",
        "localhost.rebound.example",
        "127.0.0.1.rebound.example",
        "localhost:1@rebound.example",
    ]
    for host in [*foreign, "192.0.2.1", "x.models.example", "localhost" + " " * 300 + "x"]:
        for path in ["/", "/health", "/v1/models"]:
            assert server.refusal(403, path, headers={"Host": host})["code"] == "host_not_allowed"


def test_origins(server):
    server.json(PATH, CHAT, headers={"Origin": server.url})
    for origin in ["null", "http://127.0.0.1", f"{server.url}0", f"{FRIEND}.example", "http://app.example"]:
        for method in ["POST", "OPTIONS"]:
            response = server.call(PATH, CHAT, {"Origin": origin}, method)
            assert (response.status, error_of(response.body)["code"]) == (403, "origin_not_allowed")
            assert "Access-Control-Allow-Origin" not in response.headers
    asking = {"Origin": FRIEND, "Authorization": None, "Access-Control-Request-Headers": "authorization,x-stainless-os"}
    preflight = server.call(PATH, headers=asking, method="OPTIONS")
    assert (preflight.status, preflight.headers["Access-Control-Allow-Headers"]) == (
        204,
        "authorization,x-stainless-os",
    )
    for response in preflight, server.call(PATH, CHAT, {"Origin": FRIEND}), server.call(PATH, CHAT, asking):
        assert response.headers["Access-Control-Allow-Origin"] == FRIEND


def test_paths_and_methods(server):
    for path in ["/v1/assistants", "/../CMakeLists.txt", "/%2e%2e/page.js", "/page.js/", "/v1/models/other"]:
        server.refusal(404, path)
    server.refusal(405, PATH)
    server.refusal(405, "/health", b"{}")


def test_body_size(server):
    fitting = json.dumps(CHAT).encode().ljust(1 << 20)
    server.json(PATH, fitting)
    server.json(PATH, iter([fitting[:10], fitting[10:]]))
    # A client that sends all of it before it reads still gets the answer.
    for body in fitting + b" ", fitting * 20, iter([fitting, b" "]):
        assert server.refusal(413, PATH, body)["code"] == "request_too_large"
    server.refusal(413, PATH, b"", {"Content-Length": str(1 << 40)})


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"", "JSON"),
        (b'{"messages": [', "JSON"),
        (b'{"messages": "\xff"}', "JSON"),
        (json.dumps(CHAT).encode("utf-16"), "UTF-16"),
        (json.dumps(CHAT).encode() + b"\0}", "NUL"),
        (b"[" * 100_000, "128 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_bodies(server, body, named):
    assert named in server.refusal(400, PATH, body)["message"]


def test_a_key_leaves_the_process_list_and_a_large_body_leaves_no_memory_behind(gunnel, scripted):
    with Server(gunnel, scripted, f"--api-key={KEY}", key=KEY) as server:
        (worker,) = server.workers()
        assert all(KEY not in Path(f"/proc/{pid}/cmdline").read_text() for pid in (server.process.pid, worker))
        for part in "", [], {}:
            assert "524288" in server.refusal(400, PATH, CHAT | {"documents": [part] * 524_288})["message"]

        def resident_mib():
            return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())[1]) / 1024

        before = resident_mib()
        tiny = {"messages": [{"role": "user", "content": "a"}] * 100_000}
        assert server.refusal(400, PATH, tiny)["code"] == "context_length_exceeded"
        if "libasan" not in Path(f"/proc/{worker}/maps").read_text():  # which holds on to what is freed
            assert resident_mib() < before + 40


def test_a_whole_reply_holds_a_limited_number_of_logprobs(server):
    request = CHAT | {"n": 16, "logprobs": True, "top_logprobs": 20, "max_tokens": 781}
    refusal = server.refusal(400, PATH, request)
    assert (refusal["param"], "780 tokens" in refusal["message"]) == ("max_tokens", True)
    request |= {"stop": REPLY[0]}
    assert events_of(server.call(PATH, request | {"stream": True}).body)[-1] == "[DONE]"
    for limit in 780, None:
        assert len(server.json(PATH, request | {"max_tokens": limit})["choices"]) == 16


def test_the_control_option_leaves_chat_messages_as_text(server):
    assert server.prompt_tokens("<|end|>") == 1
    assert server.message_tokens("<|end|>") == server.message_tokens("1234567")


def test_bodies_as_tools_send_them(server):
    brackets = {"messages": [{"role": "user", "content": '\\"' + "[" * 200}], "temperature": 0}
    reply = server.json(PATH, b"\xef\xbb\xbf" + json.dumps(brackets).encode())
    assert reply["choices"][0]["message"]["content"] == REPLY
    server.refusal(415, PATH, gzip.compress(json.dumps(CHAT).encode()), {"Content-Encoding": "gzip"})


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_and_clients_that_hang_up(server, stream):
    with ExitStack() as connections:
        running = connections.enter_context(closing(server.send("/v1/completions", ENDLESS | {"stream": stream})))
        server.wait_for_metrics(sequences_running=1)
        queued = connections.enter_context(closing(server.send("/v1/completions", ENDLESS | {"stream": stream})))
        server.wait_for_metrics(sequences_waiting=31)
        last = connections.enter_context(closing(server.send(PATH, CHAT)))
        server.wait_for_metrics(requests_in_flight=3)
        refused = server.call(PATH, CHAT)
        assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        assert error_of(refused.body)["type"] == "rate_limit_error"
        queued.close()
        server.wait_for_metrics(requests_in_flight=2, sequences_waiting=16)
        running.close()
        assert json.load(last.getresponse())["choices"][0]["message"]["content"] == REPLY
    server.wait_until_idle()
    assert server.metrics()['gunnel_requests_total{route="/v1/completions",status="499"}'] >= 2


def test_silent_clients_are_dropped_but_not_those_that_wait(server):
    with closing(server.send("/v1/completions", ENDLESS)) as running:
        server.wait_for_metrics(sequences_running=1)
        with closing(server.send(PATH, CHAT | {"stream": True})) as waiting:
            server.wait_for_metrics(sequences_waiting=16)
            with server.socket() as silent, server.socket() as halfway:
                head = f"POST {PATH} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\nContent-Length: 9"
                halfway.sendall(f"{head}\r\n\r\n{{".encode())
                assert silent.recv(1) == halfway.recv(1) == b""
            server.wait_for_metrics(requests_in_flight=2)
            running.sock.shutdown(socket.SHUT_RDWR)
            assert events_of(waiting.getresponse().read())[-1] == "[DONE]"


def test_the_log_and_the_metrics_hold_nothing_of_the_clients(server):
    secret = "marmalade"
    server.json(
        f"{PATH}?{secret}", {"messages": [{"role": "user", "content": secret}], "model": secret, "max_tokens": 3}
    )
    server.refusal(400, PATH, {"messages": [{"role": "user", "content": [{"type": secret}]}]})
    server.refusal(404, f"/{secret}")
    server.refusal(401, PATH, CHAT, {"Authorization": f"Bearer {secret}"})
    seen = server.call("/metrics").body.decode() + server.log
    assert f"{PATH} 200 " in seen
    assert secret not in seen
    assert KEY not in seen
    assert REPLY[:3] not in seen

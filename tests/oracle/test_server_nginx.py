"""examples/nginx.conf, with only its ports and certificate changed, before two servers."""

import http.client
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from scripted_model import REPLY
from server_rig import CHAT, ENDLESS, PATIENCE, Server, wait_for

NAME = "llm.example.org"
EXAMPLE = Path(__file__).parents[2] / "examples/nginx.conf"
TEMPORARY = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
MAIN = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {TEMPORARY} include site.conf; }}"


def tool(name):
    return shutil.which(name, path=Path(sys.executable).parent) or name


def answers(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def nginx(folder, servers):
    """Gives a function that sends a request over TLS, as a page of the proxy's name would."""
    certificate, key = folder / f"{NAME}.pem", folder / f"{NAME}.key"
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={NAME}"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([tool("openssl"), *request.split(), *names], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    site = EXAMPLE.read_text()
    changes = {":8081 ": f":{servers[0].port} ", ":8082 ": f":{servers[1].port} ", " 443 ": f" 127.0.0.1:{port} "}
    for old, new in (changes | {"/etc/ssl": str(folder)}).items():
        assert old in site
        site = site.replace(old, new)
    (folder / "site.conf").write_text(site)
    (folder / "main.conf").write_text(("user root; " if os.geteuid() == 0 else "") + MAIN)

    def send(path, body):
        context = ssl.create_default_context(cafile=certificate)
        connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=PATIENCE, context=context)
        headers = {"Host": f"{NAME}:{port}", "Origin": f"https://{NAME}:{port}", "Authorization": "Bearer key"}
        connection.request("POST", path, json.dumps(body), headers)
        return closing(connection)

    with subprocess.Popen([tool("nginx"), "-p", folder, "-c", folder / "main.conf", "-e", "stderr"]) as process:
        try:
            wait_for(lambda: process.poll() is not None or answers(port))
            yield send
        finally:
            process.terminate()


def reply_of(connection):
    response = connection.getresponse()
    assert response.status == 200, response.read()
    return json.load(response)["choices"][0]["message"]["content"]


def test_two_servers_behind_the_example(gunnel, scripted, tmp_path):
    options = ["--api-key", "key", "--allow-host", NAME]
    with (
        Server(gunnel, scripted, *options, key="key") as first,
        Server(gunnel, scripted, *options, key="key") as second,
        nginx(tmp_path, [first, second]) as send,
    ):

        def busy():
            return [server for server in (first, second) if server.metrics()["gunnel_requests_in_flight"]]

        # A stream flows at once, the next request goes to the other server, and a hang-up reaches the first.
        with send("/v1/completions", ENDLESS | {"stream": True}) as streaming:
            assert streaming.getresponse().readline().startswith(b"data: ")
            with send("/v1/completions", ENDLESS):
                wait_for(lambda: len(busy()) == 2)
        wait_for(lambda: not busy())

        # The request of a worker that dies is answered by the other server.
        with send("/v1/completions", ENDLESS):
            (victim,) = wait_for(busy)
            victim.wait_for_metrics(sequences_running=4)
            victim.signal_worker()
            wait_for(lambda: busy() == [second if victim is first else first])

        first.process.send_signal(signal.SIGTERM)
        for _ in range(3):
            with send("/v1/chat/completions", CHAT | {"user": "x" * (2 << 20)}) as connection:  # past nginx's own limit
                assert reply_of(connection) == REPLY
        assert first.process.wait(PATIENCE) == 0

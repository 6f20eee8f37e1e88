"""The server outlives its worker, and ends in good order."""

import json
import os
import shutil
import signal
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from scripted_model import REPLY
from server_rig import CHAT, ENDLESS, PATIENCE, Server, error_of, events_of, is_running, wait_for

STREAM = ENDLESS | {"stream": True}


def flowing(connection):
    """The response, once events are coming."""
    response = connection.getresponse()
    assert (response.status, response.headers["Content-Type"]) == (200, "text/event-stream")
    return response


def test_requests_in_flight_fail_and_the_next_succeeds(gunnel, scripted):
    with Server(gunnel, scripted) as server:
        with closing(server.send("/v1/completions", STREAM)) as streaming:
            stream = flowing(streaming)
            with closing(server.send("/v1/completions", ENDLESS)) as waiting:
                server.wait_for_metrics(sequences_running=4, sequences_waiting=28)
                server.signal_worker()
                assert server.chat() == REPLY
                failed = waiting.getresponse()
                assert (failed.status, error_of(failed.read())["code"]) == (503, "engine_restarted")
            *chunks, last = events_of(stream.read())
        assert chunks
        assert error_of(last)["type"] == "server_error"

        # A request that the worker never saw is not its victim.
        server.signal_worker(signal.SIGSTOP)
        with closing(server.send("/v1/chat/completions", CHAT)) as unseen:
            server.wait_for_metrics(requests_in_flight=1)
            server.signal_worker()
            assert unseen.getresponse().status == 200
        assert server.metrics()["gunnel_worker_restarts_total"] == 2
        assert "signal 9" in server.log

        worker = server.signal_worker(signal.SIGSTOP)
        server.process.kill()
        server.process.wait()
        wait_for(lambda: not is_running(worker))


def test_a_new_worker_starts_after_the_program_was_replaced(gunnel, scripted, tmp_path):
    program = Path(shutil.copy(gunnel.path, tmp_path))
    with Server(SimpleNamespace(path=program), scripted) as server:
        program.unlink()
        program.write_text("another version")
        server.signal_worker()
        assert server.chat() == REPLY


def test_a_worker_that_hangs_is_replaced(gunnel, scripted):
    with Server(gunnel, scripted, "--stall-timeout", 2) as server:
        # Compiling on a busy machine may itself stall for that long, and fills the driver's cache as it goes.
        wait_for(lambda: server.call("/v1/completions", STREAM | {"max_tokens": 2, "stream": False}).status == 200)
        with closing(server.send("/v1/completions", STREAM)) as connection:
            stream = flowing(connection)
            hung = server.signal_worker(signal.SIGSTOP)
            assert "no sign of life" in error_of(events_of(stream.read())[-1])["message"]
        assert server.json("/v1/completions", {"prompt": "0", "max_tokens": 2, "temperature": 0})
        assert not is_running(hung)


def test_restarts_that_keep_failing(gunnel, scripted_copy):
    weights, away = scripted_copy / "model.safetensors", scripted_copy / "away"
    with Server(gunnel, scripted_copy, "--api-key", "k", key="k") as server:
        weights.rename(away)
        server.signal_worker()
        assert server.refusal(503, "/v1/chat/completions", CHAT)["code"] == "engine_unavailable"
        assert "safetensors" in server.json("/health", status=503)["cause"]
        assert server.json("/health", status=503, headers={"Authorization": None}) == {"status": "failing"}
        away.rename(weights)
        wait_for(lambda: server.call("/health").status == 200)
        assert server.chat() == REPLY


@pytest.mark.parametrize(("arguments", "named"), [(["--device", "no such card"], "no such card"), ([], "safetensors")])
def test_a_first_start_that_fails(gunnel, scripted_copy, arguments, named):
    if not arguments:
        os.truncate(scripted_copy / "model.safetensors", 5000)
    assert named in gunnel.error("serve", scripted_copy, "--port", 0, *arguments)


def test_sigterm_drains(gunnel, scripted):
    with Server(gunnel, scripted) as server:
        worker = server.signal_worker(signal.SIGSTOP)  # so that the request is surely open when the signal comes
        with closing(server.send("/v1/chat/completions", CHAT)) as connection:
            server.wait_for_metrics(requests_in_flight=1)
            os.killpg(server.process.pid, signal.SIGTERM)  # both processes, as a service manager does
            wait_for(lambda: json.loads(server.call("/health").body) == {"status": "draining"})
            assert server.refusal(503, "/v1/chat/completions", CHAT)["code"] == "shutting_down"
            server.signal_worker(signal.SIGCONT)
            assert json.load(connection.getresponse())["choices"][0]["message"]["content"] == REPLY
        assert server.process.wait(PATIENCE) == 0
        assert not is_running(worker)


def processor_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_an_idle_server_sleeps_and_a_drain_has_an_end(gunnel, scripted):
    with Server(gunnel, scripted, "--drain-timeout", 0) as server:
        assert server.chat() == REPLY
        server.wait_until_idle()
        processes = [server.process.pid, *server.workers()]
        before = sum(map(processor_seconds, processes))
        time.sleep(1)
        assert sum(map(processor_seconds, processes)) - before < 0.05
        with closing(server.send("/v1/completions", STREAM)) as connection:
            stream = flowing(connection)
            server.process.send_signal(signal.SIGINT)
            assert error_of(events_of(stream.read())[-1])["code"] == "shutting_down"
        assert server.process.wait(PATIENCE) == 0

"""Several models at one address."""

import io
import json
import os
import shutil
import signal
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import ollama
import pytest
from mock_hub import REPO
from scripted_model import REPLY, write_scripted_model
from server_rig import CHAT, ENDLESS, Server, error_of, events_of, is_running, state_mean_pooling, wait_for
from test_hub import contents, hub  # noqa: F401

PATH = "/v1/chat/completions"
OTHER_REPLY = "Bye."
ONE_AT_A_TIME = ("--limit", "memory=12MiB")


@pytest.fixture(scope="module")
def shelf(tmp_path_factory, scripted):
    """Two chat models, one for embeddings, and what is no model."""
    folder = tmp_path_factory.mktemp("shelf")
    shutil.copytree(scripted, folder / "hi")
    (folder / "maker/bye").mkdir(parents=True)
    write_scripted_model(folder / "maker/bye", [f"\n{OTHER_REPLY}<|end|>", "01234567890"])
    state_mean_pooling(shutil.copytree(scripted, folder / "vectors"))
    shutil.copytree(scripted, folder / ".hidden")
    for name in ("broken.gguf", "mmproj-f16.gguf", "notes.txt"):
        (folder / name).write_text("text")
    return folder


@pytest.fixture(scope="module")
def server(gunnel, shelf):
    with Server(gunnel, shelf) as running:
        assert running.workers() == []
        yield running


def test_a_folder_is_listed_before_anything_loads(server):
    assert "leaving out broken: " in server.log
    assert "  hi, with a context of 16384 tokens" in server.log
    with server.client() as client:
        models = {model.id: model.meta for model in client.models.list()}
        assert client.models.retrieve("bye").id == "bye"
    assert list(models) == ["hi", "bye", "vectors"]
    assert [(meta["n_ctx"], meta["embeddings"]) for meta in models.values()] == [(16384, False)] * 2 + [(8192, True)]
    assert server.json("/health") == {"status": "ok"}


def test_the_request_chooses_and_an_unknown_name_lists_the_known(server, shelf):
    assert [server.chat(model=name) for name in ("hi", "bye", "HI:latest")] == [REPLY, OTHER_REPLY, REPLY]
    assert server.json("/v1/embeddings", {"model": "vectors", "input": "text"})["model"] == "vectors"
    assert server.loaded() == {"hi", "bye", "vectors"}
    for name in ("gpt-5", ".hidden", str(shelf / "hi"), "hf:acme/tiny"):
        refusal = server.refusal(404, PATH, CHAT | {"model": name})
        assert (refusal["code"], refusal["message"].endswith(" hi, bye, vectors")) == ("model_not_found", True)
    assert "hi, bye, vectors" in server.refusal(400, PATH, CHAT)["message"]
    assert server.json("/v1/embeddings", {"input": "text"})["model"] == "vectors"  # the only one that could be meant
    assert server.refusal(404, "/v1/embeddings", {"input": "text", "model": 5})
    form = '--b\r\nContent-Disposition: form-data; name="model"\r\n\r\n{}\r\n--b--\r\n'
    for name, status in (("whisper-1", 404), ("hi", 400)):
        assert server.refusal(status, "/v1/audio/transcriptions", form.format(name).encode())
    assert server.json(PATH, b"\xef\xbb\xbf" + json.dumps(CHAT | {"model": "bye"}).encode())["model"] == "bye"


def test_ollamas_client_lists_shows_and_sees_what_runs(server):
    client = ollama.Client(server.url)
    tags = client.list().models
    assert [tag.model for tag in tags] == ["hi", "bye", "vectors"]
    assert len({tag.digest for tag in tags}) == len(tags)
    assert (tags[0].details.family, tags[0].details.quantization_level) == ("llama", "F32")
    assert 1_000_000 < tags[0].size < 1_200_000
    shown = client.show("hi:latest")
    assert (shown.capabilities, shown.modelinfo["llama.context_length"]) == (["completion", "tools"], 16384)
    assert "embedding" in client.show("vectors").capabilities
    with pytest.raises(ollama.ResponseError, match="hi, bye, vectors") as refusal:
        client.show("absent")
    assert refusal.value.status_code == 404

    client.generate("bye", keep_alive="1h")  # with no prompt, it only loads
    (running,) = (model for model in client.ps().models if model.model == "bye")
    assert 3400 < (running.expires_at - datetime.now(UTC)).total_seconds() <= 3601
    assert running.size_vram > tags[1].size
    assert "keep_alive" in server.json("/api/generate", {"model": "bye", "keep_alive": "soon"}, status=400)["error"]
    worker = server.worker_of("bye")
    assert client.chat("bye", CHAT["messages"], keep_alive=0).message.content == OTHER_REPLY
    wait_for(lambda: not is_running(worker))
    assert "bye" not in server.loaded()
    loads = server.metrics()["gunnel_model_loads_total"]
    replies = [client.generate("bye", keep_alive=0), *client.chat("bye", keep_alive="0s", stream=True)]
    assert [(reply.model, reply.done_reason) for reply in replies] == [("bye", "unload")] * 2
    assert server.metrics()["gunnel_model_loads_total"] == loads
    assert client.generate("bye", "Hello", keep_alive=0).response == OTHER_REPLY
    wait_for(lambda: "bye" not in server.loaded())


def test_one_models_crash_leaves_the_others_alone(server):
    server.chat(model="hi")
    survivor = server.signal_worker(signal.SIGSTOP, "hi")  # so that its request is surely open meanwhile
    with closing(server.send(PATH, CHAT | {"model": "hi"})) as waiting:
        with closing(server.send("/v1/completions", ENDLESS | {"model": "bye", "stream": True})) as streaming:
            stream = streaming.getresponse()
            server.signal_worker(model="bye")
            assert error_of(events_of(stream.read())[-1])["code"] == "engine_restarted"
        assert server.json("/health") == {"status": "ok"}
        os.kill(survivor, signal.SIGCONT)
        assert waiting.getresponse().status == 200
    assert (server.chat(model="bye"), server.worker_of("hi")) == (OTHER_REPLY, survivor)


def test_a_model_that_cannot_start_fails_alone_and_is_tried_again(server, shelf):
    server.json("/api/generate", {"model": "bye", "keep_alive": 0})
    wait_for(lambda: "bye" not in server.loaded())
    weights = shelf / "maker/bye/model.safetensors"
    away = weights.rename(shelf / "away")
    assert server.refusal(503, PATH, CHAT | {"model": "bye"})["code"] == "engine_unavailable"
    assert server.chat(model="hi") == REPLY
    away.rename(weights)
    wait_for(lambda: server.call(PATH, CHAT | {"model": "bye"}).status == 200)


def test_a_busy_model_finishes_its_requests_and_then_makes_room(gunnel, shelf):
    models = [shelf / "hi", shelf / "maker/bye"]
    with Server(gunnel, models, *ONE_AT_A_TIME) as server, ThreadPoolExecutor(2) as pool:
        with closing(server.send("/v1/completions", ENDLESS | {"model": "hi", "stream": True})) as streaming:
            streaming.getresponse()
            other = pool.submit(server.chat, model="bye")
            server.wait_for_metrics(requests_in_flight=2)
            server.json("/v1/models")  # time for its body to arrive
            later = pool.submit(server.chat, model="hi")
            server.wait_for_metrics(requests_in_flight=3)
            assert (server.loaded(), len(server.workers())) == ({"hi"}, 1)
        assert (other.result(), later.result()) == (OTHER_REPLY, REPLY)
        # The later request did not pass the one that waited, or "hi" would not have loaded twice.
        assert server.metrics()["gunnel_model_loads_total"] == 3
        assert server.metrics()["gunnel_worker_restarts_total"] == 0


def test_with_no_argument_it_serves_what_is_downloaded(gunnel, hub, scripted):  # noqa: F811
    assert "no model is downloaded" in gunnel.error("serve", status=2)
    hub.publish(contents(scripted))
    gunnel("pull", f"hf:{REPO}")
    hub.requests.clear()
    with Server(gunnel, [], "--keep-alive", "100ms", "--limit", "memory=4MiB") as server:
        (model,) = server.json("/v1/models")["data"]
        assert (model["id"], 256 < model["meta"]["n_ctx"] < 16384) == (REPO, True)
        assert f"ready, with a context of {model['meta']['n_ctx']} tokens" in server.log
        wait_for(lambda: not server.workers())
        assert server.json("/health") == {"status": "ok"}
        assert server.chat(model="hf:acme/another") == REPLY
    assert hub.requests == []


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        (["--alias", "a"], 2, "--alias is for one model"),
        (["--keep-alive", "soon"], 2, "1h30m"),
        (["--device", "no such card"], 1, "no such card"),
        (["--limit", "memory=1MiB"], 1, "hi: the model's weights need 1.1 MiB"),
        (["broken.gguf"], 1, "broken: "),
    ],
)
def test_a_start_that_fails(gunnel, shelf, arguments, status, named):
    assert named in gunnel.error("serve", "hi", "vectors", "--port", 0, *arguments, status=status, cwd=shelf)


@pytest.mark.slow
@pytest.mark.usefixtures("optimized")
def test_real_models_for_chat_embeddings_speech_and_reranking(gunnel):
    models = ["hf:HuggingFaceTB/SmolLM2-135M-Instruct", "hf:sentence-transformers/all-MiniLM-L6-v2"]
    models += ["hf:openai/whisper-tiny", "hf:cross-encoder/ms-marco-MiniLM-L6-v2"]
    texts = ["Paris is the capital of France.", "Cats sleep a lot.", "Which city is France's capital?"]
    with Server(gunnel, models) as server, server.client() as client:
        *documents, question = (
            item.embedding for item in client.embeddings.create(model="all-MiniLM-L6-v2", input=texts).data
        )
        scores = [sum(a * b for a, b in zip(document, question, strict=True)) for document in documents]
        assert scores[0] > scores[1] + 0.5
        messages = [{"role": "user", "content": texts[2]}]
        assert "Paris" in server.chat(model="SmolLM2-135M-Instruct", messages=messages, max_tokens=10)
        recording = io.BytesIO()
        with wave.open(recording, "wb") as silence:
            silence.setparams((1, 2, 16000, 0, "NONE", ""))
            silence.writeframes(bytes(16000))
        heard = client.audio.transcriptions.create(
            model="whisper-1", file=("a.wav", recording.getvalue()), response_format="verbose_json"
        )
        assert (heard.duration, len(server.loaded())) == (0.5, 3)
        ranked = server.json("/v1/rerank", {"query": texts[2], "documents": [texts[1], texts[0]]})
        assert [result["index"] for result in ranked["results"]] == [1, 0]

"""Clients share a server without holding each other up, or learning of each other."""

import json
import os
import re
import select
import threading
from contextlib import ExitStack, closing

import pytest
from scripted_model import ESCAPES, TEMPLATE
from server_rig import ENDLESS, Server, wait_for

CHAT_PATH = "/v1/chat/completions"
SPIN = "{% if messages[0].content.startswith('spin') %}"
SPIN += "{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}{% endif %}"


def saying(content):
    return {"messages": [{"role": "user", "content": content}], "max_tokens": 1}


@pytest.fixture(scope="module")
def server(gunnel, scripted, tmp_path_factory):
    """Its template comes through a pipe, which can be read only once, and leads to a reply of its own."""
    pipe = tmp_path_factory.mktemp("template") / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=[SPIN + TEMPLATE + "?"], daemon=True).start()
    with Server(
        gunnel, scripted, "--chat-template", pipe, "--parallel", 2, "--pooling", "mean", "--speculate", 4
    ) as running:
        yield running


def test_many_choices_make_room_for_one(server):
    with closing(server.send("/v1/completions", ENDLESS)):
        server.wait_for_metrics(sequences_running=2)
        assert server.chat() == ESCAPES
        server.wait_for_metrics(sequences_running=2, sequences_waiting=14)
    server.wait_until_idle()


def test_a_private_prompt_cannot_be_guessed(server):
    def cached(**options):
        reply = server.json("/v1/completions", {"prompt": "my secret " * 7, "max_tokens": 1, **options})
        return reply["usage"]["prompt_tokens_details"]["cached_tokens"]

    assert [cached(cache_prompt=False), cached(), cached()] == [0, 0, 64]
    for name in "user", "safety_identifier", "cache_salt":
        assert [cached(**{name: value}) for value in ("ann", "bob", "ann")] == [0, 0, 64]


@pytest.mark.parametrize("text", ["word " * 200_000, "w" * 1_000_000], ids=["words", "one word"])
def test_a_huge_text_is_not_read_to_its_end(server, text):
    requests = {CHAT_PATH: saying(text), "/v1/completions": {"prompt": [text, text]}, "/v1/embeddings": {"input": text}}
    for path, body in requests.items():
        refusal = server.refusal(400, path, body)
        assert refusal["code"] == "context_length_exceeded"
        assert 8192 < int(re.search(r"at least (\d+) tokens", refusal["message"])[1]) < 58_192


def test_large_requests_leave_threads_free_and_end_with_their_clients(server):
    large = json.dumps(saying("spin" + "." * 70_000)).encode()
    with ExitStack() as connections:
        sockets = [connections.enter_context(closing(server.send(CHAT_PATH, large))).sock for _ in range(120)]
        server.wait_for_metrics(requests_in_flight=120)
        assert server.json("/tokenize", {"content": "the"})["tokens"]
        assert not select.select(sockets, [], [], 0)[0]
    # It is the largest, so it would wait for minutes behind them.
    assert len(server.json("/tokenize", {"content": "." * 80_000})["tokens"]) == 80_000


def test_token_ids_are_not_taken_for_a_text(server):
    """LangChain's OpenAIEmbeddings sends the first form, with ids of OpenAI's vocabulary."""
    for ids in [[13347]], [7, 8], ["a", [7]]:
        refusal = server.refusal(400, "/v1/embeddings", {"input": ids, "encoding_format": "base64"})
        assert "check_embedding_ctx_length=False" in refusal["message"]


def test_an_empty_template_is_refused_at_the_start(gunnel, scripted):
    assert "is empty" in gunnel.error("serve", scripted, "--port", 0, "--chat-template", "-", stdin="\n")


def test_a_new_worker_has_the_template(server):
    server.signal_worker()
    server.wait_for_metrics(worker_restarts_total=1)
    assert server.chat() == ESCAPES


@pytest.mark.parametrize("pattern", [None, "^[0-9]{24}x[0-9]{15}$"], ids=["free", "under a schema"])
def test_a_reply_that_repeats_its_prompt_is_drafted(server, pattern):
    request = {"prompt": "01234567890", "temperature": 0, "max_tokens": 42}
    expected = ("1234567890" * 5)[:42]
    if pattern:
        expected = f'"{expected[:24]}x{expected[:15]}"'
        schema = {"name": "digits", "schema": {"type": "string", "pattern": pattern}}
        request |= {"response_format": {"type": "json_schema", "json_schema": schema}}
        request |= {
            "logit_bias": dict.fromkeys(server.json("/tokenize", {"content": '1x"'})["tokens"], 1)
        }  # breaks the ties
    server.wait_until_idle()
    before = server.metrics()["gunnel_accepted_draft_tokens_total"]
    assert server.json("/v1/completions", request)["choices"][0]["text"] == expected
    wait_for(lambda: server.metrics()["gunnel_accepted_draft_tokens_total"] > before + 10)

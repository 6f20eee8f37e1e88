"""Speech through the server, with OpenAI's client, and through the Python package."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from python_rig import output_of, start_python
from server_rig import CHAT, Server
from speech_rig import write_scripted
from whisper_models import babble, write_wav

WINDOW = "A <b> --> B\n\n&."
TEXT = f"{WINDOW} {WINDOW}"


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return write_scripted(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return write_wav(tmp_path_factory.mktemp("sound") / "a.wav", babble(3.5))


@pytest.fixture(scope="module")
def server(gunnel, whisper):
    with Server(gunnel, whisper) as running:
        yield running


def test_openais_client_gets_each_format(server, sound):
    audio = server.client().audio
    asked = {"model": "whisper-1", "file": sound}
    plain = audio.transcriptions.create(**asked, temperature=0, language="fr", chunking_strategy="auto")
    assert (plain.text, plain.usage.seconds) == (TEXT, 4)
    verbose = audio.transcriptions.create(**asked, response_format="verbose_json", timestamp_granularities=["segment"])
    assert (verbose.text, verbose.language, verbose.duration) == (TEXT, "german", 3.5)
    assert [(segment.start, segment.end) for segment in verbose.segments] == [
        (0.1, 0.9),
        (1, 1.9),
        (2.1, 2.9),
        (3, 3.5),
    ]
    translated = audio.translations.with_raw_response.create(**asked, response_format="verbose_json")
    assert json.loads(translated.text)["task"] == "translate"
    for name, kind, start in [("text", "plain", TEXT), ("srt", "plain", "1\n00:00:00,100"), ("vtt", "vtt", "WEBVTT")]:
        reply = audio.transcriptions.with_raw_response.create(**asked, response_format=name)
        assert reply.headers["Content-Type"] == f"text/{kind}; charset=utf-8"
        assert reply.parse().startswith(start)
    *deltas, done = audio.transcriptions.create(**asked, stream=True)
    assert ("".join(event.delta for event in deltas), done.type, done.text) == (TEXT, "transcript.text.done", TEXT)


def test_recordings_take_turns_and_one_that_is_dropped_harms_none(server, sound, tmp_path):
    create = server.client().audio.transcriptions.create
    long = write_wav(tmp_path / "long.wav", babble(400))
    with create(model="whisper-1", file=long, stream=True) as stream, ThreadPoolExecutor() as pool:
        next(stream)
        assert [reply.text for reply in pool.map(lambda _: create(model="whisper-1", file=sound), range(3))] == [
            TEXT
        ] * 3
        assert server.metrics()["gunnel_requests_in_flight"] >= 1
    assert create(model="whisper-1", file=sound).text == TEXT
    server.wait_until_idle()


def test_bad_requests_get_400_and_the_cause(server, sound):
    content = sound.read_bytes()
    floats = content[:20] + b"\3\0" + content[22:32] + b"\4\0\x20\0" + content[36:44] + b"\xff" * (len(content) - 44)
    for change, param, cause in [
        ({"file": content[:5000]}, "file", "cut short"),
        ({"file": floats}, "file", "a sample of"),
        ({"file": b"\x1a\x45\xdf\xa3" + bytes(50)}, "file", "ffmpeg -i"),
        ({"timestamp_granularities": ["segment", "word"]}, "timestamp_granularities", "not for words"),
        ({"response_format": "diarized_json"}, "response_format", "verbose_json"),
        ({"temperature": 2}, "temperature", "temperature"),
        ({"language": "elvish"}, None, "no language"),
    ]:
        with pytest.raises(openai.BadRequestError, match=cause) as refusal:
            server.client().audio.transcriptions.create(**{"model": "whisper-1", "file": sound} | change)
        assert refusal.value.param == param
    assert "-F file=@" in server.refusal(400, "/v1/audio/transcriptions", {"file": "a.wav"})["message"]
    assert "/v1/audio/transcriptions" in server.refusal(400, "/v1/chat/completions", CHAT)["message"]


PROGRAM = """
import asyncio, json, pathlib, sys, gunnel
sound = pathlib.Path(sys.argv[2])
with gunnel.load(sys.argv[1]) as engine, sound.open("rb") as opened:
    create = engine.audio.transcriptions.create
    texts = [create(file=file).text for file in (sound, str(sound), opened, ("a.wav", sound.read_bytes(), "audio/wav"))]
    texts.append("".join(event.delta for event in create(file=sound, stream=True)))
    create(file=sound.read_bytes(), stream=True)
    verbose = asyncio.run(engine.aio.audio.translations.create(file=sound, response_format="verbose_json"))
    codes = []
    for call in (lambda: create(file=b"RIFF"), lambda: create(file=3), lambda: create(file=sound, language="elvish")):
        try:
            call()
        except gunnel.GunnelError as error:
            codes.append(error.code)
    subtitles = create(file=sound, response_format="vtt")
    print(json.dumps([texts, subtitles[:6], verbose.task, verbose.segments[3].end, codes]))
"""


def test_python_has_the_same_calls(whisper, sound):
    results = json.loads(output_of(start_python(PROGRAM, whisper, sound)))
    assert results == [[TEXT] * 5, "WEBVTT", "translate", 3.5, ["unsupported", "argument", "argument"]]

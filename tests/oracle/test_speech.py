"""`gunnel transcribe`, against transformers and on a model that follows a script."""

import json
import resource
import shutil
import subprocess
import time
import wave
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from programs import private_bytes
from speech_rig import IDS, SMALL, Reference, assert_same_segments, write_scripted, write_seeded
from whisper_models import RATE, babble, write_wav

LOGPROB_TOLERANCE = 5e-3
SRT = """1
00:00:00,100 --> 00:00:00,900
A <b> ->

2
00:00:01,000 --> 00:00:01,900
B  &.

3
00:00:02,100 --> 00:00:02,900
A <b> ->

4
00:00:03,000 --> 00:00:03,500
B  &.

"""


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    folder = write_seeded(tmp_path_factory.mktemp("seeded"))
    return folder, Reference(folder)


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return write_scripted(tmp_path_factory.mktemp("whisper"))


@pytest.fixture
def two_windows(tmp_path):
    return write_wav(tmp_path / "sound.wav", babble(3.5))


@pytest.mark.parametrize("limit", [(), ("--limit", "kernels=gpu")], ids=["cpu", "gpu"])
def test_a_long_recording_gives_the_segments_of_transformers(gunnel, seeded, tmp_path, limit):
    folder, reference = seeded
    samples = babble(9.3)
    printed = gunnel("transcribe", folder, write_wav(tmp_path / "a.wav", samples), "--format", "json", *limit).stdout
    assert_same_segments(printed, reference.segments(samples), LOGPROB_TOLERANCE)
    transcript = json.loads(printed)
    assert any(segment["seek"] % 200 for segment in transcript["segments"]), "no window began at a timestamp"
    detected = int(reference.model.detect_language(reference.features(samples), num_segment_frames=200))
    assert transcript["language"] == ["english", "german", "french"][detected - IDS["<|en|>"]]
    assert transcript["duration"] == 9.3


def test_a_prompt_a_language_and_translation_are_those_of_transformers(gunnel, seeded, tmp_path):
    import torch

    folder, reference = seeded
    samples = babble(4.1, seed=2)
    options = ["--format", "json", "--language", "French", "--translate", "--prompt", " Hi. "]
    printed = gunnel("transcribe", folder, write_wav(tmp_path / "a.wav", samples), *options).stdout
    prompt = torch.tensor([IDS["<|startofprev|>"], *b" Hi."])
    expected = reference.segments(samples, language="fr", task="translate", prompt_ids=prompt)
    assert_same_segments(printed, expected, LOGPROB_TOLERANCE)
    assert (json.loads(printed)["task"], json.loads(printed)["language"]) == ("translate", "french")


def test_the_text_of_a_short_recording_is_that_of_transformers(gunnel, seeded, tmp_path):
    folder, reference = seeded
    samples = babble(1.3, seed=3)
    tokens = reference.model.generate(reference.features(samples), force_unique_generate_call=True)[0].tolist()
    expected = "".join(chr(token) if token < 256 else f" w{token}" for token in tokens if token < SMALL.words)
    printed = gunnel("transcribe", folder, write_wav(tmp_path / "a.wav", samples)).stdout
    assert len(expected) > 8
    assert printed.split() == expected.split()


def test_subtitles_keep_words_as_words(gunnel, whisper, two_windows):
    assert gunnel("transcribe", whisper, "-", "--format", "SRT", stdin=two_windows.read_bytes()).stdout == SRT
    piped = gunnel("transcribe", whisper, "/dev/stdin", "--format", "vtt", stdin=two_windows.read_bytes()).stdout
    assert piped.startswith("WEBVTT\n\n00:00:00.100 --> 00:00:00.900\nA &lt;b&gt; --&gt;\n\n00:00:01.000 --> ")
    assert (piped.count("WEBVTT"), piped.count("\nB  &amp;.\n\n")) == (1, 2)


def test_silence_and_steady_noise_give_no_words(gunnel, whisper, tmp_path):
    random, t = np.random.default_rng(0), np.arange(6 * RATE) / RATE
    quiet = [0 * t, random.normal(0, 0.4, len(t)), random.normal(0, 900, len(t)), 3000 * np.sin(314 * t)]
    recording = write_wav(tmp_path / "a.wav", np.concatenate([*quiet, babble(2)]).round().astype(np.int16))
    transcript = json.loads(gunnel("transcribe", whisper, recording, "--format", "json").stdout)
    assert [segment["start"] for segment in transcript["segments"]] == [24.1, 25]


def test_a_loop_is_broken_by_chance(gunnel, tmp_path, two_windows):
    looping = write_scripted(tmp_path / "model", [SMALL.timestamp(0), *b" la" * 20])
    transcript = json.loads(gunnel("transcribe", looping, two_windows, "--format", "json").stdout)
    assert {segment["temperature"] for segment in transcript["segments"]} == {1}


def test_an_english_model_has_no_languages(gunnel, tmp_path, two_windows):
    english = write_scripted(tmp_path / "model", multilingual=False)
    assert gunnel("transcribe", english, two_windows, "--format", "srt", "-l", "en-GB").stdout == SRT
    assert "knows only English" in gunnel.error("transcribe", english, two_windows, "--translate")


def test_wrong_use_names_the_remedy(gunnel, whisper, scripted, two_windows, tmp_path):
    (video := tmp_path / "a.wav.m4a").write_bytes(b"\0\0\0\x20ftypM4A " + bytes(100))
    assert "M4A, and not WAV, FLAC, MP3 or Ogg; convert it with: ffmpeg -i" in gunnel.error(
        "transcribe", whisper, video
    )
    assert "no recording" in gunnel.error("transcribe", whisper, tmp_path / "absent.wav")
    assert "use Whisper" in gunnel.error("transcribe", scripted, two_windows)
    assert "(gunnel transcribe)" in gunnel.error("run", whisper, "Hello")
    assert "does not know polish" in gunnel.error("transcribe", whisper, two_windows, "-l", "pl")
    assert "--language" in gunnel.error("transcribe", whisper, two_windows, "-l", "klingon", status=2)
    assert "--format" in gunnel.error("transcribe", whisper, two_windows, "--format", "doc", status=2)
    assert "one FILE" in gunnel.error("transcribe", whisper, two_windows, two_windows, status=2)
    facts = json.loads(gunnel("info", whisper, "--json").stdout)
    assert (facts["runs"], facts["use"]) == (True, "speech")


def test_a_damaged_recording_is_refused_under_a_memory_cap(gunnel, whisper, two_windows):
    two_windows.write_bytes(two_windows.read_bytes()[:40] + (1 << 30).to_bytes(4, "little") + bytes(1000))
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (100 << 20, 100 << 20))
    assert "cut short" in gunnel.error("transcribe", whisper, two_windows, preexec_fn=cap)


@pytest.mark.slow
def test_hours_of_sound_take_no_more_memory_than_minutes(gunnel, tmp_path):
    model = write_scripted(tmp_path / "model", shape=replace(SMALL, seconds=30, mel_bins=80))

    def peak_and_start(minutes):
        with wave.open(str(tmp_path / "a.wav"), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            for _ in range(minutes - 1):
                file.writeframes(bytes(2 * 60 * RATE))
            file.writeframes(babble(5).tobytes())
        command = [gunnel.path, "transcribe", model, tmp_path / "a.wav", "--format", "srt"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            peak = 0
            while process.poll() is None:
                peak = max(peak, private_bytes(process.pid))
                time.sleep(0.01)
            return peak, process.stdout.read().split()[1]

    peak_and_start(1)  # compiles the shaders
    (short, _), (long, start) = peak_and_start(10), peak_and_start(181)
    assert start == b"03:00:00,100"
    assert long < short + (8 << 20)


STORY = """
The old harbour town woke slowly on the morning of the race. Fishermen carried their nets down to the water, and the
baker opened his doors before the sun was up. By eight o'clock the streets were full of people. Children ran along the
wall to get a better view of the boats. There were twelve boats in all, and each had a crew of four. The oldest of
them had been built more than a hundred years ago. Nobody expected it to win, but everybody hoped that it would. The
wind came from the west, light at first, and then stronger as the day went on. When the gun was fired, the boats moved
out together toward the lighthouse. For the first hour there was little to choose between them. Then the sky turned
dark, and it began to rain. Two of the boats turned back, and a third lost its sail near the rocks. The people on the
shore could see nothing at all. They waited under the trees, and talked about other races and other storms. Some went
home for dinner, and came back with coats and hot tea. Late in the afternoon the clouds lifted. A single red sail
appeared on the horizon, far ahead of the others. It was the old boat, and it was moving faster than anyone had ever
seen it go. The church bells began to ring. When the crew came ashore, they were too tired to speak. The captain said
later that he had simply followed the birds. That evening there was music in the square, and the tables were covered
with bread, fish and wine. The mayor gave a long speech, which nobody remembers. The children were allowed to stay up
until midnight. In the morning the town was quiet again. The boats lay on the sand, and the fishermen went back to
their work. But the story is still told every summer, and every summer the storm becomes a little worse. If you visit
the town, you can see the red sail in the museum next to the school. It is much smaller than you would think.
"""


@pytest.fixture(scope="module")
def tiny_folder():
    from huggingface_hub import snapshot_download

    return snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "model.safetensors"])


@pytest.fixture(scope="module")
def tiny(tiny_folder):
    return tiny_folder, Reference(tiny_folder)


def speak(words, voice, path):
    """Writes a file at espeak's own rate, and returns the samples at Whisper's."""
    from scipy.signal import resample_poly

    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed")
    subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", path, " ".join(words.split())], check=True)
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        return resample_poly(samples * 0.8, RATE, file.getframerate()).round().astype(np.int16)


@pytest.mark.slow
@pytest.mark.usefixtures("optimized")
@pytest.mark.parametrize(
    ("words", "voice", "task", "heard"),
    [
        ("The quick brown fox jumps over the dog.", "en-us", "transcribe", "brown fox jumps"),
        ("Guten Morgen. Das Wetter ist heute sehr schön.", "de", "translate", " the "),
    ],
    ids=["english", "german"],
)
def test_whisper_tiny_hears_a_clip_as_transformers_does(gunnel, tiny, tmp_path, words, voice, task, heard):
    from transformers import AutoTokenizer

    folder, reference = tiny
    samples = speak(words, voice, tmp_path / "spoken.wav")
    tokens = reference.model.generate(reference.features(samples), task=task)[0]
    options = ["--translate"] * (task == "translate")
    printed = gunnel("transcribe", folder, write_wav(tmp_path / "a.wav", samples), *options).stdout
    assert printed.strip() == AutoTokenizer.from_pretrained(folder).decode(tokens, skip_special_tokens=True).strip()
    assert heard in printed


@pytest.mark.slow
@pytest.mark.usefixtures("optimized")
def test_whisper_tiny_hears_two_minutes_as_transformers_does(gunnel, tiny, tmp_path):
    folder, reference = tiny
    samples = speak(STORY, "en-us", tmp_path / "spoken.wav")
    assert len(samples) > 120 * RATE
    printed = gunnel("transcribe", folder, write_wav(tmp_path / "a.wav", samples), "--format", "json").stdout
    assert_same_segments(printed, reference.segments(samples), LOGPROB_TOLERANCE)
    assert "woke slowly" in printed


@pytest.mark.slow
@pytest.mark.usefixtures("optimized")
def test_whisper_tiny_makes_up_no_words_for_knocks(gunnel, tiny_folder, tmp_path):
    noise, t = np.random.default_rng(0).normal(0, 1, 10 * RATE), np.arange(10 * RATE) / RATE
    knocks = noise * 5000 * np.exp(-(t % 3) * 30) + noise[::-1] * 10
    assert gunnel("transcribe", tiny_folder, write_wav(tmp_path / "a.wav", knocks.astype(np.int16))).stdout == ""

"""Picture encoders, and their rows in a prompt, against transformers and llama.cpp."""

import json
import subprocess
from functools import cache

import numpy as np
import pytest
from conftest import PROGRAM
from measures import worst_error
from scripted_model import VOCABULARY
from seeing_models import FAMILIES, PLACEHOLDER, Seeing
from test_tiny_models import FLOAT_TOLERANCE

REPLY = 3
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return cache(lambda name: Seeing(name, tmp_path_factory.mktemp("seeing")))


def noise(width, height, seed=0):
    return np.random.default_rng([seed, width, height]).integers(0, 256, (height, width, 3), np.uint8)


def text(count, seed=0):
    return np.random.default_rng([seed, count]).integers(PLACEHOLDER + 1, VOCABULARY, count).tolist()


def lay_out(parts, rows_of, placeholder=PLACEHOLDER):
    """A prompt's tokens, and its views by their first positions. Each part is tokens or pixels."""
    tokens, views = [], {}
    for part in parts:
        if isinstance(part, np.ndarray):
            views[len(tokens)] = part
        tokens += [placeholder] * rows_of(part) if isinstance(part, np.ndarray) else part
    return tokens, views


def run_filter(rounds, folder, reply=REPLY, **settings):
    """The logits of each prompt's greedy reply. A prompt is as lay_out gives it."""

    def describe(first, pixels):
        path = folder / f"{hash(pixels.tobytes())}.rgb"
        pixels.tofile(path)
        return {"first": first, "width": pixels.shape[1], "height": pixels.shape[0], "path": path}

    jobs = [[{"tokens": ids, "views": [describe(*v) for v in views.items()]} for ids, views in each] for each in rounds]
    job = json.dumps({"reply": reply, "rounds": jobs, **settings}, default=str)
    result = subprocess.run(
        [PROGRAM.parent / "tests/picture_filter"], input=job.encode(), capture_output=True, check=False
    )
    assert result.returncode == 0, result.stderr.decode()
    return np.frombuffer(result.stdout, np.float32).reshape(sum(map(len, rounds)), reply, -1)


def files_of(made, source):
    return {"model": made.folder} if source == "folder" else {"model": made.gguf, "mmproj": made.mmproj}


def assert_as_transformers(made, source, rounds, folder, tolerance=FLOAT_TOLERANCE, **settings):
    rounds = [[lay_out(parts, made.rows) for parts in each] for each in rounds]
    replies = run_filter(rounds, folder, **files_of(made, source), **settings)
    for (tokens, views), logits in zip(sum(rounds, []), replies, strict=True):
        # transformers would take a placeholder in the reply for a picture's.
        reply = logits.argmax(-1).tolist()[:-1]
        reply = reply[: [*reply, PLACEHOLDER].index(PLACEHOLDER)]
        expected = made.logits(tokens + reply, list(views.values()))[len(tokens) - 1 :]
        assert worst_error(logits[: len(expected)], expected) < tolerance


def views_of(name):
    return [noise(*size, seed) for seed, size in enumerate(FAMILIES[name].sizes)]


def conversation(name):
    """Views that cross the ends of chunks and pages, go on from the cache, come again, and end the prompt."""
    first, second, third = views_of(name)
    start = [text(27), first, text(9), second, text(2)]
    return [[start], [[*start, text(40), third, text(1), first, text(3)]], [[text(27), first[::-1].copy()]]]


@pytest.mark.parametrize("source", ["folder", "gguf"])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_conversation(tiny, tmp_path, name, source):
    assert_as_transformers(tiny(name), source, conversation(name), tmp_path, batch=32)

"""Picture encoders, and their rows in a prompt, against transformers and llama.cpp."""

import base64
import copy
import io
import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from functools import cache
from itertools import chain, product

import httpx
import numpy as np
import pytest
import torch
from conftest import PROGRAM
from huggingface_hub import snapshot_download
from measures import mean_kl, worst_error
from PIL import Image, ImageDraw
from scripted_model import VOCABULARY
from seeing_models import FAMILIES, PLACEHOLDER, Seeing, save_mmproj
from test_tiny_models import FLOAT_TOLERANCE
from transformers import AutoModelForImageTextToText, AutoProcessor

REPLY = 3
slow = pytest.mark.slow
# The others share most of their code with these, and each takes seconds to compile.
QUICK = ("gemma3", "qwen3vl")
NAMES = [pytest.param(name, marks=() if name in QUICK else slow) for name in FAMILIES]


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
    return np.frombuffer(bytearray(result.stdout), np.float32).reshape(sum(map(len, rounds)), reply, -1)


def files_of(made, source):
    return {"model": made.folder} if source == "folder" else {"model": made.gguf, "mmproj": made.mmproj}


def assert_as_transformers(made, source, rounds, folder, tolerance=FLOAT_TOLERANCE, **settings):
    rounds = [[lay_out(parts, made.rows) for parts in each] for each in rounds]
    replies = run_filter(rounds, folder, **files_of(made, source), **settings)
    for (tokens, views), logits in zip(chain(*rounds), replies, strict=True):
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
@pytest.mark.parametrize("name", NAMES)
def test_a_conversation(tiny, tmp_path, name, source):
    assert_as_transformers(tiny(name), source, conversation(name), tmp_path, batch=32)


@slow
@pytest.mark.parametrize("name", FAMILIES)
def test_pictures_beside_text_in_a_paged_cache(tiny, tmp_path, name):
    first, second, third = views_of(name)
    start = [text(25), first, text(30), second]
    crowd = [[text(5)], [*start, text(3)], [text(1), third, text(70)], [text(90)]]
    rounds = [crowd, [[*start, text(9), third, text(2)], [text(4)]]]
    assert_as_transformers(tiny(name), "gguf", rounds, tmp_path, reply=6, batch=72, parallel=3)


@slow
@pytest.mark.parametrize("limits", ["kernels=gpu", "kernels=gpu,subgroup-matrix=0"])
@pytest.mark.parametrize("name", FAMILIES)
def test_the_kernels_of_gpus(tiny, tmp_path, name, limits):
    assert_as_transformers(tiny(name), "gguf", conversation(name)[1:2], tmp_path, batch=64, limits=limits)


@slow
def test_a_view_in_slices(tiny, tmp_path):
    """Its 1,200 patches are too many for one binding."""
    rounds = [[[text(2), noise(120, 160), text(2)]]]
    limits = "maxStorageBufferBindingSize=200KiB"
    assert_as_transformers(tiny("qwen3vl"), "folder", rounds, tmp_path, context=512, batch=32, limits=limits)


@slow
def test_early_mmproj_files_swap_two_names(tiny, tmp_path):
    made = copy.copy(tiny("smolvlm"))

    def swap(name):
        return name.replace("ffn_up", "ffn_down") if "ffn_up" in name else name.replace("ffn_down", "ffn_up")

    made.mmproj = save_mmproj("smolvlm", made.model, made.processor, tmp_path / "early.gguf", swap)
    assert_as_transformers(made, "gguf", conversation("smolvlm")[:1], tmp_path, batch=32)


@pytest.mark.parametrize("name", NAMES)
def test_an_encoder_with_absurd_sizes_spares_the_text(gunnel, tiny, tmp_path, name):
    folder = shutil.copytree(tiny(name).folder, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    sizes = [key for key, value in config["vision_config"].items() if type(value) is int]
    assert len(sizes) >= 4
    for key, value in product(sizes, (0, 1, 7, 1 << 24)):
        changed = config | {"vision_config": config["vision_config"] | {key: value}}
        (folder / "config.json").write_text(json.dumps(changed))
        gunnel("info", folder)
    changed = config | {"vision_config": config["vision_config"] | {"patch_size": 5, "rms_norm_eps": -1}}
    (folder / "config.json").write_text(json.dumps(changed))
    Image.fromarray(noise(8, 8)).save(tmp_path / "picture.png")
    assert "convert the model again" in gunnel.error("run", folder, "--image", tmp_path / "picture.png", "Hi")


# ---- llama.cpp ----

# What it puts around views. It shows SmolVLM a picture of one tile twice.
MARKERS = {
    "idefics3": (
        "<fake_token_around_image><row_1_col_1>",
        "\n\n<fake_token_around_image><global-img>",
        "<fake_token_around_image>",
    ),
    "gemma3": ("<start_of_image>", "<end_of_image>"),
    "qwen3vl_merger": ("<|vision_start|>", "<|vision_end|>"),
    "gemma4v": ("<|image>", "<image|>"),
}
# Where older versions of it part from transformers, these sizes do not show that: they stretch Qwen's table of
# positions another way, and let the rows of a small Gemma 4 attend both ways.
COMMON_SIZES = {"qwen3vl": (24, 24), "qwen3vlmoe": (24, 24), "qwen35": (24, 24), "gemma4": (12, 12)}


@contextmanager
def llama_server(made, folder):
    """A function that posts to it."""
    socket = folder / "server.sock"
    command = [
        "llama-server",
        "-m",
        made.gguf,
        "--mmproj",
        made.mmproj,
        "--host",
        socket,
        "--device",
        "none",
        "-t",
        "1",
    ]
    options = ["--no-mmproj-offload", "--no-warmup", "--image-min-tokens", "1", "-c", "256", "-np", "1", "-fa", "off"]
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(
            command + options, env=os.environ | {"LLAMA_MEDIA_MARKER": "<@>"}, stdout=log, stderr=log
        ) as server,
        httpx.Client(transport=httpx.HTTPTransport(uds=str(socket)), base_url="http://localhost", timeout=60) as client,
    ):
        try:
            while not (socket.exists() and client.get("/health").is_success):
                assert server.poll() is None, (folder / "server.log").read_text()
                time.sleep(0.05)
            yield lambda path, **body: client.post(path, json=body).raise_for_status().json()
        finally:
            server.terminate()


@pytest.mark.parametrize("name", [name for name in NAMES if FAMILIES[name.values[0]].projector in MARKERS])
def test_llama_cpp_reads_the_twin_alike(tiny, tmp_path, name):
    """So the twins follow llama.cpp's conventions, and not only gunnel's reading of them."""
    made, family, file = tiny(name), FAMILIES[name], io.BytesIO()
    pixels = noise(*COMMON_SIZES.get(name, family.sizes[0]))
    Image.fromarray(pixels).save(file, "png")
    with llama_server(made, tmp_path) as post:
        start, *markers = (post("/tokenize", content=part)["tokens"] for part in ("See ", *MARKERS[family.projector]))
        prompt = {"prompt_string": "See <@>", "multimodal_data": [base64.b64encode(file.getvalue()).decode()]}
        # A reply that is no whole character would fail.
        answer = post("/completion", prompt=prompt, n_predict=1, n_probs=1000, logit_bias=[[start[0], 100]])
    tokens, views = lay_out([start, markers[0], *chain(*((pixels, marker) for marker in markers[1:]))], made.rows)
    assert answer["timings"]["prompt_n"] == len(tokens)
    ranked = answer["completion_probabilities"][0]["top_logprobs"]
    expected = np.array([[entry["logprob"] for entry in sorted(ranked, key=lambda entry: entry["id"])]])
    logits = run_filter([[(tokens, views)]], tmp_path, reply=1, batch=32, **files_of(made, "gguf"))[0]
    assert worst_error(logits - logits.mean(), expected - expected.mean()) < FLOAT_TOLERANCE


# ---- Real weights ----


def drawings():
    shapes, sign, chart = (Image.new("RGB", size, "white") for size in ((400, 300), (512, 200), (300, 420)))
    ImageDraw.Draw(shapes).ellipse((40, 60, 200, 220), "red")
    ImageDraw.Draw(shapes).rectangle((240, 90, 370, 220), "blue")
    ImageDraw.Draw(sign).text((30, 50), "HARBOUR 42", "black", font_size=72)
    for bar, height in enumerate((120, 340, 220)):
        ImageDraw.Draw(chart).rectangle((30 + 90 * bar, 400 - height, 90 + 90 * bar, 400), "green")
    return shapes, sign, chart


@slow
def test_smolvlm(optimized, tmp_path):
    """Each picture is one view, as a software GPU takes a minute for that."""
    folder = snapshot_download("HuggingFaceTB/SmolVLM-256M-Instruct", allow_patterns=["*.json", "model.safetensors"])
    processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32).eval()
    message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Describe this picture."}]}
    prompt = processor.apply_chat_template([message], add_generation_prompt=True)
    rounds, references = [], []
    for picture in drawings():
        inputs = processor(text=prompt, images=[picture], return_tensors="pt")
        options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
        references.append(torch.cat(model.generate(**inputs, max_new_tokens=20, **options).logits).numpy())
        tokens = inputs.input_ids[0].tolist()
        pixels = ((inputs.pixel_values[0, 0] + 1) * 127.5).round().permute(1, 2, 0).byte().contiguous().numpy()
        rounds.append([(tokens, {tokens.index(model.config.image_token_id): pixels})])
    for logits, expected in zip(run_filter(rounds, tmp_path, 20, model=folder, context=256), references, strict=True):
        ours = logits[: len(expected)]
        print(repr(processor.decode(ours.argmax(-1))), "with a mean KL of", mean_kl(ours, expected))
        assert ours.argmax(-1).tolist() == expected.argmax(-1).tolist()
        assert mean_kl(ours, expected) < 1e-3

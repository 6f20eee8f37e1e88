"""The tokens and pixels that a model gets of pictures, against transformers' processors and Pillow."""

import base64
import json
import os
import resource
import shutil
import subprocess
from copy import deepcopy
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import PROGRAM
from picture_files import kinds, noise, part, png, saved, shown
from scripted_model import write_scripted_model

# As the families' own do, it looks at the parts, and wants the roles in turn.
TEMPLATE = (
    "{% for m in messages %}{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}{{ raise_exception('turns') }}"
    "{% endif %}<|turn|>{{ m.role }}{% if m.content is string %}: {{ m.content }}{% else %}"
    "{{ ':' if m.content[0].type == 'image' else ': ' }}{% for p in m.content %}"
    "{{ 'PICTURE' if p.type == 'image' else p.text | trim }}{% endfor %}{% endif %}<|end|>{% endfor %}<|turn|>"
)
TILES = [f"<row_{row}_col_{column}>" for row in (1, 2, 3) for column in (1, 2, 3)]


@dataclass
class Family:
    shape: tuple  # its number, the patch, the merge and the side
    placeholder: str
    row: str
    markers: list
    processor: str
    settings: dict


FAMILIES = {
    "smolvlm": Family(
        (0, 8, 2, 32),
        "<image>",
        "<image>",
        ["<fake_token_around_image>", "<global-img>", *TILES],
        "Idefics3",
        {"size": {"longest_edge": 90}, "max_image_size": {"longest_edge": 32}},
    ),
    "gemma3": Family(
        (1, 7, 4, 56),
        "<start_of_image>",
        "<image_soft_token>",
        ["<start_of_image>", "<end_of_image>"],
        "Gemma3",
        {"size": {"height": 56, "width": 56}},
    ),
    "qwen3": Family(
        (2, 4, 2, 0),
        "<|vision_start|><|image_pad|><|vision_end|>",
        "<|image_pad|>",
        ["<|vision_start|>", "<|vision_end|>"],
        "Qwen2VL",
        {"size": {"shortest_edge": 1024, "longest_edge": 16384}, "patch_size": 4, "temporal_patch_size": 1},
    ),
    "gemma4": Family(
        (3, 2, 3, 0),
        "<|image|>",
        "<|image|>",
        ["<|image>", "<image|>"],
        "Gemma4",
        {"patch_size": 2, "max_soft_tokens": 140},
    ),
}


def write_folder(folder, name):
    family = FAMILIES[name]
    write_scripted_model(folder, scripts=(), add_bos=True, control=[family.row, *family.markers])
    (folder / "chat_template.jinja").write_text(TEMPLATE.replace("PICTURE", family.placeholder))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"vision_config": {"patch_size": family.shape[1]}}))
    # transformers has saved them in both places.
    if name == "gemma4":
        (folder / "processor_config.json").write_text(json.dumps({"image_processor": family.settings}))
    else:
        (folder / "preprocessor_config.json").write_text(json.dumps(family.settings))
        # transformers gives these to no image processor.
        (folder / "processor_config.json").write_text(json.dumps({"do_image_splitting": False, "resample": 0}))
    return folder


class Viewer:
    def __init__(self, folder, name, shape=None):
        self.folder, self.name, self.family = folder, name, FAMILIES[name]
        self.shape = shape or self.family.shape

    def __call__(self, *conversations, preexec_fn=None, **more):
        """For each, its error, or its tokens and the pixels of its views."""
        command = [
            PROGRAM.parent / "tests/view_filter",
            self.folder,
            *map(str, self.shape),
            self.folder / "pixels",
        ]
        lines = "".join(json.dumps({"messages": messages, **more}) for messages in conversations)
        out = subprocess.run(command, input=lines, text=True, capture_output=True, check=True, preexec_fn=preexec_fn)
        pixels, results = np.fromfile(self.folder / "pixels", np.uint8), []
        for result in map(json.loads, out.stdout.splitlines()):
            views = []
            for _, _, width, height in result["views"]:
                view, pixels = np.split(pixels, [width * height * 3])
                views.append(view.reshape(height, width, 3))
            rows = [at for first, count, _, _ in result["views"] for at in range(first, first + count)]
            results.append(result.get("error") or SimpleNamespace(tokens=result["tokens"], views=views, rows=rows))
        assert len(results) == len(conversations)
        return results

    def spelled(self, result):
        """The prompt, with its control tokens in capitals, and a # for each row."""
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        control = {token: added.content.upper() for token, added in tokenizer.get_added_tokens_decoder().items()}
        return "".join(
            "#" if at in result.rows else control.get(token) or tokenizer.decode([token])
            for at, token in enumerate(result.tokens)
        )


@pytest.fixture(scope="module")
def viewers(tmp_path_factory):
    return {name: Viewer(write_folder(tmp_path_factory.mktemp(name), name), name) for name in FAMILIES}


def say(role, *parts):
    return {"role": role, "content": [{"type": "text", "text": one} if isinstance(one, str) else one for one in parts]}


def process(viewer, picture, **options):
    """What transformers puts in the place of the template's placeholder, and its views."""
    import transformers

    family, row = viewer.family, viewer.family.row
    images = getattr(transformers, f"{family.processor}ImageProcessorPil")(**family.settings | options)
    more = {"return_row_col_info": True} if viewer.name == "smolvlm" else {}
    out = images([[picture]] if more else [picture], do_rescale=False, do_normalize=False, **more)
    pixels = np.asarray(out["pixel_values"])
    if viewer.name == "smolvlm":
        own = {"fake_image_token": family.markers[0], "global_image_tag": family.markers[1], "image_seq_len": 4}
        text = transformers.Idefics3Processor.replace_image_token(SimpleNamespace(image_token=row, **own), out, 0)
        return text, list(pixels[0].transpose(0, 2, 3, 1))
    if viewer.name == "gemma3":
        return f"\n\n<start_of_image>{row * 4}<end_of_image>\n\n", list(pixels.transpose(0, 2, 3, 1))
    if viewer.name == "qwen3":
        _, down, across = np.asarray(out["image_grid_thw"])[0]
        view = pixels.reshape(down // 2, across // 2, 2, 2, 3, 4, 4).transpose(0, 2, 5, 1, 3, 6, 4)
        return f"<|vision_start|>{row * (down * across // 4)}<|vision_end|>", [view.reshape(down * 4, across * 4, 3)]
    across, down = np.asarray(out["image_position_ids"])[0].max(0) + 1
    view = pixels[0, : down * across].reshape(down, across, 2, 2, 3).transpose(0, 2, 1, 3, 4)
    return f"<|image>{row * out['num_soft_tokens_per_image'][0]}<image|>", [view.reshape(down * 2, across * 2, 3)]


def check(viewer, conversations, files, **options):
    from transformers import PreTrainedTokenizerFast

    tokenizer = PreTrainedTokenizerFast.from_pretrained(viewer.folder)
    for sent, own_files, result in zip(conversations, files, viewer(*conversations), strict=True):
        assert not isinstance(result, str), result
        messages = deepcopy(sent)
        for one in (one for message in messages for one in message["content"] if "image_url" in one):
            one["type"] = "image"
        prompt, *rest = tokenizer.apply_chat_template(messages, tokenize=False).split(viewer.family.placeholder)
        expected, sizes = [], [shown(file).size for file in own_files]
        for file, following in zip(own_files, rest, strict=True):
            text, views = process(viewer, shown(file), **options)
            prompt += text + following
            expected += views
        assert result.tokens == tokenizer(prompt).input_ids, sizes
        row = tokenizer.convert_tokens_to_ids(viewer.family.row)
        assert result.rows == [at for at, token in enumerate(result.tokens) if token == row]
        for view, wanted in zip(result.views, expected, strict=True):
            np.testing.assert_array_equal(view, wanted, str(sizes))


@pytest.mark.parametrize("name", FAMILIES)
def test_pictures_of_any_size_give_the_processor_s_tokens_and_pixels(viewers, name):
    sizes = [(1, 1), (2, 5), (32, 32), (36, 44), (90, 90), (640, 480), (199, 1), (5, 990), (9, 700), (300, 299)]
    sizes += [tuple(size) for size in np.random.default_rng(7).integers(4, 260, (25, 2))]
    files = [saved(noise(*size, seed), compress_level=0) for seed, size in enumerate(sizes)]
    check(viewers[name], [[say("user", part(file), "What?")] for file in files], [[file] for file in files])


@pytest.mark.parametrize("name", FAMILIES)
def test_several_pictures_in_any_turn(viewers, name):
    a, b, c = files = [saved(noise(*size, seed)) for seed, size in enumerate([(40, 20), (20, 50), (33, 33)])]
    messages = [say("user", "Is ", part(a), " the", part(b)), say("assistant", "No."), say("user", part(c), part(a))]
    check(viewers[name], [messages], [[*files, a]])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("smolvlm", {"do_image_splitting": False}),
        ("gemma4", {"max_soft_tokens": 70}),
    ],
)
def test_low_detail(viewers, name, options):
    file = saved(noise(200, 120))
    check(viewers[name], [[say("user", part(file, detail="low"))]], [[file]], **options)


def test_files_are_decoded_as_pillow_shows_them(viewers):
    files = kinds(48, 32)  # a size that this family keeps
    results = viewers["qwen3"](*([say("user", part(file))] for file in files.values()))
    for (name, file), result in zip(files.items(), results, strict=True):
        assert not isinstance(result, str), f"{name}: {result}"
        np.testing.assert_array_equal(result.views[0], shown(file), name)


def test_addresses_as_programs_write_them(viewers):
    file = saved(noise(48, 32), "JPEG")
    digits = base64.b64encode(file).decode()
    urls = [
        f"DATA:image/gif;charset=utf-8;BASE64,{digits.rstrip('=')}",
        f"data:;base64,{base64.encodebytes(file).decode().replace(chr(10), chr(13) + chr(10))}",
        f"data:application/octet-stream;base64,{base64.urlsafe_b64encode(file).decode()}",
        f"data:;base64,{base64.b64encode(file[:-2]).decode()}",  # it lacks only its end marker
    ]
    for result in viewers["qwen3"](*([say("user", {"type": "image_url", "image_url": url})] for url in urls)):
        np.testing.assert_array_equal(result.views[0], shown(file))


def test_text_never_becomes_a_placeholder(viewers):
    picture = part(saved(noise(8, 8)))
    spelled = "<start_of_image><image_soft_token>"
    [result] = viewers["gemma3"]([say("user", spelled, picture, "<start_of", "_image>")])
    marked = "\n\n<START_OF_IMAGE>####<END_OF_IMAGE>\n\n"
    expected = f"<|BEGIN|><|TURN|>user: {spelled}{marked}<start_of_image><|END|><|TURN|>"
    assert viewers["gemma3"].spelled(result) == expected


def test_pictures_keep_their_places_where_the_template_has_none_for_them(viewers):
    viewer = viewers["gemma3"]
    files = [saved(noise(56, 56, seed)) for seed in range(3)]
    a, b, c = map(part, files)
    calls = [{"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}} for name in "xy"]
    results = [say("tool", "X", b) | {"tool_call_id": "x"}, say("tool", "Y", c) | {"tool_call_id": "y"}]
    conversations = [
        [say("system", "S", a), say("user", "X", b), say("user", "Y", c)],
        [say("user", "S", a), {"role": "assistant", "tool_calls": calls}, *results],
    ]
    plain = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    for result in [*viewer(*conversations), *viewer(*conversations, template=plain)]:
        np.testing.assert_array_equal(result.views, [shown(file) for file in files])
        before = viewer.spelled(result).split("\n\n<START_OF_IMAGE>####<END_OF_IMAGE>\n\n")[:-1]
        assert [text[-1] for text in before] == ["S", "X", "Y"]
    [refusal] = viewer(conversations[0], template="{{ messages[-1].content }}")
    assert "leaves out or repeats a message that has a picture" in refusal


def test_a_picture_shrinks_only_when_the_prompt_would_not_fit(viewers):
    messages = [say("user", part(saved(noise(128, 128))))]
    [whole] = viewers["qwen3"](messages)
    rows = [len(viewers["qwen3"](messages, most_tokens=len(whole.tokens) - less)[0].rows) for less in (0, 1, 140)]
    assert rows == [256, 121, 64]


def test_what_is_no_picture_gets_one_clear_error_under_a_memory_cap(viewers):
    files = kinds(48, 32)
    jpeg, progressive = files["baseline.jpg"], files["progressive.jpg"]
    size = jpeg.index(b"\xff\xc0") + 5
    first = progressive.index(b"\xff\xda")
    second, last = progressive.index(b"\xff\xc4", first), progressive.rindex(b"\xff\xc4")
    cases = [
        *(
            (part(file[: len(file) * 3 // 4]), "damaged or cut short")
            for name, file in files.items()
            if name.startswith(("base", "prog", "rgb", "loss"))
        ),
        (part(progressive[:last]), "damaged or cut short"),
        (part(progressive[:first] + progressive[first:second] * 101 + progressive[second:]), "over 100 scans"),
        (part(files["rgb.png"][:99] + b"?" + files["rgb.png"][100:]), "PNG picture is damaged"),
        (part(jpeg[:size] + b"\xff\x00\xff\x00" + jpeg[size + 4 :]), "65280 x 65280 pixels, and the limit is"),
        (part(jpeg[:size] + b"\x20\x00\x20\x00" + jpeg[size + 4 :]), "JPEG picture is damaged"),
        (part(png(8193, 8192, [])), "8193 x 8192 pixels, and the limit is"),
        (part(png(1, 70000, [])), "65535 to a side"),
        (part(png(8192, 8192, [])), "PNG picture is damaged"),
        (part(png(0, 1, [])), "gives no size"),
        (part(saved(noise(8, 8), "GIF")), "GIF format; convert it"),
        (part(b"\0\0\0\x18ftypheic"), "HEIC format; convert it"),
        (part(b"Hello"), "no picture in a known format"),
        (part(b""), "the picture is empty"),
        ({"image_url": {"url": "data:image/png;base64,iVBOR*"}}, "base64 is malformed"),
        ({"image_url": {"url": "data:image/png,%89PNG"}}, "not in base64"),
        ({"image_url": {"url": "https://pictures.invalid/a.png"}}, "fetches no address and reads no file"),
        ({"image_url": {"url": (viewers["qwen3"].folder / "config.json").as_uri()}}, "reads no file"),
        ({"image_url": {"detail": "low"}}, 'has no "url"'),
    ]

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (320 << 20, 320 << 20))

    many = [say("user", *[part(png(8192, 8192, []))] * 17)]
    *errors, too_many = viewers["qwen3"](*([say("user", "?", one)] for one, _ in cases), many, preexec_fn=cap)
    for number, (error, (_, cause)) in enumerate(zip(errors, cases, strict=True)):
        assert isinstance(error, str), number
        assert error.startswith("messages[0].content[1]: ")
        assert cause in error
    assert "pixels together, and the limit is" in too_many


@pytest.mark.slow
@pytest.mark.usefixtures("optimized")
def test_smolvlm_with_its_own_files(gunnel, tmp_path):
    """Three photos get the processor's tiles. A software GPU takes a minute for each tile, so only one is encoded."""
    import torch
    from huggingface_hub import snapshot_download
    from PIL import Image, ImageDraw
    from transformers import AutoModelForImageTextToText, AutoProcessor

    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    folder = tmp_path / "model"
    shutil.copytree(
        snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]), folder, copy_function=os.symlink
    )
    processor = AutoProcessor.from_pretrained(folder)

    def inputs(file, **options):
        prompt = processor.apply_chat_template(
            [say("user", {"type": "image"}, "What is this?")], add_generation_prompt=True
        )
        return processor(text=prompt, images=[shown(file)], return_tensors="pt", **options)

    files = [saved(noise(*size), "JPEG") for size in [(640, 480), (1170, 2532), (300, 41)]]
    results = Viewer(folder, "smolvlm", (0, 16, 4, 512))(
        *([say("user", part(file), "What is this?")] for file in files)
    )
    for file, result in zip(files, results, strict=True):
        expected = inputs(file, do_rescale=False, do_normalize=False)
        assert result.tokens == expected.input_ids[0].tolist()
        np.testing.assert_array_equal(result.views, expected.pixel_values[0].permute(0, 2, 3, 1))

    picture = Image.new("RGB", (500, 380), "white")
    ImageDraw.Draw(picture).polygon([(250, 40), (60, 340), (440, 340)], "red")
    (tmp_path / "a.jpg").write_bytes(file := saved(picture, "JPEG"))
    model, asked = (
        AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32),
        inputs(file, do_image_splitting=False),
    )
    reply = model.generate(**asked, max_new_tokens=12, do_sample=False)[0, asked.input_ids.shape[1] :]
    options = ["--image", tmp_path / "a.jpg", "--low-detail", "--temp", 0, "-n", 12]
    said = gunnel("run", f"hf:{name}", *options, "-p", "What is this?").stdout
    print(said)
    assert said == processor.decode(reply, skip_special_tokens=True) + "\n"

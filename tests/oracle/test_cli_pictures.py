"""Pictures through the command, the server and Python, and a GGUF model's mmproj from the disk and from the Hub."""

import shutil

import openai
import pytest
from colour_model import write_colour_models, write_mmproj, write_pictures
from mock_hub import REPO
from picture_files import part
from python_rig import output_of, start_python
from server_rig import Server
from test_hub import hub  # noqa: F401

MODEL, MMPROJ = "colours-F32.gguf", "mmproj-F32.gguf"


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = write_colour_models(tmp_path_factory.mktemp("pictures"))
    write_pictures(folder)
    return folder


def test_run_shows_pictures_to_a_folder_s_model(gunnel, place):
    pictures = [word for name in ("blue.png", "turned.jpeg", "red.png") for word in ("--image", place / name)]
    assert gunnel("run", place / "colours", *pictures, "-p", "<image>?", "--temp", 0).stdout == "red\n"


def test_faults_show_before_a_device_is_opened(gunnel, place, scripted, tmp_path):
    def error(model, picture, *more, status=1):
        return gunnel.error("run", model, "--image", picture, "-p", "?", "--device", "none such", *more, status=status)

    red, folder = place / "red.png", place / "colours"
    assert error(folder, place / "damaged.png").startswith(f"{place / 'damaged.png'}: the PNG picture is damaged")
    assert "check the path" in error(folder, tmp_path / "absent.png")
    assert "download the picture" in error(folder, "https://pictures.invalid/a.png")
    assert "takes no --image" in error(folder, red, "--raw", status=2)
    assert "no room for a reply in a context of 20" in error(folder, red, "-c", 20)
    for model, *more in ([scripted], [folder, "--mmproj", "off"], [place / "gguf", "--mmproj", "off"]):
        assert "takes no pictures" in error(model, red, *more)
    alone = shutil.copy(place / "gguf" / MODEL, tmp_path)
    assert "mmproj file" in error(alone, red)
    assert "none such" in error(alone, red, "--mmproj", place / "gguf" / MMPROJ)
    (tmp_path / MMPROJ).write_bytes(b"GGUF")
    assert MMPROJ in error(alone, red)


def test_chat_downloads_the_mmproj_for_its_first_picture(gunnel, place, hub, tmp_path):  # noqa: F811
    hub.publish({name: (place / "gguf" / name).read_bytes() for name in (MODEL, MMPROJ)})
    gunnel("info", f"hf:{REPO}")
    gunnel.error("run", f"hf:{REPO}", "Hello", "--device", "none such")
    assert MMPROJ not in hub.downloaded()
    shutil.copy(place / "blue.png", tmp_path / "my (1).png")
    lines = [
        "Hello",
        r"/image ~/my\ \(1\).png",
        "And now?",
        "Still?",
        f"/image '{place / 'red.png'}'",
        "/clear",
        "Hello",
    ]
    result = gunnel("chat", f"hf:{REPO}", "--temp", 0, stdin="\n".join(lines))
    assert result.stdout.split() == ["nothing", "blue", "blue", "nothing"]
    hub.requests.clear()
    gunnel.error("run", f"hf:{REPO}", "--image", place / "red.png", "-p", "?", "--device", "none such")
    assert hub.requests == []


def test_an_mmproj_that_cannot_be_used_is_not_downloaded(gunnel, place, hub, tmp_path):  # noqa: F811
    write_mmproj(tmp_path / MMPROJ, 288, "pixtral")
    hub.publish({MODEL: (place / "gguf" / MODEL).read_bytes(), MMPROJ: (tmp_path / MMPROJ).read_bytes()})
    result = gunnel("pull", f"hf:{REPO}")
    assert "will take no pictures" in result.stderr
    assert "pixtral" in result.stderr
    assert [path.name for path in tmp_path.glob(".cache/**/snapshots/*/*")] == [MODEL]


def test_the_server_takes_image_parts(gunnel, place):
    red, blue, damaged = (part((place / name).read_bytes()) for name in ("turned.webp", "blue.png", "damaged.png"))
    with Server(gunnel, place / "gguf" / MODEL, "-c", 256, "--parallel", 1) as server:

        def ask(*parts):
            messages = [
                {"role": "user", "content": [*parts, {"type": "text", "text": "Which colour is that, if any?"}]}
            ]
            reply = server.client().chat.completions.create(model="", messages=messages, temperature=0)
            return reply.choices[0].message.content, reply.usage.prompt_tokens_details.cached_tokens

        assert server.json("/v1/models")["data"][0]["meta"]["vision"] is True
        assert [ask(red), ask(blue), ask(red)] == [("red", 0), ("blue", 0), ("red", 32)]
        own = {"type": "image_url", "image_url": {"url": f"{server.url}/icon.svg"}}
        for picture, cause in ((damaged, "is damaged"), (own, "fetches no address")):
            with pytest.raises(openai.BadRequestError, match=rf"messages\[0\].content\[1\]: .*{cause}"):
                ask(red, picture)


@pytest.mark.slow
def test_python_takes_paths_and_bytes(place):
    program = """
import gunnel, pathlib, sys
place = pathlib.Path(sys.argv[1])
with gunnel.load(place / "colours", context=128, parallel=0) as engine:
    for file in (place / "cmyk.jpeg", (place / "blue.png").read_bytes()):
        messages = [{"role": "user", "content": [gunnel.image(file)]}]
        reply = engine.chat.completions.create(messages=messages, temperature=0)
        print(engine.model.vision, reply.choices[0].message.content)
"""
    assert output_of(start_python(program, place)) == "True red\nTrue blue\n"

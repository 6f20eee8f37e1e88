"""The Windows zip under Wine, on the host's lavapipe. `make test-windows` builds it and runs this file."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import openai
import pytest
from conftest import Program
from mock_hub import REPO, MockHub
from package_rig import LAVAPIPE, QUESTION, ROOT, licensed_files, output_of, package
from safetensors.numpy import load_file, save_file
from scripted_model import REPLY
from server_rig import HELLO, PATIENCE


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Its name fits no code page but UTF-8."""
    folder = tmp_path_factory.mktemp("windows") / "Zoë Łukasz 船"
    folder.mkdir()
    return folder


@pytest.fixture(scope="module")
def unpacked(home):
    path = package("-windows-x86_64.zip")
    zipfile.ZipFile(path).extractall(home)
    return home / path.stem


@pytest.fixture(scope="module")
def display():
    """Wine reaches Vulkan through its X11 driver."""
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-extension", "GLX"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield ":" + server.stdout.readline().strip()
        server.terminate()


@pytest.fixture(scope="module")
def wine(display, tmp_path_factory):
    """The variables for a Wine of these tests' own."""
    prefix = tmp_path_factory.mktemp("wine")
    variables = {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
    }
    variables |= {"DISPLAY": display, "LC_ALL": "C.UTF-8", "VK_ICD_FILENAMES": str(LAVAPIPE)}
    everything = os.environ | variables
    quietly = {"env": everything, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wineserver", "--persistent=60"], check=True, **quietly)
    subprocess.run(["wine", "wineboot", "--init"], check=True, **quietly)
    source, library = ROOT / "packaging/windows/wine_random.c", "drive_c/windows/system32/bcryptprimitives.dll"
    if not (prefix / library).exists():
        output_of("x86_64-w64-mingw32-gcc", "-shared", source, "-lbcrypt", "-o", prefix / library)
    yield variables
    subprocess.run(["wineserver", "--kill"], check=False, **quietly)
    subprocess.run(["wineserver", "--wait"], check=False, **quietly)
    shutil.rmtree(prefix)


@pytest.fixture(scope="module")
def windows(unpacked, wine):
    def run(*arguments, env=None, **options):
        return Program("wine")(unpacked / "gunnel.exe", *arguments, env=wine | (env or {}), **options)

    return run


def test_each_dll_has_its_licence(unpacked):
    assert {path.name for path in unpacked.glob("*.dll")} - licensed_files(unpacked) == {"psl-5.dll"}  # our own


def test_devices(windows):
    assert "llvmpipe" in windows("devices").stdout


def test_pull_fills_the_cache_and_run_finds_it_there(windows, scripted, home):
    hub = MockHub()
    hub.publish({path.name: path.read_bytes() for path in scripted.iterdir()})
    variables = {"HF_ENDPOINT": hub.endpoint, "HF_HUB_CACHE": windows_path(home / "modèles"), "no_proxy": "*"}
    try:
        printed = windows("pull", f"hf:{REPO}", env=variables).stdout
    finally:
        hub.close()
    assert printed.startswith(variables["HF_HUB_CACHE"])
    folder = Path(printed.strip().removeprefix("Z:").replace("\\", "/"))
    assert (folder / "model.safetensors").read_bytes() == hub.files["model.safetensors"]
    assert windows("run", f"hf:{REPO}", "Hello", env=variables | {"HF_HUB_OFFLINE": "1"}).stdout == REPLY + "\n"


def test_run_gives_the_greedy_text_of_the_linux_build(windows, gunnel, scripted, home):
    model = Path(shutil.copytree(scripted, home / "poids aléatoires"))
    generator, weights = np.random.default_rng(0), model / "model.safetensors"
    save_file(
        {name: generator.normal(0, 0.2, t.shape).astype(t.dtype) for name, t in load_file(weights).items()}, weights
    )
    (home / "à lire.txt").write_bytes("Où est le bateau ?".encode())
    options = ("--temp", 0, "-n", 24)
    expected = gunnel("run", model, "-f", home / "à lire.txt", "-p", "船", *options).stdout
    assert len(set(expected)) > 5
    assert windows("run", windows_path(model), "-f", "à lire.txt", "-p", "船", *options, cwd=home).stdout == expected


def test_a_missing_model_is_named(windows, home):
    assert "Zoë Łukasz 船" in windows("run", windows_path(home / "absent.gguf"), "Hello", status=1).stderr


def test_openais_client_streams_from_the_server(unpacked, wine, scripted, home):
    model = shutil.copytree(scripted, home / "modèle servi")
    command = ["wine", unpacked / "gunnel.exe", "serve", windows_path(model), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | wine) as server:
        try:
            url = server.stdout.readline().strip()
            client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, timeout=PATIENCE)
            (listed,) = client.models.list()
            assert listed.id == "modèle servi"
            chunks = client.chat.completions.create(model=listed.id, messages=HELLO, temperature=0, stream=True)
            pieces = [chunk.choices[0].delta.content for chunk in chunks if chunk.choices[0].delta.content]
            assert ("".join(pieces), len(pieces) > 1) == (REPLY, True)
        finally:
            server.kill()


@pytest.mark.slow
def test_smollm_gives_the_greedy_text_of_the_linux_build(windows, gunnel, smollm, optimized):
    options = (QUESTION, "--temp", 0, "-n", 12)
    expected = gunnel("run", smollm, *options).stdout
    assert "Paris" in expected
    assert windows("run", windows_path(smollm), *options).stdout == expected

"""The installed program and library work from anywhere, with no environment set up."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scripted_model import REPLY
from server_rig import TOOL_TEMPLATE, write_assistant
from speech_rig import write_scripted
from whisper_models import babble, write_wav

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def tools(gunnel):
    """The programs that the build used, by their CMake names."""
    cache = (gunnel.path.parent / "CMakeCache.txt").read_text()
    return dict(re.findall(r"^(\w+):\w+=(.*)$", cache, re.MULTILINE))


@pytest.fixture(scope="module")
def prefix(gunnel, tools, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of(tools["CMAKE_COMMAND"], "--install", gunnel.path.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libraries(tools, prefix):
    return prefix / tools["CMAKE_INSTALL_LIBDIR"]


def test_program(prefix, scripted, tmp_path):
    assert output_of(prefix / "bin/gunnel", "run", scripted, "-p", "Hello", cwd=tmp_path, env={}) == REPLY + "\n"


def test_library_exports_its_api_and_nothing_else(tools, prefix, libraries):
    listing = output_of(tools["CMAKE_NM"], "--dynamic", "--defined-only", libraries / "libgunnel.so")
    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    declared = set(re.findall(r"^GNL_API [^(]*\b(gnl_\w+)\(", headers, re.MULTILINE))
    assert {line.split()[-1] for line in listing.splitlines()} == declared


def test_example_through_pkg_config(tools, libraries, scripted, tmp_path):
    search = {"PKG_CONFIG_PATH": str(libraries / "pkgconfig"), "PATH": "/usr/bin:/bin"}
    flags = shlex.split(output_of(tools["PKG_CONFIG_EXECUTABLE"], "--cflags", "--libs", "gunnel", env=search))
    program = tmp_path / "generate"
    output_of(tools["CMAKE_C_COMPILER"], EXAMPLES / "generate.c", "-o", program, *flags, f"-Wl,-rpath,{libraries}")
    assert output_of(program, scripted, "Hello", env={}) == REPLY + "\n"


@pytest.fixture(scope="module")
def examples(tools, prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    names = ("CMAKE_C_COMPILER", "CMAKE_MAKE_PROGRAM", "CMAKE_GENERATOR", "WGPU_LIBRARY", "WGPU_INCLUDE")
    settings = [f"-D{name}={tools[name]}" for name in names]
    output_of(tools["CMAKE_COMMAND"], "-S", EXAMPLES, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", *settings)
    output_of(tools["CMAKE_COMMAND"], "--build", folder)
    return folder


def test_example_through_cmake(examples, scripted):
    assert output_of(examples / "generate", scripted, "Hello", env={}) == REPLY + "\n"
    failed = subprocess.run([examples / "generate", "absent", "Hello"], capture_output=True, text=True, check=False)
    assert (failed.returncode, "absent" in failed.stderr) == (1, True)


def test_tool_call_example_makes_a_round_trip(examples, tmp_path):
    (write_assistant(tmp_path) / "chat_template.jinja").write_text(TOOL_TEMPLATE)
    assert output_of(examples / "tool_call", tmp_path, "Hello") == '[weather {"city": "Troms\\u00f8"}]\nSUN\n'


def test_many_replies_example_answers_more_than_run_at_once(examples, scripted):
    lines = output_of(examples / "many_replies", scripted, *"abcdef").splitlines()
    assert sorted(lines) == [f"{question}: {REPLY}" for question in "abcdef"]


def numbers_from(program):
    return np.loadtxt(output_of(program, env={}).splitlines())


def test_transcribe_example_prints_when_segments_start(examples, tmp_path):
    sound = write_wav(tmp_path / "sound.wav", babble(3))
    printed = output_of(examples / "transcribe", write_scripted(tmp_path), sound)
    assert printed.startswith("   0.10  A <b> -->\n   1.00  B")


def test_network_example_learns_xor(examples):
    table = numbers_from(examples / "network")
    assert table[:, :2].tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert table[:, 2] == pytest.approx([0, 1, 1, 0], abs=0.05)


def test_custom_op_example_finds_edges(examples):
    image = np.zeros((6, 8))
    image[2:4, 2:6] = 1
    padded = np.pad(image, 1, mode="edge")
    slopes = np.hypot(padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1])
    assert numbers_from(examples / "custom_op") == pytest.approx(slopes / 2, abs=0.006)


def test_shared_device_example_moves_the_programs_points(examples):
    start, speed = np.array([[0, 0], [1, 5], [2, 10]]), np.array([[1, 2], [0, -1], [-2, 0]])
    assert numbers_from(examples / "shared_device") == pytest.approx(start + speed, abs=0.006)


def test_the_build_goes_on_without_the_page_when_npm_fails(tools, tmp_path):
    root = EXAMPLES.parent
    shutil.copytree(root / "cmake", tmp_path / "cmake")
    shutil.copytree(root / "web/page", tmp_path / "web/page", ignore=shutil.ignore_patterns("node_modules", "dist"))
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(page NONE)\n"
        "include(cmake/page.cmake)\nadd_custom_target(embedded ALL DEPENDS page.c)\n"
    )
    generator = ["-G", tools["CMAKE_GENERATOR"], f"-DCMAKE_MAKE_PROGRAM={tools['CMAKE_MAKE_PROGRAM']}"]
    output_of(tools["CMAKE_COMMAND"], "-S", tmp_path, "-B", tmp_path / "build", *generator, f"-DNODE={tools['NODE']}")
    offline = {"npm_config_offline": "true", "npm_config_cache": str(tmp_path / "cache")}
    log = output_of(tools["CMAKE_COMMAND"], "--build", tmp_path / "build", env=os.environ | offline)
    assert "will offer only its API" in " ".join(log.split())
    assert "index.html" not in (tmp_path / "build/page.c").read_text()

"""The installed program and library work from anywhere, with no environment set up."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from scripted_model import REPLY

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


def test_example_through_cmake(tools, prefix, scripted, tmp_path):
    settings = [f"-D{name}={tools[name]}" for name in ("CMAKE_C_COMPILER", "CMAKE_MAKE_PROGRAM", "CMAKE_GENERATOR")]
    output_of(tools["CMAKE_COMMAND"], "-S", EXAMPLES, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", *settings)
    output_of(tools["CMAKE_COMMAND"], "--build", tmp_path)
    assert output_of(tmp_path / "generate", scripted, "Hello", env={}) == REPLY + "\n"
    failed = subprocess.run([tmp_path / "generate", "absent", "Hello"], capture_output=True, text=True, check=False)
    assert (failed.returncode, "absent" in failed.stderr) == (1, True)

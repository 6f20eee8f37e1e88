"""Fixtures shared by the tests that drive the `gunnel` program."""

import gc
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from scripted_model import write_scripted_model

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
PROGRAM = Path(os.environ.get("GUNNEL", ROOT / "build/gunnel")).resolve()

# No test may see the tuning that the user has stored.
os.environ["GUNNEL_TUNING"] = "off"
# Nor add to the lines that the user has typed.
os.environ["GUNNEL_HISTORY"] = "off"
# Tiny models spend their time in lavapipe's compiler, which is three times as fast without its optimizer.
os.environ["GALLIVM_PERF"] = "nopt"
if (quick_compiler := PROGRAM.parent / "tests/libquick_compiler.so").exists():
    os.environ["LD_PRELOAD"] = str(quick_compiler)
# Test files already run side by side, and the spare threads of torch and llama.cpp would spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("LLAMA_ARG_THREADS", "1")

# They start first, so that no worker is left with one at the end.
LONGEST_FILES = ["gpu_kernels", "architectures", "tiny_models", "smollm", "hybrid_models", "templates", "speech"]


def pytest_collection_modifyitems(items):
    ranks = {f"test_{name}": rank for rank, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.stem, len(ranks)))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports make millions of objects that stay, and the garbage collector would walk them again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


class Program:
    """Runs gunnel, and fails the test unless it exits with `status`, or with one of a tuple of them."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *arguments, stdin=b"", status=0, env=None, **options):
        result = subprocess.run(
            [self.path, *map(str, arguments)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            env={**os.environ, **(env or {})},
            timeout=1800,
            check=False,
            **options,
        )
        # Strict decoding also checks that all output is valid UTF-8.
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert result.returncode in (status if isinstance(status, tuple) else [status]), result.stderr
        return result

    def error(self, *arguments, status=1, **options):
        """The message of a run that must fail with one error and no result."""
        return error_of(self(*arguments, status=status, **options))


def error_of(result):
    assert result.stdout == ""
    assert result.stderr.count("gunnel: error: ") == 1, result.stderr
    return result.stderr.split("gunnel: error: ")[1]


@pytest.fixture(scope="session")
def gunnel():
    return Program(PROGRAM)


def shared_path(name):
    """A file of outside test data, beside the project. Skips the test without it."""
    if not SHARED.is_dir():
        pytest.skip(f"{SHARED} is absent")
    return SHARED / name


@pytest.fixture(scope="session")
def shared():
    return shared_path("")


@pytest.fixture
def optimized(monkeypatch):
    """For tests with real models, which spend their time running shaders."""
    monkeypatch.delenv("GALLIVM_PERF")


@pytest.fixture(scope="session")
def smollm():
    """The folder of SmolLM2-135M-Instruct, fetched by the Hub's own client."""
    from huggingface_hub import snapshot_download

    files = ["config.json", "generation_config.json", "model.safetensors", "special_tokens_map.json", "tokenizer*.json"]
    return Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files))


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    """The folder of a model with known replies; see scripted_model.py."""
    return write_scripted_model(tmp_path_factory.mktemp("scripted"))


@pytest.fixture
def scripted_copy(scripted, tmp_path):
    """The same, for a test to damage."""
    return Path(shutil.copytree(scripted, tmp_path / "model"))

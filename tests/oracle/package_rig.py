"""Shared by the tests of what `make dist` and `make dist-windows` write."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = (ROOT / os.environ.get("GUNNEL_ENV", ".env")).resolve()
(LAVAPIPE,) = ENVIRONMENT.glob("share/vulkan/icd.d/lvp_icd*.json")
VERSION = re.search(r"project\(gunnel VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def package(pattern):
    """A file of dist/, which must have its checksum."""
    (path,) = (ROOT / "dist").glob(f"gunnel-{VERSION}{pattern}")
    line = f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}"
    assert line in (ROOT / "dist/SHA256SUMS").read_text().splitlines()
    return path


def licensed_files(documents):
    """The files that THIRD-PARTY.txt names, of those components whose licence texts are there."""
    entries = re.findall(r"(?m)^(\S+) (\S+)\n  Licence: .+\n  Source: http.+\n  In: (.+)", read_notice(documents))
    texts = {(name, version): documents.glob(f"licences/{name}-{version}/**/*") for name, version, _ in entries}
    return {file for name, version, files in entries if any(texts[name, version]) for file in files.split()}


def read_notice(documents):
    return (documents / "THIRD-PARTY.txt").read_text()

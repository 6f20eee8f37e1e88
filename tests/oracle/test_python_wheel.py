"""A wheel made from this tree's build holds all that it needs."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from python_rig import ROOT, output_of, start_python
from scripted_model import REPLY

EXAMPLE = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
# The system's part: what manylinux leaves to it.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z|expat))\.so")


def unpack_wheel(folder, **variables):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    variables |= {"GUNNEL_BUILT": "1", "XDG_CACHE_HOME": str(folder)}
    subprocess.run(command, check=True, cwd=ROOT, env=os.environ | variables)
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return folder / "site"


def run_example(site, model, after="", **variables):
    program = re.sub(r'"hf:.*?"', lambda _: json.dumps(str(model)), EXAMPLE) + after
    return output_of(start_python(program, path=site, env=variables))


def assert_whole(site):
    for library in site.glob("gunnel/native/*.so*"):
        listing = subprocess.run(["ldd", library], check=True, capture_output=True, text=True).stdout
        for name, path in re.findall(r"(\S+) => (.*?)(?: \(0x.*)?$", listing, re.MULTILINE):
            assert SYSTEM.match(name) or Path(path).is_relative_to(site), f"{library.name} loads {name} from {path}"
            assert "/.env/" not in path


def test_the_first_example_runs_from_the_wheel(scripted, tmp_path):
    site = unpack_wheel(tmp_path, GUNNEL_WHEEL_LAVAPIPE="0")
    assert_whole(site)
    assert (site / "gunnel/py.typed").exists()
    (lavapipe,) = (ROOT / os.environ.get("GUNNEL_ENV", ".env")).glob("share/vulkan/icd.d/lvp_icd*.json")
    output = run_example(site, scripted, "print(gunnel.__file__)", VK_DRIVER_FILES=str(lavapipe))
    assert output == f"{REPLY}{site}/gunnel/__init__.py\n"


@pytest.mark.slow
def test_the_wheel_brings_a_driver_for_a_machine_with_none(scripted, tmp_path, monkeypatch):
    site = unpack_wheel(tmp_path)
    assert_whole(site)
    monkeypatch.delenv("VK_DRIVER_FILES", raising=False)
    nowhere = {name: str(tmp_path / "absent") for name in ("XDG_DATA_DIRS", "__EGL_VENDOR_LIBRARY_FILENAMES")}
    output = run_example(site, scripted, "print(open('/proc/self/maps').read())", **nowhere)
    assert output.startswith(REPLY)
    assert str(site / "gunnel/native/libvulkan_lvp.so") in output

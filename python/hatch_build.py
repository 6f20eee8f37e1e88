"""Puts an installed copy of gunnel in the wheel: the program, the library, and everything that they load."""

import os
import platform
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARY = "lib/libgunnel.dylib" if sys.platform == "darwin" else "lib/libgunnel.so"
# environment.yml sets the glibc.
SYSTEM = "macosx_11_0" if sys.platform == "darwin" else "manylinux_2_28"


class NativeFiles(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            self.make("products")
            return
        if sys.platform == "win32":
            raise RuntimeError("gunnel has no Python package for Windows; run `gunnel serve`, with OpenAI's client")
        # /tmp is often too small for a conda environment.
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gunnel"
        cache.mkdir(parents=True, exist_ok=True)
        self.scratch = TemporaryDirectory(prefix="wheel-", dir=cache)
        copy = Path(os.environ.get("GUNNEL_WHEEL_FROM") or self.install_copy())
        parts = ("bin", "include", LIBRARY, "lib/gunnel", "share/doc")
        build_data["force_include"].update({str(copy / part): f"gunnel/native/{part}" for part in parts})
        build_data.update(pure_python=False, tag=f"py3-none-{SYSTEM}_{platform.machine()}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version != "editable":
            self.scratch.cleanup()

    def make(self, *arguments: str) -> None:
        # pip's isolation is not meant for conda, which is a Python program too.
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        subprocess.run(["make", *arguments], cwd=self.root, check=True, env=variables)

    def install_copy(self) -> Path:
        copy, environment = Path(self.scratch.name) / "copy", Path(self.scratch.name) / "wheel-env"
        has_environment = "GUNNEL_ENV" in os.environ or (Path(self.root) / ".env").exists()
        setup = [] if has_environment else [f"{environment}/ready", f"GUNNEL_ENV={environment}"]
        self.make(*setup, "wheel-copy", f"PREFIX={copy}")
        return copy

"""Builds the C library with make, and puts it in the wheel with everything that it loads."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeLibraries(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.tree = Path(self.root)
        if version == "editable":
            self.make("library")
            return
        if sys.platform != "linux":
            raise RuntimeError("gunnel's wheel builds only on Linux; elsewhere, run `pip install -e .` in a clone")
        # conda writes an environment's path into its libraries, which look there for settings and drivers. Once pip
        # has deleted its clone, any user could make that path again in /tmp; here only its owner can.
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gunnel"
        cache.mkdir(parents=True, exist_ok=True)
        self.scratch = TemporaryDirectory(prefix="wheel-", dir=cache)
        self.environment = self.build_library()
        build_data.update(pure_python=False, tag="py3-none-" + sysconfig.get_platform().replace("-", "_"))
        build_data["force_include"].update({str(path): f"gunnel/native/{path.name}" for path in self.native_files()})

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version == "editable":
            return
        with self.scratch as folder:
            repair = ["repair", "--no-update-tags", "--zip-compression-level=1", "--wheel-dir", folder, artifact_path]
            search = {"AUDITWHEEL_LD_LIBRARY_PATH": str(self.environment / "lib")}
            subprocess.run([sys.executable, "-m", "auditwheel", *repair], check=True, env=os.environ | search)
            shutil.move(Path(folder) / Path(artifact_path).name, artifact_path)

    def make(self, *arguments: str) -> None:
        # pip's isolation is not meant for conda, which is a Python program too.
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        subprocess.run(["make", *arguments], cwd=self.tree, check=True, env=variables)

    def build_library(self) -> Path:
        """Returns the environment that it was built in."""
        environment = self.tree / os.environ.get("GUNNEL_ENV", ".env")
        if "GUNNEL_ENV" in os.environ or environment.exists():
            self.make("library")
        else:
            environment = Path(self.scratch.name) / "wheel-env"
            self.make(f"{environment}/ready", "library", f"GUNNEL_ENV={environment}")
        return environment

    def native_files(self) -> list[Path]:
        files = [self.tree / "include", self.tree / "build/libgunnel.so", self.environment / "lib/libvulkan.so.1"]
        if os.environ.get("GUNNEL_WHEEL_LAVAPIPE") != "0":
            (installed,) = self.environment.glob("share/vulkan/icd.d/lvp_icd*.json")
            manifest = json.loads(installed.read_text())
            manifest["ICD"]["library_path"] = "./libvulkan_lvp.so"
            moved = Path(self.scratch.name) / "lavapipe.json"
            moved.write_text(json.dumps(manifest))
            files += [moved, self.environment / "lib/libvulkan_lvp.so"]
        return files

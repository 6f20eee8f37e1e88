"""The wheel's `gunnel` command. It is outside the package, whose import takes longer than many commands do."""

import os
import signal
import sys
from pathlib import Path

BUNDLE = Path(__file__).parent / "gunnel/native"
"""A wheel has an installed copy of gunnel here. Without it, this is the source tree."""
LAVAPIPE = BUNDLE / "lib/gunnel/share/vulkan/icd.d/lavapipe.json"


def offer_lavapipe() -> None:
    added = dict.fromkeys([*os.environ.get("VK_ADD_DRIVER_FILES", "").split(os.pathsep), str(LAVAPIPE)])
    os.environ["VK_ADD_DRIVER_FILES"] = os.pathsep.join(filter(None, added))


def main() -> None:
    if LAVAPIPE.exists():
        offer_lavapipe()
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Python ignores it
    program = BUNDLE / "bin/gunnel" if BUNDLE.exists() else Path(__file__).parents[1] / "build/gunnel"
    os.execv(program, [str(program), *sys.argv[1:]])

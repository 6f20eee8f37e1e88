"""Pictures as parts of a message."""

import base64
import os
from pathlib import Path
from typing import Any, Literal


def image(file: str | os.PathLike[str] | bytes, detail: Literal["auto", "low", "high"] = "auto") -> dict[str, Any]:
    """The part of a message's content for a JPEG, PNG or WebP file, given by its path or as its bytes."""
    content = Path(file).expanduser().read_bytes() if isinstance(file, str | os.PathLike) else file
    address = f"data:;base64,{base64.b64encode(content).decode()}"
    return {"type": "image_url", "image_url": {"url": address, "detail": detail}}

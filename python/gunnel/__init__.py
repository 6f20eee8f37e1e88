"""Language models on any GPU, through WebGPU. `load` gives an engine with OpenAI's calls; see docs/python.md."""

from . import _native, types
from ._devices import Device, Features, devices
from ._engine import AsyncEngine, Engine, ModelInfo, Sampling, Status
from ._errors import ErrorCode, GunnelError, IgnoredParameterWarning
from ._loading import LoadOptions, Progress, load, load_async
from ._pictures import image
from ._requests import AsyncStream, Stream

__version__ = _native.string(_native.lib.gnl_version())
__all__ = [
    "AsyncEngine",
    "AsyncStream",
    "Device",
    "Engine",
    "ErrorCode",
    "Features",
    "GunnelError",
    "IgnoredParameterWarning",
    "LoadOptions",
    "ModelInfo",
    "Progress",
    "Sampling",
    "Status",
    "Stream",
    "devices",
    "image",
    "load",
    "load_async",
    "types",
]

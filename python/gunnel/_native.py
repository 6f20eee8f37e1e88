"""The C library, declared by its own public headers. cffi releases the GIL in every call."""

import logging
import os
import re
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from cffi import FFI

from gunnel_command import BUNDLE

from ._errors import GunnelError

T = TypeVar("T")
Pointer = Any

_TREE = Path(__file__).parents[2]
_HEADERS, _LIBRARIES = (BUNDLE / "include", BUNDLE / "lib") if BUNDLE.exists() else (_TREE / "include", _TREE / "build")


def _declarations(header: Path, seen: set[Path]) -> str:
    """With its includes, and no preprocessor lines, which cffi cannot read."""
    if header in seen:
        return ""
    seen.add(header)
    text = header.read_text(encoding="utf-8")
    included = [_declarations(header.parent / name, seen) for name in re.findall(r'(?m)^#include "(.+)"', text)]
    return "".join(included) + re.sub(r"(?m)^(#.*|GNL_API)", "", text)


ffi: Any = FFI()
ffi.cdef(_declarations(_HEADERS / "gunnel.h", set()))
lib: Any = ffi.dlopen(str(_LIBRARIES / ("libgunnel.dylib" if sys.platform == "darwin" else "libgunnel.so")))


def string(pointer: Pointer) -> str:
    return bytes(ffi.string(pointer)).decode(errors="replace")


def checked(function: Callable[..., Any], *arguments: object) -> Pointer:
    """Calls a function whose last parameter is a `gnl_error`."""
    error = ffi.new("gnl_error *")
    if result := function(*arguments, error):
        return result
    status = ffi.string(ffi.cast("gnl_status", error.status))
    raise GunnelError(status.removeprefix("GNL_ERROR_").lower(), string(error.message))


def descriptor(name: str, **values: object) -> Pointer:
    """A struct that keeps its strings and callbacks alive. None leaves a field zero, which means its default."""
    struct, held = ffi.new(f"{name} *"), []
    for field, value in values.items():
        if value is None:
            continue
        try:
            encoded = os.fsencode(value) if isinstance(value, str) else value
            if isinstance(encoded, bytes) and b"\0" in encoded:
                raise ValueError("it holds a NUL")
            held.append(ffi.new("char[]", encoded) if isinstance(encoded, bytes) else encoded)
            setattr(struct, field, held[-1])
        except (TypeError, OverflowError, ValueError) as error:
            raise GunnelError("argument", f"{field} cannot be {value!r:.100}: {error}") from None
    return ffi.gc(struct, lambda _: held.clear())


def copied(kind: type[T], struct: Pointer) -> T:
    """A dataclass whose fields are named as the struct's."""
    return kind(**{field.name: getattr(struct, field.name) for field in fields(kind)})  # type: ignore[arg-type]


def _log(_: Pointer, level: int, message: Pointer) -> None:
    severity = logging.WARNING if level == lib.GNL_LOG_WARNING else logging.INFO
    logging.getLogger("gunnel").log(severity, "%s", string(message))


LOGGER = {"write": ffi.callback("void(void *, gnl_log_level, const char *)", _log)}

"""Downloading a model and loading it, with progress."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from tqdm import tqdm
from typing_extensions import TypedDict, Unpack

from ._call import Call
from ._devices import Device, describe, open_device
from ._engine import Engine, ModelInfo, Sampling
from ._errors import GunnelError
from ._native import LOGGER, Pointer, checked, copied, descriptor, ffi, lib, string
from ._worker import Owner, Worker

POOLINGS = {None: 0, "mean": lib.GNL_POOLING_MEAN, "first": lib.GNL_POOLING_FIRST, "last": lib.GNL_POOLING_LAST}


@dataclass(frozen=True)
class Progress:
    """In bytes: of `file` while it downloads, and then of the weights on the GPU."""

    phase: Literal["download", "load"]
    file: str | None
    loaded: int
    total: int


class LoadOptions(TypedDict, total=False):
    """docs/python.md describes them. None means the default."""

    device: str | None
    limits: str | None
    quant: Literal["q8_0", "q4_0"] | None
    lora: str | os.PathLike[str] | None
    kv_cache: Literal["f16", "q8_0"] | None
    mmproj: str | os.PathLike[str] | Literal[False] | None
    context: int | None
    parallel: int | None
    cache_tokens: int | None
    batch: int | None
    speculate: int | None
    chat_template: str | None
    pooling: Literal["mean", "first", "last"] | None
    progress: bool | Callable[[Progress], object] | None


def _engine_desc(options: LoadOptions) -> Pointer:
    if (pooling := options.get("pooling")) not in POOLINGS:
        raise GunnelError("argument", f'pooling cannot be {pooling!r}; give "mean", "first" or "last"')
    return descriptor(
        "gnl_engine_desc",
        pooling=POOLINGS[pooling],
        parallel=lib.GNL_PARALLEL_AUTO if options.get("parallel") is None else options["parallel"],
        **{name: options.get(name) for name in ("context", "cache_tokens", "batch", "speculate", "chat_template")},
    )


def _mmproj(options: LoadOptions) -> bytes | None:
    given = options.get("mmproj")
    if given is None:
        return None
    return b"" if given is False else os.fsencode(Path(given).expanduser())


def _open(source: bytes, options: LoadOptions, worker: Worker, call: Call) -> tuple[Device, ModelInfo]:
    def downloaded(_: Pointer, file: Pointer, done: int, total: int) -> bool:
        call.put(Progress("download", string(file), done, total))
        return worker.wants(call)

    def loaded(_: Pointer, done: int, total: int) -> bool:
        call.put(Progress("load", None, done, total))
        return worker.wants(call)

    # What can fail at once comes before the download.
    engine_desc = _engine_desc(options)
    mmproj = _mmproj(options)
    on_load = ffi.callback("bool(void *, uint64_t, uint64_t)", loaded)
    lora = None if (adapter := options.get("lora")) is None else os.fsencode(Path(adapter).expanduser())
    model_desc = descriptor(
        "gnl_model_desc",
        path=source,
        quant=options.get("quant"),
        kv_cache=options.get("kv_cache"),
        progress=on_load,
        mmproj=mmproj,
        lora=lora,
    )
    worker.device = open_device(options.get("device"), options.get("limits"))
    worker.owned.callback(lib.gnl_device_close, worker.device)

    on_download = ffi.callback("bool(void *, const char *, uint64_t, uint64_t)", downloaded)
    download_desc = descriptor("gnl_download_desc", progress=on_download, log=LOGGER, no_mmproj=mmproj is not None)
    with ffi.gc(checked(lib.gnl_download, source, download_desc), lib.gnl_free) as path:
        model_desc.path = path
        worker.model = checked(lib.gnl_model_load, worker.device, model_desc)
    worker.owned.callback(lib.gnl_model_free, worker.model)
    worker.engine = checked(lib.gnl_engine_create, worker.model, engine_desc)
    worker.owned.callback(lib.gnl_engine_free, worker.engine)
    return describe(lib.gnl_device_describe(worker.device)), _describe_model(source, worker)


def _describe_model(source: bytes, worker: Worker) -> ModelInfo:
    model, engine = lib.gnl_model_describe(worker.model), lib.gnl_engine_describe(worker.engine)
    return ModelInfo(
        name=source.decode(errors="replace"),
        architecture=string(model.architecture),
        parameters=model.parameters,
        vocabulary=model.vocabulary,
        dimensions=model.width,
        context=engine.context or engine.embedding_context,
        trained_context=model.context,
        weight_bytes=model.weight_bytes,
        sampling=copied(Sampling, model.sampling),
        vision=model.vision,
    )


class _Bar:
    """On stderr, for one file at a time."""

    def __init__(self) -> None:
        self._bar: tqdm[Any] | None = None
        self._label = ""

    def __call__(self, progress: Progress) -> None:
        label = progress.file or "loading"
        if self._bar is None or label != self._label:
            self.close()
            self._label = label
            self._bar = tqdm(
                desc=label, initial=progress.loaded, total=progress.total, unit="B", unit_scale=True, leave=False
            )
        self._bar.update(progress.loaded - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def _loading(
    model: str | os.PathLike[str], options: LoadOptions
) -> Iterator[tuple[Owner, Call, Callable[[Progress], object]]]:
    if unknown := options.keys() - LoadOptions.__annotations__.keys():
        raise TypeError(f"load has no option {min(unknown)!r}; it has {', '.join(LoadOptions.__annotations__)}")
    if (progress := options.get("progress")) is None:
        progress = bool(sys.stderr and sys.stderr.isatty())
    bar = _Bar()
    report = progress if callable(progress) else bar if progress else lambda _: None
    source = os.fsencode(os.path.expanduser(model))  # noqa: PTH111 (a Path would rewrite an hf: name)
    owner = Owner()
    try:
        yield owner, owner.worker.on_gpu_thread(partial(_open, source, options)), report
    except BaseException as error:
        # Ctrl-C, or a cancelled task, does not wait for the download or the driver to notice.
        owner.worker.close(wait=isinstance(error, Exception))
        raise
    finally:
        bar.close()


def load(model: str | os.PathLike[str], **options: Unpack[LoadOptions]) -> Engine:
    """Loads a GGUF file, a Hugging Face folder, or "hf:owner/repo" with an optional ":quant" or ":file"."""
    with _loading(model, options) as (owner, call, report):
        while isinstance(result := call.get(), Progress):
            report(result)
        return Engine(owner, *result)


async def load_async(model: str | os.PathLike[str], **options: Unpack[LoadOptions]) -> Engine:
    """The same, without blocking the event loop."""
    with _loading(model, options) as (owner, call, report):
        while isinstance(result := await call.get_async(), Progress):
            report(result)
        return Engine(owner, *result)

"""Tasks on token ids, for a worker's threads."""

from collections.abc import Iterable
from operator import index

import numpy as np
from numpy.typing import NDArray

from ._call import Call
from ._errors import GunnelError
from ._native import Pointer, checked, descriptor, ffi, lib
from ._worker import Worker

Logits = NDArray[np.float32]


def token_array(tokens: Iterable[int]) -> Pointer:
    try:
        return ffi.new("int32_t[]", [index(token) for token in tokens])
    except (TypeError, OverflowError) as error:
        raise GunnelError("argument", f"tokens must be a list of token ids: {error}") from None


def tokenize(text: str, special: bool, control: bool, worker: Worker, _: Call) -> list[int]:
    if not isinstance(text, str):
        raise GunnelError("argument", f"tokenize takes a str, not {type(text).__name__}")
    # As in a request, half a surrogate pair becomes U+FFFD.
    data = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    flags = (0 if special else lib.GNL_TOKENIZE_NO_BOS) | (lib.GNL_TOKENIZE_CONTROL if control else 0)
    tokens = ffi.new("gnl_tokens *")
    checked(lib.gnl_tokenize, lib.gnl_model_tokenizer(worker.model), data, len(data), flags, tokens)
    with ffi.gc(tokens.ids, lib.gnl_free) as ids:
        return list(ids[0 : tokens.count])


def detokenize(ids: Pointer, worker: Worker, _: Call) -> str:
    length = ffi.new("size_t *")
    tokenizer = lib.gnl_model_tokenizer(worker.model)
    with ffi.gc(checked(lib.gnl_detokenize, tokenizer, ids, len(ids), length), lib.gnl_free) as text:
        return bytes(ffi.buffer(text, length[0])).decode()


def logits(ids: Pointer, worker: Worker, call: Call) -> Logits:
    if not worker.session:
        desc = descriptor("gnl_session_desc", context=lib.gnl_engine_describe(worker.engine).context)
        worker.session = checked(lib.gnl_session_create, worker.model, desc)
        worker.owned.callback(lib.gnl_session_free, worker.session)
    # A list that is longer than the context is refused before any row comes.
    rows = min(len(ids), lib.gnl_session_describe(worker.session).context)
    result = np.empty((rows, lib.gnl_model_describe(worker.model).vocabulary), np.float32)

    def receive(_: Pointer, first: int, count: int, values: Pointer) -> bool:
        part = result[first : first + count]
        ffi.memmove(part, values, part.nbytes)
        return worker.wants(call)

    checked(
        lib.gnl_session_logits, worker.session, ids, len(ids), ffi.callback("gnl_logits_callback", receive), ffi.NULL
    )
    return result

"""From a method's arguments to OpenAI's JSON, and from the reply's JSON to its type."""

import json
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel
from typing_extensions import Self

from ._call import END, Call
from ._errors import GunnelError, IgnoredParameterWarning
from ._native import Pointer, descriptor
from ._worker import Owner
from .types import ChatCompletion

Reply = TypeVar("Reply", bound=BaseModel)


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")


class Request(Generic[Reply]):
    """One that is under way. Dropping it stops its reply."""

    def __init__(
        self, owner: Owner, route: int, kind: type[Reply], body: dict[str, Any], recording: Pointer = None
    ) -> None:
        self.call = Call()
        self.call.borrowed = recording
        self._owner, self._kind, self._streams = owner, kind, bool(body.get("stream"))
        self._format: type[BaseModel] | None = None
        if isinstance(given := body.get("response_format"), type) and issubclass(given, BaseModel):
            self._format = given
            body["response_format"] = {"type": "json_schema", "json_schema": {"schema": given.model_json_schema()}}
        try:
            text = json.dumps(body, default=_plain, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise GunnelError("argument", f"the request cannot be written as JSON: {error}") from None
        desc = descriptor(
            "gnl_openai_desc",
            route=route,
            request_json=text,
            model_name=owner.name,
            takes_ids=True,
            recording=recording,
        )
        owner.worker.request(self.call, desc)

    def __del__(self) -> None:
        self.call.cancel()

    def answer(self) -> "Reply | Stream[Reply]":
        try:
            self._warn(self.call.get())
            return Stream(self) if self._streams else self.parse(self.call.get())
        except BaseException:
            self.call.cancel()  # a traceback may keep the request for long
            raise

    async def answer_async(self) -> "Reply | AsyncStream[Reply]":
        try:
            self._warn(await self.call.get_async())
            return AsyncStream(self) if self._streams else self.parse(await self.call.get_async())
        except BaseException:
            self.call.cancel()
            raise

    def parse(self, text: bytes) -> Reply:
        reply = self._kind.model_validate_json(text)
        if self._format and isinstance(reply, ChatCompletion):
            for choice in reply.choices:
                if choice.finish_reason == "stop":
                    choice.message.parsed = self._format.model_validate_json(choice.message.content or "")
        return reply

    @staticmethod
    def _warn(ignored: str) -> None:
        if ignored:
            warnings.warn(f"gunnel ignores these parameters: {ignored}", IgnoredParameterWarning, stacklevel=4)


class Stream(Generic[Reply]):
    """An iterator of chunks. Closing it, or dropping it, stops the reply."""

    def __init__(self, request: Request[Reply]) -> None:
        self._request = request

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Reply:
        if (text := self._request.call.get()) is END:
            raise StopIteration
        return self._request.parse(text)

    def close(self) -> None:
        self._request.call.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncStream(Generic[Reply]):
    """The same for `async for`, in one task at a time. Cancelling that task stops the reply too."""

    def __init__(self, request: Request[Reply]) -> None:
        self._request = request

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Reply:
        if (text := await self._request.call.get_async()) is END:
            raise StopAsyncIteration
        return self._request.parse(text)

    async def close(self) -> None:
        self._request.call.cancel()

    aclose = close

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

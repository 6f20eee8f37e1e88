"""The `create` methods, as OpenAI's client has them. The overloads tell a type checker what each returns."""

from typing import Any, Literal, TypeVar, overload

from pydantic import BaseModel
from typing_extensions import Unpack

from ._native import lib
from ._requests import AsyncStream, Request, Stream
from ._worker import Owner
from .types import (
    ChatCompletion,
    ChatCompletionChunk,
    ChatOptions,
    Completion,
    CompletionOptions,
    EmbeddingList,
    EmbeddingOptions,
    Json,
    Messages,
    Prompts,
)

Model = TypeVar("Model", bound=BaseModel)
Format = Json | type[BaseModel] | None
Whole = Literal[False] | None


def _chat(owner: Owner, body: dict[str, Any]) -> Request[Any]:
    return Request(owner, lib.GNL_OPENAI_CHAT, ChatCompletionChunk if body.get("stream") else ChatCompletion, body)


def _embeddings(owner: Owner, body: dict[str, Any]) -> Request[Any]:
    kind = EmbeddingList[str] if body.get("encoding_format") == "base64" else EmbeddingList
    return Request(owner, lib.GNL_OPENAI_EMBEDDINGS, kind, body)


class _Endpoint:
    def __init__(self, owner: Owner) -> None:
        self._owner = owner


class ChatCompletions(_Endpoint):
    @overload
    def create(
        self,
        *,
        messages: Messages,
        stream: Literal[True],
        response_format: Format = None,
        **options: Unpack[ChatOptions],
    ) -> Stream[ChatCompletionChunk]: ...
    @overload
    def create(
        self, *, messages: Messages, stream: Whole = False, response_format: type[Model], **options: Unpack[ChatOptions]
    ) -> ChatCompletion[Model]: ...
    @overload
    def create(
        self,
        *,
        messages: Messages,
        stream: Whole = False,
        response_format: Json | None = None,
        **options: Unpack[ChatOptions],
    ) -> ChatCompletion: ...
    def create(self, **body: Any) -> Any:
        """The assistant's next message."""
        return _chat(self._owner, body).answer()


class Completions(_Endpoint):
    @overload
    def create(
        self, *, prompt: Prompts, stream: Literal[True], **options: Unpack[CompletionOptions]
    ) -> Stream[Completion]: ...
    @overload
    def create(self, *, prompt: Prompts, stream: Whole = False, **options: Unpack[CompletionOptions]) -> Completion: ...
    def create(self, **body: Any) -> Any:
        """What follows a prompt, with no chat template."""
        return Request(self._owner, lib.GNL_OPENAI_COMPLETIONS, Completion, body).answer()


class Embeddings(_Endpoint):
    @overload
    def create(
        self, *, input: Prompts, encoding_format: Literal["base64"], **options: Unpack[EmbeddingOptions]
    ) -> EmbeddingList[str]: ...
    @overload
    def create(
        self, *, input: Prompts, encoding_format: Literal["float"] = "float", **options: Unpack[EmbeddingOptions]
    ) -> EmbeddingList: ...
    def create(self, **body: Any) -> Any:
        """A vector of length 1 for each text."""
        return _embeddings(self._owner, body).answer()


class Chat:
    def __init__(self, owner: Owner) -> None:
        self.completions = ChatCompletions(owner)


class AsyncChatCompletions(_Endpoint):
    @overload
    async def create(
        self,
        *,
        messages: Messages,
        stream: Literal[True],
        response_format: Format = None,
        **options: Unpack[ChatOptions],
    ) -> AsyncStream[ChatCompletionChunk]: ...
    @overload
    async def create(
        self, *, messages: Messages, stream: Whole = False, response_format: type[Model], **options: Unpack[ChatOptions]
    ) -> ChatCompletion[Model]: ...
    @overload
    async def create(
        self,
        *,
        messages: Messages,
        stream: Whole = False,
        response_format: Json | None = None,
        **options: Unpack[ChatOptions],
    ) -> ChatCompletion: ...
    async def create(self, **body: Any) -> Any:
        """The assistant's next message."""
        return await _chat(self._owner, body).answer_async()


class AsyncCompletions(_Endpoint):
    @overload
    async def create(
        self, *, prompt: Prompts, stream: Literal[True], **options: Unpack[CompletionOptions]
    ) -> AsyncStream[Completion]: ...
    @overload
    async def create(
        self, *, prompt: Prompts, stream: Whole = False, **options: Unpack[CompletionOptions]
    ) -> Completion: ...
    async def create(self, **body: Any) -> Any:
        """What follows a prompt, with no chat template."""
        return await Request(self._owner, lib.GNL_OPENAI_COMPLETIONS, Completion, body).answer_async()


class AsyncEmbeddings(_Endpoint):
    @overload
    async def create(
        self, *, input: Prompts, encoding_format: Literal["base64"], **options: Unpack[EmbeddingOptions]
    ) -> EmbeddingList[str]: ...
    @overload
    async def create(
        self, *, input: Prompts, encoding_format: Literal["float"] = "float", **options: Unpack[EmbeddingOptions]
    ) -> EmbeddingList: ...
    async def create(self, **body: Any) -> Any:
        """A vector of length 1 for each text."""
        return await _embeddings(self._owner, body).answer_async()


class AsyncChat:
    def __init__(self, owner: Owner) -> None:
        self.completions = AsyncChatCompletions(owner)

"""What `load` returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import cast

from typing_extensions import Self, Unpack

from . import _tokens
from ._audio import AsyncAudio, Audio
from ._devices import Device
from ._endpoints import AsyncChat, AsyncCompletions, AsyncEmbeddings, Chat, Completions, Embeddings
from ._native import copied, lib
from ._requests import Request
from ._tokens import Logits, token_array
from ._worker import Owner
from .types import Reranking, RerankOptions

Documents = Iterable[str | Mapping[str, str]]


def _rerank(owner: Owner, query: str, documents: Documents, options: RerankOptions) -> Request[Reranking]:
    return Request(owner, lib.GNL_OPENAI_RERANK, Reranking, {"query": query, "documents": documents, **options})


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repeat_penalty: float


@dataclass(frozen=True)
class ModelInfo:
    name: str
    architecture: str
    parameters: int
    vocabulary: int
    dimensions: int
    """Values in an embedding."""
    context: int
    """Tokens of prompt plus reply that this engine holds."""
    trained_context: int
    weight_bytes: int
    sampling: Sampling
    """What a request gets for the settings it leaves out."""
    vision: bool
    """It takes pictures."""


@dataclass(frozen=True)
class Status:
    parallel: int
    """Replies that can share a step."""
    running: int
    waiting: int
    cache_bytes: int
    work_bytes: int
    """GPU memory besides the weights and the KV cache."""


class AsyncEngine:
    """An engine's calls for asyncio. Cancelling the task that waits for one stops it."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self.chat = AsyncChat(owner)
        self.completions = AsyncCompletions(owner)
        self.embeddings = AsyncEmbeddings(owner)
        self.audio = AsyncAudio(owner)

    async def rerank(self, *, query: str, documents: Documents, **options: Unpack[RerankOptions]) -> Reranking:
        return cast(Reranking, await _rerank(self._owner, query, documents, options).answer_async())

    async def logits(self, tokens: Iterable[int]) -> Logits:
        call = self._owner.worker.on_gpu_thread(partial(_tokens.logits, token_array(tokens)))
        return cast(Logits, await call.get_async())


class Engine:
    """One model on one GPU. Calls from any threads and event loops share its steps."""

    def __init__(self, owner: Owner, device: Device, model: ModelInfo) -> None:
        self._owner = owner
        owner.name = model.name
        self.device = device
        self.model = model
        self.chat = Chat(owner)
        self.completions = Completions(owner)
        self.embeddings = Embeddings(owner)
        self.audio = Audio(owner)
        self.aio = AsyncEngine(owner)

    def rerank(self, *, query: str, documents: Documents, **options: Unpack[RerankOptions]) -> Reranking:
        """A cross-encoder's scores for the documents, as Cohere's client gives them."""
        return cast(Reranking, _rerank(self._owner, query, documents, options).answer())

    def tokenize(self, text: str, *, special: bool = True, control: bool = False) -> list[int]:
        """Without `special`, the tokens that the model wants around every text are left out.

        With `control`, spellings such as <|im_end|> become control tokens; that is for trusted text only.
        """
        call = self._owner.worker.on_text_thread(partial(_tokens.tokenize, text, special, control))
        return cast(list[int], call.get())

    def detokenize(self, tokens: Iterable[int]) -> str:
        return cast(str, self._owner.worker.on_text_thread(partial(_tokens.detokenize, token_array(tokens))).get())

    def logits(self, tokens: Iterable[int]) -> Logits:
        """A row for each token, with the logits that follow it."""
        call = self._owner.worker.on_gpu_thread(partial(_tokens.logits, token_array(tokens)))
        return cast(Logits, call.get())

    def status(self) -> Status:
        call = self._owner.worker.on_gpu_thread(
            lambda worker, _: copied(Status, lib.gnl_engine_describe(worker.engine))
        )
        return cast(Status, call.get())

    def close(self) -> None:
        """Frees the GPU. Calls that are under way, and later ones, raise GunnelError."""
        self._owner.worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

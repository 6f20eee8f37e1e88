"""Requests and replies, in OpenAI's shape. docs/openai-api.md says what each parameter does."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import IO, Any, Generic, Literal

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict, TypeVar

Parsed = TypeVar("Parsed", default=None)
Vector = TypeVar("Vector", default=list[float])
FinishReason = Literal["stop", "length", "tool_calls"]


class _Reply(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


# ---- Parts of replies ----


class Function(_Reply):
    name: str
    arguments: str
    """A JSON object, as text. It is cut short only when the reply ends with `length`."""


class ToolCall(_Reply):
    id: str
    type: Literal["function"]
    function: Function


class FunctionDelta(_Reply):
    name: str | None = None
    arguments: str


class ToolCallDelta(_Reply):
    """The first part of a call has its `id` and name, and the parts' `arguments` add up to the call's."""

    index: int
    id: str | None = None
    type: Literal["function"] | None = None
    function: FunctionDelta


class Message(_Reply, Generic[Parsed]):
    """It can go back into `messages` as it is."""

    role: Literal["assistant"]
    content: str | None
    """None only beside tool calls."""
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None
    parsed: Parsed | None = Field(default=None, exclude=True)
    """With a class as `response_format`, its instance. None if the reply was cut short, or calls tools."""


class Delta(_Reply):
    role: Literal["assistant"] | None = None
    content: str = ""
    reasoning_content: str = ""
    tool_calls: list[ToolCallDelta] | None = None


class TopLogprob(_Reply):
    token: str
    logprob: float
    bytes: list[int] | None
    """None for a control token."""


class TokenLogprob(TopLogprob):
    top_logprobs: list[TopLogprob]


class ChatLogprobs(_Reply):
    content: list[TokenLogprob]


class CompletionLogprobs(_Reply):
    tokens: list[str]
    token_logprobs: list[float]
    top_logprobs: list[dict[str, float]]
    text_offset: list[int]


class PromptTokensDetails(_Reply):
    cached_tokens: int


class Usage(_Reply):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: PromptTokensDetails


class Timings(_Reply):
    """Under llama.cpp's names. The prompt's time ends with the first token, and the reply's begins there."""

    prompt_n: int
    prompt_ms: float
    prompt_per_second: float
    predicted_n: int
    predicted_ms: float
    predicted_per_second: float


class _Choice(_Reply):
    index: int
    finish_reason: FinishReason | None


class Choice(_Choice, Generic[Parsed]):
    message: Message[Parsed]
    logprobs: ChatLogprobs | None


class ChunkChoice(_Choice):
    delta: Delta
    logprobs: ChatLogprobs | None


class CompletionChoice(_Choice):
    text: str
    logprobs: CompletionLogprobs | None


# ---- Replies ----


class _Generated(_Reply):
    id: str
    object: str
    created: int
    model: str
    usage: Usage | None = None
    """In a whole reply, and in the chunk that `stream_options` asks for."""
    timings: Timings


class ChatCompletion(_Generated, Generic[Parsed]):
    choices: list[Choice[Parsed]]


class ChatCompletionChunk(_Generated):
    choices: list[ChunkChoice]
    """One, and none in the chunk with the usage."""


class Completion(_Generated):
    """A whole reply to a `prompt`, or a chunk of one."""

    choices: list[CompletionChoice]


class Embedding(_Reply, Generic[Vector]):
    object: str
    index: int
    embedding: Vector


class EmbeddingUsage(_Reply):
    prompt_tokens: int
    total_tokens: int


class EmbeddingList(_Reply, Generic[Vector]):
    object: str
    data: list[Embedding[Vector]]
    model: str
    usage: EmbeddingUsage


class RankedDocument(_Reply):
    text: str


class RerankResult(_Reply):
    index: int
    relevance_score: float
    document: RankedDocument | None = None


class Reranking(_Reply):
    id: str
    model: str
    results: list[RerankResult]
    """The best first."""
    usage: EmbeddingUsage


class Transcription(_Reply):
    text: str


class Segment(_Reply):
    id: int
    start: float
    end: float
    text: str
    tokens: list[int]
    seek: int
    """Where its window starts, in hundredths of a second. The rest are that window's too."""
    temperature: float
    avg_logprob: float
    no_speech_prob: float


class VerboseTranscription(Transcription):
    task: Literal["transcribe", "translate"]
    language: str
    duration: float
    segments: list[Segment]


class TranscriptionEvent(_Reply):
    """More of the text in `delta`, or in the last event all of it in `text`."""

    type: Literal["transcript.text.delta", "transcript.text.done"]
    delta: str = ""
    text: str = ""


# ---- Requests. None counts as absent. ----

Json = Mapping[str, Any]
Messages = Sequence[Json | BaseModel]
Prompts = str | Sequence[int] | Sequence[str | Sequence[int]]
"""A text or its token ids, or a list of those."""


class GenerationOptions(TypedDict, total=False):
    model: str | None
    """Ignored: an engine holds one model."""
    max_tokens: int | None
    max_completion_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repeat_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    logit_bias: Mapping[int, float] | Mapping[str, float] | None
    seed: int | None
    n: int | None
    stop: str | Sequence[str] | None
    ignore_eos: bool | None
    cache_prompt: bool | None
    stream_options: Json | None


class ChatOptions(GenerationOptions, total=False):
    tools: Sequence[Json] | None
    tool_choice: str | Json | None
    parallel_tool_calls: bool | None
    reasoning_effort: Literal["none", "low", "medium", "high"] | None
    chat_template_kwargs: Json | None
    documents: Sequence[Json] | None
    add_generation_prompt: bool | None
    continue_final_message: bool | None
    logprobs: bool | None
    top_logprobs: int | None


class CompletionOptions(GenerationOptions, total=False):
    logprobs: int | None
    response_format: Json | type[BaseModel] | None


class EmbeddingOptions(TypedDict, total=False):
    model: str | None
    dimensions: int | None
    input_type: str | None
    truncate: bool | None


class RerankOptions(TypedDict, total=False):
    model: str | None
    top_n: int | None
    return_documents: bool | None
    max_tokens_per_doc: int | None
    truncate: bool | None


AudioContent = str | PathLike[str] | bytes | IO[bytes]
AudioFile = AudioContent | tuple[str | None, AudioContent] | tuple[str | None, AudioContent, str | None]
"""A path, a file's bytes or an open file; or one of those after a name, as OpenAI's client takes it."""


class SpeechOptions(TypedDict, total=False):
    model: str | None
    language: str | None
    prompt: str | None
    temperature: float | None
    timestamp_granularities: Sequence[Literal["segment"]] | None

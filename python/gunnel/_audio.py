"""Speech to text, as OpenAI's client has it."""

import asyncio
import json
import os
from typing import Any, Literal, overload

from pydantic import BaseModel
from typing_extensions import Unpack

from ._errors import GunnelError
from ._native import Pointer, checked, ffi, lib
from ._requests import AsyncStream, Request, Stream
from ._worker import Owner
from .types import AudioFile, SpeechOptions, Transcription, TranscriptionEvent, VerboseTranscription

TextFormat = Literal["text", "srt", "vtt"]


def _open(file: object) -> Pointer:
    """A path is read as it is needed. The recording is closed once nothing holds it."""
    if isinstance(file, tuple) and len(file) > 1:
        file = file[1]  # between a name and a media type
    if isinstance(file, str | os.PathLike):
        if b"\0" in (path := os.fsencode(file)):
            raise GunnelError("argument", "file cannot be a path that holds a NUL")
        return ffi.gc(checked(lib.gnl_recording_open, os.path.expanduser(path)), lib.gnl_recording_close)  # noqa: PTH111
    content = file.read() if hasattr(file, "read") else file
    if not isinstance(content, bytes | bytearray | memoryview):
        raise GunnelError("argument", 'file must be a path, the bytes of a sound file, or a file opened with "rb"')
    held = bytes(content)
    recording = checked(lib.gnl_recording_open_bytes, held, len(held))
    return ffi.gc(recording, lambda opened, _=held: lib.gnl_recording_close(opened))


class _SpeechRequest(Request[Any]):
    def __init__(self, owner: Owner, route: int, recording: Pointer, body: dict[str, Any]) -> None:
        kind: type[BaseModel] = VerboseTranscription if body.get("response_format") == "verbose_json" else Transcription
        super().__init__(owner, route, TranscriptionEvent if body.get("stream") else kind, body, recording)

    def parse(self, text: bytes) -> Any:  # noqa: ANN401
        return json.loads(text) if text.startswith(b'"') else super().parse(text)


class _Endpoint:
    def __init__(self, owner: Owner, route: int) -> None:
        self._owner, self._route = owner, route


class Transcriptions(_Endpoint):
    @overload
    def create(
        self, *, file: AudioFile, stream: Literal[True], **options: Unpack[SpeechOptions]
    ) -> Stream[TranscriptionEvent]: ...
    @overload
    def create(
        self, *, file: AudioFile, response_format: Literal["verbose_json"], **options: Unpack[SpeechOptions]
    ) -> VerboseTranscription: ...
    @overload
    def create(self, *, file: AudioFile, response_format: TextFormat, **options: Unpack[SpeechOptions]) -> str: ...
    @overload
    def create(
        self, *, file: AudioFile, response_format: Literal["json"] = "json", **options: Unpack[SpeechOptions]
    ) -> Transcription: ...
    def create(self, *, file: AudioFile, **body: Any) -> Any:
        """What is said in a WAV, FLAC, MP3 or Ogg file."""
        return _SpeechRequest(self._owner, self._route, _open(file), body).answer()


class AsyncTranscriptions(_Endpoint):
    @overload
    async def create(
        self, *, file: AudioFile, stream: Literal[True], **options: Unpack[SpeechOptions]
    ) -> AsyncStream[TranscriptionEvent]: ...
    @overload
    async def create(
        self, *, file: AudioFile, response_format: Literal["verbose_json"], **options: Unpack[SpeechOptions]
    ) -> VerboseTranscription: ...
    @overload
    async def create(
        self, *, file: AudioFile, response_format: TextFormat, **options: Unpack[SpeechOptions]
    ) -> str: ...
    @overload
    async def create(
        self, *, file: AudioFile, response_format: Literal["json"] = "json", **options: Unpack[SpeechOptions]
    ) -> Transcription: ...
    async def create(self, *, file: AudioFile, **body: Any) -> Any:
        """What is said in a WAV, FLAC, MP3 or Ogg file."""
        recording = await asyncio.to_thread(_open, file)
        return await _SpeechRequest(self._owner, self._route, recording, body).answer_async()


class Audio:
    def __init__(self, owner: Owner) -> None:
        self.transcriptions = Transcriptions(owner, lib.GNL_OPENAI_TRANSCRIPTIONS)
        self.translations = Transcriptions(owner, lib.GNL_OPENAI_TRANSLATIONS)


class AsyncAudio:
    def __init__(self, owner: Owner) -> None:
        self.transcriptions = AsyncTranscriptions(owner, lib.GNL_OPENAI_TRANSCRIPTIONS)
        self.translations = AsyncTranscriptions(owner, lib.GNL_OPENAI_TRANSLATIONS)

"""How results get from an engine's threads to a caller, who waits either in a thread or in asyncio."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

END = object()


class Call:
    """Any number of results, and then END or an exception. A wait that is interrupted cancels the call."""

    def __init__(self) -> None:
        self.cancelled = False
        self.borrowed: object = None
        """What C needs for as long as the worker has the call."""
        self._results: SimpleQueue[Any] = SimpleQueue()
        self._wake: Callable[[], object] = lambda: None

    def put(self, result: object) -> None:
        self._results.put(result)
        with suppress(RuntimeError):  # the caller's event loop has closed
            self._wake()

    def cancel(self) -> None:
        """Takes no lock, so it is safe in a finalizer or a signal handler."""
        self.cancelled = True
        self.put(END)

    def get(self) -> Any:  # noqa: ANN401
        try:
            result = self._results.get()
            if isinstance(result, BaseException):
                raise result
        except BaseException:
            self.cancel()
            raise
        if result is END or self.cancelled:
            self.put(END)  # for the next to ask
            return END
        return result

    async def get_async(self) -> Any:  # noqa: ANN401
        loop, arrived = asyncio.get_running_loop(), asyncio.Event()
        self._wake = lambda: loop.call_soon_threadsafe(arrived.set)
        try:
            while self._results.empty():
                await arrived.wait()
                arrived.clear()
        except BaseException:
            self.cancel()
            raise
        finally:
            self._wake = lambda: None
        return self.get()

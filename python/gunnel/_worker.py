"""The two threads that own an engine's C objects.

A call passes through the text thread, where templates, schemas and the tokenizer delay no reply, and then through the
GPU thread, which steps all replies together. Closing takes the same way, behind every earlier call. No other thread
touches a C object, so neither Ctrl-C nor the order of finalizers can leak one, or use one that was freed.
"""

import atexit
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from queue import SimpleQueue

from ._call import END, Call
from ._errors import GunnelError
from ._native import Pointer, checked, ffi, lib, string

# The longest that a new call or a cancellation waits to be noticed.
WAIT_SECONDS = 0.005

Task = Callable[["Worker", Call], object]


class _Thread(threading.Thread):
    pass


def _closed_error() -> GunnelError:
    return GunnelError("argument", "the engine is closed; load the model again")


class Worker:
    def __init__(self) -> None:
        self.device: Pointer = None
        self.model: Pointer = None
        self.engine: Pointer = None
        self.session: Pointer = None
        self.owned = ExitStack()
        self._closed = False
        self._process = os.getpid()
        self._requests: dict[Call, Pointer] = {}
        self._text_tasks: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._gpu_tasks: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._gpu_thread = _Thread(target=self._run_gpu, name="gunnel-gpu", daemon=True)
        _workers.add(self)
        self._gpu_thread.start()
        _Thread(target=self._run_text, name="gunnel-text", daemon=True).start()

    # ---- For any thread ----

    def on_text_thread(self, task: Task) -> Call:
        """The call gets the task's result."""
        call = Call()
        return self._enqueue(call, lambda: self._attempt(call, lambda: call.put(task(self, call))))

    def on_gpu_thread(self, task: Task) -> Call:
        call = Call()
        return self._enqueue(call, lambda: self._pass_on(call, lambda: call.put(task(self, call))))

    def request(self, call: Call, desc: Pointer) -> None:
        """The call gets the names of ignored parameters once the request is accepted, and then each JSON text."""
        self._enqueue(call, lambda: self._attempt(call, lambda: self._prepare(call, desc)))

    def wants(self, call: Call) -> bool:
        return not (self._closed or call.cancelled)

    def close(self, wait: bool = True) -> None:
        self._closed = True
        self._text_tasks.put(None)
        # The collector may run a finalizer in any thread, and ours cannot wait for themselves or each other.
        if wait and os.getpid() == self._process and not isinstance(threading.current_thread(), _Thread):
            self._gpu_thread.join()

    def _enqueue(self, call: Call, task: Callable[[], object]) -> Call:
        if os.getpid() != self._process:
            raise GunnelError("argument", 'an engine does not survive a fork; load it in a process made by "spawn"')
        self._text_tasks.put(task)
        # Asked afterwards, since a task that came too late is never run.
        if self._closed:
            call.put(_closed_error())
        return call

    # ---- For both of its own ----

    def _attempt(self, call: Call, action: Callable[[], object]) -> None:
        try:
            if self.wants(call):
                action()
            else:
                call.put(_closed_error() if self._closed else END)
        except Exception as error:
            call.put(_closed_error() if self._closed else error)

    # ---- The text thread ----

    def _run_text(self) -> None:
        for task in iter(self._text_tasks.get, None):
            task()
            del task  # or its arguments would live until the next call
        self._gpu_tasks.put(None)

    def _pass_on(self, call: Call, action: Callable[[], object]) -> None:
        self._gpu_tasks.put(lambda: self._attempt(call, action))

    def _prepare(self, call: Call, desc: Pointer) -> None:
        request = checked(lib.gnl_openai_prepare, self.engine, desc)
        self._gpu_tasks.put(lambda: self._submit(call, request))

    # ---- The GPU thread ----

    def _run_gpu(self) -> None:
        with self.owned:
            while self._run_gpu_tasks():
                self._step()
            for call in list(self._requests):
                self._finish(call, _closed_error())

    def _run_gpu_tasks(self) -> bool:
        """Runs those that were waiting, and sleeps while no reply is under way. False once the engine is closed."""
        for _ in range(self._gpu_tasks.qsize() if self._requests else 1):
            if not (task := self._gpu_tasks.get()):
                return False
            task()
        return True

    def _submit(self, call: Call, request: Pointer) -> None:
        self._requests[call] = request
        try:
            checked(lib.gnl_openai_submit, request)
        except GunnelError as error:
            self._finish(call, error)
        else:
            call.put(string(lib.gnl_openai_ignored(request)))
            self._deliver(call)

    def _step(self) -> None:
        if self._requests:
            # A failure here also fails every reply, and each reports it.
            lib.gnl_engine_wait(self.engine, WAIT_SECONDS, ffi.NULL)
        for call in list(self._requests):
            self._deliver(call)

    def _deliver(self, call: Call) -> None:
        text, done = ffi.new("char **"), ffi.new("bool *")
        try:
            while not (done[0] or call.cancelled):
                checked(lib.gnl_openai_next, self._requests[call], text, done)
                if text[0]:
                    call.put(ffi.string(text[0]))
                elif not done[0]:
                    return
        except Exception as error:
            self._finish(call, error)
        else:
            self._finish(call, END)

    def _finish(self, call: Call, last: object) -> None:
        lib.gnl_openai_free(self._requests.pop(call))
        call.put(last)


class Owner:
    """Held by all that a user can hold, and never by the threads, so that the last to go closes the engine."""

    def __init__(self) -> None:
        self.worker = Worker()
        self.name = ""
        weakref.finalize(self, self.worker.close).atexit = False


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """A thread that is still in the driver would crash while the process unloads it."""
    for worker in list(_workers):
        worker.close()

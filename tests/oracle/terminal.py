"""Runs a program on a pseudo-terminal, as a person would."""

import os
import pty
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

PATIENCE = 120  # seconds; only keeps a fault from hanging the run


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Terminal:
    def __init__(self, *command):
        self.keyboard, screen = pty.openpty()
        self.process = subprocess.Popen(
            list(map(str, command)), stdin=screen, stdout=screen, stderr=screen, env={**os.environ, "TERM": "dumb"}
        )
        os.close(screen)
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def read_until(self, wanted):
        """What the screen shows up to and including `wanted`."""
        deadline = time.monotonic() + PATIENCE
        while wanted.encode() not in self.unread:
            assert select.select([self.keyboard], [], [], max(deadline - time.monotonic(), 0))[0], self.unread
            try:
                self.unread += os.read(self.keyboard, 65536)
            except OSError as error:
                raise AssertionError(f"ended before {wanted!r}: {self.unread!r}") from error
        shown, _, self.unread = self.unread.partition(wanted.encode())
        return shown.decode() + wanted

    def wait_for_prompt(self):
        """Until the line editor has the terminal, keys such as Ctrl-D mean something else."""
        self.read_until("> ")
        wait_until(lambda: not termios.tcgetattr(self.keyboard)[3] & termios.ICANON)

    def interrupt(self):
        """Ctrl-C, while the program waits: a person is never quick enough to land between an echo and a read."""
        wait_until(lambda: ") S " in Path(f"/proc/{self.process.pid}/stat").read_text())
        self.process.send_signal(signal.SIGINT)

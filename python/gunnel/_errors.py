from typing import Literal

ErrorCode = Literal["argument", "io", "format", "unsupported", "limit", "memory", "device", "cancelled"]


class GunnelError(Exception):
    """The message names the cause and the remedy. `code` is the kind, as in `gnl_status`."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class IgnoredParameterWarning(UserWarning):
    """A request had a parameter that gunnel does not know."""

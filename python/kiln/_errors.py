"""How Kiln fails."""

import enum


class ErrorCode(enum.IntEnum):
    """What kind of thing went wrong. The numbers are stable, and new codes are only added."""

    syntax = 1
    program = 2
    schedule = 3
    argument = 4
    out_of_bounds = 5
    io = 6
    device = 7
    resource = 8
    internal = 9
    cache = 10
    interrupted = 11


class Error(Exception):
    """Every failure in Kiln. Its `code` is an `ErrorCode`.

    The message starts with "file:line:column: " where the fault has a place.
    """

    __module__ = "kiln"

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code = ErrorCode(code)

    def __str__(self) -> str:
        return str(self.args[1])

"""Handles a closed pipe or a full disk without a traceback."""

import errno
import io
import sys
from collections.abc import Buffer, Callable
from typing import Any

STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_storage_error(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in STORAGE_ERRNOS


def report_write_error(error: OSError, destination: str = "its files") -> None:
    """Print the cause of `error`, unless the reader has only closed the pipe, as `head` does."""
    if not isinstance(error, BrokenPipeError):
        print(f"Rackproof cannot write {error.filename or destination}: {error.strerror}.", file=sys.__stderr__)


def guard_stream(stream: Any, on_error: Callable[[OSError], None]) -> None:
    """Call `on_error` for the first failed write of the text file `stream`, and discard all later output.

    The stream is patched in place, since behave holds references to it. It becomes line-buffered, so that no write is
    left to fail after the exit status is chosen.
    """
    # `codecs.open`, which behave uses for a formatter's file, names its binary stream `stream`.
    binary_stream = getattr(stream, "buffer", None) or getattr(stream, "stream", None)
    raw_stream: Any = getattr(binary_stream, "raw", binary_stream)
    if not isinstance(raw_stream, io.FileIO) or "write" in vars(raw_stream):
        return
    original_write, has_failed = raw_stream.write, False

    def write_or_discard(data: Buffer) -> int:
        nonlocal has_failed
        try:
            return memoryview(data).nbytes if has_failed else original_write(data)
        except OSError as error:
            has_failed = True
            on_error(error)
            return memoryview(data).nbytes

    vars(raw_stream)["write"] = write_or_discard
    if isinstance(stream, io.TextIOWrapper):
        # A terminal that is not UTF-8 cannot show every name.
        errors = stream.errors if stream.encoding == "utf-8" else "backslashreplace"
        stream.reconfigure(line_buffering=True, errors=errors)


def guard_standard_streams(on_output_error: Callable[[OSError], None]) -> None:
    """Guard standard output, and ignore failures of standard error, which carries no result."""
    guard_stream(sys.__stderr__, lambda _: None)
    guard_stream(sys.__stdout__, on_output_error)

"""Ends a behave run without a traceback when its output or its files cannot be written."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import TracebackType
from typing import Any

from rackproof.streams import guard_standard_streams, guard_stream, is_storage_error, report_write_error


def guard_output(runner: Any) -> None:
    """Abort the run of `runner` at the first failed write to standard output or to a formatter's file."""
    guard_standard_streams(partial(_abort_run, runner, "its output"))
    for opener in runner.config.outputs:
        _guard_opener(runner, opener)
    original_hook = sys.excepthook

    def handle_exception(error_type: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, OSError) and is_storage_error(error):
            report_write_error(error)
        else:
            original_hook(error_type, error, trace)

    sys.excepthook = handle_exception


def _abort_run(runner: Any, destination: str, error: OSError) -> None:
    """Skip the remaining scenarios and fail the run. behave still runs the cleanups."""
    report_write_error(error, destination)
    if runner.context is None:
        sys.exit(1)
    runner.aborted = True


@contextmanager
def abort_on_full_disk(runner: Any) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_storage_error(error):
            raise
        _abort_run(runner, "its results", error)


def _guard_opener(runner: Any, opener: Any) -> None:
    original_open = opener.open

    def open_guarded() -> Any:
        guard_stream(stream := original_open(), partial(_abort_run, runner, opener.name))
        return stream

    opener.open = open_guarded

"""File locks between runs. The kernel releases a lock when its process exits."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

logger = logging.getLogger(__name__)


@contextmanager
def acquire_lock(path: Path, wait_message: str | None, *, is_shared: bool = False) -> Iterator[None]:
    """Lock `path`. If another run holds it, log `wait_message` and wait, or raise BlockingIOError if that is None."""
    operation = fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX
    # Append mode never truncates another tool's file of the same name.
    with path.open("a+") as lock_file:
        try:
            fcntl.flock(lock_file, operation | fcntl.LOCK_NB)
        except BlockingIOError:
            if wait_message is None:
                raise
            logger.info(wait_message)
            fcntl.flock(lock_file, operation)
        yield

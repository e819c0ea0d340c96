"""A request rate limiter that a process shares with its forked children."""

import fcntl
import os
import struct
import tempfile
import threading
import time

BURST_SECONDS = 1


class RateLimiter:
    def __init__(self, requests_per_second: float) -> None:
        self._interval = 1 / requests_per_second
        # Use a file lock, since the kernel releases it if its holder is killed.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        os.pwrite(self._file.fileno(), struct.pack("d", 0), 0)
        self._thread_lock = threading.Lock()

    def acquire(self) -> None:
        with self._thread_lock:
            fcntl.lockf(self._file, fcntl.LOCK_EX)
            try:
                [next_allowed_time] = struct.unpack("d", os.pread(self._file.fileno(), 8, 0))
                send_time = max(next_allowed_time, time.monotonic() - BURST_SECONDS)
                os.pwrite(self._file.fileno(), struct.pack("d", send_time + self._interval), 0)
            finally:
                fcntl.lockf(self._file, fcntl.LOCK_UN)
        time.sleep(max(0, send_time - time.monotonic()))

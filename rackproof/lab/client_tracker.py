"""Track the clients of a lab, so that it restarts only while it is idle."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class ClientTracker:
    """Counts the clients that are connected to the lab."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._client_count, self._last_disconnect_time = 0, time.monotonic()

    @contextmanager
    def track_client(self) -> Iterator[None]:
        with self._lock:
            self._client_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._client_count, self._last_disconnect_time = self._client_count - 1, time.monotonic()

    @contextmanager
    def block_clients(self) -> Iterator[float]:
        """Block new clients until the context exits. Yield the idle time in seconds."""
        with self._lock:
            yield 0 if self._client_count else time.monotonic() - self._last_disconnect_time

"""Release a lab's memory by restarting its processes while it is idle.

The API server keeps a history of changes, which it trims only when new changes arrive. Only a restart frees it.
"""

import time
from contextlib import suppress

from rackproof.kube.api import ApiError
from rackproof.kube.objects import RUN_LABEL
from rackproof.kube.resources import NAMESPACE, NODE
from rackproof.lab.environment import LabEnvironment

MIN_IDLE_SECONDS = 30
MIN_GROWTH_RATIO, MIN_GROWTH_BYTES = 0.2, 250 * 2**20
"""Thresholds above the memory growth that comes from completing startup."""


class IdleRestarter:
    """Restarts an idle lab whose memory has grown. Create it right after startup, which sets the baseline."""

    def __init__(self, lab: LabEnvironment) -> None:
        self._lab = lab
        self._record_baseline()

    def restart_if_due(self) -> None:
        with self._lab.client_tracker.block_clients() as idle_seconds:
            has_been_used = idle_seconds < time.monotonic() - self._baseline_time
            if has_been_used and idle_seconds >= MIN_IDLE_SECONDS and self._has_grown() and self._is_empty():
                self._lab.restart_processes()
                self._record_baseline()

    def _record_baseline(self) -> None:
        self._baseline_time, self._baseline_memory_bytes = time.monotonic(), _measure_child_memory()

    def _has_grown(self) -> bool:
        return _measure_child_memory() - self._baseline_memory_bytes > max(
            MIN_GROWTH_RATIO * self._baseline_memory_bytes, MIN_GROWTH_BYTES
        )

    def _is_empty(self) -> bool:
        """Return whether the lab has no Nodes or run namespaces. A restart could clear a bug kept for debugging."""
        with suppress(ApiError):
            return not self._lab.api.items(NODE) and not self._lab.api.items(NAMESPACE, labelSelector=RUN_LABEL)
        return False


def _measure_child_memory() -> int:
    import psutil

    total_bytes = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total_bytes += process.memory_info().rss
    return total_bytes

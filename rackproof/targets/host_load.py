"""Measure whether this machine has CPU time and memory for another lab."""

import os
import time
from contextlib import suppress
from pathlib import Path

SAMPLE_SECONDS = 1
"""A lab that has just been opened takes most of this time to show in the CPU usage."""
MIN_IDLE_CORES = 0.6
LAB_MEMORY_BYTES = 3 * 2**30
"""The peak of a lab with every operator."""
CGROUP_DIRECTORY = Path("/sys/fs/cgroup")


class CpuMonitor:
    def __init__(self) -> None:
        self._sample_time, self._idle_seconds = 0.0, 0.0

    def has_idle_core(self) -> bool:
        """Return whether a sample has just ended, and had idle time. One sample returns True at most once."""
        import psutil

        elapsed_seconds = time.monotonic() - self._sample_time
        if elapsed_seconds < SAMPLE_SECONDS:
            return False
        cores = os.sched_getaffinity(0)
        idle_seconds = sum(times.idle for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in cores)
        idle_cores = (idle_seconds - self._idle_seconds) / elapsed_seconds
        self._sample_time, self._idle_seconds = time.monotonic(), idle_seconds
        # A longer interval does not show the current load.
        return elapsed_seconds < 2 * SAMPLE_SECONDS and idle_cores >= MIN_IDLE_CORES


def count_affordable_labs() -> int:
    """Return the number of further labs that the available memory holds."""
    import psutil

    available_bytes = psutil.virtual_memory().available
    # In a container, the root cgroup holds its limit. The value "max" means none.
    with suppress(OSError, ValueError):
        limit_bytes = int((CGROUP_DIRECTORY / "memory.max").read_text())
        statistics = dict(map(str.split, (CGROUP_DIRECTORY / "memory.stat").read_text().splitlines()))
        available_bytes = min(available_bytes, limit_bytes - int(statistics["anon"]))
    return available_bytes // LAB_MEMORY_BYTES

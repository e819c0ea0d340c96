"""Measure and compare the time and memory of whole commands."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    """CPU time of the command and its workers, excluding the lab."""
    megabytes: float
    """Peak resident memory of its largest process."""


def measure_command(
    command: Sequence[str | Path], working_directory: Path, environment: Mapping[str, str] | None = None
) -> Measurement:
    with tempfile.TemporaryFile("w+") as output:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=working_directory, env={**os.environ, **(environment or {})}, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start_time, os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{command[0]} failed, so its time means nothing:\n{output.read()[-6000:]}")
    return Measurement(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def measure_medians(
    run_count: int, wait_until_idle: Callable[[], None], *variants: Callable[[], Measurement]
) -> list[Measurement]:
    """Return the median of each variant. Runs are interleaved, so drift in host speed affects all variants."""
    measurements: list[list[Measurement]] = [[] for _ in variants]
    for _ in range(run_count):
        for variant, samples in zip(variants, measurements, strict=True):
            wait_until_idle()
            samples.append(variant())
    return [Measurement(*map(statistics.median, zip(*map(astuple, samples), strict=True))) for samples in measurements]

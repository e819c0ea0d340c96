"""Measure whether a long-running lab keeps its speed and size after 1,000 scenarios."""

import time
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.bench import BenchmarkContext, ScenarioSize, format_seconds, print_row
from rackproof.kube.api import Api

BATCH_SIZE, BATCH_COUNT = 250, 4
IDLE_PERIODS = {"After a minute of rest": 60, "After seven minutes more, when its Events have gone": 420}


def soak(bench: BenchmarkContext) -> None:
    """Run the soak test. Run it first or alone, so that the lab is new."""
    batch_feature = bench.write_rank_feature(ScenarioSize(), BATCH_SIZE)
    _print_lab_metrics(bench, "A new lab")
    for batch_number in range(1, BATCH_COUNT + 1):
        bench.measure_behave(batch_feature)
        _print_lab_metrics(bench, f"After {batch_number * BATCH_SIZE:,} scenarios")
    for phase, idle_seconds in IDLE_PERIODS.items():
        time.sleep(idle_seconds)
        _print_lab_metrics(bench, phase)


def _print_lab_metrics(bench: BenchmarkContext, phase: str) -> None:
    [measurement] = bench.compare_variants(lambda: bench.measure_behave(bench.write_rank_feature(ScenarioSize())))
    lab_directory = bench.kubeconfig.parent
    size = (
        f"{_measure_memory(lab_directory) / 2**20:.0f} MB of memory, {_measure_disk_usage(lab_directory) / 2**20:.0f} "
        "MB of disk"
    )
    print_row(
        f"{phase}: one scenario, and the lab",
        format_seconds(measurement),
        f"{size}, {_count_objects(bench.kubeconfig):,} objects",
    )


def _measure_memory(lab_directory: Path) -> int:
    processes = psutil.process_iter(["cwd", "memory_info"])
    return sum(process.info["memory_info"].rss for process in processes if process.info["cwd"] == str(lab_directory))


def _measure_disk_usage(lab_directory: Path) -> int:
    return sum(file.stat().st_size for file in lab_directory.rglob("*"))


def _count_objects(kubeconfig: Path) -> int:
    with closing(Api(kubeconfig)) as api:
        return sum(len(api.items(kind)) for kind in api.discover_resources())

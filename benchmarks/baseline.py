"""Compare with another checkout of Rackproof, on the same files and with no running lab."""

import shutil
from functools import partial
from pathlib import Path

from benchmarks.bench import BIN_DIRECTORY, BenchmarkContext, ScenarioSize, format_seconds, print_row
from benchmarks.busy_cluster import write_change
from benchmarks.measure import measure_command


def baseline(bench: BenchmarkContext) -> None:
    if not bench.baseline:
        return print_row("Against another checkout", "not run: give --baseline")
    rank_feature = bench.write_rank_feature(ScenarioSize(), 96)
    features = shutil.copytree(bench.baseline / "features", bench.directory / "features")
    old, new, jobs = write_change(bench.directory / "change", node_count=128, job_count=50)
    rows: dict[str, tuple[str, list[str | Path]]] = {
        "twin": ("3x", ["behave", features / "twin"]),
        "diff": ("3x", ["rackproof", "diff", old, new, "--jobs", jobs]),
        "ranks": ("2x", ["behave", rank_feature]),
        "quick": ("1.5x", ["behave", features, "--tags", "not @extra"]),
    }
    for path in bench.feature_paths:
        rows[path.name] = "3x", ["behave", shutil.copytree(path, bench.directory / path.name)]
    environment = {"RACKPROOF_LABS": str(bench.directory / "none")}
    for name in bench.row_names or rows:
        target, (program, *arguments) = rows[name]
        measurement, reference = bench.compare_variants(
            *(
                partial(measure_command, [bin_directory / program, *arguments], bench.directory, environment)
                for bin_directory in (BIN_DIRECTORY, bench.baseline / ".venv/bin")
            )
        )
        ratio = f"{reference.seconds / measurement.seconds:.2f}x faster"
        print_row(name, format_seconds(measurement), f"baseline {format_seconds(reference)}", ratio, f"{target} faster")
    return None

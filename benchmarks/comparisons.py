"""Each function measures one group of rows."""

import shlex
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.baseline import baseline
from benchmarks.bench import BIN_DIRECTORY, ROOT, BenchmarkContext, ScenarioSize, format_seconds, print_row
from benchmarks.busy_cluster import write_busy_cluster
from benchmarks.chainsaw import run_chainsaw
from benchmarks.kueue_suite import SHARED_SCENARIOS, run_kueue_suite
from benchmarks.measure import Measurement
from benchmarks.soak import soak
from rackproof.lab.directory import LabDirectory

LARGE_SIZE, TENTH_SIZE = ScenarioSize(2, 16, 32, 512), ScenarioSize(2, 3, 17, 51)
DEVICE_FEATURE = """Feature: Devices
Scenario: Claims
Given GPUs are claimed as devices
And 2 blocks of 16 racks of 32 nodes, each with 1 GPU
And a queue "training" with a quota of 512 GPUs
When the job "bert" is submitted to "training" with 512 pods of 1 GPU each
Then "bert" runs across 512 nodes
And no device is allocated twice
"""
FEATURE_GROUPS = {
    "Topology": "tas",
    "Placement, waiting, failures and options": "placement waiting node_failures kueue_options invariants",
    "Mixed hardware, shared quota, Ray and every kind of work": (
        "heterogeneous taints mixed_topology sharing queue_order ray kinds kinds_topology"
    ),
    "The CodeFlare SDK": "codeflare",
    "Karpenter": "drain drain_holds provisioning",
    "YuniKorn": "yunikorn",
    "A twin of production": "twin/changes twin/checks twin/manifests twin/snapshot",
}


def one(bench: BenchmarkContext) -> None:
    feature = bench.write_rank_feature(ScenarioSize())
    measurement, floor, cold_start = bench.compare_variants(
        lambda: bench.measure_behave(feature),
        lambda: bench.measure_baseline(ScenarioSize()),
        lambda: bench.measure_behave(feature, labs_directory_name="none"),
    )
    print_row(
        "One scenario, running lab",
        format_seconds(measurement),
        f"floor {format_seconds(floor)}",
        _format_ratio(measurement, floor),
        "within 1.5x",
    )
    print_row(
        "One scenario, nothing running",
        format_seconds(cold_start),
        f"running lab {format_seconds(measurement)}",
        _format_ratio(cold_start, measurement),
        "within 3.5x",
    )


def many(bench: BenchmarkContext) -> None:
    measurement, *references = bench.compare_variants(
        partial(bench.measure_behave, bench.write_rank_feature(ScenarioSize(), 96), labs_directory_name="none"),
        *(partial(run_chainsaw, bench.directory, 96, deletes_objects) for deletes_objects in (True, False)),
    )
    for title, reference, target in zip(
        ("with teardown", "--skip-delete"), references, ("2x faster", "faster"), strict=True
    ):
        print_row(
            "96 scenarios, each side on a new lab",
            format_seconds(measurement),
            f"Chainsaw {title} {format_seconds(reference)}",
            f"{_format_ratio(reference, measurement)} faster",
            target,
        )
    small, large = bench.compare_variants(
        *(
            partial(bench.measure_behave, bench.write_rank_feature(ScenarioSize(), scenario_count))
            for scenario_count in (5, 50)
        )
    )
    _print_scaling("Ten times the scenarios (50, against 5)", small, large)


def shared(bench: BenchmarkContext) -> None:
    description, suite = "The 14 behaviors shared with Kueue's suite", bench.kueue_suite
    run_scenarios = partial(
        bench.measure_behave, "--tags", "not @extra", *(f"--name={name}" for name in SHARED_SCENARIOS)
    )
    if not suite:
        return print_row(
            description, format_seconds(*bench.compare_variants(run_scenarios)), "not run: give --kueue-suite"
        )
    measurement, reference = bench.compare_variants(
        run_scenarios, lambda: run_kueue_suite(suite, bench.directory, bench.kubeconfig)
    )
    return print_row(
        description,
        format_seconds(measurement),
        f"that suite {format_seconds(reference)}",
        f"{_format_ratio(reference, measurement)} faster",
        "5x faster",
    )


def large(bench: BenchmarkContext) -> None:
    measurement, floor, tenth_scale = bench.compare_variants(
        partial(bench.measure_behave, bench.write_rank_feature(LARGE_SIZE)),
        lambda: bench.measure_baseline(LARGE_SIZE),
        partial(bench.measure_behave, bench.write_rank_feature(TENTH_SIZE)),
    )
    summary = f"{format_seconds(measurement)}, {measurement.megabytes:.0f} MB"
    print_row(
        "512 pods on 1,024 nodes",
        summary,
        f"floor {format_seconds(floor)}",
        _format_ratio(measurement, floor),
        "within 1.25x, 400 MB",
    )
    _print_scaling("Ten times the nodes and pods (1,024, against 102)", tenth_scale, measurement)


def devices(bench: BenchmarkContext) -> None:
    """Measure on a second lab, whose Kueue counts devices. The queue has no topology, which would ignore them."""
    output = subprocess.check_output([BIN_DIRECTORY / "rackproof", "up", "-D", "gpu_allocation=dra"], text=True)
    lab = LabDirectory(Path(shlex.split(output)[1].partition("=")[2]).parent)
    bench = replace(bench, kubeconfig=lab.direct_kubeconfig)
    feature = bench.write_rank_feature(LARGE_SIZE).with_name("devices.feature")
    feature.write_text(DEVICE_FEATURE)
    measurement, floor = bench.compare_variants(
        partial(bench.measure_behave, feature), partial(bench.measure_baseline, LARGE_SIZE, "dra")
    )
    print_row(
        "512 claims on 1,024 nodes",
        f"{format_seconds(measurement)}, {measurement.megabytes:.0f} MB",
        f"floor {format_seconds(floor)}",
        _format_ratio(measurement, floor),
        "within 1.25x",
    )


def commands(bench: BenchmarkContext) -> None:
    large_feature, reports = bench.write_rank_feature(ScenarioSize(), 1000), f"reports={bench.directory}/reports"
    many_reports = f"reports={bench.directory}/many"
    bench.measure_behave(bench.write_rank_feature(ScenarioSize(), 96), "-D", many_reports)
    bench.measure_behave(ROOT / "features/tas.feature")
    variants = {
        "`rackproof --help`": partial(bench.measure_rackproof, "--help"),
        "`rackproof steps`": partial(bench.measure_rackproof, "steps"),
        "`rackproof report`, after `tas.feature`": partial(bench.measure_rackproof, "report", "-D", reports),
        "`rackproof report`, after 96 scenarios": partial(bench.measure_rackproof, "report", "-D", many_reports),
        "`rackproof check`, all features": partial(bench.measure_rackproof, "check"),
        "`rackproof check`, 1,000 scenarios": partial(bench.measure_rackproof, "check", large_feature),
        "`behave --dry-run`, all features": partial(bench.measure_behave, "--dry-run"),
        "`behave --dry-run`, 1,000 scenarios": partial(bench.measure_behave, "--dry-run", large_feature),
    }
    _print_durations(bench, variants)


def features(bench: BenchmarkContext) -> None:
    """Measure each group of features from a cold start, with no running lab."""
    variants = {
        subject: partial(
            bench.measure_behave, *(f"features/{name}.feature" for name in names.split()), labs_directory_name="none"
        )
        for subject, names in FEATURE_GROUPS.items()
    }
    variants["Resizing, on six versions of Kubernetes"] = partial(
        bench.measure_rackproof, "matrix", "features/resize.feature", "-D", f"reports={bench.directory}/reports"
    )
    _print_durations(bench, variants)


def questions(bench: BenchmarkContext) -> None:
    """Compare `capacity` and `explain` with a scenario that loads the same snapshot, and at ten times the size."""
    sizes = {"128 nodes and 5 queues": (128, 5), "1,280 nodes": (1280, 5), "50 queues": (128, 50)}
    snapshots = {title: bench.directory / f"busy-{nodes}-{queues}" for title, (nodes, queues) in sizes.items()}
    for title, path in snapshots.items():
        write_busy_cluster(path, *sizes[title])
    (base_title, base_path), *larger = snapshots.items()
    feature = bench.write_feature(
        "snapshot", ["Scenario: Load", f'Given the snapshot in "{base_path}"', "Then every queue is open"]
    )
    for command in ("capacity", "explain"):
        scenario, base, *others = bench.compare_variants(
            partial(bench.measure_behave, feature),
            *(partial(bench.measure_rackproof, command, path) for path in snapshots.values()),
        )
        print_row(
            f"`{command}`, {base_title}",
            format_seconds(base),
            f"One scenario: {format_seconds(scenario)}",
            _format_ratio(base, scenario),
            "below 3x",
        )
        for (title, _), measurement in zip(larger, others, strict=True):
            print_row(
                f"`{command}`, {title}",
                format_seconds(measurement),
                format_seconds(base),
                _format_ratio(measurement, base),
                "at most 12x",
            )


def _print_durations(bench: BenchmarkContext, variants: Mapping[str, Callable[[], Measurement]]) -> None:
    for description, measurement in zip(variants, bench.compare_variants(*variants.values()), strict=True):
        print_row(description, format_seconds(measurement))


def _print_scaling(description: str, small: Measurement, large: Measurement) -> None:
    def format_usage(measurement: Measurement) -> str:
        return f"{measurement.cpu_seconds:.2f} s of CPU, {measurement.megabytes:.0f} MB"

    ratios = f"{large.cpu_seconds / small.cpu_seconds:.1f}x, {large.megabytes / small.megabytes:.1f}x"
    print_row(description, format_usage(large), format_usage(small), ratios, "at most 12x")


def _format_ratio(slower: Measurement, faster: Measurement) -> str:
    return f"{slower.seconds / faster.seconds:.2f}x"


COMPARISONS = {
    function.__name__: function
    for function in (soak, one, many, baseline, shared, large, devices, questions, commands, features)
}

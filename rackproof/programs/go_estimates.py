"""Estimate a build's duration from the packages that Go's build cache lacks, and from a benchmark of this host.

The costs are CPU seconds on a reference host, fitted to the action graph (`-debug-actiongraph`) of a Kueue build.
"""

import json
import os
import time
from collections.abc import Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rackproof.programs.go_toolchain import COMPILER_FLAGS, Toolchain, build_compiler_flags

SECONDS_PER_SOURCE_BYTE, SECONDS_PER_DEPENDENCY, LINK_SECONDS_PER_DEPENDENCY = 2.2e-6, 0.47e-3, 4e-3
INLINING_FACTOR = 1.5
SERIAL_FRACTION = 0.04
MAX_BENCHMARK_CORES = 16
BENCHMARK_SECONDS = 0.66
BENCHMARK_SOURCE = "package benchmark\n" + "".join(
    f"func F{index}(m map[string][]string) (r []string) {{ for k, v := range m {{ r = append(r, k+v[0]) }}; return }}\n"
    for index in range(300)
)


def estimate_build(go: Toolchain, main_packages: Iterable[str], uses_inlining: bool) -> dict[Hashable, float]:
    """Return the wall-clock seconds to compile each uncached package, and to link each of `main_packages`."""
    # Without EmbedFiles, Go omits those files from the cache key, and reports their package and its importers as stale.
    fields = "ImportPath,Name,Dir,GoFiles,EmbedFiles,Deps,Standard,Stale"
    output = go("list", *build_compiler_flags(uses_inlining), "-deps", f"-json={fields}", *main_packages)
    packages = json.loads("[" + output.replace("}\n{", "},{") + "]")
    directories = {package["ImportPath"]: package["Dir"] for package in packages}
    core_count = min(len(os.sched_getaffinity(0)), MAX_BENCHMARK_CORES)
    slowdown = _measure_slowdown(go, core_count)
    tasks: dict[Hashable, float] = {}
    for package in packages:
        if package.get("Stale"):
            dependencies = tuple(directories[path] for path in package.get("Deps", ()))
            source_bytes = sum(Path(package["Dir"], name).stat().st_size for name in package["GoFiles"])
            is_inlined = uses_inlining or package.get("Standard", False)
            seconds = source_bytes * SECONDS_PER_SOURCE_BYTE + len(dependencies) * SECONDS_PER_DEPENDENCY
            seconds *= (INLINING_FACTOR if is_inlined else 1) * (1 / core_count + SERIAL_FRACTION)
            if package["Name"] == "main":
                seconds += len(dependencies) * LINK_SECONDS_PER_DEPENDENCY
            # A directory names its module's version, so equal keys are one entry of the build cache.
            tasks[package["Dir"], dependencies, is_inlined] = seconds * slowdown
    return tasks


def _measure_slowdown(go: Toolchain, core_count: int) -> float:
    """Compile on all cores at once, so that the result includes other processes' load and any CPU quota."""
    (go.module_directory / "benchmark.go").write_text(BENCHMARK_SOURCE)
    command = ["tool", "compile", *COMPILER_FLAGS.split(), "-p=benchmark"]
    start_time = time.monotonic()
    with ThreadPoolExecutor(core_count) as executor:
        list(executor.map(lambda index: go(*command, f"-o={index}.o", "benchmark.go"), range(core_count)))
    return (time.monotonic() - start_time) / BENCHMARK_SECONDS

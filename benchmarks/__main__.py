"""Print the table in docs/performance.md."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.bench import BIN_DIRECTORY, BenchmarkContext, print_row
from benchmarks.comparisons import COMPARISONS
from rackproof.lab.directory import LabDirectory

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("--only", nargs="+", choices=COMPARISONS, default=COMPARISONS)
parser.add_argument("--runs", type=int, default=5)
parser.add_argument("--kueue-suite", type=Path, help="a test binary of Kueue's test/e2e/tas/baseline")
parser.add_argument("--baseline", type=Path, help="another checkout, with its .venv, to compare with")
parser.add_argument("--features", type=Path, nargs="+", default=[], help="further directories to run on both checkouts")
parser.add_argument("--rows", nargs="+", default=[], help="the rows to compare with the baseline")
options = parser.parse_args()

with tempfile.TemporaryDirectory(prefix="rackproof-bench-") as temporary_directory:
    os.environ["RACKPROOF_LABS"] = f"{temporary_directory}/labs"
    try:
        subprocess.check_output([BIN_DIRECTORY / "rackproof", "up"])
        [lab] = LabDirectory.list_all()
        suite = options.kueue_suite and options.kueue_suite.absolute()
        baseline = options.baseline and options.baseline.absolute()
        bench = BenchmarkContext(
            Path(temporary_directory),
            lab.direct_kubeconfig,
            options.runs,
            suite,
            baseline,
            options.features,
            options.rows,
        )
        print_row("Work", "Rackproof", "Against", "Ratio", "Target")
        print("|---" * 5 + "|")
        for name in options.only:
            COMPARISONS[name](bench)
    finally:
        subprocess.run([BIN_DIRECTORY / "rackproof", "down"], capture_output=True)

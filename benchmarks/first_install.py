"""Time the first install from empty caches, then a further operator: `python -m benchmarks.first_install`."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.bench import ROOT, print_row
from benchmarks.measure import measure_command

parser = argparse.ArgumentParser(prog="python -m benchmarks.first_install")
parser.add_argument("checkouts", nargs="*", type=Path, default=[ROOT], help="checkouts of Rackproof to compare")

# With `-c`, Python imports the package in the working directory, which is the checkout.
INSTALL_COMMAND = [sys.executable, "-c", "from rackproof.commands import main; main()", "install"]

for checkout in parser.parse_args().checkouts:
    with tempfile.TemporaryDirectory(prefix="rackproof-bench-") as cache_directory:
        environment = {"RACKPROOF_CACHE": cache_directory, "RACKPROOF_GO_CACHE": "", "RACKPROOF_GO_CACHE_GB": ""}
        for description, component in (("First install", "kueue"), ("Then LeaderWorkerSet", "lws")):
            measurement = measure_command([*INSTALL_COMMAND, component], checkout, environment)
            print_row(
                f"{description}, {checkout}", f"{measurement.seconds:.0f} s, {measurement.cpu_seconds:.0f} s of CPU"
            )

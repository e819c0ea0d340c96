"""Shared benchmark setup: a temporary project, a running lab, and the result table."""

import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import Measurement, measure_command, measure_medians
from rackproof.kube.api import Api
from rackproof.kube.journal import Journal
from rackproof.kube.objects import is_deleting
from rackproof.kube.resources import NAMESPACE
from rackproof.lab.control import SupervisorClient
from rackproof.lab.directory import LabDirectory

ROOT = Path(__file__).parent.parent
BIN_DIRECTORY = Path(sys.executable).parent


@dataclass(frozen=True)
class ScenarioSize:
    block_count: int = 2
    racks_per_block: int = 2
    nodes_per_rack: int = 2
    pod_count: int = 4


@dataclass(frozen=True)
class BenchmarkContext:
    directory: Path
    kubeconfig: Path
    run_count: int
    kueue_suite: Path | None
    baseline: Path | None
    feature_paths: list[Path]
    row_names: list[str]

    def compare_variants(self, *variants: Callable[[], Measurement]) -> list[Measurement]:
        # An open connection prevents an idle restart during another tool's run, which bypasses the proxy.
        with closing(SupervisorClient(LabDirectory(self.kubeconfig.parent))) as supervisor:
            supervisor.call_supervisor("ready")
            return measure_medians(self.run_count, self._wait_until_idle, *variants)

    def measure_behave(self, *arguments: str | Path, labs_directory_name: str = "labs") -> Measurement:
        command: list[str | Path] = [BIN_DIRECTORY / "behave", "-D", f"reports={self.directory}/reports", *arguments]
        return measure_command(command, ROOT, {"RACKPROOF_LABS": str(self.directory / labs_directory_name)})

    def measure_rackproof(self, *arguments: str | Path) -> Measurement:
        return measure_command([BIN_DIRECTORY / "rackproof", *arguments], ROOT)

    def measure_baseline(self, size: ScenarioSize, *mode: str) -> Measurement:
        size_arguments = map(str, vars(size).values())
        return measure_command(
            [sys.executable, "-I", ROOT / "benchmarks/floor.py", self.kubeconfig, *size_arguments, *mode],
            self.directory,
        )

    def write_rank_feature(self, size: ScenarioSize, scenario_count: int = 1) -> Path:
        """Write a feature, in its own project, whose scenarios assert the node of every rank."""
        steps = [
            f"Given {size.block_count} blocks of {size.racks_per_block} racks of {size.nodes_per_rack} nodes, "
            "each with 1 GPU",
            f'And a topology-aware queue "training" with a quota of {size.pod_count} GPUs',
            f'When the job "bert" is submitted to "training" with {size.pod_count} pods of 1 GPU each, '
            "required in one block",
            'Then "bert" runs with these ranks:',
            "| rank | node |",
            *(f"| {rank} | node-{rank + 1} |" for rank in range(size.pod_count)),
        ]
        lines = [line for index in range(scenario_count) for line in (f"Scenario: Ranks {index}", *steps)]
        return self.write_feature(f"ranks-{size.pod_count}-{scenario_count}", lines)

    def write_feature(self, name: str, lines: list[str]) -> Path:
        (self.directory / "steps").mkdir(exist_ok=True)
        (self.directory / "steps/steps.py").write_text("import rackproof.steps\n")
        (self.directory / "environment.py").write_text((ROOT / "environment.py").read_text())
        file = self.directory / f"{name}.feature"
        file.write_text("\n".join([f"Feature: {name}", *lines]))
        return file

    def _wait_until_idle(self) -> None:
        """Wait until no namespace is terminating, so that one variant's cleanup does not slow the next."""
        with closing(Api(self.kubeconfig)) as api, closing(Journal(api, timeout_seconds=300)) as journal:
            journal.start_watch(NAMESPACE)
            journal.wait_until("the lab to be idle", lambda: not any(map(is_deleting, journal.list_objects(NAMESPACE))))


def print_row(description: str, result: str, reference: str = "", ratio: str = "", target: str = "") -> None:
    print(f"| {description} | {result} | {reference} | {ratio} | {target} |", flush=True)


def format_seconds(measurement: Measurement) -> str:
    return f"{measurement.seconds:.2f} s"

"""The rank scenario as Chainsaw tests, each with its own nodes and queue."""

import json
import secrets
import time
from dataclasses import replace
from pathlib import Path

from benchmarks import floor
from benchmarks.measure import Measurement, measure_command
from rackproof.errors import InfrastructureError
from rackproof.lab.components import COMPONENTS, CORE_COMPONENTS
from rackproof.lab.control import SupervisorClient
from rackproof.lab.spec import LabSpec
from rackproof.programs.golang import GoProgram
from rackproof.programs.install import install_programs
from rackproof.targets.profile import load_default_versions

CHAINSAW = GoProgram(
    name="chainsaw",
    version="0.2.15",
    module="github.com/kyverno/chainsaw",
    binaries={"chainsaw": "."},
    install_seconds=200,
)
RANK_COUNT = 4
LAB_COMPONENT_NAMES = {"kueue", *(component.name for component in CORE_COMPONENTS)}


def run_chainsaw(directory: Path, test_count: int, deletes_objects: bool) -> Measurement:
    """Run the tests on a new lab like that of a Rackproof run. The time includes its start and its end."""
    for failure in install_programs([CHAINSAW]).values():
        raise InfrastructureError(failure)
    directory = directory / f"chainsaw-{secrets.token_hex(4)}"
    for index in range(test_count):
        (directory / str(index)).mkdir(parents=True)
        (directory / f"{index}/chainsaw-test.yaml").write_text(json.dumps(_build_test(f"{directory.name}-{index}")))
    timeout_flags = [f"--{kind}-timeout=5m" for kind in ("apply", "assert", "cleanup", "delete")]
    speed_flags = [f"--parallel={test_count}", "--fast-namespace-deletion", "--quiet", "--template=false"]
    command = [str(CHAINSAW.install_directory / "bin/chainsaw"), "test", *speed_flags, *timeout_flags, "."]
    versions = {name: load_default_versions()[name] for name in COMPONENTS if name in LAB_COMPONENT_NAMES}
    start_time = time.perf_counter()
    supervisor = SupervisorClient.start_lab(LabSpec(versions, old_apis=False))
    try:
        supervisor.call_supervisor("ready")
        measurement = measure_command(
            command if deletes_objects else [*command, "--skip-delete"],
            directory,
            {"KUBECONFIG": str(supervisor.directory.direct_kubeconfig)},
        )
    finally:
        supervisor.stop_lab()
    return replace(measurement, seconds=time.perf_counter() - start_time)


def _build_test(name: str) -> floor.Object:
    nodes = floor.build_nodes(name, 2, 2, 2)
    api_objects = [*nodes, *floor.build_queue_objects(name, RANK_COUNT).values(), floor.build_job(name, RANK_COUNT)]
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"labels": {"batch.kubernetes.io/job-completion-index": str(rank)}},
            "spec": {"nodeName": nodes[rank]["metadata"]["name"]},
            "status": {"phase": "Running"},
        }
        for rank in range(RANK_COUNT)
    ]
    operations = [
        *({"create": {"resource": api_object}} for api_object in api_objects),
        *({"assert": {"resource": pod}} for pod in pods),
    ]
    return {
        "apiVersion": "chainsaw.kyverno.io/v1alpha1",
        "kind": "Test",
        "metadata": {"name": name},
        "spec": {"steps": [{"try": operations}]},
    }

"""Compare loading a snapshot's nodes with creating them by direct API calls: `python -m benchmarks.snapshot_load`."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

from rackproof.files import extraction, snapshot, snapshot_directory
from rackproof.kube.api import map_concurrently
from rackproof.kube.objects import HOSTNAME_LABEL
from rackproof.kube.resources import NODE, Object
from rackproof.scenario.lifecycle import open_scenario
from rackproof.scenario.story import Story
from rackproof.schedulers.registry import create_story
from rackproof.targets import create_target
from rackproof.targets.profile import load_profile
from rackproof.twin.user_nodes import load_nodes

RUN_COUNT = 5
GPU_NODE_LABEL_COUNT = 80
ALLOCATABLE = {"cpu": "223780m", "memory": "2Ti", "ephemeral-storage": "5Ti", "nvidia.com/gpu": "8", "pods": "110"}
CONDITIONS = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}


def build_node(index: int) -> Object:
    labels = {f"feature.node.kubernetes.io/trait-{label_index}": "true" for label_index in range(GPU_NODE_LABEL_COUNT)}
    conditions = [{"type": kind, "status": status} for kind, status in CONDITIONS.items()]
    return {
        "metadata": {"name": f"gpu-{index}", "labels": {**labels, HOSTNAME_LABEL: f"gpu-{index}"}},
        "spec": {"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]},
        "status": {"allocatable": ALLOCATABLE, "capacity": ALLOCATABLE, "conditions": conditions},
    }


def measure_on_new_lab(directory: Path, load: Callable[[Story], object]) -> float:
    planning_context = create_story(load_profile("local", directory, {}), directory)
    planning_context.need("kueue")
    planning_context.requirements.dedicated_cluster = True
    with open_scenario(create_target(planning_context.profile), planning_context) as story:
        start_time = time.monotonic()
        load(story)
        return time.monotonic() - start_time


def measure_once(nodes: list[Object]) -> tuple[float, float]:
    """Return the baseline and snapshot load times. Write a new file, because each file is read only once."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory, used_resources = Path(directory_name), {"cpu": Decimal("0.5"), "pods": Decimal(9)}
        snapshot_directory.write_snapshot(
            snapshot.Snapshot(
                {"nodes.yaml": [extraction.extract_node(api_object, used_resources) for api_object in nodes]}
            ),
            directory,
        )
        baseline = measure_on_new_lab(
            directory,
            lambda story: map_concurrently(lambda api_object: story.stage.api.create(NODE, api_object), nodes),
        )
        return baseline, measure_on_new_lab(directory, lambda story: load_nodes(story, "nodes.yaml"))


def main(count: int) -> None:
    nodes = list(map(build_node, range(count)))
    baseline, elapsed = map(statistics.median, zip(*(measure_once(nodes) for _ in range(RUN_COUNT)), strict=True))
    print(f"{count:,} nodes: {baseline:.1f} s by bare calls, {elapsed:.1f} s from the file ({elapsed / baseline:.2f}x)")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)

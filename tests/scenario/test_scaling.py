"""Test the spec patch that scales each kind of work."""

import pytest

from rackproof.errors import Mistake
from rackproof.scenario.scaling import PATCH_BUILDER_BY_KIND

INDEXED_JOB = {"completionMode": "Indexed", "parallelism": 2, "completions": 2}
RAY_GROUP = {"groupName": "a", "numOfHosts": 2, "replicas": 1, "minReplicas": 1, "maxReplicas": 1}


@pytest.mark.parametrize(
    ("kind", "spec", "expected_patch"),
    [
        ("Job", INDEXED_JOB, {"parallelism": 4, "completions": 4}),
        ("Job", INDEXED_JOB | {"completions": 10}, {"parallelism": 4}),
        ("Job", {"parallelism": 2}, {"parallelism": 4}),
        ("StatefulSet", {"replicas": 2}, {"replicas": 4}),
        ("LeaderWorkerSet", {"leaderWorkerTemplate": {"size": 2}}, {"replicas": 2}),
        (
            "RayCluster",
            {"workerGroupSpecs": [RAY_GROUP]},
            {"workerGroupSpecs": [RAY_GROUP | {"replicas": 2, "maxReplicas": 2}]},
        ),
        ("TFJob", {"tfReplicaSpecs": {"PS": {}, "Worker": {}}}, {"tfReplicaSpecs": {"Worker": {"replicas": 4}}}),
    ],
)
def test_patch_sets_four_concurrent_pods(kind, spec, expected_patch):
    assert PATCH_BUILDER_BY_KIND[kind](spec, 4) == expected_patch


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("Job", {"parallelism": 2, "completions": 2}, "never runs 4 pods"),
        ("LeaderWorkerSet", {"leaderWorkerTemplate": {"size": 3}}, "groups of 3"),
        ("RayCluster", {"workerGroupSpecs": [RAY_GROUP, RAY_GROUP]}, "several groups"),
    ],
)
def test_unreachable_pod_count_is_a_mistake(kind, spec, message):
    with pytest.raises(Mistake, match=message):
        PATCH_BUILDER_BY_KIND[kind](spec, 4)

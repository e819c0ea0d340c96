"""Pod requests and tolerations."""

import pytest

from rackproof.kube.objects import find_toleration
from rackproof.kube.pod_resources import compute_pod_requests


def build_container(name, **requests):
    return {"name": name, "resources": {"requests": requests}}


@pytest.mark.parametrize(("prefer_status", "expected_cpu"), [(False, 6), (True, 3)])
def test_pod_requests_include_sidecars_during_resize(prefer_status, expected_cpu):
    sidecar = {**build_container("sidecar", cpu="2"), "restartPolicy": "Always"}
    pod = {
        "spec": {"containers": [build_container("main", cpu="4", memory="1k")], "initContainers": [sidecar]},
        "status": {
            "containerStatuses": [build_container("main", cpu="2")],
            "initContainerStatuses": [build_container("sidecar", cpu="1")],
        },
    }
    assert compute_pod_requests(pod, prefer_status) == {"cpu": expected_cpu, "memory": 1000}


def test_first_matching_toleration_is_found():
    taint = {"key": "spot", "value": "yes", "effect": "NoExecute"}
    mismatches = [{"key": "spot", "value": "no"}, {"operator": "Exists", "effect": "NoSchedule"}]
    match = {"key": "spot", "operator": "Exists", "tolerationSeconds": 5}
    assert find_toleration(mismatches, taint) is None
    assert find_toleration([*mismatches, match, {"operator": "Exists"}], taint) is match

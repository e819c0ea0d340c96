"""A node of an existing cluster is not free while any of its accelerators is allocated."""

from types import SimpleNamespace

import pytest

from rackproof.kube.api import ApiError
from rackproof.kube.objects import HOSTNAME_LABEL
from rackproof.kube.resources import Resource
from rackproof.requirements import Requirements
from rackproof.targets.profile import BUNDLED_PROFILES_DIRECTORY, load_profile
from rackproof.targets.real.candidates import Inventory
from rackproof.targets.real.cluster_info import ClusterInfo

CLUSTER_INFO = ClusterInfo(
    {"resourceclaims.resource.k8s.io": Resource("resource.k8s.io/v1", "ResourceClaim", "resourceclaims")}, {}
)


def list_free_nodes(pods=(), claims=()):
    status = {"conditions": [{"type": "Ready", "status": "True"}], "allocatable": {"pods": "110"}}
    nodes = [
        {"metadata": {"name": name, "labels": {HOSTNAME_LABEL: name}}, "spec": {}, "status": status} for name in "ab"
    ]

    def list_items(resource, **query):
        items = {"nodes": nodes, "pods": pods, "resourceclaims": claims}[resource.plural]
        if isinstance(items, ApiError):
            raise items
        return items

    inventory = Inventory(
        SimpleNamespace(items=list_items), load_profile("existing", BUNDLED_PROFILES_DIRECTORY, {}), CLUSTER_INFO
    )
    return [candidate.name for candidate in inventory.list_candidates(Requirements()).free]


def build_pod(status=None, **spec):
    return {"metadata": {"name": "pod"}, "spec": {"nodeName": "a", "containers": [{}], **spec}, "status": status or {}}


def build_containers(resource, amount="1", field="requests"):
    return [{"resources": {field: {resource: amount}}}]


@pytest.mark.parametrize(
    "pod",
    [
        build_pod(containers=build_containers("nvidia.com/mig-1g.10gb")),
        build_pod(containers=build_containers("nvidia.com/gpu.shared")),
        build_pod(containers=build_containers("amd.com/gpu", field="limits")),
        build_pod(containers=build_containers("deviceclass.resource.kubernetes.io/gpu.example.com")),
        build_pod(initContainers=build_containers("google.com/tpu")),
        build_pod(resources={"requests": {"example.com/npu": "1"}}),
        build_pod(overhead={"example.com/npu": "1"}),
        build_pod(resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpu"}]),
        build_pod({"extendedResourceClaimStatus": {"resourceClaimName": "gpu"}}),
        build_pod({"nominatedNodeName": "a"}, nodeName="", containers=build_containers("nvidia.com/gpu")),
    ],
)
def test_node_is_not_free_while_pod_uses_accelerator(pod):
    assert list_free_nodes([pod]) == ["b"]


@pytest.mark.parametrize(
    ("resource", "amount"),
    [("cpu", "1"), ("hugepages-2Mi", "2Mi"), ("vpc.amazonaws.com/pod-eni", "1"), ("amd.com/gpu", "0")],
)
def test_node_is_free_with_pod_without_accelerator(resource, amount):
    assert list_free_nodes([build_pod(containers=build_containers(resource, amount))]) == ["a", "b"]


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}, ["b"]),
        ({"matchExpressions": [{"key": HOSTNAME_LABEL, "operator": "In", "values": ["b"]}]}, ["a"]),
        ({"matchExpressions": [{"key": HOSTNAME_LABEL, "operator": "NotIn", "values": ["b"]}]}, ["b"]),
        ({"matchExpressions": [{"key": HOSTNAME_LABEL, "operator": "Exists"}]}, []),
        ({"matchExpressions": [{"key": HOSTNAME_LABEL, "operator": "DoesNotExist"}]}, ["a", "b"]),
    ],
)
def test_node_is_not_free_while_resource_claim_is_allocated_without_pod(term, expected):
    allocated = {"status": {"allocation": {"nodeSelector": {"nodeSelectorTerms": [term]}}}}
    assert list_free_nodes(claims=[{"status": {}}, allocated]) == expected


def test_resource_claims_are_inferred_from_pods_when_list_is_forbidden():
    pod = build_pod(resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])
    assert list_free_nodes([pod], ApiError(403, "GET resourceclaims", "forbidden")) == ["b"]

"""Detect accelerators that are in use, through extended resources or dynamic resource allocation (DRA)."""

import re
from collections.abc import Mapping

from rackproof.kube.api import Api, ForbiddenError
from rackproof.kube.objects import get_labels, get_name, parse_resource_quantity
from rackproof.kube.resources import Object
from rackproof.targets.real.cluster_info import DRA_GROUP, ClusterInfo

NON_ACCELERATOR_RESOURCE = re.compile(
    r"cpu|memory|ephemeral-storage|hugepages-.+"
    r"|vpc\.amazonaws\.com/(pod-eni|PrivateIPv4Address)|networking\.gke\.io\.networks/.+\.IP"
    r"|management\.workload\.openshift\.io/cores"
)
"""Vendors name their devices freely, so every other resource counts as an accelerator."""


def uses_accelerator(pod: Object, gpu_resource: str) -> bool:
    spec = pod["spec"]
    if spec.get("resourceClaims") or pod.get("status", {}).get("extendedResourceClaimStatus"):
        return True
    requirements = [part.get("resources", {}) for part in (spec, *spec["containers"], *spec.get("initContainers", ()))]
    resource_lists = [requirement.get(field, {}) for requirement in requirements for field in ("requests", "limits")]
    return any(
        (name == gpu_resource or not NON_ACCELERATOR_RESOURCE.fullmatch(name)) and parse_resource_quantity(amount) > 0
        for resource_list in (*resource_lists, spec.get("overhead", {}))
        for name, amount in resource_list.items()
    )


def find_claimed_nodes(api: Api, cluster_info: ClusterInfo, nodes: list[Object]) -> set[str]:
    """Return the names of the nodes with a device allocated to a ResourceClaim, even if no bound pod uses it."""
    resource = cluster_info.resources.get(f"resourceclaims.{DRA_GROUP}")
    try:
        claims = api.items(resource) if resource else []
    except ForbiddenError:
        return set()
    node_names: set[str] = set()
    for claim in claims:
        node_selector = claim.get("status", {}).get("allocation", {}).get("nodeSelector", {})
        for term in node_selector.get("nodeSelectorTerms", ()):
            match term:
                case {"matchFields": [{"operator": "In", "values": values}]}:
                    node_names.update(values)
                case _:
                    node_names.update(get_name(node) for node in nodes if _matches_term(get_labels(node), term))
    return node_names


def _matches_term(labels: Mapping[str, str], term: Object) -> bool:
    return all(_matches_expression(labels, expression) for expression in term.get("matchExpressions", ()))


def _matches_expression(labels: Mapping[str, str], expression: Object) -> bool:
    """Evaluate `expression` on `labels`. `Gt` and `Lt` count as `Exists`, which can only exclude more nodes."""
    key, operator = str(expression["key"]), str(expression["operator"])
    if operator in ("In", "NotIn"):
        return (labels.get(key) in expression["values"]) == (operator == "In")
    return (key in labels) != (operator == "DoesNotExist")

"""The nodes that a pod may use, and their free resources."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from enum import StrEnum

from rackproof.files.normalization import parse_quantities
from rackproof.formatting import ResourceRequests
from rackproof.kube.objects import find_toleration, get_labels, get_name, is_condition_true, matches_selector
from rackproof.kube.pod_resources import compute_pod_requests
from rackproof.kube.resources import Object
from rackproof.twin.capacity import DELAYED_TAINTS, list_blocking_taints
from rackproof.twin.flavor_nodes import get_topology_exclusion_reason, matches_node_labels

type Binding = tuple[str, ResourceRequests]
"""The name of a pod's node, and the pod's requests."""

POD_SLOTS = "pods"


class ExclusionCause(StrEnum):
    """In the order in which they are checked."""

    FLAVOR = "flavor"
    SELECTOR = "selector"
    TOPOLOGY_LABEL = "topology label"
    TAINT = "taint"
    CORDON = "cordon"
    NOT_READY = "not ready"
    TOO_SMALL = "too small"
    FULL = "full"


type Exclusion = tuple[ExclusionCause, str]
"""A cause, and a predicate that describes one node."""


def find_exclusion(
    node: Object, pod_spec: Object, flavor_spec: Object, topologies: Sequence[Object]
) -> Exclusion | None:
    """Return the reason that a pod in a flavor cannot use `node`, whatever else runs there."""
    if not matches_node_labels(flavor_spec, node):
        return ExclusionCause.FLAVOR, "is in no flavor of the queue"
    if requirement := _find_unmet_requirement(node, pod_spec):
        return ExclusionCause.SELECTOR, f"does not match {requirement}"
    if reason := get_topology_exclusion_reason(flavor_spec, node, topologies):
        return ExclusionCause.TOPOLOGY_LABEL, reason
    if taints := list_untolerated_taints(node, pod_spec, flavor_spec):
        return ExclusionCause.TAINT, f"has the taint {format_taint(taints[0])}"
    if node["spec"].get("unschedulable"):
        return ExclusionCause.CORDON, "is cordoned"
    return None if is_condition_true(node, "Ready") else (ExclusionCause.NOT_READY, "is not ready")


def list_untolerated_taints(node: Object, pod_spec: Object, flavor_spec: Object) -> list[Object]:
    """Kueue takes a flavor's `nodeTaints` to be on all its nodes, and gives pods the flavor's `tolerations`."""
    tolerations = [*pod_spec.get("tolerations", ()), *flavor_spec.get("tolerations", ())]
    taints = list_blocking_taints([*node["spec"].get("taints", ()), *flavor_spec.get("nodeTaints", ())])
    return [taint for taint in taints if taint["key"] not in DELAYED_TAINTS and not find_toleration(tolerations, taint)]


def format_taint(taint: Object) -> str:
    return f"{taint['key']}{f'={taint["value"]}' if taint.get('value') else ''}:{taint['effect']}"


def get_template_requests(pod_spec: Object) -> dict[str, Decimal]:
    """Return the nonzero requests of a pod template. A limit is the default of a request."""

    def apply_limits(container: Object) -> Object:
        resources = container.get("resources") or {}
        return container | {"resources": {"requests": resources.get("limits", {}) | resources.get("requests", {})}}

    containers = {key: list(map(apply_limits, pod_spec.get(key, ()))) for key in ("initContainers", "containers")}
    return {name: amount for name, amount in compute_pod_requests({"spec": pod_spec | containers}).items() if amount}


def group_by_domain(nodes: Iterable[Object], level_keys: Sequence[str]) -> list[list[str]]:
    """Group the names of `nodes` by their values of `level_keys`, which are a level and those above it."""
    domains = defaultdict(list)
    for node in nodes:
        domains[tuple(map(get_labels(node).get, level_keys))].append(get_name(node))
    return list(domains.values())


class FreeResources:
    """The allocatable resources of each node, minus the requests of its pods."""

    def __init__(self, nodes: Iterable[Object], bindings: Iterable[Binding] = ()) -> None:
        self._amounts = {get_name(node): parse_quantities(node["status"]["allocatable"]) for node in nodes}
        self.add_pods(bindings)

    def add_pods(self, bindings: Iterable[Binding], factor: int = 1) -> None:
        """Subtract the requests of `bindings`. A `factor` of -1 removes those pods."""
        for node_name, requests in bindings:
            if amounts := self._amounts.get(node_name):
                for resource, amount in {**requests, POD_SLOTS: Decimal(1)}.items():
                    amounts[resource] = amounts.get(resource, 0) - amount * factor

    def get_amount(self, node_name: str, resource: str) -> Decimal:
        amounts: Mapping[str, Decimal] = self._amounts[node_name]
        return max(Decimal(0), amounts.get(resource, Decimal(0))) if amounts[POD_SLOTS] > 0 else Decimal(0)

    def count_slots(self, node_name: str, requests: ResourceRequests) -> int:
        """Return the number of further pods with `requests` that fit on a node."""
        amounts = self._amounts[node_name]
        counts = (amounts.get(resource, 0) / amount for resource, amount in requests.items())
        return max(0, int(min(amounts[POD_SLOTS], *counts) if requests else amounts[POD_SLOTS]))

    def is_overcommitted(self, binding: Binding) -> bool:
        node_name, requests = binding
        return node_name not in self._amounts or any(self._amounts[node_name][name] < 0 for name in requests)


def _find_unmet_requirement(node: Object, pod_spec: Object) -> str:
    labels = get_labels(node)
    for key, value in pod_spec.get("nodeSelector", {}).items():
        if labels.get(key) != value:
            return f"the node selector {key}={value}"
    match pod_spec:
        case {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}:
            fields = {"metadata.name": get_name(node)}
            if not any(
                matches_selector(term, labels)
                and matches_selector({"matchExpressions": term.get("matchFields")}, fields)
                for term in required["nodeSelectorTerms"]
            ):
                return "the required node affinity"
    return ""

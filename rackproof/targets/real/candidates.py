"""The nodes that a profile selects, and which of them a scenario may currently use."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from rackproof.kube.api import Api
from rackproof.kube.devices import Device
from rackproof.kube.objects import (
    HOSTNAME_LABEL,
    SCENARIO_LABEL,
    find_toleration,
    get_annotations,
    get_labels,
    get_name,
    is_condition_true,
    is_deleting,
)
from rackproof.kube.pod_resources import compute_pod_requests, sum_resources
from rackproof.kube.resources import NODE, POD, Object
from rackproof.requirements import ClusterOperation, Requirements
from rackproof.targets.profile import Profile
from rackproof.targets.real.accelerators import find_claimed_nodes, uses_accelerator
from rackproof.targets.real.cluster_info import KUEUE_GROUP, ClusterInfo
from rackproof.targets.real.devices import DeviceInventory
from rackproof.targets.real.pods import build_tolerations

CONTROL_PLANE_ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
ACTIVE_POD_SELECTOR = "status.phase!=Succeeded,status.phase!=Failed"
ALLOW_KEY_BY_OPERATION = {
    ClusterOperation.CORDON: "cordon",
    ClusterOperation.TAINT: "taint",
    ClusterOperation.RELABEL: "relabel",
    ClusterOperation.REMOVE: "remove",
}
EVICTING_OPERATIONS = {ClusterOperation.TAINT, ClusterOperation.REMOVE}


@dataclass(frozen=True)
class CandidateNode:
    node: Object
    available: dict[str, Decimal]
    """Allocatable resources minus the requests of other users' pods."""
    taints: list[Object] = field(default_factory=list)
    """The taints that the profile does not tolerate."""
    devices: dict[str, list[Device]] = field(default_factory=dict)
    """Its devices, for each resource that the scenario claims."""

    @property
    def name(self) -> str:
        return get_name(self.node)

    @property
    def labels(self) -> dict[str, str]:
        return get_labels(self.node)


@dataclass(frozen=True)
class CandidateSet:
    free: list[CandidateNode]
    exclusion_reasons: dict[str, str]
    """The exclusion reason of each other selected node, as a phrase that follows "it"."""

    def __str__(self) -> str:
        reasons = Counter(self.exclusion_reasons.values()).most_common()
        counts = (
            f"Offered nodes: {len(self.free) + len(self.exclusion_reasons)}, of which {len(self.free)} can be used."
        )
        reason_summary = "; ".join(f"{reason} ({count})" for reason, count in reasons)
        return f"{counts} Each of the others {reason_summary}." if reasons else counts


def format_label_selector(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


def is_allowed(profile: Profile, allow_key: str, node: Object) -> bool:
    return allow_key in profile.allow and profile.allow[allow_key].items() <= get_labels(node).items()


class Inventory:
    """A snapshot of the profile's nodes, other users' pods on them, and other users' topology-aware flavors."""

    def __init__(self, api: Api, profile: Profile, cluster_info: ClusterInfo) -> None:
        self._profile = profile
        self._nodes = api.items(NODE, labelSelector=format_label_selector(profile.nodes))
        self._pods: dict[str, list[Object]] = defaultdict(list)
        for pod in api.items(POD, fieldSelector=ACTIVE_POD_SELECTOR):
            self._pods[pod["spec"].get("nodeName") or pod.get("status", {}).get("nominatedNodeName", "")].append(pod)
        self._claimed_nodes = find_claimed_nodes(api, cluster_info, self._nodes)
        self.devices = DeviceInventory(api, cluster_info)
        flavors = cluster_info.get_kueue_resource("resourceflavors")
        self._flavors = [
            flavor
            for flavor in (api.items(flavors) if flavors else ())
            if flavor.get("spec", {}).get("topologyName") and SCENARIO_LABEL not in get_labels(flavor)
        ]

    def list_candidates(self, requirements: Requirements) -> CandidateSet:
        exclusion_reasons = {
            get_name(node): self._find_exclusion_reason(node, requirements.operations) for node in self._nodes
        }
        free = [
            self._build_candidate(node, requirements) for node in self._nodes if not exclusion_reasons[get_name(node)]
        ]
        return CandidateSet(free, {name: reason for name, reason in exclusion_reasons.items() if reason})

    def _build_candidate(self, node: Object, requirements: Requirements) -> CandidateNode:
        pods = self._pods[get_name(node)]
        available = defaultdict(Decimal, sum_resources([node["status"].get("allocatable", {})]))
        available["pods"] -= len(pods)
        for pod in pods:
            for resource, amount in compute_pod_requests(pod).items():
                available[resource] -= amount
        tolerations = build_tolerations(self._profile)
        taints = [taint for taint in node["spec"].get("taints", ()) if not find_toleration(tolerations, taint)]
        devices = self.devices.list_node_devices(get_name(node), requirements.device_classes)
        return CandidateNode(node, dict(available), taints, devices)

    def _find_exclusion_reason(self, node: Object, operations: set[ClusterOperation]) -> str | None:
        profile, pods = self._profile, self._pods[get_name(node)]
        if _is_reserved_for_control_plane(node, profile):
            return "belongs to the control plane"
        if not is_condition_true(node, "Ready") or is_deleting(node) or HOSTNAME_LABEL not in get_labels(node):
            return "is not ready"
        if node["spec"].get("unschedulable"):
            return "is cordoned"
        if any(_is_workload_pod(pod, profile.gpu) for pod in pods):
            return "runs other work"
        if get_name(node) in self._claimed_nodes:
            return "has a device that is allocated to a ResourceClaim"
        for operation, allow_key in ALLOW_KEY_BY_OPERATION.items():
            if operation in operations and not is_allowed(profile, allow_key, node):
                return f'is not under "allow: {allow_key}" in the profile'
        if (
            operations & EVICTING_OPERATIONS
            and not all(map(_is_daemon_or_static_pod, pods))
            and not is_allowed(profile, "evict", node)
        ):
            return 'has pods that the scenario could end, and is not under "allow: evict" in the profile'
        if ClusterOperation.REMOVE in operations and node["metadata"].get("finalizers"):
            return "has a finalizer, so that its machine might go with it"
        if ClusterOperation.USE_TOPOLOGY in operations and not is_allowed(profile, "overlap", node):
            for flavor in self._flavors:
                if flavor["spec"].get("nodeLabels", {}).items() <= get_labels(node).items():
                    return (
                        f'is in the topology-aware flavor "{get_name(flavor)}", so that Kueue could overcommit it, '
                        'and is not under "allow: overlap" in the profile'
                    )
        return None


def _is_reserved_for_control_plane(node: Object, profile: Profile) -> bool:
    """Return whether `node` is reserved for the control plane.

    Small clusters leave such nodes untainted, so the role label counts too, unless the profile names the role.
    """
    taints = [taint for taint in node["spec"].get("taints", ()) if taint["key"] in CONTROL_PLANE_ROLES]
    if not all(find_toleration(build_tolerations(profile), taint) for taint in taints):
        return True
    profile_keys = {*profile.nodes, *(toleration.key for toleration in profile.tolerations)}
    return profile_keys.isdisjoint(CONTROL_PLANE_ROLES) and any(
        role in get_labels(node) for role in CONTROL_PLANE_ROLES
    )


def _get_owner_kinds(pod: Object) -> set[str]:
    return {owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())}


def _is_daemon_or_static_pod(pod: Object) -> bool:
    return bool(_get_owner_kinds(pod) & {"DaemonSet", "Node"})


def _is_workload_pod(pod: Object, gpu_resource: str) -> bool:
    """Return whether `pod` is a workload. A node that runs only services, such as DNS, counts as free."""
    metadata_keys = [*get_labels(pod), *get_annotations(pod)]
    is_queued = any(key.startswith(f"{KUEUE_GROUP}/") for key in metadata_keys)
    return is_queued or "Job" in _get_owner_kinds(pod) or uses_accelerator(pod, gpu_resource)

"""Real nodes, selected and leased for one scenario."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from rackproof.errors import Unsupported
from rackproof.kube.api import Api, ConflictError, NotFoundError, map_concurrently
from rackproof.kube.objects import (
    HOSTNAME_LABEL,
    SCENARIO_LABEL,
    get_labels,
    get_name,
    parse_resource_quantity,
)
from rackproof.kube.resources import POD, Object, Resource
from rackproof.requirements import ClusterOperation, NodeSpec, Requirements
from rackproof.targets.base import NodeProvider
from rackproof.targets.profile import Profile
from rackproof.targets.real import node_changes
from rackproof.targets.real.candidates import CandidateNode
from rackproof.targets.real.cluster_info import ClusterInfo
from rackproof.targets.real.fillers import FillerClaims, build_filler_spec, start_filler_pods
from rackproof.targets.real.leases import get_scenario_object_name
from rackproof.targets.real.matching import NodeMatcher, resolve_label_alias
from rackproof.targets.real.node_changes import CORDON_KEY, NodeSettings, build_taint_settings
from rackproof.targets.real.node_leasing import NodeLeaser
from rackproof.targets.real.pods import FINISH_ANNOTATION, build_real_pod_spec

PRIORITY_CLASS = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
NONEXISTENT_HOSTNAME = "rackproof-no-node"


class LeasedNodeProvider(NodeProvider):
    def __init__(
        self,
        api: Api,
        profile: Profile,
        cluster_info: ClusterInfo,
        labels: dict[str, str],
        requirements: Requirements,
        adjustable: bool,
    ) -> None:
        """`api` must be a client with no adapter, which uses the cluster's own labels."""
        self._api, self._profile, self._labels, self._requirements = api, profile, labels, requirements
        self._leaser, self._adjustable = NodeLeaser(api, profile, cluster_info, labels), adjustable
        self._matcher = NodeMatcher(requirements.nodes, profile, adjustable, requirements.device_classes)
        self._name = get_scenario_object_name(labels[SCENARIO_LABEL])
        self._cluster_info, self._provided_count = cluster_info, 0

    def provide_nodes(self, node_specs: Sequence[NodeSpec]) -> list[Object]:
        start, self._provided_count = self._provided_count, self._provided_count + len(node_specs)
        nodes = [node for _, node in self._leased_nodes.values()][start : self._provided_count]
        if len(nodes) < len(node_specs):
            raise Unsupported(
                "It asks for nodes that its planning pass did not declare, and only the lab can make those."
            )
        return nodes

    def get_flavor_labels(self) -> dict[str, str]:
        return self._profile.nodes

    def build_pod_spec(self) -> Object:
        return build_real_pod_spec(self._profile)

    def get_node_selector(self) -> str:
        return f"{HOSTNAME_LABEL} in ({','.join(self.affinity_expression['values'])})"

    def sort_in_cluster_order(self, nodes: Sequence[str]) -> list[str]:
        def get_scenario_sort_key(name: str) -> list[str]:
            node_spec = self._leased_nodes[name][0]
            return [*(node_spec.topology_values.get(level, "") for level in self._matcher.levels), node_spec.name]

        def get_cluster_sort_key(name: str) -> list[str]:
            return [
                get_labels(self._leased_nodes[name][1]).get(level, "")
                for level in (*self._matcher.levels, HOSTNAME_LABEL)
            ]

        return (
            sorted(nodes, key=get_cluster_sort_key)
            if list(nodes) == sorted(nodes, key=get_scenario_sort_key)
            else list(nodes)
        )

    def patch_node(self, node: Object, changes: Object) -> Object:
        spec = changes.get("spec", {})
        settings: NodeSettings = {}
        if "unschedulable" in spec:
            self._require_planned(ClusterOperation.CORDON, node)
            settings[CORDON_KEY] = spec["unschedulable"] or None
        if "taints" in spec:
            self._require_planned(ClusterOperation.TAINT, node)
            before, after = build_taint_settings(node["spec"].get("taints", [])), build_taint_settings(spec["taints"])
            settings |= {key: after.get(key) for key in {*before, *after} if before.get(key) != after.get(key)}
        for pair in changes.get("metadata", {}).get("labels", {}).items():
            self._require_planned(ClusterOperation.RELABEL, node)
            key, value = self.translate_label(*pair)
            if key in (HOSTNAME_LABEL, *self._profile.nodes):
                raise Unsupported(f"It changes the label {key}, by which the scenario knows its nodes.")
            settings[f"label {key}"] = value
        return node_changes.modify_node(self._api, self._profile.lease_namespace, get_name(node), settings)

    def set_ready(self, node: Object, ready: bool) -> Object:
        raise Unsupported(f"It {ClusterOperation.SET_READINESS}, which only the lab can do.")

    def delete_nodes(self, nodes: Sequence[Object]) -> None:
        for node in nodes:
            self._require_planned(ClusterOperation.REMOVE, node)
            node_changes.delete_node(self._api, self._profile.lease_namespace, get_name(node))

    def delete_orphaned_pods(self, pods: Sequence[Object]) -> None:
        for pod in pods:
            self._api.delete(POD, get_name(pod), pod["metadata"]["namespace"], gracePeriodSeconds="1")

    def complete_pods(self, pods: Sequence[Object]) -> None:
        map_concurrently(self._request_completion, pods)

    @property
    def affinity_expression(self) -> Object:
        """A node affinity expression that matches only the scenario's nodes."""
        hostnames = [get_labels(node)[HOSTNAME_LABEL] for _, node in self._leased_nodes.values()]
        return {"key": HOSTNAME_LABEL, "operator": "In", "values": hostnames or [NONEXISTENT_HOSTNAME]}

    @cached_property
    def priority_class(self) -> str:
        """The name of a PriorityClass that never preempts, regardless of the cluster's default."""
        body = {"metadata": {"name": self._name, "labels": self._labels}, "value": 0, "preemptionPolicy": "Never"}
        with suppress(ConflictError):
            self._api.create(PRIORITY_CLASS, body)
        return self._name

    def check_resize_requests(self, requests: dict[str, str]) -> None:
        """Raise Unsupported if `requests` exceed a node spec but fit the real node.

        A filler pod does not reduce allocatable, so the kubelet would defer a resize that should be infeasible.
        """
        for resource, amount in requests.items():
            for node_spec, node in self._leased_nodes.values():
                allocatable = node["status"]["allocatable"].get(resource, 0)
                if (
                    parse_resource_quantity(node_spec.allocatable.get(resource, allocatable))
                    < parse_resource_quantity(amount)
                    <= parse_resource_quantity(allocatable)
                ):
                    raise Unsupported(
                        f"It resizes a pod to {amount} of {resource}, which is beyond the scenario's node, "
                        f"and within the {allocatable} of the node that was found."
                    )

    def translate_label(self, key: str, value: str) -> tuple[str, str]:
        if key in (HOSTNAME_LABEL, *self._matcher.levels):
            for name, (node_spec, node) in self._leased_nodes.items():
                if value in (
                    (name, node_spec.name) if key == HOSTNAME_LABEL else (node_spec.topology_values.get(key),)
                ):
                    return key, get_labels(node)[key]
        return resolve_label_alias(self._profile, key, value)

    def get_scenario_labels(self, node: Object) -> dict[str, str]:
        """Return the labels of `node` plus the scenario's aliases, without the topology levels that it does not use."""
        labels = dict(get_labels(node))
        for key, alias in self._profile.labels.items():
            if (value := labels.get(alias.label)) is not None:
                labels[key] = next(
                    (
                        scenario_value
                        for scenario_value, cluster_value in alias.values.items()
                        if cluster_value == value
                    ),
                    value,
                )
        node_spec, original_node = self._leased_nodes.get(get_name(node), (NodeSpec(""), node))
        for level in self._profile.levels.values():
            if level in node_spec.topology_values and labels.get(level) == get_labels(original_node)[level]:
                labels[level] = node_spec.topology_values[level]
            elif level not in self._matcher.levels and level not in node_spec.labels:
                labels.pop(level, None)
        return labels

    @cached_property
    def _leased_nodes(self) -> dict[str, tuple[NodeSpec, Object]]:
        """The spec and Node of every node from the planning pass, in that order, keyed by Node name."""
        if not self._matcher.node_specs:
            return {}
        assignments = list(
            zip(self._matcher.node_specs, self._leaser.acquire_nodes(self._matcher, self._requirements), strict=True)
        )
        self._create_filler_pods(assignments)
        return {
            candidate.name: (node_spec, self._adjust_node(node_spec, candidate) if self._adjustable else candidate.node)
            for node_spec, candidate in assignments
        }

    def _adjust_node(self, node_spec: NodeSpec, candidate: CandidateNode) -> Object:
        labels_to_clear = [
            *self._matcher.levels,
            *(key for key, _ in self._matcher.labels if key not in self._profile.nodes),
        ]
        labels = {
            **dict.fromkeys(labels_to_clear),
            **node_spec.topology_values,
            **self._matcher.get_cluster_labels(node_spec),
        }
        settings = {
            **{f"label {key}": value for key, value in labels.items() if key != HOSTNAME_LABEL},
            **dict.fromkeys(build_taint_settings(candidate.taints)),
            **build_taint_settings(node_spec.taints),
            **{f"device {name}": node_spec.allocatable.get(name) for name in self._matcher.devices},
        }
        return node_changes.modify_node(self._api, self._profile.lease_namespace, candidate.name, settings)

    def _create_filler_pods(self, assignments: list[tuple[NodeSpec, CandidateNode]]) -> None:
        """Create a filler pod on each node with more allocatable than its spec, to consume the surplus."""
        matcher, specs, claims = self._matcher, [], FillerClaims({}, self._requirements.device_classes)
        for index, (node_spec, candidate) in enumerate(assignments):
            surplus = matcher.compute_surplus(node_spec, candidate)
            device_surplus = matcher.device_matcher.compute_surplus(node_spec.devices, candidate.devices)
            spec = build_filler_spec(self._profile, candidate.labels[HOSTNAME_LABEL], surplus, matcher.devices)
            if device_surplus:
                claims.specs[name := f"surplus-{index}"] = matcher.device_matcher.build_filler_claim(device_surplus)
                spec["resourceClaims"] = [{"name": "surplus", "resourceClaimTemplateName": name}]
            if surplus or device_surplus:
                specs.append(spec | {"priorityClassName": self.priority_class})
        if specs:
            start_filler_pods(self._api, self._profile, self._cluster_info, self._labels, specs, claims)

    def _request_completion(self, pod: Object) -> None:
        with suppress(NotFoundError):
            self._api.patch(
                POD,
                get_name(pod),
                {"metadata": {"annotations": {FINISH_ANNOTATION: "yes"}}},
                pod["metadata"]["namespace"],
            )

    def _require_planned(self, operation: ClusterOperation, node: Object) -> None:
        """Raise Unsupported unless `operation` was planned and `node` is leased.

        Nodes are selected for the operations of the planning pass, and a user-defined step declares none.
        """
        if operation not in self._requirements.operations or get_name(node) not in self._leased_nodes:
            raise Unsupported(
                f"It {operation}, which the planning pass did not declare, so the node was not chosen for that."
            )

"""Match a scenario's node specs to free nodes, by resources, labels, taints and topology."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache

from rackproof.formatting import format_count
from rackproof.kube.devices import MAX_DEVICES_PER_CLAIM
from rackproof.kube.objects import HOSTNAME_LABEL, parse_resource_quantity
from rackproof.kube.resources import Object
from rackproof.requirements import NodeSpec
from rackproof.targets.profile import Profile
from rackproof.targets.real.candidates import CandidateNode
from rackproof.targets.real.devices import DeviceMatcher, describe_devices

BUILT_IN_RESOURCES = ("cpu", "memory", "ephemeral-storage", "pods")
UNKNOWN_TOPOLOGY_VALUE = "no-imds-data"
"""The label value that OCI sets when a node's topology is unknown."""

type NodeAssignments = list[tuple[int, CandidateNode]]
"""Pairs of a node spec's index and its assigned node."""


def resolve_label_alias(profile: Profile, key: str, value: str) -> tuple[str, str]:
    """Translate a scenario's label to the cluster's key and value."""
    alias = profile.labels.get(key)
    return (alias.label, alias.values.get(value, value)) if alias else (key, value)


@dataclass(eq=False)
class _Domain:
    """A topology domain or, if it has no children, one node."""

    is_labeled: bool
    children: list[_Domain] = field(default_factory=list)
    index: int = -1


class NodeMatcher:
    """Matches all of one scenario's node specs to candidate nodes."""

    def __init__(
        self,
        node_specs: Sequence[NodeSpec],
        profile: Profile,
        adjustable: bool,
        device_classes: Mapping[str, str] | None = None,
    ) -> None:
        """If `adjustable`, Rackproof owns the nodes and sets each spec's labels, taints and fake devices."""
        node_specs = [spec.convert_to_devices(device_classes or {}) for spec in node_specs]
        self.device_matcher = DeviceMatcher(
            (device for spec in node_specs for device in spec.devices), device_classes or {}
        )
        self.node_specs, self._profile, self._adjustable = node_specs, profile, adjustable
        self.levels = [
            label for label in profile.levels.values() if any(label in spec.topology_values for spec in node_specs)
        ]
        self.devices = {
            profile.gpu,
            *(name for spec in node_specs for name in spec.allocatable if name not in BUILT_IN_RESOURCES),
        }
        self.labels = {pair for spec in node_specs for pair in self.get_cluster_labels(spec).items()}
        """The labels of all node specs. A node must lack those that its own spec does not have."""

    def get_cluster_labels(self, node_spec: NodeSpec) -> dict[str, str]:
        return dict(resolve_label_alias(self._profile, *pair) for pair in node_spec.labels.items())

    def find_nodes(self, candidates: Sequence[CandidateNode]) -> list[CandidateNode] | None:
        """Return one candidate per node spec, or None. Prefer nodes with no surplus devices."""
        levels = [] if self._adjustable else self.levels
        required_tree = _build_topology_tree(
            levels, [(node_spec.topology_values, node_spec.name) for node_spec in self.node_specs]
        )
        candidates = [
            candidate for candidate in candidates if UNKNOWN_TOPOLOGY_VALUE not in map(candidate.labels.get, levels)
        ]
        available_tree = _build_topology_tree(
            levels, [(candidate.labels, candidate.labels[HOSTNAME_LABEL]) for candidate in candidates]
        )
        for predicate in (self._is_exact_match, self._is_match):
            if (pairs := self._match_trees(required_tree, available_tree, candidates, predicate)) is not None:
                return [candidate for _, candidate in sorted(pairs, key=lambda pair: pair[0])]
        return None

    def compute_surplus(self, node_spec: NodeSpec, candidate: CandidateNode) -> dict[str, Decimal]:
        """Return the resources of `candidate` beyond `node_spec`. CPU and memory count only if the spec sets them."""
        required = {**dict.fromkeys(self.devices, "0"), **node_spec.allocatable}
        names = required.keys() - {"pods"} - (self.devices if self._adjustable else set())
        differences = {
            name: candidate.available.get(name, Decimal()) - parse_resource_quantity(required[name])
            for name in sorted(names)
        }
        return {name: amount for name, amount in differences.items() if amount}

    def describe_mismatch(self, candidates: Sequence[CandidateNode]) -> str:
        """Explain why `find_nodes` finds no match in `candidates`."""
        if len(candidates) < len(self.node_specs):
            return f"It needs {format_count(len(self.node_specs), 'free node')}."
        for level, label in self._profile.levels.items():
            if label in self.levels and not self._adjustable and not any(label in node.labels for node in candidates):
                return f"It needs nodes in {level}s, and no free node has the label {label}."
        specs = {self._describe_spec(spec): spec for spec in self.node_specs}
        for description, required_count in Counter(map(self._describe_spec, self.node_specs)).items():
            if (match_count := sum(self._is_match(specs[description], node) for node in candidates)) < required_count:
                return f"It needs {format_count(required_count, 'free node')} {description}, and finds {match_count}."
        domains = [
            format_count(
                len({tuple(map(spec.topology_values.get, self.levels[:depth])) for spec in self.node_specs}), level
            )
            for level, label in self._profile.levels.items()
            if label in self.levels and (depth := self.levels.index(label) + 1)
        ]
        nodes = format_count(len(self.node_specs), "node")
        return f"It needs {' in '.join([nodes, *reversed(domains)])}, and no free ones are arranged as its are."

    def _describe_spec(self, spec: NodeSpec) -> str:
        constraints = [
            *(f"{amount} of {resource}" for resource, amount in spec.allocatable.items()),
            *map(describe_devices, spec.devices),
            *(f"the label {key}={value}" for key, value in self.get_cluster_labels(spec).items()),
            *(f"the taint {key}={value}:{effect}" for key, value, effect in sorted(_build_taint_set(spec.taints))),
        ]
        return f"with {', '.join([*constraints, 'no other taint' if spec.taints else 'no taint'])}"

    def _is_match(self, node_spec: NodeSpec, candidate: CandidateNode) -> bool:
        surplus = self.compute_surplus(node_spec, candidate)
        device_surplus = self.device_matcher.compute_surplus(node_spec.devices, candidate.devices)
        # The filler pod uses one pod slot.
        pod_slots = candidate.available.get("pods", Decimal()) - bool(surplus or device_surplus)
        if (
            any(amount < 0 for amount in surplus.values())
            or any(count < 0 for count in device_surplus.values())
            or sum(device_surplus.values()) > MAX_DEVICES_PER_CLAIM
            or pod_slots < 1
            or pod_slots != int(node_spec.allocatable.get("pods", pod_slots))
        ):
            return False
        if self._adjustable:
            return True
        required_taints, actual_taints = _build_taint_set(node_spec.taints), _build_taint_set(candidate.taints)
        has_matching_taints = required_taints == {
            taint for taint in actual_taints if taint in required_taints or taint[2] != "PreferNoSchedule"
        }
        return (
            has_matching_taints and self.labels & candidate.labels.items() == self.get_cluster_labels(node_spec).items()
        )

    def _is_exact_match(self, node_spec: NodeSpec, candidate: CandidateNode) -> bool:
        return (
            self._is_match(node_spec, candidate)
            and self.devices.isdisjoint(self.compute_surplus(node_spec, candidate))
            and not self.device_matcher.compute_surplus(node_spec.devices, candidate.devices)
        )

    def _match_trees(
        self,
        required_tree: _Domain,
        available_tree: _Domain,
        candidates: Sequence[CandidateNode],
        predicate: Callable[[NodeSpec, CandidateNode], bool],
    ) -> NodeAssignments | None:
        @cache
        def match_domain(required: _Domain, available: _Domain) -> NodeAssignments | None:
            if required.is_labeled != available.is_labeled or len(required.children) > len(available.children):
                return None
            if required.index >= 0:
                candidate = candidates[available.index]
                return [(required.index, candidate)] if predicate(self.node_specs[required.index], candidate) else None

            def is_compatible(required_index: int, available_index: int) -> bool:
                return match_domain(required.children[required_index], available.children[available_index]) is not None

            sizes = len(required.children), len(available.children)
            if (
                assignment := _match_in_order(*sizes, is_compatible) or _match_bipartite(*sizes, is_compatible)
            ) is None:
                return None
            return [
                pair
                for required_index, available_index in enumerate(assignment)
                for pair in match_domain(required.children[required_index], available.children[available_index]) or ()
            ]

        return match_domain(required_tree, available_tree)


def _build_topology_tree(levels: Sequence[str], nodes: Sequence[tuple[Mapping[str, str], str]]) -> _Domain:
    """Build the topology tree of `nodes`, which are `(labels, name)` pairs, in Kueue's tie-breaking order."""

    def build_domain(indexes: list[int], depth: int, is_labeled: bool) -> _Domain:
        if depth == len(levels):
            by_name = sorted(indexes, key=lambda index: nodes[index][1])
            return _Domain(is_labeled, [_Domain(True, index=index) for index in by_name])
        groups = defaultdict(list)
        for index in indexes:
            groups[nodes[index][0].get(levels[depth], "")].append(index)
        return _Domain(is_labeled, [build_domain(groups[value], depth + 1, bool(value)) for value in sorted(groups)])

    return build_domain(list(range(len(nodes))), 0, True)


def _match_in_order(
    required_count: int, available_count: int, is_compatible: Callable[[int, int], bool]
) -> list[int] | None:
    """Match greedily in the scenario's order, so that ties break on the cluster as they do in the scenario."""
    remaining = iter(range(available_count))
    assignment = [
        next((available_index for available_index in remaining if is_compatible(required_index, available_index)), -1)
        for required_index in range(required_count)
    ]
    return None if -1 in assignment else assignment


def _match_bipartite(
    required_count: int, available_count: int, is_compatible: Callable[[int, int], bool]
) -> list[int] | None:
    """Find a bipartite matching by augmenting paths. Interchangeable domains keep their order."""
    options = [
        tuple(
            available_index
            for available_index in range(available_count)
            if is_compatible(required_index, available_index)
        )
        for required_index in range(required_count)
    ]
    matched_by: dict[int, int] = {}

    def augment(required_index: int, visited: set[int]) -> bool:
        for available_index in sorted(options[required_index], key=matched_by.__contains__):
            if available_index not in visited:
                visited.add(available_index)
                if available_index not in matched_by or augment(matched_by[available_index], visited):
                    matched_by[available_index] = required_index
                    return True
        return False

    if not all(augment(required_index, set()) for required_index in range(required_count)):
        return None
    indexes_by_options = defaultdict(list)
    for available_index in sorted(matched_by, reverse=True):
        indexes_by_options[options[matched_by[available_index]]].append(available_index)
    return [indexes_by_options[compatible_indexes].pop() for compatible_indexes in options]


def _build_taint_set(taints: Iterable[Object]) -> set[tuple[str, str, str]]:
    return {(taint["key"], taint.get("value", ""), taint["effect"]) for taint in taints}

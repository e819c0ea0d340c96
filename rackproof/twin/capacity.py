"""Build the view that audits check: nodes, quotas, and the nodes that each flavor's work can use."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import permutations

from rackproof.files.normalization import parse_quantities
from rackproof.kube.objects import (
    SCENARIO_LABEL,
    find_toleration,
    get_labels,
    get_name,
    is_condition_true,
    parse_resource_quantity,
)
from rackproof.kube.resources import Object
from rackproof.schedulers.kueue.quotas import UNLIMITED_QUOTAS, get_quota_entries
from rackproof.twin.audit_matchers import CapacityView, FlavorScope, NodeCapacity, NominalQuota
from rackproof.twin.flavor_nodes import get_topology_exclusion_reason, matches_node_labels

CONDITION_TAINT_PREFIX = "node.kubernetes.io/"
# These follow `spec.unschedulable` and the Ready condition after a delay, so the fields are read instead.
DELAYED_TAINTS = {CONDITION_TAINT_PREFIX + name for name in ("not-ready", "unreachable", "unschedulable")}


@dataclass(frozen=True)
class ClusterObjects:
    nodes: Sequence[Object]
    topologies: Sequence[Object]
    flavors: Sequence[Object]
    cluster_queues: Sequence[Object]
    cohorts: Sequence[Object]
    profile_tolerations: Sequence[Object] = ()
    """The tolerations that the cluster profile adds to every pod."""


def build_capacity_view(
    objects: ClusterObjects, gpu: str, resource_settings: Object, get_display_name: Callable[[str], str]
) -> CapacityView:
    """Build the view of `objects`. `resource_settings` is the `resources` section of Kueue's Configuration."""
    rules = resource_settings.get("transformations") or ()
    transformations = {rule.get("input"): list(rule.get("outputs") or ()) for rule in rules}
    # Nodes need not advertise a DRA device, or a per-device amount that `multiplyBy` scales.
    unadvertised_resources = {mapping.get("name") for mapping in resource_settings.get("deviceClassMappings") or ()}
    unadvertised_resources |= {rule.get("input") for rule in rules if rule.get("multiplyBy")}
    nodes = [_build_node_capacity(node, get_display_name(get_name(node)), rules) for node in objects.nodes]
    flavors = {
        name: FlavorScope(get_display_name(name), {get_display_name(node): reason for node, reason in reasons.items()})
        for name, reasons in _map_flavor_nodes(objects, transformations)
    }
    quotas = list(_list_quotas(objects, get_display_name))
    return CapacityView(nodes, flavors, quotas, gpu, unadvertised_resources, transformations)


def find_root_cohort(cohort: str, cohorts: Sequence[Object]) -> str | None:
    """Return the root of the tree that contains `cohort`, or None if its ancestors form a cycle."""
    parents = {get_name(cohort_object): cohort_object.get("spec", {}).get("parentName") for cohort_object in cohorts}
    for _ in range(len(parents) + 1):
        if not (parent := parents.get(cohort)):
            return cohort
        cohort = parent
    return None


def _build_node_capacity(node: Object, name: str, rules: Sequence[Object]) -> NodeCapacity:
    """Apply the transformation `rules` to the allocatable of `node`, as Kueue applies them to a pod's requests."""
    allocatable = parse_quantities(node["status"].get("allocatable", {}))
    replaced_resources = {rule.get("input") for rule in rules if rule.get("strategy") == "Replace"}
    capacity = {resource: amount for resource, amount in allocatable.items() if resource not in replaced_resources}
    for rule in rules:
        amount = allocatable.get(rule.get("input", ""), Decimal()) * (allocatable.get(rule.get("multiplyBy", "")) or 1)
        for resource, factor in parse_quantities(rule.get("outputs") or {}).items():
            # A negative factor only discounts requests, so it does not lower the maximum usage.
            capacity[resource] = capacity.get(resource, 0) + amount * max(factor, 0)
    return NodeCapacity(name, allocatable, allocatable | capacity, _get_unavailable_reason(node))


def _get_unavailable_reason(node: Object) -> str:
    if node["spec"].get("unschedulable"):
        return "is cordoned"
    if not is_condition_true(node, "Ready"):
        return "is not ready"
    keys = [
        taint["key"]
        for taint in list_blocking_taints(node["spec"].get("taints") or ())
        if taint["key"] not in DELAYED_TAINTS
    ]
    return next((f"has the taint {key}" for key in keys if key.startswith(CONDITION_TAINT_PREFIX)), "")


def list_blocking_taints(taints: Iterable[Object]) -> list[Object]:
    return [taint for taint in taints if taint["effect"] != "PreferNoSchedule"]


def _map_flavor_nodes(
    objects: ClusterObjects, transformations: Mapping[str, Collection[str]]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each flavor's name and its selected nodes, each with the reason that it is unreachable, or ""."""
    specs = {get_name(flavor): flavor.get("spec", {}) for flavor in objects.flavors}
    resources: dict[str, set[str]] = defaultdict(set)
    # A pod gets the tolerations of its flavors in all the resource groups of its ClusterQueue.
    co_assigned_flavors = {name: {name} for name in specs}
    for queue in objects.cluster_queues:
        for flavor, resource in get_quota_entries(queue["spec"]):
            resources[flavor] |= {resource, *(name for name, outputs in transformations.items() if resource in outputs)}
        groups = [
            {flavor["name"] for flavor in group["flavors"]} & specs.keys()
            for group in queue["spec"].get("resourceGroups", ())
        ]
        for group, other_group in permutations(groups, 2):
            for name in group:
                co_assigned_flavors[name] |= other_group

    def get_exclusion_reason(name: str, node: Object) -> str:
        if reason := get_topology_exclusion_reason(specs[name], node, objects.topologies):
            return reason
        for taint in list_blocking_taints(node["spec"].get("taints") or ()):
            if find_toleration(objects.profile_tolerations, taint):
                continue
            if not taint["key"].startswith(CONDITION_TAINT_PREFIX) and not any(
                matches_node_labels(specs[other_name], node)
                and _is_tolerated(taint, specs[other_name], resources[other_name])
                for other_name in co_assigned_flavors[name]
            ):
                return f"has the taint {taint['key']}, which is not in the flavor's tolerations or nodeTaints"
        return ""

    for name, spec in specs.items():
        nodes = [node for node in objects.nodes if matches_node_labels(spec, node)]
        yield name, {get_name(node): get_exclusion_reason(name, node) for node in nodes}


def _is_tolerated(taint: Object, flavor_spec: Object, resources: Collection[str]) -> bool:
    """Kueue adds a flavor's `tolerations` to its pods, and admits only pods that tolerate its `nodeTaints`.

    By convention, pods that request an extended resource tolerate the NoSchedule taint of the same name.
    """
    tolerations = [*(flavor_spec.get("tolerations") or ()), *(flavor_spec.get("nodeTaints") or ())]
    tolerations += [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in resources if "/" in name]
    return find_toleration(tolerations, taint) is not None


def _list_quotas(objects: ClusterObjects, get_display_name: Callable[[str], str]) -> Iterator[NominalQuota]:
    members = [
        *((queue, True, queue["spec"].get("cohortName")) for queue in objects.cluster_queues),
        *((cohort, False, get_name(cohort)) for cohort in objects.cohorts),
    ]
    roots = {cohort: find_root_cohort(cohort, objects.cohorts) for _, _, cohort in members if cohort}
    lendable_keys = {
        (roots[cohort], *key)
        for owner, _, cohort in members
        for key, entry in get_quota_entries(owner.get("spec", {})).items()
        if roots.get(cohort)
        and parse_resource_quantity(entry["nominalQuota"])
        and parse_resource_quantity(entry.get("lendingLimit", 1))
    }
    for owner, is_queue, cohort in members:
        for (flavor, resource), entry in get_quota_entries(owner.get("spec", {})).items():
            amount = parse_resource_quantity(entry["nominalQuota"])
            # A generated queue has a placeholder quota of CPU and memory where the scenario states none.
            if SCENARIO_LABEL in get_labels(owner) and amount == parse_resource_quantity(
                UNLIMITED_QUOTAS.get(resource, -1)
            ):
                continue
            can_borrow = (roots.get(cohort), flavor, resource) in lendable_keys and parse_resource_quantity(
                entry.get("borrowingLimit", 1)
            )
            is_usable = is_queue and bool(amount or can_borrow)
            yield NominalQuota(get_display_name(get_name(owner)), flavor, resource, amount, is_usable)

"""Assertions that compare quotas with the nodes that their flavors can reach."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from rackproof.errors import find_closest_match
from rackproof.formatting import format_list, format_quantity
from rackproof.matchers.base import Claim
from rackproof.twin.allocation import Pool, find_unsatisfiable_sets

DEVICE_RESOURCE_PREFIXES = (
    *("aliyun.com/gpu", "amd.com/", "aws.amazon.com/", "cambricon.com/", "google.com/tpu", "gpu.intel.com/"),
    *("habana.ai/", "huawei.com/", "hugepages-", "intel.com/", "mellanox.com/", "nvidia.com/", "rdma/"),
    *("vpc.amazonaws.com/", "xilinx.com/"),
)
GPU_RESOURCE = re.compile(r"gpu\.intel\.com/(i915|xe)$|nvidia\.com/mig-|[^/]+/v?gpu")
MISSPELLING_SIMILARITY = 0.65
LINE_BREAK = "\n          "


@dataclass(frozen=True)
class NodeCapacity:
    name: str
    allocatable: Mapping[str, Decimal]
    quota_capacity: Mapping[str, Decimal]
    """`allocatable`, with the outputs of Kueue's resource transformations."""
    unavailable_reason: str = ""
    """A temporary state in which the node accepts no pods, such as "is cordoned"."""


@dataclass(frozen=True)
class FlavorScope:
    name: str
    nodes: Mapping[str, str]
    """Each node that `nodeLabels` selects, with the reason that the flavor's work cannot run there, or ""."""


@dataclass(frozen=True)
class NominalQuota:
    owner: str
    """A ClusterQueue or a Cohort."""
    flavor: str
    resource: str
    amount: Decimal
    is_usable: bool = True
    """The owner is a ClusterQueue that has, or can borrow, more than 0."""


@dataclass(frozen=True)
class CapacityView:
    nodes: Sequence[NodeCapacity]
    flavors: Mapping[str, FlavorScope]
    """Keyed by the value of `NominalQuota.flavor`."""
    quotas: Sequence[NominalQuota]
    gpu: str
    unadvertised_resources: Collection[str] = ()
    """Resources that Kueue's configuration defines, and that may exist although no node lists them."""
    transformations: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The output resources of each input resource."""
    gpu_device_resources: Collection[str] = ()
    """The quota resources that count GPUs which are claimed as devices."""

    def get_flavor(self, name: str) -> FlavorScope:
        """Return the flavor `name`. An undefined flavor has no nodes."""
        return self.flavors.get(name) or FlavorScope(name, {})


def has_flavor_for_every_gpu_node() -> Claim[CapacityView]:
    def find_mismatch(view: CapacityView) -> str | None:
        gpu_nodes = {node.name: resources for node in view.nodes if (resources := _list_gpu_resources(node, view))}
        if not gpu_nodes:
            return f"no node has any {view.gpu}"
        usable_flavors = defaultdict(set)
        for quota in view.quotas:
            if quota.is_usable:
                usable_flavors[quota.resource].add(quota.flavor)
        unreachable_nodes, exclusions = [], []
        for node, resources in gpu_nodes.items():
            quota_resources = [
                name for resource in resources for name in (resource, *view.transformations.get(resource, ()))
            ]
            flavors = [view.get_flavor(name) for resource in quota_resources for name in usable_flavors[resource]]
            if all(flavor.nodes.get(node) != "" for flavor in flavors):
                unreachable_nodes.append(node)
                exclusions += [(node, flavor.name, flavor.nodes[node]) for flavor in flavors if node in flavor.nodes]
        if not unreachable_nodes:
            return None
        details = _format_exclusions(exclusions)
        return f"no flavor in which a queue counts GPUs takes in {format_list(unreachable_nodes)}{details}"

    return Claim("a flavor for every node with GPUs", find_mismatch)


def has_quotas_within_capacity() -> Claim[CapacityView]:
    def find_mismatch(view: CapacityView) -> str | None:
        if not view.nodes or not view.quotas:
            return f"there is no {'quota' if view.nodes else 'node'}"
        resources = _list_node_backed_resources(view)
        return LINE_BREAK.join(line for resource in resources for line in _describe_shortfalls(view, resource)) or None

    return Claim("no more quota than the nodes hold", find_mismatch)


def _list_node_backed_resources(view: CapacityView) -> list[str]:
    """List the quota resources that nodes must supply. The others are plain counters, such as licenses."""
    node_resources = {view.gpu, *(resource for node in view.nodes for resource in node.allocatable)}

    def is_physical(resource: str) -> bool:
        return resource in node_resources or (
            resource not in view.unadvertised_resources and _resembles_node_resource(resource, node_resources)
        )

    def is_node_backed(resource: str) -> bool:
        inputs = [name for name, outputs in view.transformations.items() if resource in outputs]
        return resource in node_resources or all(map(is_physical, inputs or [resource]))

    return sorted(filter(is_node_backed, {quota.resource for quota in view.quotas}))


def _resembles_node_resource(resource: str, node_resources: Iterable[str]) -> bool:
    """Return whether `resource` is a known device, has no domain (as cpu), or misspells one of `node_resources`."""
    if resource.startswith(DEVICE_RESOURCE_PREFIXES) or GPU_RESOURCE.match(resource.lower()) or "/" not in resource:
        return True
    # The domain and the name are compared separately, since a shared domain alone makes two resources similar.
    return any(
        all(
            find_closest_match(part, [other_part], MISSPELLING_SIMILARITY)
            for part, other_part in zip(resource.split("/", 1), other.split("/", 1), strict=True)
        )
        for other in node_resources
        if "/" in other
    )


def _list_gpu_resources(node: NodeCapacity, view: CapacityView) -> list[str]:
    """Return the profile's GPU resource if `node` has it, or else its MIG devices and its GPUs of any vendor."""
    device_resources = list(filter(node.allocatable.get, view.gpu_device_resources))
    if device_resources or node.allocatable.get(view.gpu):
        return device_resources or [view.gpu]
    return [resource for resource, amount in node.allocatable.items() if amount and GPU_RESOURCE.match(resource)]


def _describe_shortfalls(view: CapacityView, resource: str) -> Iterator[str]:
    """Yield a message for each set of flavors whose quota of `resource` exceeds their nodes' total allocatable."""
    quotas = [quota for quota in view.quotas if quota.resource == resource and quota.amount]
    demands: dict[str, Decimal] = defaultdict(Decimal)
    for quota in quotas:
        demands[quota.flavor] += quota.amount
    flavors = {name: view.get_flavor(name) for name in demands}
    nodes = [node for node in view.nodes if node.quota_capacity.get(resource)]
    supplies: dict[Pool, Decimal] = defaultdict(Decimal)
    for node in nodes:
        if not node.unavailable_reason:
            pool = frozenset(name for name, flavor in flavors.items() if flavor.nodes.get(node.name) == "")
            supplies[pool] += node.quota_capacity[resource]
    for names in find_unsatisfiable_sets(demands, supplies):
        demand = sum((demands[name] for name in names), Decimal())
        supply = sum((amount for pool, amount in supplies.items() if pool & names), Decimal())
        flavor_names = format_list({f'"{flavors[name].name}"' for name in names})
        owners = format_list({f'"{quota.owner}"' for quota in quotas if quota.flavor in names})
        exclusions = [
            (node.name, flavor.name, reason)
            for flavor in map(flavors.__getitem__, names)
            for node in nodes
            if node.name in flavor.nodes and (reason := flavor.nodes[node.name] or node.unavailable_reason)
        ]
        yield (
            f"{format_quantity(resource, demand, may_round=True)} of {resource} is promised in {flavor_names} "
            f"(by {owners}), and the nodes hold {format_quantity(resource, supply, may_round=True)}"
            f"{_format_exclusions(exclusions)}"
        )


def _format_exclusions(exclusions: Iterable[tuple[str, str, str]]) -> str:
    """`exclusions` are triples of a node, a flavor that selects it, and the reason that it is not counted."""
    nodes = defaultdict(set)
    for node, flavor, reason in exclusions:
        nodes[flavor, reason].add(node)
    return "".join(
        f'{LINE_BREAK}"{flavor}" cannot use a node that {reason}: {format_list(names)}'
        for (flavor, reason), names in sorted(nodes.items())
    )

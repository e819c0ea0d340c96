"""Build the Workloads that measure how much of one resource a queue can start in one flavor."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from rackproof.analysis.cluster import ClusterConfiguration
from rackproof.analysis.nodes import POD_SLOTS, FreeResources, find_exclusion
from rackproof.analysis.quota_tree import UNLIMITED, QuotaKey, QuotaUsage
from rackproof.formatting import BYTE_RESOURCE_NAMES
from rackproof.kube.objects import get_name
from rackproof.kube.resources import Object
from rackproof.schedulers.kueue import api as kueue

GIBIBYTE = Decimal(1024**3)


@dataclass(frozen=True)
class Measure:
    """The resource that is measured, and the resolution."""

    resource: str
    unit: Decimal
    pod_amount: Decimal
    """What one pod requests: a multiple of `unit`, large enough that no node runs out of pod slots first."""

    def round_down(self, amount: Decimal) -> Decimal:
        return amount if amount == UNLIMITED else self.count_units(amount) * self.unit

    def count_units(self, amount: Decimal) -> int:
        return math.floor(amount / self.unit)


def get_default_unit(resource: str) -> Decimal:
    return GIBIBYTE if resource in BYTE_RESOURCE_NAMES or resource.startswith("hugepages-") else Decimal(1)


def create_measure(nodes: Iterable[Object], resource: str, required_amount: Decimal | None = None) -> Measure:
    """The unit is one device, CPU or GiB, or a fraction of that if it does not divide `required_amount`."""
    nodes, default_unit = list(nodes), get_default_unit(resource)
    unit = Decimal(math.gcd(math.ceil((required_amount or 0) * 1000), int(default_unit * 1000))) / 1000
    free = FreeResources(nodes)
    amounts_per_slot = [
        amount / free.get_amount(name, POD_SLOTS)
        for name in map(get_name, nodes)
        if (amount := free.get_amount(name, resource))
    ]
    return Measure(resource, unit, math.ceil(max(amounts_per_slot, default=1) / default_unit) * default_unit)


class FlavorProbe:
    """Its pods request only the measured resource, and tolerate the taints that the flavor's work is expected to."""

    def __init__(self, cluster: ClusterConfiguration, flavor: str, measure: Measure) -> None:
        self._cluster, self.flavor, self.measure = cluster, flavor, measure
        self.level_keys, self._spec = cluster.get_level_keys(flavor), cluster.flavors[flavor]
        self._charges = cluster.transform_requests({measure.resource: Decimal(1)})

    def list_queues(self) -> list[str]:
        """List the ClusterQueues that offer the flavor for the measured resource."""
        charged_resources = {self.measure.resource: None} | self._charges
        return [
            name for name in self._cluster.queues if self.flavor in self._cluster.list_flavors(name, charged_resources)
        ]

    def list_nodes(self, node_selector: Mapping[str, str] | None = None) -> list[Object]:
        cluster, pod_spec = (
            self._cluster,
            self.build_pod_spec(self.measure.unit) | {"nodeSelector": node_selector or {}},
        )
        return [
            node
            for node in cluster.nodes.values()
            if not find_exclusion(node, pod_spec, self._spec, cluster.topologies)
        ]

    def sum_free(self, free: FreeResources, node_names: Iterable[str]) -> Decimal:
        amounts = (free.get_amount(name, self.measure.resource) for name in node_names)
        return sum(map(self.measure.round_down, amounts), Decimal())

    def get_charges(self, queue: str) -> dict[QuotaKey, Decimal]:
        """Return the quota that `queue` is charged for each 1 of the measured resource."""
        charges = {name: amount for name, amount in self._charges.items() if amount > 0}
        return self._cluster.assign_flavors(queue, charges, self.flavor)

    def get_available(self, usage: QuotaUsage, queue: str, min_depth: int = 0) -> Decimal:
        amounts = (
            usage.get_available(queue, key, min_depth) / charge for key, charge in self.get_charges(queue).items()
        )
        return self.measure.round_down(min(amounts, default=Decimal()))

    def get_nominal_quota(self, queue: str) -> Decimal:
        tree = self._cluster.quota_tree
        amounts = (tree.get_nominal_quota(queue, key) / charge for key, charge in self.get_charges(queue).items())
        return self.measure.round_down(min(amounts, default=Decimal()))

    def get_namespace_limit(self, namespace: str, subtracts_usage: bool) -> Decimal:
        """Return what the ResourceQuotas of `namespace` allow, in pods of the measure's size."""
        resource = self.measure.resource
        amount, limits_amount, pod_count = (
            self._cluster.get_namespace_limit(namespace, name, subtracts_usage)
            for name in (resource, resource if "/" in resource else f"limits.{resource}", POD_SLOTS)
        )
        return min(amount, limits_amount, pod_count * self.measure.pod_amount)

    def build_pod_spec(self, amount: Decimal) -> Object:
        """By convention, a pod that requests an extended resource tolerates the taint of that name."""
        resource = self.measure.resource
        tolerations = [{key: taint[key] for key in taint.keys() - {"timeAdded"}} for taint in self._spec["nodeTaints"]]
        if "/" in resource:
            tolerations.append({"key": resource, "operator": "Exists", "effect": "NoSchedule"})
        quantities = {resource: f"{amount.normalize():f}"}
        container = {"name": "main", "resources": {"requests": quantities, "limits": quantities}}
        return {"containers": [container], "tolerations": tolerations}

    def build_workload(
        self,
        local_queue: Object,
        amount: Decimal,
        priority: int,
        level_key: str | None = None,
        pod_amount: Decimal | None = None,
    ) -> Object:
        """Build a Workload of `amount` that only this flavor suits. `level_key` is its required level."""
        cluster, pod_amount = self._cluster, pod_amount or self.measure.pod_amount
        groups = cluster.queues[local_queue["spec"]["clusterQueue"]]["spec"]["resourceGroups"]
        name_lists = [[flavor["name"] for flavor in group["flavors"]] for group in groups]
        flavors = [self.flavor, *(name for names in name_lists if self.flavor not in names for name in names)]
        pod_count, remainder = divmod(amount, pod_amount)
        pod_sets = []
        for name, count, request in (("main", int(pod_count), pod_amount), ("remainder", 1, remainder)):
            if count and request:
                pod_spec = self.build_pod_spec(request)
                pod_spec["tolerations"] += [cluster.flavor_taints[name] for name in flavors if name in cluster.flavors]
                pod_spec["nodeSelector"] = cluster.get_node_selector(local_queue["metadata"]["namespace"])
                pod_sets.append({"name": name, "count": count, "template": {"spec": pod_spec}})
                if self.level_keys:
                    pod_sets[-1]["topologyRequest"] = {"required": level_key} if level_key else {"unconstrained": True}
        spec = {"queueName": get_name(local_queue), "priority": priority, "podSets": pod_sets}
        return {"apiVersion": kueue.API_VERSION, "spec": spec}

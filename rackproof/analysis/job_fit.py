"""Estimate whether a job's largest pod set fits the nodes of one flavor."""

from collections.abc import Iterable
from decimal import Decimal

from rackproof.analysis.cluster import ClusterConfiguration
from rackproof.analysis.jobs import PendingJob, sum_job_requests
from rackproof.analysis.nodes import (
    Exclusion,
    ExclusionCause,
    FreeResources,
    find_exclusion,
    group_by_domain,
)
from rackproof.analysis.quota_tree import QuotaKey
from rackproof.analysis.trial_lab import TrialLab
from rackproof.kube.objects import get_name
from rackproof.kube.resources import Object


class JobFit:
    """A view of the lab's state at construction."""

    def __init__(self, lab: TrialLab, job: PendingJob, flavor: str | None) -> None:
        """`flavor` is None for pods that need no quota."""
        self.lab, self.job, self.flavor, cluster = lab, job, flavor, lab.cluster
        pod_set = find_largest_pod_set(job, cluster)
        pod_spec = pod_set["template"]["spec"]
        self.pod_spec = pod_spec | {
            "nodeSelector": pod_spec.get("nodeSelector", {}) | cluster.get_node_selector(job.namespace)
        }
        self.requests = job.get_pod_requests(pod_set, cluster)
        self.flavor_spec = cluster.flavors.get(flavor or "", {})
        self.all_level_keys = cluster.get_level_keys(flavor) if flavor in cluster.flavors else ()
        required_key = pod_set.get("topologyRequest", {}).get("required")
        is_known = required_key in self.all_level_keys
        self.level_keys = self.all_level_keys[: self.all_level_keys.index(required_key) + 1] if is_known else ()
        """The required level, after those above it."""
        equal_sets = [entry for entry in job.pod_sets if job.get_pod_requests(entry, cluster) == self.requests]
        self.pod_count: int = pod_set["count"] if self.level_keys else sum(entry["count"] for entry in equal_sets)
        self.nodes = {get_name(node): node for node in lab.list_nodes()}
        self.free = FreeResources(self.nodes.values(), lab.running.list_bindings())
        self.empty = FreeResources(self.nodes.values())
        self.domains = group_by_domain(filter(self.is_eligible, self.nodes.values()), self.level_keys)

    def is_eligible(self, node: Object) -> bool:
        return not find_exclusion(node, self.pod_spec, self.flavor_spec, self.lab.cluster.topologies)

    def find_exclusion(self, node: Object) -> Exclusion | None:
        """Return the reason that `node` cannot take one more pod."""
        if exclusion := find_exclusion(node, self.pod_spec, self.flavor_spec, self.lab.cluster.topologies):
            return exclusion
        if not self.empty.count_slots(get_name(node), self.requests):
            return ExclusionCause.TOO_SMALL, "is too small for one pod"
        return None if self.free.count_slots(get_name(node), self.requests) else (ExclusionCause.FULL, "is full")

    def count_slots(self, node_names: Iterable[str]) -> int:
        return sum(self.free.count_slots(name, self.requests) for name in node_names)

    def count_best_slots(self) -> int:
        """Return the number of pods that fit in the best domain."""
        return max(map(self.count_slots, self.domains), default=0)


def find_largest_pod_set(job: PendingJob, cluster: ClusterConfiguration) -> Object:
    """Return the pod set with the most devices, or else with the most CPUs."""

    def get_size(pod_set: Object) -> tuple[Decimal, Decimal]:
        requests = job.get_pod_requests(pod_set, cluster)
        devices = sum((amount for name, amount in requests.items() if "/" in name), Decimal())
        return devices * pod_set["count"], requests.get("cpu", Decimal()) * pod_set["count"]

    return max(job.pod_sets, key=get_size)


def list_job_flavors(lab: TrialLab, job: PendingJob) -> list[str | None]:
    """List the flavors that may give `job` its nodes: those of the group that covers its devices, or else its CPUs."""
    queue = job.find_cluster_queue(lab.cluster)
    requests = sum_job_requests(job, lab.cluster)
    resources = sorted(requests | lab.cluster.transform_requests(requests), key=lambda name: "/" not in name)
    flavors = lab.cluster.list_flavors(queue, dict.fromkeys(resources)) if queue else []
    return [flavor for flavor in flavors if flavor in lab.cluster.flavors] or [None]


def compute_quota_demand(lab: TrialLab, job: PendingJob, flavor: str | None) -> dict[QuotaKey, Decimal]:
    """Return the quota that the whole job needs in `flavor`, and in the first flavor of any other group."""
    queue = job.find_cluster_queue(lab.cluster)
    charges = lab.cluster.transform_requests(sum_job_requests(job, lab.cluster))
    return lab.cluster.assign_flavors(queue, charges, flavor) if queue else {}

"""Kueue's API version, resource kinds and keys, and accessors for Workloads."""

from collections import Counter

from rackproof.kube.objects import HOSTNAME_LABEL, get_condition, is_condition_true
from rackproof.kube.resources import Object, Resource
from rackproof.schedulers.kueue.reasons import UNEVALUATED_MESSAGE_PATTERN

NAME = "Kueue"
GROUP = "kueue.x-k8s.io"
API_VERSION = f"{GROUP}/v1beta2"

CLUSTER_QUEUE = Resource(API_VERSION, "ClusterQueue", "clusterqueues", namespaced=False)
COHORT = Resource(API_VERSION, "Cohort", "cohorts", namespaced=False)
FLAVOR = Resource(API_VERSION, "ResourceFlavor", "resourceflavors", namespaced=False)
LOCAL_QUEUE = Resource(API_VERSION, "LocalQueue", "localqueues")
PRIORITY_CLASS = Resource(API_VERSION, "WorkloadPriorityClass", "workloadpriorityclasses", namespaced=False)
TOPOLOGY = Resource(API_VERSION, "Topology", "topologies", namespaced=False)
WORKLOAD = Resource(API_VERSION, "Workload", "workloads")

HOLDING_QUEUE = "rackproof-holding"
"""A LocalQueue name that leads to no ClusterQueue. Kueue admits no Workload that has it."""
QUEUE_TIME_MESSAGE = "This condition holds the time at which the source cluster queued the Workload."


def qualify_key(name: str) -> str:
    """Prefix a label, annotation or gate `name` with Kueue's API group."""
    return f"{GROUP}/{name}"


def has_quota_reservation(workload: Object) -> bool:
    return is_condition_true(workload, "QuotaReserved") and not is_condition_true(workload, "Finished")


def is_admitted(workload: Object) -> bool:
    return (
        has_quota_reservation(workload)
        and is_condition_true(workload, "Admitted")
        and not is_condition_true(workload, "Evicted")
    )


def get_eviction(workload: Object) -> Object | None:
    """Return the Evicted condition if it is true, unless it only holds a snapshot's queue time."""
    evicted = get_condition(workload, "Evicted")
    return evicted if evicted and evicted["status"] == "True" and evicted["message"] != QUEUE_TIME_MESSAGE else None


def count_pods(workload: Object) -> int:
    return sum(pod_set["count"] for pod_set in workload["spec"]["podSets"])


def count_admitted_pods(workload: Object) -> int:
    """Partial admission assigns fewer pods than the spec has. A scale-down reduces only the spec."""
    assigned_counts = {entry["name"]: entry["count"] for entry in list_assignments(workload) if "count" in entry}
    pod_sets = workload["spec"]["podSets"]
    return sum(min(pod_set["count"], assigned_counts.get(pod_set["name"], pod_set["count"])) for pod_set in pod_sets)


def get_quota_decision(workload: Object) -> Object | None:
    """Return the QuotaReserved condition, or None if it is missing or is a placeholder that precedes evaluation."""
    condition = get_condition(workload, "QuotaReserved")
    return None if condition and UNEVALUATED_MESSAGE_PATTERN.match(condition.get("message", "")) else condition


def get_pending_message(workload: Object) -> str:
    quota_reserved = get_quota_decision(workload)
    return quota_reserved["message"] if quota_reserved and quota_reserved["status"] == "False" else ""


def get_failure(workload: Object) -> str:
    """Return the failure message of the job of `workload`, or an empty string."""
    finished = get_condition(workload, "Finished") or {}
    return str(finished["message"] or finished["reason"]) if finished.get("reason") == "Failed" else ""


def list_pending_checks(workload: Object) -> list[str]:
    """List the admission checks that block `workload` after it has reserved quota."""
    checks = workload["status"].get("admissionChecks", ()) if has_quota_reservation(workload) else ()
    return [
        check["name"] for check in checks if check["state"] == "Pending" and not is_condition_true(workload, "Admitted")
    ]


def list_assignments(workload: Object) -> list[Object]:
    """List the assignment of each pod set. Empty if `workload` has no quota reservation."""
    return list(workload.get("status", {}).get("admission", {}).get("podSetAssignments", ()))


def get_assigned_domains(assignment: Object) -> tuple[list[str], Counter[tuple[str, ...]]]:
    """Return the topology label keys of `assignment`, and the pod count for each combination of their values."""
    topology = assignment.get("topologyAssignment") or {"levels": [], "slices": []}
    counts: Counter[tuple[str, ...]] = Counter()
    for domain_entry in topology.get("domains", ()):  # The v1beta1 format.
        counts[tuple(domain_entry["values"])] += domain_entry["count"]
    for topology_slice in topology.get("slices", ()):
        pod_counts = topology_slice["podCounts"]
        for index in range(topology_slice["domainCount"]):
            domain = tuple(_get_level_value(level, index) for level in topology_slice["valuesPerLevel"])
            counts[domain] += pod_counts["universal"] if "universal" in pod_counts else pod_counts["individual"][index]
    return topology["levels"], counts


def get_assigned_hostnames(workload: Object) -> set[str]:
    """Return the hostnames assigned to `workload`. Empty unless its lowest topology level is the node."""
    topology_assignments = map(get_assigned_domains, list_assignments(workload))
    return {
        domain[-1] for levels, domains in topology_assignments if levels[-1:] == [HOSTNAME_LABEL] for domain in domains
    }


def _get_level_value(level: Object, index: int) -> str:
    if "universal" in level:
        return str(level["universal"])
    individual = level["individual"]
    return f"{individual.get('prefix', '')}{individual['roots'][index]}{individual.get('suffix', '')}"


def parse_level_keys(topology: Object) -> tuple[str, ...]:
    """Return the label keys of `topology`. Skip malformed levels, which the API server reports with their index."""
    match topology:
        case {"spec": {"levels": list(levels)}}:
            return tuple(
                str(level["nodeLabel"]) for level in levels if isinstance(level, dict) and "nodeLabel" in level
            )
    return ()

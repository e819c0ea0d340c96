"""Describe the quota that Kueue charges to a sample job, and the topology domains that it assigns."""

from collections import Counter, defaultdict
from dataclasses import replace
from decimal import Decimal
from itertools import groupby

from rackproof.kube.objects import HOSTNAME_LABEL, parse_resource_quantity
from rackproof.kube.resources import Object
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.workloads import get_pod_set_role, list_workloads
from rackproof.twin.outcomes import Outcome, format_amounts


def add_placement(outcome: Outcome, work: Work) -> Outcome:
    """Append the quota usage and topology assignment of `work` to the summary of `outcome`.

    Only Kueue's decisions are included, since kube-scheduler breaks ties randomly.
    """
    workloads = list(filter(kueue.has_quota_reservation, list_workloads(work)))
    usage: dict[str, Decimal] = defaultdict(Decimal)
    # Equal Workloads of one job are admitted in any order, so their pod sets are summed by name.
    counts_by_pod_set: dict[str, Counter[str]] = defaultdict(Counter)
    for assignment in (assignment for workload in workloads for assignment in kueue.list_assignments(workload)):
        for resource_name, quantity in assignment.get("resourceUsage", {}).items():
            usage[resource_name] += parse_resource_quantity(quantity)
        levels, domains = kueue.get_assigned_domains(assignment)
        for values, count in domains.items():
            domain_name = values[-1] if levels[-1] == HOSTNAME_LABEL else "/".join(values)
            counts_by_pod_set[assignment["name"]][domain_name] += count
    clauses = [f"charged {format_amounts(usage)}"] if usage else []
    for name, counts in sorted(counts_by_pod_set.items()):
        ranked_counts = _list_nodes_in_rank_order(work, workloads[0], name) if len(workloads) == 1 else []
        domain_list = ", ".join(f"{count} on {domain}" for domain, count in ranked_counts or sorted(counts.items()))
        clauses.append(f"{name} has {domain_list}{' in rank order' if len(ranked_counts) > 1 else ''}")
    return replace(outcome, summary="; ".join([outcome.summary, *clauses]))


def _list_nodes_in_rank_order(work: Work, workload: Object, pod_set_name: str) -> list[tuple[str, int]]:
    """List each node with its count of consecutive ranks. Empty unless Kueue assigns each rank to a node."""
    pod_set = next(pod_set for pod_set in workload["spec"]["podSets"] if pod_set["name"] == pod_set_name)
    assignment = next(entry for entry in kueue.list_assignments(workload) if entry["name"] == pod_set_name)
    levels, domains = kueue.get_assigned_domains(assignment)
    pods = [pod for pod in build_work_view(work).running if pod.role == get_pod_set_role(work, pod_set)]
    nodes_by_rank = {pod.rank: pod.node.name for pod in pods if pod.node and pod.rank is not None}
    is_ranked = levels[-1] == HOSTNAME_LABEL and pod_set.get("topologyRequest", {}).get("podIndexLabel")
    if not is_ranked or len(nodes_by_rank) != domains.total():
        return []
    return [(node, len(list(group))) for node, group in groupby(nodes_by_rank[rank] for rank in sorted(nodes_by_rank))]

"""Matchers for the instance types that Karpenter selects, and for its provisioning failures."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from rackproof.formatting import format_list
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.placement import running
from rackproof.matchers.views import NodeView, WorkView

type Label = tuple[str, str]


@dataclass(frozen=True)
class ProvisioningView:
    work: WorkView
    failure_messages: list[str]
    """Karpenter's messages about the unbound pods. They cover every NodePool in the cluster."""


def runs_on_instances_labeled(label: str, value: str) -> Claim[WorkView]:
    return _runs_on_instances(f"{value} machines", lambda node: f"{node.labels.get(label, 'other')} machines")


def runs_on_instances_sized(cpus: Label, memory: Label) -> Claim[WorkView]:
    def describe_size(cpu_count: str, memory_size: str) -> str:
        return f"machines with {cpu_count} CPU{'s' if cpu_count != '1' else ''} and {memory_size} of memory"

    def describe_node(node: NodeView) -> str:
        if cpus[0] not in node.labels:
            return "machines from no pool"
        return describe_size(node.labels[cpus[0]], node.labels[memory[0]])

    return _runs_on_instances(describe_size(cpus[1], memory[1]), describe_node)


def is_blocked_by_pool_limit(pool: str, object_name: str) -> Claim[ProvisioningView]:
    limit_pattern = re.compile(rf"exceed limits for nodepool[^;]*\b{re.escape(object_name)}\b")

    def find_mismatch(view: ProvisioningView) -> str | None:
        if any(map(limit_pattern.search, view.failure_messages)):
            return None
        return (
            f"Karpenter says: {view.failure_messages[0]}" if view.failure_messages else describe_work_state(view.work)
        )

    return Claim(f'a pod refused a node because "{pool}" is at its limit', find_mismatch)


def _runs_on_instances(expected: str, describe_node: Callable[[NodeView], str]) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        mismatches = set(map(describe_node, work.nodes)) - {expected}
        return f'"{work.name}" runs on {format_list(mismatches)}' if mismatches else None

    return running(f"all its pods running on {expected}", find_mismatch)

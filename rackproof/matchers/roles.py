"""Matchers for one role of a job, and for the nodes that flavors select."""

from collections.abc import Mapping
from dataclasses import replace

from hamcrest.core.string_description import StringDescription

from rackproof.formatting import format_list
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.placement import running
from rackproof.matchers.views import PodState, WorkView


def for_role(role: str, matcher: Claim[WorkView]) -> Claim[WorkView]:
    """Match work that has all pods running, if `matcher` matches the pods of `role` alone."""

    def find_mismatch(work: WorkView) -> str | None:
        role_view = replace(
            work,
            pod_counts={role: work.pod_counts[role]},
            pods=[pod for pod in work.pods if pod.role == role],
            flavors=[assignment for assignment in work.flavors if assignment[0] == role or len(work.pod_counts) == 1],
        )
        mismatch = StringDescription()
        return None if matcher.matches(role_view, mismatch) else f'counting only its "{role}" pods, {mismatch}'

    return running(f'for the role "{role}", {matcher}', find_mismatch)


def has_unschedulable_role(role: str) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        states = {pod.state for pod in work.pods if pod.role == role}
        return None if states == {PodState.UNSCHEDULABLE} and not work.ended else describe_work_state(work)

    return Claim(f"the scheduler to have found no node for its {role}", find_mismatch)


def runs_nothing_outside_a_quota() -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        if work.admitted or len(work.running) <= work.partially_admitted_count:
            return None
        return (
            describe_work_state(work)
            if work.partially_admitted_count
            else f"no queue has admitted it, yet {describe_work_state(work)}"
        )

    return Claim("no pod to run unless a queue has admitted it", find_mismatch)


def share_no_node() -> Claim[Mapping[str, set[str]]]:
    """Match disjoint node sets, keyed by flavor. An empty set would pass vacuously, so it is a mismatch."""

    def find_mismatch(nodes_by_flavor: Mapping[str, set[str]]) -> str | None:
        if empty_flavors := [f'"{flavor}"' for flavor, names in nodes_by_flavor.items() if not names]:
            return f"no node belongs to {format_list(empty_flavors)}"
        shared_nodes = set.intersection(*nodes_by_flavor.values())
        return f"both select {format_list(shared_nodes)}" if shared_nodes else None

    return Claim("each flavor to have nodes, and none of the other's", find_mismatch)

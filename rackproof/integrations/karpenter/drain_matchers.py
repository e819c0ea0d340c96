"""Matchers for the drain of one node. Times are in seconds since the drain started."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from rackproof.formatting import format_count, format_list, format_table
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.placement import EMPTY_CELL, running
from rackproof.matchers.views import WorkView

DEADLINE_TOLERANCE_SECONDS = 10
"""Karpenter polls once a second and, from v1.10, takes at least five seconds to complete a drain."""
TIMESTAMP_RESOLUTION_SECONDS = 1
"""The API stores the drain's start time with 1 s resolution."""

type DrainGroups = Sequence[Sequence[str]]


@dataclass
class PodLifetime:
    """The lifetime of one pod on the node."""

    work: str
    bound_at: float
    stop_requested_at: float | None = None
    """The time of the first termination request."""
    stopped_at: float | None = None

    @property
    def is_stop_requested(self) -> bool:
        return self.stop_requested_at is not None


@dataclass(frozen=True)
class DrainView:
    node: str
    is_draining: bool = True
    lifetimes: list[PodLifetime] = field(default_factory=list)
    blocking_work: frozenset[str] = frozenset()
    """The workloads in the earliest drain group that still has pods on the node."""
    has_pod_bound_elsewhere: bool = False
    """A pod has been bound to another node since the drain started."""
    deleted_at: float | None = None
    has_node_claim: bool = True

    @property
    def is_deleted(self) -> bool:
        return self.deleted_at is not None

    @property
    def new_pod_lifetimes(self) -> list[PodLifetime]:
        return [lifetime for lifetime in self.lifetimes if lifetime.bound_at > 0]

    def list_lifetimes(self, *work_names: str) -> list[PodLifetime]:
        return [lifetime for lifetime in self.lifetimes if lifetime.work in work_names]


def stop_in_order(groups: DrainGroups) -> Claim[DrainView]:
    def find_mismatch(drain: DrainView) -> str | None:
        violation = find_order_violation(drain, groups) or _describe_unstopped_work(
            drain, [name for group in groups for name in group]
        )
        return violation and violation + _format_timeline(drain)

    order = ", then ".join(" and ".join(group) for group in groups)
    return Claim(f"each group gone before the next is touched: {order}", find_mismatch)


def find_order_violation(drain: DrainView, groups: DrainGroups) -> str | None:
    """Describe the first termination request that was sent while a pod of an earlier group was running, if any."""
    violations = [
        (later_pod.stop_requested_at, later_pod, earlier_pod)
        for index, group in enumerate(groups)
        for later_pod in drain.list_lifetimes(*group)
        if later_pod.stop_requested_at is not None
        for earlier_pod in drain.list_lifetimes(*(name for earlier in groups[:index] for name in earlier))
        if earlier_pod.stopped_at is None or earlier_pod.stopped_at >= later_pod.stop_requested_at
    ]
    if not violations:
        return None
    request_time, later_pod, earlier_pod = min(violations, key=lambda violation: violation[0])
    detail = (
        f"it was asked to stop at {_format_time(earlier_pod.stop_requested_at)}"
        if earlier_pod.is_stop_requested
        else "it has not been asked to stop"
    )
    return (
        f'"{later_pod.work}" was asked to stop at {_format_time(request_time)}, '
        f'while "{earlier_pod.work}" was still running ({detail})'
    )


def is_node_deleted() -> Claim[DrainView]:
    return Claim("the node and its claim gone", _describe_remaining_node)


def is_node_deleted_by(deadline: int) -> Claim[DrainView]:
    def find_mismatch(drain: DrainView) -> str | None:
        if drain.deleted_at is not None and drain.deleted_at > deadline + DEADLINE_TOLERANCE_SECONDS:
            return f'the node "{drain.node}" went only at {_format_time(drain.deleted_at)}{_format_timeline(drain)}'
        return _describe_remaining_node(drain)

    return Claim(f"the node gone within {DEADLINE_TOLERANCE_SECONDS}s of its deadline at {deadline}s", find_mismatch)


def is_not_stopped_before(work: str, deadline: int, grace_seconds: int) -> Claim[DrainView]:
    def find_mismatch(drain: DrainView) -> str | None:
        request_times = [
            lifetime.stop_requested_at
            for lifetime in drain.list_lifetimes(work)
            if lifetime.stop_requested_at is not None
        ]
        if request_times and min(request_times) < deadline - grace_seconds - TIMESTAMP_RESOLUTION_SECONDS:
            return f'"{work}" was asked to stop at {_format_time(min(request_times))}{_format_timeline(drain)}'
        return _describe_missing_stop_request(drain, work)

    return Claim(f'"{work}" asked to stop only {grace_seconds}s before the deadline at {deadline}s', find_mismatch)


def is_blocked_by(work: str) -> Claim[DrainView]:
    def find_mismatch(drain: DrainView) -> str | None:
        lifetimes = drain.list_lifetimes(work)
        if lifetimes and all(lifetime.is_stop_requested for lifetime in lifetimes):
            return (
                f'"{work}" was asked to stop at '
                f"{_format_time(lifetimes[-1].stop_requested_at)}{_format_timeline(drain)}"
            )
        if drain.is_deleted:
            return f'the node "{drain.node}" went at {_format_time(drain.deleted_at)}{_format_timeline(drain)}'
        return None if work in drain.blocking_work else _describe_remaining_node(drain)

    return Claim(f'the drain standing still at "{work}"', find_mismatch)


def does_not_stop(work: str) -> Claim[DrainView]:
    def find_mismatch(drain: DrainView) -> str | None:
        for lifetime in drain.list_lifetimes(work):
            # Kubernetes garbage-collects the pods of a deleted node.
            if lifetime.stop_requested_at is not None and (
                drain.deleted_at is None or lifetime.stop_requested_at < drain.deleted_at
            ):
                return (
                    f'"{work}" was asked to stop at {_format_time(lifetime.stop_requested_at)}{_format_timeline(drain)}'
                )
        return _describe_missing_pods(drain, work)

    return Claim(f'no pod of "{work}" asked to stop', find_mismatch)


def receives_no_new_pod() -> Claim[DrainView]:
    def find_mismatch(drain: DrainView) -> str | None:
        if drain.new_pod_lifetimes:
            lifetime = drain.new_pod_lifetimes[0]
            return f'a pod of "{lifetime.work}" was bound to "{drain.node}" at {_format_time(lifetime.bound_at)}'
        return None if drain.has_pod_bound_elsewhere else "no new pod has been placed anywhere, so nothing is shown"

    return Claim("new pods placed only on other nodes", find_mismatch)


def never_falls_below(work: str, min_count: int) -> Claim[int]:
    return Claim(
        f'at least {format_count(min_count, "pod")} of "{work}" running throughout',
        lambda lowest_count: (
            None
            if lowest_count >= min_count
            else f'at one time "{work}" had {format_count(lowest_count, "pod")} running'
        ),
    )


def runs_outside_nodes(old_nodes: Collection[str]) -> Claim[WorkView]:
    return running(
        "all its pods running on nodes made since the retirement",
        lambda work: describe_work_state(work) if any(node.name in old_nodes for node in work.nodes) else None,
    )


def _describe_missing_pods(drain: DrainView, work: str) -> str | None:
    return None if drain.list_lifetimes(work) else f'"{work}" had no pod on "{drain.node}" when it was retired'


def _describe_missing_stop_request(drain: DrainView, work: str) -> str | None:
    if all(lifetime.is_stop_requested for lifetime in drain.list_lifetimes(work)):
        return _describe_missing_pods(drain, work)
    return f'"{work}" was never asked to stop'


def _describe_unstopped_work(drain: DrainView, work_names: Sequence[str]) -> str | None:
    for work in work_names:
        if violation := _describe_missing_stop_request(drain, work):
            return violation
        if any(lifetime.stopped_at is None for lifetime in drain.list_lifetimes(work)):
            return f'"{work}" was asked to stop, and has not stopped'
    return None


def _describe_remaining_node(drain: DrainView) -> str | None:
    if drain.is_deleted:
        return f'the node "{drain.node}" is gone, and its claim is not' if drain.has_node_claim else None
    if not drain.is_draining:
        return f'the node "{drain.node}" is still there, and is not being retired'
    blocking_names = format_list(f'"{name}"' for name in drain.blocking_work)
    return (
        f'the node "{drain.node}" is still there'
        f"{blocking_names and f', waiting for {blocking_names}'}{_format_timeline(drain)}"
    )


def _format_timeline(drain: DrainView) -> str:
    lifetimes = sorted(
        drain.lifetimes, key=lambda lifetime: (not lifetime.is_stop_requested, lifetime.stop_requested_at or 0)
    )
    rows = [
        (lifetime.work, _format_time(lifetime.stop_requested_at), _format_time(lifetime.stopped_at))
        for lifetime in lifetimes
    ]
    return format_table([("pod of", "asked to stop", "stopped"), *rows]) if rows else ""


def _format_time(seconds: float | None) -> str:
    return EMPTY_CELL if seconds is None else f"{seconds:.2f}s"

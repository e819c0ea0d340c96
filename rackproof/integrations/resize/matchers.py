"""Matchers for a pod's resource requests and the status of its in-place resize."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum

from rackproof.formatting import ResourceRequests, format_count, format_requests
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.views import WorkView

# Maps each rejection reason in feature files to a pattern of the API server's message.
REJECTION_PATTERNS = {
    "it would change the pod's quality of service": r"(?i)pod qos",
}
EXCEEDS_ALLOCATABLE_MESSAGE = "didn't have enough allocatable"


class ResizeStatus(StrEnum):
    UNACKNOWLEDGED = "has not been answered by its node"
    IN_PROGRESS = "is still being applied"
    APPLIED = "has been applied"
    DEFERRED = "is deferred"
    INFEASIBLE = "is infeasible"
    REJECTED = "was refused"


@dataclass(frozen=True)
class ResizeView:
    work: WorkView
    actual_requests: ResourceRequests = field(default_factory=dict)
    """The requests that the kubelet reports."""
    restart_count: int = 0
    status: ResizeStatus | None = None
    """The status of the last resize, or None if there was none."""
    message: str = ""
    """The message from the kubelet or the API server."""


def has_size(size: ResourceRequests, restarts: int) -> Claim[ResizeView]:
    def find_mismatch(pod: ResizeView) -> str | None:
        if not pod.work.runs:
            return describe_work_state(pod.work)
        actual = {resource: pod.actual_requests.get(resource, Decimal()) for resource in size}
        if (actual, pod.restart_count) == (size, restarts):
            return None
        state = f'"{pod.work.name}" has {format_requests(actual)} after {format_count(pod.restart_count, "restart")}'
        return state if pod.status in (None, ResizeStatus.APPLIED) else f"{state}, and {_describe_resize_status(pod)}"

    return Claim(f"{format_requests(size)} after {format_count(restarts, 'restart')}", find_mismatch)


def has_resize_status(status: ResizeStatus) -> Claim[ResizeView]:
    def find_mismatch(pod: ResizeView) -> str | None:
        if not pod.work.runs:
            return describe_work_state(pod.work)
        return None if pod.status is status else _describe_resize_status(pod)

    return Claim(f"a resize that {status}", find_mismatch)


def resize_is_rejected_because(reason: str) -> Claim[ResizeView]:
    def find_mismatch(pod: ResizeView) -> str | None:
        return (
            None
            if pod.status is ResizeStatus.REJECTED and re.search(REJECTION_PATTERNS[reason], pod.message)
            else _describe_resize_status(pod)
        )

    return Claim(f"a resize that is refused because {reason}", find_mismatch)


def resize_was_not_rejected() -> Claim[ResizeView]:
    return Claim(
        "no refusal that the scenario does not mention",
        lambda pod: _describe_resize_status(pod) if pod.status is ResizeStatus.REJECTED else None,
    )


def _describe_resize_status(pod: ResizeView) -> str:
    return f'the resize of "{pod.work.name}" {pod.status}' + (
        f". The cluster says: {pod.message}" if pod.message else ""
    )

"""Matchers for scheduler decisions on pods that have no admission step."""

from dataclasses import dataclass

from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.views import PendingReason, PodState, WorkView

UNBOUND_STATES = (PodState.UNSCHEDULED, PodState.UNSCHEDULABLE)
PHRASE_BY_REASON = {PendingReason.NO_CAPACITY: "for room", PendingReason.QUOTA_IN_USE: "at the limit of its queue"}


@dataclass(frozen=True)
class SchedulingView:
    work: WorkView
    pending_reason: PendingReason | None = None
    """The reason that the scheduler has left the work pending since the last event."""
    probe_fits: bool = False
    """The scheduler found a node for an identical probe pod."""


def is_pending_for(reason: PendingReason) -> Claim[SchedulingView]:
    def find_mismatch(view: SchedulingView) -> str | None:
        return None if view.pending_reason is reason and _is_unbound(view.work) else describe_scheduling_state(view)

    return Claim(f"it to wait {PHRASE_BY_REASON[reason]}", find_mismatch)


def is_pending_for_any_reason() -> Claim[SchedulingView]:
    def find_mismatch(view: SchedulingView) -> str | None:
        is_refused = view.pending_reason or all(pod.state is PodState.UNSCHEDULABLE for pod in view.work.pods)
        return (
            None if is_refused and _is_unbound(view.work) and not view.probe_fits else describe_scheduling_state(view)
        )

    return Claim("it to wait", find_mismatch)


def _is_unbound(work: WorkView) -> bool:
    return bool(work.pods) and all(pod.state in UNBOUND_STATES for pod in work.pods)


def describe_scheduling_state(view: SchedulingView) -> str:
    if view.probe_fits and _is_unbound(view.work):
        return f'its scheduler finds a node for a copy of "{view.work.name}"'
    if view.pending_reason and _is_unbound(view.work):
        return f'"{view.work.name}" waits {PHRASE_BY_REASON[view.pending_reason]}'
    return describe_work_state(view.work)

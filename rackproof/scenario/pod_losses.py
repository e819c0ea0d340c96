"""Find, in the journal, the pods that a scheduler preempted or that were lost to a taint, a drain or a lost node."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rackproof.kube.journal import Change
from rackproof.kube.objects import get_condition, has_terminated, is_deleting, tolerates_taint
from rackproof.kube.resources import NODE, POD, Object
from rackproof.scenario.story import Story

PREEMPTION = "PreemptionByScheduler"
NODE_LOSS = "NodeLoss"
TAINT = "DeletionByTaintManager"
CAUSE_DESCRIPTIONS = {
    PREEMPTION: "was preempted by its scheduler",
    NODE_LOSS: "was lost with its node",
    TAINT: "was removed by a taint",
    "DeletionByDeviceTaintManager": "was removed by a taint of its device",
    "EvictionByEvictionAPI": "was evicted by a drain",
}


@dataclass
class PodLoss:
    pod: Object
    time: float
    """From the monotonic clock."""
    bound_pod_count: int
    """The number of bound pods of the same work just before the loss, including this one."""
    reason: str | None = None
    """The DisruptionTarget reason, or a key of CAUSE_DESCRIPTIONS. None if its owner or a step deleted the pod."""
    is_recovered: bool = False
    """At least `bound_pod_count` pods have been running at a later time."""


def list_pod_losses(story: Story, owns_pod: Callable[[Object], bool], event_times: Sequence[float]) -> list[PodLoss]:
    """List each bound pod that `owns_pod` accepts and that stopped without succeeding, oldest first."""
    losses: list[PodLoss] = []
    unrecovered: list[PodLoss] = []
    bound_uids: set[str] = set()
    running_uids: set[str] = set()
    for change in story.stage.journal.list_changes(POD):
        if not owns_pod(pod := change.object) or not pod["spec"].get("nodeName"):
            continue
        phase = pod["status"].get("phase")
        if change.event_type == "DELETED" or is_deleting(pod) or has_terminated(pod):
            if change.uid in bound_uids and phase != "Succeeded":
                losses.append(PodLoss(pod, change.observed_at, len(bound_uids)))
                unrecovered.append(losses[-1])
            bound_uids.discard(change.uid)
            running_uids.discard(change.uid)
            continue
        bound_uids.add(change.uid)
        if phase == "Running" and change.uid not in running_uids:
            running_uids.add(change.uid)
            for loss in unrecovered:
                loss.is_recovered = len(running_uids) >= loss.bound_pod_count
            unrecovered = [loss for loss in unrecovered if not loss.is_recovered]
    _assign_reasons(story, losses, event_times)
    return losses


def describe_pod_loss(story: Story, loss: PodLoss) -> str:
    cause = CAUSE_DESCRIPTIONS.get(loss.reason or "", f"was disrupted ({loss.reason})")
    return f'Its pod on the node "{story.names.get_display_name(loss.pod["spec"]["nodeName"])}" {cause}'


def _assign_reasons(story: Story, losses: list[PodLoss], event_times: Sequence[float]) -> None:
    if not losses:
        return
    changes_by_node: dict[str, list[Change]] = {loss.pod["spec"]["nodeName"]: [] for loss in losses}
    for change in story.stage.journal.list_changes(NODE):
        if change.name in changes_by_node:
            changes_by_node[change.name].append(change)
    for loss in losses:
        # Nodes and pods have separate watches, so a node's change may be seen just after the pod's.
        next_event_time = [*event_times, math.inf][bisect_right(event_times, loss.time)]
        changes = changes_by_node[loss.pod["spec"]["nodeName"]]
        node_changes = [change for change in changes if change.observed_at < next_event_time]
        loss.reason = _get_reason(loss.pod, node_changes[-1] if node_changes else None)


def _get_reason(pod: Object, node_change: Change | None) -> str | None:
    if (disruption := get_condition(pod, "DisruptionTarget")) and disruption["status"] == "True":
        return str(disruption["reason"])
    if node_change is None:
        return None
    if node_change.event_type == "DELETED" or is_deleting(node_change.object):
        return NODE_LOSS
    # Kubernetes sets DisruptionTarget only from 1.26.
    taints = node_change.object["spec"].get("taints", ())
    return (
        TAINT if any(taint["effect"] == "NoExecute" and not tolerates_taint(pod, taint) for taint in taints) else None
    )

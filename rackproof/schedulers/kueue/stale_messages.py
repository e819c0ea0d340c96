"""Detect stale pending messages in a StrictFIFO ClusterQueue.

Kueue re-evaluates only the head of such a queue. Every other Workload keeps its last message, which is valid only
until the state that caused it changes.
"""

from collections.abc import Callable

from rackproof.kube.journal import Journal
from rackproof.kube.objects import (
    get_labels,
    get_name,
    get_resource_version,
    get_uid,
    has_terminated,
    is_condition_true,
)
from rackproof.kube.resources import NODE, POD, Object, Resource
from rackproof.matchers.views import TEMPORARY_REASONS, PendingReason
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.pending_messages import (
    FLAVOR_ASSIGNMENT_PREFIX,
    build_full_pending_message,
    find_cluster_queue,
)
from rackproof.schedulers.kueue.queue_order import QueueOrder, find_local_queue, is_stopped
from rackproof.schedulers.kueue.reasons import UNTRACKED_REASONS, parse_pending_reason

type StateGetter = Callable[[Object], object]


def find_strict_fifo_queue(story: Story, workload: Object) -> Object | None:
    """Return the ClusterQueue of `workload` if it is StrictFIFO, or else None."""
    queue = find_cluster_queue(story, workload)
    return queue if queue and queue["spec"].get("queueingStrategy") == "StrictFIFO" else None


def build_current_pending_message(story: Story, workload: Object) -> str:
    """Return the full pending message of `workload`, or "" if it has none or the message is stale."""
    message = build_full_pending_message(story, workload)
    queue = find_strict_fifo_queue(story, workload) if message else None
    if not queue or QueueOrder(story, queue).is_head(workload):
        return message
    return "" if _has_cause_changed(story.stage.journal, workload, queue, message) else message


def _has_cause_changed(journal: Journal, workload: Object, queue: Object, message: str) -> bool:
    """Return whether a change since Kueue wrote `message` could have removed the reason that it states."""
    reason = parse_pending_reason(message)
    if reason in UNTRACKED_REASONS:
        return True
    if reason == "its queue is closed":
        is_active = is_condition_true(queue, "Active") and not is_stopped(queue)
        return is_active and not is_stopped(find_local_queue(journal, workload))
    if reason in (None, PendingReason.EVICTED) and not message.startswith(FLAVOR_ASSIGNMENT_PREFIX):
        return False
    if journal.has_gap(kueue.WORKLOAD):
        return True
    history = _History(journal, _find_message_version(journal, workload))
    if reason == "its namespace may not use the queue":
        return history.has_changed(
            kueue.CLUSTER_QUEUE, lambda other: get_uid(other) == get_uid(queue) and [_get_namespace_selector(other)]
        )
    # Cohorts are not always watched, so assume that any two of them may share a parent.
    has_cohort = bool(queue["spec"].get("cohortName"))

    def shares_quota(other: Object) -> bool:
        return get_uid(other) == get_uid(queue) or (has_cohort and bool(other["spec"].get("cohortName")))

    flavor_names = {flavor["name"] for group in queue["spec"].get("resourceGroups", ()) for flavor in group["flavors"]}
    if (
        history.has_changed(kueue.CLUSTER_QUEUE, lambda other: shares_quota(other) and _get_quota_settings(other))
        or history.has_changed(kueue.FLAVOR, lambda flavor: get_name(flavor) in flavor_names and flavor.get("spec"))
        or (has_cohort and history.has_changed(kueue.COHORT, lambda cohort: cohort.get("spec")))
    ):
        return True
    if reason not in TEMPORARY_REASONS:
        return False
    if reason == PendingReason.NO_CAPACITY:
        return (
            history.has_changed(NODE, _get_node_capacity)
            or history.has_released(kueue.WORKLOAD, _get_admission)
            or history.has_released(POD, lambda pod: not has_terminated(pod) and pod["spec"].get("nodeName"))
        )
    queue_names = {get_name(other) for other in journal.list_objects(kueue.CLUSTER_QUEUE) if shares_quota(other)}
    return history.has_released(
        kueue.WORKLOAD,
        lambda other: (
            (admission := _get_admission(other)).get("clusterQueue") in queue_names
            and (admission, other["status"].get("reclaimablePods"))
        ),
    )


class _History:
    """Compares objects at the resourceVersion `version` with their current state. A falsy state counts as absent."""

    def __init__(self, journal: Journal, version: int) -> None:
        self._journal, self._version = journal, version

    def has_changed(self, resource: Resource, get_state: StateGetter) -> bool:
        previous, current = self._collect_states(resource, get_state)
        return previous != current

    def has_released(self, resource: Resource, get_state: StateGetter) -> bool:
        """Like `has_changed`, but ignore new objects, which can only increase usage."""
        previous, current = self._collect_states(resource, get_state)
        return any(current.get(uid) != state for uid, state in previous.items())

    def _collect_states(self, resource: Resource, get_state: StateGetter) -> list[dict[str, object]]:
        previous = {
            change.uid: change
            for change in self._journal.list_changes(resource)
            if get_resource_version(change.object) <= self._version
        }
        previous_objects = [change.object for change in previous.values() if change.event_type != "DELETED"]
        return [
            {get_uid(api_object): state for api_object in api_objects if (state := get_state(api_object))}
            for api_objects in (previous_objects, self._journal.list_objects(resource))
        ]


def _find_message_version(journal: Journal, workload: Object) -> int:
    """Return the resourceVersion that introduced the pending message of `workload`."""
    version = get_resource_version(workload)
    for change in reversed(journal.list_changes(kueue.WORKLOAD)):
        if change.uid == get_uid(workload) and get_resource_version(change.object) < version:
            if kueue.get_pending_message(change.object) != kueue.get_pending_message(workload):
                break
            version = get_resource_version(change.object)
    return version


def _get_namespace_selector(queue: Object) -> object:
    return queue["spec"].get("namespaceSelector")


def _get_quota_settings(queue: Object) -> object:
    return [queue["spec"].get(key) for key in ("resourceGroups", "cohortName", "preemption", "flavorFungibility")]


def _get_admission(workload: Object) -> Object:
    return workload["status"].get("admission", {}) if kueue.has_quota_reservation(workload) else {}


def _get_node_capacity(node: Object) -> object:
    """Return the fields of `node` that affect placement. Heartbeats change none of them."""
    allocatable = node.get("status", {}).get("allocatable")
    return get_labels(node), node.get("spec"), allocatable, is_condition_true(node, "Ready")

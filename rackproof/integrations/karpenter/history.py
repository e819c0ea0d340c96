"""Build matcher inputs from the journal's history of one node."""

import heapq
from collections.abc import Iterable

from rackproof.integrations.karpenter import api
from rackproof.integrations.karpenter.drain_matchers import DrainView, PodLifetime
from rackproof.integrations.karpenter.pool_nodes import PoolNode
from rackproof.kube.journal import Change
from rackproof.kube.objects import get_condition, get_labels, get_uid, has_terminated, is_deleting
from rackproof.kube.resources import NODE, POD, Object
from rackproof.scenario.story import Story
from rackproof.scenario.work import WORK_LABEL, Work


def build_drain_view(story: Story, pool_node: PoolNode) -> DrainView:
    journal = story.stage.journal
    start_time = (
        pool_node.retired_at
        or _find_first_change_time(journal.list_changes(NODE), pool_node.node.object_name, "ADDED")
        or 0
    )
    deletion_time = _find_first_change_time(journal.list_changes(NODE), pool_node.node.object_name, "DELETED")
    lifetimes, bound_elsewhere = _build_pod_lifetimes(story, pool_node, start_time)
    return DrainView(
        node=pool_node.node.name,
        is_draining=pool_node.retired
        or deletion_time is not None
        or api.is_retiring(_get_node_object(story, pool_node)),
        lifetimes=lifetimes,
        blocking_work=frozenset(_get_work_name(story, pod) for pod in list_current_drain_group(story, pool_node)),
        has_pod_bound_elsewhere=bound_elsewhere,
        deleted_at=None if deletion_time is None else deletion_time - start_time,
        has_node_claim=bool(journal.find_object(api.NODE_CLAIM, find_node_claim_name(story, pool_node))),
    )


def find_node_claim_name(story: Story, pool_node: PoolNode) -> str:
    claim_changes = story.stage.journal.list_changes(api.NODE_CLAIM)
    return next(
        (
            change.name
            for change in claim_changes
            if change.object.get("status", {}).get("nodeName") == pool_node.node.object_name
        ),
        "",
    )


def list_awaited_pods(story: Story, pool_node: PoolNode) -> list[Object]:
    return [
        pod
        for pod in story.stage.journal.list_objects(POD)
        if pod["spec"].get("nodeName") == pool_node.node.object_name
        and WORK_LABEL in get_labels(pod)
        and api.is_awaited_by_drain(pod)
    ]


def list_current_drain_group(story: Story, pool_node: PoolNode) -> list[Object]:
    """Return the pods of the first drain group that is still on `pool_node`."""
    pods = list_awaited_pods(story, pool_node)
    first_group = min(map(api.get_drain_group, pods), default=None)
    return [pod for pod in pods if api.get_drain_group(pod) == first_group]


def get_min_running_count(work: Work, start_time: float) -> int:
    """As for `runs`, a pod counts only while its node exists and is ready."""
    journal = work.story.stage.journal
    node_by_running_pod: dict[str, str] = {}
    unready_nodes: set[str] = set()
    counts = [0]
    pod_changes = ((POD, change) for change in journal.list_changes(POD) if work.owns_pod(change.object))
    node_changes = ((NODE, change) for change in journal.list_changes(NODE))
    for resource, change in heapq.merge(pod_changes, node_changes, key=lambda entry: entry[1].observed_at):
        body, exists = change.object, change.event_type != "DELETED"
        if resource == NODE:
            unready_nodes.discard(change.name)
            if not exists or (get_condition(body, "Ready") or {}).get("status", "True") != "True":
                unready_nodes.add(change.name)
        elif exists and body["status"].get("phase") == "Running" and not is_deleting(body):
            node_by_running_pod[change.uid] = body["spec"]["nodeName"]
        else:
            node_by_running_pod.pop(change.uid, None)
        running_count = sum(name not in unready_nodes for name in node_by_running_pod.values())
        counts = [*counts, running_count] if change.observed_at >= start_time else [running_count]
    return min(counts)


def _build_pod_lifetimes(story: Story, pool_node: PoolNode, start_time: float) -> tuple[list[PodLifetime], bool]:
    """Return the lifetimes of the scenario's pods on `pool_node`, and whether a new pod was bound to another node.

    Times are relative to `start_time`. Pods deleted before it are omitted.
    """
    lifetimes: dict[str, PodLifetime] = {}
    bind_times: dict[str, float] = {}
    for change in story.stage.journal.list_changes(POD):
        pod, elapsed_seconds, is_deleted = (
            change.object,
            change.observed_at - start_time,
            change.event_type == "DELETED",
        )
        if WORK_LABEL not in get_labels(pod) or not (node := pod["spec"].get("nodeName")):
            continue
        if node != pool_node.node.object_name:
            bind_times.setdefault(get_uid(pod), elapsed_seconds)
            continue
        lifetime = lifetimes.setdefault(get_uid(pod), PodLifetime(_get_work_name(story, pod), bound_at=elapsed_seconds))
        if lifetime.stop_requested_at is None and (is_deleted or is_deleting(pod)):
            lifetime.stop_requested_at = elapsed_seconds
        if lifetime.stopped_at is None and (is_deleted or has_terminated(pod)):
            lifetime.stopped_at = elapsed_seconds
        if is_deleted and elapsed_seconds < 0:
            del lifetimes[get_uid(pod)]
    return list(lifetimes.values()), any(elapsed_seconds > 0 for elapsed_seconds in bind_times.values())


def _get_work_name(story: Story, pod: Object) -> str:
    return story.names.get_display_name(get_labels(pod)[WORK_LABEL])


def _get_node_object(story: Story, pool_node: PoolNode) -> Object:
    return story.stage.journal.find_object(NODE, pool_node.node.object_name) or {"spec": {}}


def _find_first_change_time(changes: Iterable[Change], name: str, action: str) -> float | None:
    return next((change.observed_at for change in changes if (change.name, change.event_type) == (name, action)), None)

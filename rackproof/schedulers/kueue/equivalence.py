"""Find the pending message of a Workload on which Kueue sets none, because it is equivalent to an inadmissible one."""

from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.resources import Object
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.pending_messages import (
    FLAVOR_ASSIGNMENT_PREFIX,
    build_full_pending_message,
    find_cluster_queue,
)
from rackproof.schedulers.kueue.stale_messages import build_current_pending_message, find_strict_fifo_queue
from rackproof.schedulers.kueue.workloads import list_owned_workloads

# The pod spec fields that Kueue compares for scheduling equivalence, other than the containers.
EQUIVALENCE_FIELDS = ("affinity", "nodeSelector", "overhead", "resources", "runtimeClassName", "tolerations")


def find_pending_message(work: Work, workload: Object) -> str:
    """Return the current pending message of `workload`, or else that of an equivalent Workload."""
    story = work.story
    if kueue.get_quota_decision(workload):
        return build_current_pending_message(story, workload)
    sibling_messages = (build_current_pending_message(story, other) for other in list_owned_workloads(work))
    # The identity toleration makes generated work differ from all other work.
    if (message := next(filter(None, sibling_messages), "")) or not work.documents:
        return message
    key = _get_equivalence_key(story, workload)
    if find_strict_fifo_queue(story, workload):
        messages = (
            build_current_pending_message(story, other)
            for other in story.stage.journal.list_objects(kueue.WORKLOAD)
            if _get_equivalence_key(story, other) == key
        )
        return next((message for message in messages if message.startswith(FLAVOR_ASSIGNMENT_PREFIX)), "")
    # A BestEffortFIFO queue caches the result even after the other Workload is deleted.
    for other in reversed(_list_scheduling_decisions(story)):
        if get_uid(other) != get_uid(workload) and _get_equivalence_key(story, other) == key:
            is_inadmissible = kueue.get_pending_message(other).startswith(FLAVOR_ASSIGNMENT_PREFIX)
            return build_full_pending_message(story, other) if is_inadmissible else ""
    return ""


def _list_scheduling_decisions(story: Story) -> list[Object]:
    """List each version of a Workload in which QuotaReserved changed. A PodsReady update is no decision."""
    decisions: list[Object] = []
    condition_by_uid: dict[str, Object | None] = {}
    for change in story.stage.journal.list_changes(kueue.WORKLOAD):
        condition = kueue.get_quota_decision(change.object)
        if condition and (condition != condition_by_uid.get(change.uid) or change.event_type == "DELETED"):
            decisions.append(change.object)
        condition_by_uid[change.uid] = condition
    return decisions


def _get_equivalence_key(story: Story, workload: Object) -> object:
    queue, spec = find_cluster_queue(story, workload), workload["spec"]
    return queue and get_name(queue), spec.get("priority"), list(map(_get_pod_set_key, spec["podSets"]))


def _get_pod_set_key(pod_set: Object) -> object:
    pod_spec = pod_set["template"]["spec"]
    container_resources = [
        container.get("resources") for container in (*pod_spec.get("initContainers", ()), *pod_spec["containers"])
    ]
    requests = [
        {**resources.get("limits", {}), **resources.get("requests", {})}
        for resources in filter(None, container_resources)
    ]
    return {**pod_set, "template": None}, requests, [pod_spec.get(key) for key in EQUIVALENCE_FIELDS]

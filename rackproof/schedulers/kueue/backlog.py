"""Detect Kueue's pending operations. Assertions are not evaluated while any exists."""

from rackproof.kube.objects import (
    HOSTNAME_LABEL,
    get_labels,
    get_name,
    get_resource_version,
    has_terminated,
    is_condition_true,
)
from rackproof.kube.resources import NODE, Object
from rackproof.scenario.observation import list_pods
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work, list_submitted_work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.cycle_probe import CycleProbe
from rackproof.schedulers.kueue.equivalence import find_pending_message
from rackproof.schedulers.kueue.pending_messages import find_cluster_queue, may_try_another_flavor
from rackproof.schedulers.kueue.queue_order import AFTER, QueueOrder
from rackproof.schedulers.kueue.reasons import TRANSIENT_MESSAGE_PATTERN
from rackproof.schedulers.kueue.stale_messages import find_strict_fifo_queue
from rackproof.schedulers.kueue.variants import get_parent_uid
from rackproof.schedulers.kueue.workloads import list_workloads, owns_workload

ADMISSION_BLOCKED = "waiting for all admitted workloads to be in PodsReady condition"
NOT_EVALUATED_MESSAGE = "was submitted, and Kueue has not evaluated it"


def find_pending_operation(story: Story) -> str | None:
    """Return a failure message that describes a known pending operation of Kueue, or None."""
    for work in list_submitted_work(story):
        if work.queue and (operation := _find_work_operation(work)):
            return f'"{work.name}" {operation}'
    return None


def may_be_starved(story: Story) -> bool:
    """Return whether an unevaluated Workload shares its ClusterQueue with an inadmissible one.

    Kueue evaluates one Workload per queue in each scheduling cycle, and any node change requeues inadmissible ones at
    the head. A slow Kueue may therefore never reach the newest Workload, while it serves other queues promptly.
    """
    queues_with_pending = [
        find_cluster_queue(story, workload)
        for workload in story.stage.journal.list_objects(kueue.WORKLOAD)
        if kueue.get_pending_message(workload)
    ]
    return any(
        find_cluster_queue(story, workload) in queues_with_pending
        for work in list_submitted_work(story)
        for workload in list_workloads(work)
        if _find_workload_operation(work, workload) == NOT_EVALUATED_MESSAGE
    )


def is_admission_blocked(story: Story) -> bool:
    """Return whether waitForPodsReady.blockAdmission has stopped Kueue's scheduling loop."""
    return any(
        ADMISSION_BLOCKED in kueue.get_pending_message(workload)
        for workload in story.stage.journal.list_objects(kueue.WORKLOAD)
    )


def get_strict_fifo_queue_name(story: Story, workload: Object) -> str | None:
    """Return the name of the ClusterQueue of `workload` if it is StrictFIFO, or else None."""
    queue = find_strict_fifo_queue(story, workload)
    return get_name(queue) if queue else None


def has_untried_flavors(work: Work) -> bool:
    """Return whether `work` is pending and Kueue may still try a later flavor for it."""
    return any(may_try_another_flavor(work.story, workload) for workload in list_workloads(work))


def _find_work_operation(work: Work) -> str | None:
    workloads = list_workloads(work)
    if work.deleted:
        return "was deleted, and still holds quota" if any(map(kueue.has_quota_reservation, workloads)) else None
    if len(workloads) < work.admission_group_count:
        return None if work.blocking_reasons else "was submitted, and Kueue has not created its Workload"
    if (
        any(role.is_held for role in work.roles)
        and all(map(kueue.is_admitted, workloads))
        and _awaits_topology_assignment(work)
    ):
        return "is admitted, and Kueue has not removed its pods' topology gates"
    return next(
        filter(None, (_find_workload_operation(work, workload) for workload in (*workloads, *_list_variants(work)))),
        None,
    )


def _list_variants(work: Work) -> list[Object]:
    """List the variants of concurrent admission that Kueue has evaluated, since one may be migrating the work."""
    variants = filter(get_parent_uid, work.story.stage.journal.list_objects(kueue.WORKLOAD))
    return [variant for variant in variants if owns_workload(work, variant) and kueue.get_quota_decision(variant)]


def _awaits_topology_assignment(work: Work) -> bool:
    """Return whether a pod is missing or has Kueue's topology gate. Held pods never run, so no other signal exists."""
    pods, gate = list_pods(work), {"name": kueue.qualify_key("topology")}
    if work.kind.replaces_pods and len(pods) < work.pod_count:
        return True
    return any(gate in pod["spec"].get("schedulingGates", ()) for pod in pods if not has_terminated(pod))


def _find_workload_operation(work: Work, workload: Object) -> str | None:
    story = work.story
    if is_condition_true(workload, "Finished") or workload["spec"].get("queueName") == kueue.HOLDING_QUEUE:
        return None
    if not kueue.get_quota_decision(workload):
        is_explained = is_behind_queue_head(story, workload) or find_pending_message(work, workload)
        return None if is_explained else NOT_EVALUATED_MESSAGE
    if not kueue.has_quota_reservation(workload):
        is_transient = TRANSIENT_MESSAGE_PATTERN.search(kueue.get_pending_message(workload))
        return (
            f"is still pending with: {story.names.replace_object_names(kueue.get_pending_message(workload))}"
            if is_transient
            else None
        )
    if is_condition_true(workload, "Evicted"):
        return "was evicted, and still holds quota"
    if workload["status"].get("unhealthyNodes"):
        return "is still assigned to a node that has failed"
    hostnames = {get_labels(node).get(HOSTNAME_LABEL) for node in story.stage.journal.list_objects(NODE)}
    if not kueue.get_assigned_hostnames(workload) <= hostnames:
        return "is still assigned to a node that is gone"
    return None


def is_behind_queue_head(story: Story, workload: Object) -> bool:
    """Return whether an inadmissible Workload blocks `workload`. StrictFIFO evaluates nothing behind one."""
    if not (queue := find_strict_fifo_queue(story, workload)):
        return False
    order = QueueOrder(story, queue)
    positions = [
        order.compare(other, workload, is_stable=False) for other in order.workloads if kueue.get_pending_message(other)
    ]
    if any(AFTER not in position for position in positions):
        return True
    # If the order is unknown, the Workload is not the head once a later scheduling cycle has passed it over.
    probe = story.stage.journal.find_object(kueue.WORKLOAD, story.get_singleton(CycleProbe).name)
    is_passed_over = probe is not None and get_resource_version(probe) > get_resource_version(workload)
    return is_passed_over and any(position != {AFTER} for position in positions)

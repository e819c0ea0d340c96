"""Handle the differences between a snapshot's running work and its replay that could change a result."""

from functools import partial

from rackproof.errors import Unsupported
from rackproof.files.contents import PathContents
from rackproof.files.documents import Document
from rackproof.files.normalization import parse_quantities
from rackproof.formatting import format_count
from rackproof.kube.objects import format_current_time, get_condition, get_name, is_condition_true
from rackproof.kube.resources import Object
from rackproof.requirements import deep_merge
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work, list_submitted_work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.backlog import get_strict_fifo_queue_name
from rackproof.schedulers.kueue.submission_order import may_preempt
from rackproof.schedulers.kueue.workloads import list_workloads
from rackproof.twin.base import get_document_resource
from rackproof.twin.replay_objects import build_pods_ready_condition
from rackproof.twin.running_work import WorkReplayer

# The lab loads or creates the objects that these count, so the source's usage would count them twice.
REPLAYED_QUOTA_SUFFIXES = (
    *("configmaps", "limitranges", "localqueues.kueue.x-k8s.io", "persistentvolumeclaims", "requests.storage"),
    *("resourcequotas", "serviceaccounts"),
)


def reset_readiness_timer(document: Document) -> Document:
    """Reset the readiness timer, or waitForPodsReady would count the snapshot's age and evict the Workload on load."""
    workload = document.body.get("workload", {})
    if not is_condition_true(workload, "Admitted") or is_condition_true(workload, "PodsReady"):
        return document
    conditions, transition_time = workload["status"]["conditions"], {"lastTransitionTime": format_current_time()}
    if get_condition(workload, "PodsReady") and len(document.body.get("pods", ())) < kueue.count_pods(workload):
        conditions = [
            entry | transition_time if entry["type"] in ("Admitted", "PodsReady") else entry for entry in conditions
        ]
    else:
        # The source does not track readiness, or every pod is bound, and a bound pod runs in the lab.
        conditions = [
            *(entry for entry in conditions if entry["type"] != "PodsReady"),
            build_pods_ready_condition(),
        ]
    return document.with_body(deep_merge(document.body, {"workload": {"status": {"conditions": conditions}}}))


def guard_unreplayed_usage(story: Story, contents: PathContents) -> None:
    """Make the scenario unsupported where the replayed work does not hold a quota that the source's work held."""
    story.postconditions.append(partial(require_resource_quota_headroom, story, contents))
    statuses = (document.body.get("workload", {}).get("status", {}) for document in contents.snapshot_work_documents)
    occupied_queues = {status.get("admission", {}).get("clusterQueue") for status in statuses}
    for document in contents.setup_documents:
        is_concurrent = document.kind == "ClusterQueue" and "concurrentAdmissionPolicy" in document.body.get("spec", {})
        if is_concurrent and document.name in occupied_queues:
            raise Unsupported(
                f"The snapshot has running work in {document}, which has a concurrentAdmissionPolicy. "
                "Its variants cannot be replayed, so it would hold no quota."
            )


def require_resource_quota_headroom(story: Story, contents: PathContents) -> None:
    """Raise Unsupported if the scenario's pods and the snapshot's together exceed a ResourceQuota."""
    if contents.snapshot_work_documents:
        for document in contents.setup_documents:
            if document.kind == "ResourceQuota" and (source_usage := (document.source_status or {}).get("used")):
                _check_resource_quota(story, document, source_usage)


def require_no_pending_competitors(story: Story, pending_count: int, load_event_count: int) -> None:
    """Raise Unsupported if the source's pending Workloads, which format 2 omits, could have changed the result.

    They did not fit when the snapshot was taken. So they matter only ahead of the scenario's work in a strict queue,
    or after an event, other than the first `load_event_count`, that may have freed capacity for them.
    """
    works = _list_own_work(story)
    is_blocked = any(get_strict_fifo_queue_name(story, workload) for work in works for workload in list_workloads(work))
    has_changes = not all(event.submitted_work for event in judge_of(story).events[load_event_count:])
    may_have_capacity = has_changes or bool(story.get_singleton(WorkReplayer).get_eviction_messages())
    if is_blocked or (may_have_capacity and _depends_on_competitors(story)):
        raise Unsupported(
            f"The snapshot omits {format_count(pending_count, 'pending Workload')} of its source, which could "
            "have been admitted first, or have preempted running work. Take it again, or remove "
            "pendingWorkloads from snapshot.yaml to test without them."
        )


def require_no_requeued_competitors(story: Story) -> None:
    """Raise Unsupported if the source could have readmitted evicted work, whose Workload the lab deletes."""
    for name, eviction in story.get_singleton(WorkReplayer).find_evictions().items():
        if not eviction.scheduler or eviction.reason.startswith("Deactivated"):
            continue
        if eviction.reason.endswith("QueueStopped"):
            may_be_readmitted = _was_queue_reopened(story)
        else:
            may_be_readmitted = judge_of(story).events[-1].timestamp > eviction.time
        if may_be_readmitted and _depends_on_competitors(story):
            raise Unsupported(
                f'"{name}" was evicted, and the source would have requeued it. A snapshot does not hold its job, so '
                "the later steps ran without it. End the scenario before the When that follows the eviction."
            )


def _was_queue_reopened(story: Story) -> bool:
    stopped_keys = set()
    for resource in (kueue.CLUSTER_QUEUE, kueue.LOCAL_QUEUE):
        for change in story.stage.journal.list_changes(resource):
            key = change.object["metadata"].get("namespace"), change.name
            if change.object["spec"].get("stopPolicy", "None") != "None":
                stopped_keys.add(key)
            elif key in stopped_keys:
                return True
    return False


def _list_own_work(story: Story) -> list[Work]:
    return [work for work in list_submitted_work(story) if work.kind.has_job_object]


def _depends_on_competitors(story: Story) -> bool:
    """Return whether the admission of a Workload that the lab lacks could change a result."""
    has_competitors = bool(_list_own_work(story) or story.get_singleton(WorkReplayer).pending_works)
    return has_competitors or may_preempt(story) or story.plan.declarations.asserts_usage


def _check_resource_quota(story: Story, quota: Document, source_usage: Object) -> None:
    """Raise Unsupported if the lab's usage plus `source_usage` ever exceeded `quota`.

    The replayed pods are in another namespace, so the lab's ResourceQuota counts only the scenario's own pods.
    """
    journal, resource = story.stage.journal, get_document_resource(quota)
    journal.wait_for_sync(resource)
    journal.require_complete_history(resource)
    used_at_source = parse_quantities(source_usage)
    for change in journal.list_changes(resource):
        observed = change.object
        if (observed["metadata"]["namespace"], get_name(observed)) != (quota.namespace, quota.name):
            continue
        hard = parse_quantities(observed["spec"].get("hard", {}))
        for name, used in parse_quantities(observed.get("status", {}).get("used", {})).items():
            is_counted = used and name in hard and name in used_at_source and not name.endswith(REPLAYED_QUOTA_SUFFIXES)
            if is_counted and used + used_at_source[name] > hard[name]:
                raise Unsupported(
                    f'The source could have rejected this scenario\'s work: {quota} in "{quota.namespace}" allows '
                    f"{hard[name]:f} of {name}, the snapshot's work uses {used_at_source[name]:f}, and the scenario's "
                    f"uses {used:f}. Running work is not counted against a ResourceQuota in the lab."
                )

"""Find the Workloads of submitted work in the journal."""

from functools import partial

from rackproof.kube.objects import get_annotations, get_condition, get_uid
from rackproof.kube.resources import Object
from rackproof.scenario.work import ROLE_LABEL, WORK_LABEL, Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.variants import collapse_variants


def owns_workload(work: Work, workload: Object) -> bool:
    if not work.has_identity_labels:
        return work.is_ancestor_of(workload)
    tolerations = workload["spec"]["podSets"][0]["template"]["spec"].get("tolerations", ())
    return any(entry.get("key") == WORK_LABEL and entry.get("value") == work.object_name for entry in tolerations)


def list_owned_workloads(work: Work) -> list[Object]:
    """List the existing Workloads of `work`, including the variants of concurrent admission."""
    return list(filter(partial(owns_workload, work), work.story.stage.journal.list_objects(kueue.WORKLOAD)))


def get_pod_set_role(work: Work, pod_set: Object) -> str:
    if not work.has_identity_labels:
        return next((role.name for role in work.roles if role.name.lower() == pod_set["name"]), work.roles[-1].name)
    labels = pod_set["template"].get("metadata", {}).get("labels", {})
    return work.get_role_by_label(labels.get(ROLE_LABEL, pod_set["name"]))


def require_workload_history(work: Work) -> None:
    """Raise InfrastructureError if a journal gap could hide that a Workload of `work` released its quota."""
    workloads = list_workloads(work)
    if not workloads or any(
        get_condition(workload, condition_type) for workload in workloads for condition_type in ("Evicted", "Finished")
    ):
        work.story.stage.journal.require_complete_history(kueue.WORKLOAD)


def list_workloads(work: Work) -> list[Object]:
    """List the Workloads of `work`, including any that a retention policy or a TTL deleted after it had finished."""
    journal = work.story.stage.journal
    workloads = collapse_variants([entry for entry in list_owned_workloads(work) if not _is_replaced_slice(entry)])
    if work.deleted or not work.kind.can_finish or len(workloads) >= work.admission_group_count:
        return workloads
    deleted = (change.object for change in journal.list_changes(kueue.WORKLOAD) if change.event_type == "DELETED")
    finished = [workload for workload in deleted if _has_job_result(workload) and owns_workload(work, workload)]
    return list({get_uid(workload): workload for workload in (*workloads, *collapse_variants(finished))}.values())


def _has_job_result(workload: Object) -> bool:
    """Return whether the job of `workload` has ended. Kueue also sets Finished on a Workload that it replaces."""
    return (get_condition(workload, "Finished") or {}).get("reason") in ("Succeeded", "Failed")


def _is_replaced_slice(workload: Object) -> bool:
    """Return whether `workload` is of an elastic job, and a Workload with another pod count has superseded it."""
    reason = (get_condition(workload, "Finished") or {}).get("reason")
    is_slice = kueue.qualify_key("elastic-job") in get_annotations(workload)
    return reason == "WorkloadSliceReplaced" or (is_slice and reason == "OutOfSync")

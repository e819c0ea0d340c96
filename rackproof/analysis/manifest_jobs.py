"""Obtain the jobs that are not pending Workloads: manifests, and admitted work whose pods have no node."""

from collections.abc import Sequence

from rackproof.analysis.jobs import PendingJob, format_work_name
from rackproof.analysis.nodes import get_template_requests
from rackproof.analysis.running_jobs import RunningJob
from rackproof.analysis.trial_lab import TrialLab
from rackproof.files.documents import Document
from rackproof.files.extraction import extract_pending_workload
from rackproof.kube.objects import get_name
from rackproof.scenario import work_events
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import list_pods
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.workloads import list_workloads
from rackproof.twin import manifests
from rackproof.twin.base import ObjectRejectedError
from rackproof.twin.replay_objects import build_assigned_pods, build_unbound_pod


def build_manifest_job(lab: TrialLab, title: str, documents: Sequence[Document]) -> PendingJob:
    """Submit a manifest, keep the Workloads that Kueue derives from it, and delete it. No other job may run yet."""
    story, work = lab.story, manifests.register_work(lab.story, list(documents))
    try:
        manifests.submit_work(work)
    except ObjectRejectedError as rejection:
        story.cast.remove("work", work.name)
        return PendingJob(
            title, documents[0], documents[0].namespace, blocking_reason=str(rejection), is_in_queue=False
        )
    workloads = []
    for workload in sorted(list_workloads(work), key=get_name):
        workloads.append(extract_pending_workload(workload | {"apiVersion": kueue.API_VERSION}))
        # A snapshot omits the labels and ports that affinities and host ports depend on.
        workloads[-1]["spec"]["podSets"] = workload["spec"]["podSets"]
    if not work.queue and not work.blocking_reasons:
        judge_of(story).wait_until_stable(stop_condition=lambda: len(list_pods(work)) >= max(1, work.pod_count))
    pods = [] if work.queue else [build_unbound_pod(pod, story.profile.image) for pod in list_pods(work)]
    # A controller creates no further pod once a ResourceQuota is used up, or while an ordered pod has no node.
    pods += pods[-1:] * (work.pod_count - len(pods))
    work_events.delete_work(work)
    story.stage.journal.wait_until(f'"{title}" to be deleted', lambda: not list_workloads(work) and not list_pods(work))
    story.cast.remove("work", work.name)
    blocking_reason = " ".join(work.blocking_reasons).rstrip(".") or ("" if workloads or pods else "it creates no pod")
    return PendingJob(title, documents[0], work.namespace or "", workloads, pods, blocking_reason, is_in_queue=False)


def build_admitted_job(lab: TrialLab, job: RunningJob) -> PendingJob | None:
    """Return what `job` still waits for although it has quota: an admission check, or nodes for some of its pods."""
    document = job.document
    if not (workload := document.body.get("workload")):
        return None
    if checks := kueue.list_pending_checks(workload):
        reason = f"the admission check {', '.join(checks)} has not passed"
        return PendingJob(format_work_name(document), document, document.namespace, blocking_reason=reason)
    if not (pod_count := document.body.get("unschedulablePods")):
        return None
    pods = list(build_assigned_pods(workload, lab.cluster.flavors, lab.story.profile.image))
    # A snapshot does not say which pods these are. Those with the most requests are the likeliest.
    pods.sort(key=lambda pod: sorted(get_template_requests(pod["spec"]).items(), reverse=True))
    return PendingJob(job.name, document, document.namespace, unqueued_pods=pods[-pod_count:])

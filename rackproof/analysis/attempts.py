"""Try to start a job: Kueue must admit it, and its pods must find nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rackproof.analysis.jobs import PendingJob, tolerate_all_flavors
from rackproof.analysis.nodes import FreeResources, get_template_requests
from rackproof.analysis.progress import track_progress
from rackproof.analysis.resource_quotas import find_exceeded_resource_quota
from rackproof.analysis.running_jobs import RunningJob
from rackproof.analysis.trial_lab import TrialLab
from rackproof.files.contents import RUNNING_WORK
from rackproof.files.device_snapshot import POD_CLAIMS_KEY
from rackproof.files.extraction import extract_pod, extract_workload
from rackproof.kube.objects import HOSTNAME_LABEL, get_labels, get_name
from rackproof.kube.resources import Object
from rackproof.schedulers.kueue import api as kueue
from rackproof.twin.devices import TemplateCopier, is_device_workload
from rackproof.twin.replay_objects import build_assigned_pods

# Kueue ignores these fields when it assigns nodes.
SCHEDULER_ONLY_FIELDS = ("podAffinity", "podAntiAffinity", "topologySpreadConstraints", "hostPort", "resourceClaims")


@dataclass
class Attempt:
    started_jobs: list[RunningJob] = field(default_factory=list)
    """One for each admitted Workload, and one for other pods with a node. They run until the caller stops them."""
    victims: list[RunningJob] = field(default_factory=list)
    kueue_message: str = ""
    scheduler_message: str = ""
    blocking_reason: str = ""

    @property
    def has_started(self) -> bool:
        return not (self.kueue_message or self.scheduler_message or self.blocking_reason)

    @property
    def flavors(self) -> set[str]:
        """The flavors that Kueue has assigned."""
        return {flavor for job in self.started_jobs for flavor, _ in job.quota_usage}


@dataclass
class Baseline:
    """The outcome of submitting a snapshot's pending jobs in their order."""

    attempts: dict[PendingJob, Attempt] = field(default_factory=dict)
    """A job that a StrictFIFO queue does not evaluate has none."""
    strict_heads: dict[str, PendingJob] = field(default_factory=dict)
    """By StrictFIFO ClusterQueue, the inadmissible job that blocks it."""

    @property
    def started_jobs(self) -> list[PendingJob]:
        return [job for job, attempt in self.attempts.items() if attempt.started_jobs]


def attempt_job(lab: TrialLab, job: PendingJob) -> Attempt:
    """Submit `job`, which may preempt, and leave in place what Kueue admits."""
    attempt = Attempt(blocking_reason=job.blocking_reason)
    # The unscheduled pods of a snapshot's admitted job exist, so a ResourceQuota's usage includes them.
    new_pods = [] if job.is_in_queue else list(job.unqueued_pods)

    def keep_running(name: str, api_workload: Object | None, **fields: object) -> None:
        body = {"kind": RUNNING_WORK, "metadata": {"name": name, "namespace": job.namespace}, **fields}
        attempt.started_jobs.append(RunningJob(job.name, job.document.with_body(body)))
        lab.running.add_admitted_job(attempt.started_jobs[-1], api_workload)

    for workload in job.workloads:
        if is_device_workload(lab.story.stage, workload) and not _has_open_local_queue(lab, job):
            return Attempt(blocking_reason="its LocalQueue is missing or stopped, or leads to no ClusterQueue")
        decision = lab.submit_workload(tolerate_all_flavors(workload), job.namespace, True, searches_flavors=True)
        attempt.victims += decision.victims
        if not decision.is_admitted:
            attempt.kueue_message = decision.message
            return attempt
        pods = list(build_assigned_pods(decision.workload, lab.cluster.flavors, lab.story.profile.image))
        new_pods += pods
        bound_pods, message = _place_pods(lab, job, pods)
        attempt.scheduler_message = attempt.scheduler_message or message
        admitted_workload = extract_workload(decision.workload | {"apiVersion": kueue.API_VERSION})
        keep_running(get_name(decision.workload), decision.workload, workload=admitted_workload, pods=bound_pods)
    if job.unqueued_pods:
        bound_pods, attempt.scheduler_message = _place_pods(lab, job, job.unqueued_pods)
        if bound_pods:
            keep_running(job.document.name, None, pods=bound_pods)
    attempt.blocking_reason = attempt.blocking_reason or find_exceeded_resource_quota(lab, job, new_pods)
    return attempt


def admit_pending_jobs(lab: TrialLab, jobs: Sequence[PendingJob], shows_progress: bool = True) -> Baseline:
    """Submit `jobs` in order, as their queues would evaluate them, and leave in place those that Kueue admits."""
    baseline, rejections = Baseline(), dict[str, Attempt]()
    for job in track_progress(jobs, "Submitting the pending jobs") if shows_progress else jobs:
        queue = job.find_cluster_queue(lab.cluster) if job.can_reach_queue(lab.cluster) else None
        if queue in baseline.strict_heads:
            continue
        shape = str((job.namespace, job.workloads))
        attempt = baseline.attempts[job] = rejections.get(shape) or attempt_job(lab, job)
        if attempt.started_jobs:
            rejections.clear()
        elif attempt.kueue_message:
            rejections[shape] = replace(attempt, victims=[])
            if queue and (spec := lab.cluster.queues[queue]["spec"]).get("queueingStrategy") == "StrictFIFO":
                baseline.strict_heads[queue] = job
                if spec.get("cohortName") and len(job.workloads) == 1:
                    lab.add_queue_head(tolerate_all_flavors(job.workloads[0]), job.namespace)
    return baseline


def _has_open_local_queue(lab: TrialLab, job: PendingJob) -> bool:
    spec = (job.find_local_queue(lab.cluster) or {}).get("spec", {})
    return bool(job.find_cluster_queue(lab.cluster)) and spec.get("stopPolicy", "None") == "None"


def _place_pods(lab: TrialLab, job: PendingJob, pods: Sequence[Object]) -> tuple[list[Object], str]:
    """Return the pods that get a node, as a snapshot records them, and kube-scheduler's rejection of any other."""
    namespace_selector = lab.cluster.get_node_selector(job.namespace)
    pods = [
        pod | {"spec": pod["spec"] | {"nodeSelector": pod["spec"]["nodeSelector"] | namespace_selector}} for pod in pods
    ]
    bound_pods, message = _bind_as_assigned(lab, pods), ""
    if bound_pods is None:
        copier = lab.story.get_singleton(TemplateCopier)
        versions, message = lab.try_pods([copier.copy_templates(pod, job.namespace) for pod in pods])
        bound_pods = [pod for pod in versions if "nodeName" in pod["spec"]]
    snapshot_pods = (extract_pod(pod) | {POD_CLAIMS_KEY: pod.get(POD_CLAIMS_KEY, [])} for pod in bound_pods)
    return lab.cluster.devices.add_pod_devices(snapshot_pods), message


def _bind_as_assigned(lab: TrialLab, pods: Sequence[Object]) -> list[Object] | None:
    """Bind `pods` to the nodes that Kueue has assigned. Return None if kube-scheduler might reject one."""
    nodes = {get_labels(node).get(HOSTNAME_LABEL): node for node in lab.list_nodes()}
    free, bound_pods = FreeResources(nodes.values(), lab.running.list_bindings()), []
    for pod in pods:
        spec = pod["spec"]
        node = nodes.get(spec["nodeSelector"].get(HOSTNAME_LABEL, "")) if pod["metadata"].get("annotations") else None
        if (
            not node
            or node["spec"].get("unschedulable")
            or not spec["nodeSelector"].items() <= get_labels(node).items()
        ):
            return None
        requests = get_template_requests(spec)
        if any(name in str(spec) for name in SCHEDULER_ONLY_FIELDS) or not free.count_slots(get_name(node), requests):
            return None
        free.add_pods([(get_name(node), requests)])
        container = {"name": "main", "resources": {"requests": requests}}
        bound_pods.append(
            {"metadata": pod["metadata"], "spec": {"nodeName": get_name(node), "containers": [container]}}
        )
    return bound_pods

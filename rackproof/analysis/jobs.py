"""The jobs of a snapshot or a manifest, as Workloads that can be submitted any number of times."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from decimal import Decimal

from rackproof.analysis.cluster import FLAVOR_TAINT_KEY, ClusterConfiguration
from rackproof.analysis.nodes import get_template_requests
from rackproof.files.contents import PENDING_WORK, PathContents
from rackproof.files.documents import Document
from rackproof.kube.pod_resources import sum_resources
from rackproof.kube.resources import Object


@dataclass(eq=False)
class PendingJob:
    name: str
    document: Document
    namespace: str
    workloads: Sequence[Object] = ()
    """Each has `apiVersion` and `spec`. The job starts when all do."""
    unqueued_pods: Sequence[Object] = ()
    """The pods that need only a node: their job has quota already, or is in no queue."""
    blocking_reason: str = ""
    """What keeps it from starting, whatever quota and nodes there are."""
    is_in_queue: bool = True
    """False for a manifest, which is tried as if it were submitted after all the snapshot's work."""
    pod_sets: list[Object] = field(init=False)

    def __post_init__(self) -> None:
        unqueued_sets = [{"count": len(self.unqueued_pods), "template": pod} for pod in self.unqueued_pods[:1]]
        self.pod_sets = [entry for workload in self.workloads for entry in workload["spec"]["podSets"]] or unqueued_sets

    @property
    def priority(self) -> int:
        return max((workload["spec"].get("priority", 0) for workload in self.workloads), default=0)

    def get_pod_requests(self, pod_set: Object, cluster: ClusterConfiguration) -> dict[str, Decimal]:
        """Return the requests of one pod of `pod_set`, with the devices that it claims."""
        pod_spec = pod_set["template"]["spec"]
        return cluster.devices.add_requested_devices(get_template_requests(pod_spec), pod_spec, self.namespace)

    def find_local_queue(self, cluster: ClusterConfiguration) -> Object | None:
        queue_name = self.workloads[0]["spec"].get("queueName") if self.workloads else None
        return cluster.local_queues.get((self.namespace, queue_name or ""))

    def find_cluster_queue(self, cluster: ClusterConfiguration) -> str | None:
        name = (self.find_local_queue(cluster) or {}).get("spec", {}).get("clusterQueue")
        return name if name in cluster.queues else None

    def can_reach_queue(self, cluster: ClusterConfiguration) -> bool:
        """Return whether its queues are open to it, so that it competes with other work."""
        local_queue, queue = self.find_local_queue(cluster), self.find_cluster_queue(cluster)
        if not local_queue or not queue:
            return False
        return not (cluster.get_closure_reason(queue) or cluster.get_local_closure_reason(local_queue))


def list_pending_jobs(contents: PathContents) -> list[PendingJob]:
    """List the snapshot's pending Workloads by priority, and then in the order in which they were queued."""
    documents = [document for document in contents.snapshot_work_documents if document.kind == PENDING_WORK]
    documents.sort(key=lambda document: str(document.body.get("queuedAt")))
    jobs = [
        PendingJob(format_work_name(document), document, document.namespace, [document.body["workload"]])
        for document in documents
    ]
    return sorted(jobs, key=lambda job: -job.priority)


def format_work_name(document: Document) -> str:
    return f"{document.namespace}/{document.name}"


def tolerate_all_flavors(workload: Object) -> Object:
    """Return a copy of `workload` that may use any flavor of a trial lab."""
    workload = deepcopy(workload)
    for pod_set in workload["spec"]["podSets"]:
        pod_spec = pod_set["template"]["spec"]
        pod_spec["tolerations"] = [*pod_spec.get("tolerations", ()), {"key": FLAVOR_TAINT_KEY, "operator": "Exists"}]
    return workload


def sum_job_requests(job: PendingJob, cluster: ClusterConfiguration) -> dict[str, Decimal]:
    """Return the requests of all the pods of `job`, with their number as "pods"."""
    return sum_resources(
        {
            name: amount * pod_set["count"]
            for name, amount in (job.get_pod_requests(pod_set, cluster) | {"pods": Decimal(1)}).items()
        }
        for pod_set in job.pod_sets
    )

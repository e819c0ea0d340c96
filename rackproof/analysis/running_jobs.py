"""The jobs that run in a trial lab. Each can be stopped, and started again on the same nodes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from rackproof.analysis.devices import DEVICE_REQUESTS_KEY, wait_for_release
from rackproof.analysis.nodes import Binding
from rackproof.analysis.quota_tree import QuotaKey
from rackproof.files.documents import Document
from rackproof.files.normalization import parse_quantities
from rackproof.kube.api import map_concurrently
from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.resources import POD, Object
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.api import HOLDING_QUEUE
from rackproof.schedulers.kueue.usage import sum_reserved_quota
from rackproof.twin.replay_objects import REPLAY_NAMESPACE
from rackproof.twin.running_work import create_bound_pods, create_workloads


@dataclass(eq=False)
class RunningJob:
    name: str
    document: Document
    """A RunningWork."""

    @property
    def queue(self) -> str | None:
        """The name of its ClusterQueue, or None if it runs outside any quota."""
        workload = self.document.body.get("workload")
        return workload["status"]["admission"]["clusterQueue"] if workload else None

    @cached_property
    def quota_usage(self) -> Mapping[QuotaKey, Decimal]:
        return sum_reserved_quota([self.document.body["workload"]]) if self.queue else {}

    @cached_property
    def bindings(self) -> list[Binding]:
        pods = self.document.body.get("pods", ())
        return [
            (pod.get("nodeName", ""), parse_quantities(pod.get(DEVICE_REQUESTS_KEY) or pod.get("requests", {})))
            for pod in pods
        ]

    @property
    def has_topology_request(self) -> bool:
        """Kueue counts the pods of such a job through its Workload, so only kube-scheduler needs them to exist."""
        return bool(self.queue) and all(pod.get("annotations") for pod in self.document.body.get("pods", ()))


class RunningJobSet:
    def __init__(self, story: Story, nodes: Mapping[str, Object]) -> None:
        self._story, self._stage, self._nodes = story, story.stage, nodes
        self._pods: dict[RunningJob, list[Object]] = {}
        self._workloads: dict[RunningJob, Object] = {}
        self._prepared_namespaces: set[str] = set()
        self._needs_all_pods = False

    def __iter__(self) -> Iterator[RunningJob]:
        return iter(list(self._pods))

    def list_bindings(self) -> list[Binding]:
        return [binding for job in self._pods for binding in job.bindings]

    def set_jobs(self, jobs: Sequence[RunningJob]) -> None:
        """Stop the jobs that `jobs` lacks, and start the others."""
        self.stop_jobs(self._pods.keys() - set(jobs))
        new_jobs = [job for job in jobs if job not in self._pods]
        queued_jobs = [job for job in new_jobs if job.queue]
        for namespace in {job.document.namespace for job in queued_jobs} - self._prepared_namespaces:
            # Admission fair sharing reads the LocalQueue of every Workload.
            local_queue = {"metadata": {"name": HOLDING_QUEUE}, "spec": {"clusterQueue": HOLDING_QUEUE}}
            self._stage.api.create(kueue.LOCAL_QUEUE, local_queue, namespace)
            self._prepared_namespaces.add(namespace)
        self._pods |= {job: [] for job in new_jobs}
        self._create_pods(new_jobs)
        workloads = create_workloads(self._stage, [job.document for job in queued_jobs], queueName=HOLDING_QUEUE)
        self._workloads |= zip(queued_jobs, workloads, strict=True)

    def add_admitted_job(self, job: RunningJob, workload: Object | None) -> None:
        """Add `job`, whose `workload` Kueue has admitted."""
        self._pods[job] = []
        self._create_pods([job])
        if workload:
            self._workloads[job] = workload

    def stop_jobs(self, jobs: Iterable[RunningJob]) -> None:
        jobs = list(jobs)
        self.delete_pods([pod for job in jobs for pod in self._pods.pop(job)])
        workloads = [self._workloads.pop(job) for job in jobs if job in self._workloads]
        map_concurrently(lambda workload: self._stage.api.delete_object(kueue.WORKLOAD, workload), workloads)

    def find_evictions(self) -> dict[RunningJob, str]:
        """Return the reason of each eviction by Kueue. An evicted job holds its quota until it is stopped."""
        journal, reasons = self._stage.journal, {}
        for job, workload in self._workloads.items():
            if eviction := kueue.get_eviction(journal.find_object_by_uid(kueue.WORKLOAD, get_uid(workload)) or {}):
                reasons[job] = eviction["reason"]
        return reasons

    def require_all_pods(self) -> None:
        """Create the pods of jobs with a topology request too, now and later."""
        if not self._needs_all_pods and any(job.has_topology_request for job in self._pods):
            self._needs_all_pods = True
            self._create_pods([job for job in self._pods if job.has_topology_request])

    def delete_pods(self, pods: Sequence[Object]) -> None:
        api = self._stage.api
        map_concurrently(lambda pod: api.delete(POD, get_name(pod), REPLAY_NAMESPACE, gracePeriodSeconds="0"), pods)
        wait_for_release(self._story, pods)

    def _create_pods(self, jobs: Sequence[RunningJob]) -> None:
        jobs = [job for job in jobs if self._needs_all_pods or not job.has_topology_request]
        pod_lists = map_concurrently(lambda job: create_bound_pods(self._story, job.document, self._nodes), jobs)
        self._pods |= zip(jobs, pod_lists, strict=True)

"""A JobSet of identical Indexed Jobs."""

from rackproof.kube.objects import get_labels
from rackproof.kube.resources import Object, Resource
from rackproof.scenario.kinds.job import COMPLETION_INDEX, build_indexed_job_spec, count_concurrent_pods
from rackproof.scenario.roles import parse_partition_count
from rackproof.scenario.templates import build_metadata
from rackproof.scenario.work import Kind, Role, Work, get_count, get_int_label

JOB_INDEX = "jobset.sigs.k8s.io/job-index"
JOB_COUNT = "jobset.sigs.k8s.io/replicatedjob-replicas"
REPLICATED_JOB = "jobset.sigs.k8s.io/replicatedjob-name"


class JobSetBase(Kind):
    """Base class for JobSet-backed kinds. Ranks are numbered consecutively across the jobs."""

    extra_settings = ("jobs",)
    _pods_per_job: int | None = None

    def build_worker_roles(self, workers: Role) -> list[Role]:
        self._job_count = parse_partition_count(self.settings, "jobs", workers.pod_count)
        self._pods_per_job = workers.pod_count // self._job_count
        return [workers]

    def build_job_set_spec(self, work: Work) -> Object:
        [workers] = work.roles
        job_spec = build_indexed_job_spec(work, workers, workers.pod_count // self._job_count)
        return {
            "replicatedJobs": [{"name": workers.label, "replicas": self._job_count, "template": {"spec": job_spec}}]
        }

    def get_rank(self, pod: Object) -> int | None:
        return _compute_rank(pod, self._pods_per_job)


class JobSet(JobSetBase):
    resource = Resource("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets")
    components = ("jobset",)
    completion_condition = "Completed"
    role_labels = (REPLICATED_JOB,)

    def count_pods_by_role(self, spec: Object) -> dict[str, int]:
        return {
            job["name"]: get_count(job) * count_concurrent_pods(job["template"]["spec"])
            for job in spec["replicatedJobs"]
        }

    def build_manifests(self, work: Work) -> list[Object]:
        return [{"metadata": build_metadata(work), "spec": self.build_job_set_spec(work)}]

    def get_rank_in_owner(self, owner: Object, pod: Object) -> int | None:
        """Return the rank of `pod`. Only the replicated job with the most pods has ranks."""
        largest = max(
            owner["spec"]["replicatedJobs"],
            key=lambda replicated_job: replicated_job.get("replicas", 1) * _get_parallelism(replicated_job),
        )
        return (
            _compute_rank(pod, _get_parallelism(largest))
            if get_labels(pod).get(REPLICATED_JOB) == largest["name"]
            else None
        )


def _get_parallelism(replicated_job: Object) -> int:
    return int(replicated_job["template"]["spec"].get("parallelism", 1))


def _compute_rank(pod: Object, pods_per_job: int | None) -> int | None:
    job_index, completion_index = get_int_label(pod, JOB_INDEX), get_int_label(pod, COMPLETION_INDEX)
    if get_int_label(pod, JOB_COUNT) == 1:
        return completion_index
    if job_index is None or completion_index is None or pods_per_job is None:
        return None
    return job_index * pods_per_job + completion_index

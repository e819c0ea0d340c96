"""An Indexed Job."""

from dataclasses import replace

from rackproof.kube.resources import JOB, Object
from rackproof.scenario import value_parsers
from rackproof.scenario.templates import build_metadata, build_pod_template
from rackproof.scenario.work import WORKER, Kind, Role, Work, get_count

COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
BACKOFF_LIMIT_PER_INDEX = 20


class Job(Kind):
    resource = JOB
    completion_condition = "Complete"
    extra_settings = ("pods at a time", "fewest pods", "elastic")
    rank_label = COMPLETION_INDEX

    def build_worker_roles(self, workers: Role) -> list[Role]:
        self._completions = workers.pod_count
        parallelism = self.settings.parse_optional(
            "pods at a time", lambda text: value_parsers.parse_integer(text, 1, workers.pod_count), workers.pod_count
        )
        return [replace(workers, pod_count=parallelism)]

    def count_pods_by_role(self, spec: Object) -> dict[str, int]:
        return {WORKER: count_concurrent_pods(spec)}

    def build_manifests(self, work: Work) -> list[Object]:
        [workers] = work.roles
        spec = {**build_indexed_job_spec(work, workers, workers.pod_count), "completions": self._completions}
        return [{"metadata": build_metadata(work), "spec": spec}]


def build_indexed_job_spec(work: Work, role: Role, pod_count: int) -> Object:
    """Return the spec of an Indexed Job with `pod_count` pods."""
    return {
        "completionMode": "Indexed",
        "completions": pod_count,
        "parallelism": pod_count,
        # Count failures per index. Otherwise each pod of a lost node would double the replacement backoff.
        "backoffLimitPerIndex": BACKOFF_LIMIT_PER_INDEX,
        "template": build_pod_template(work, role, restartPolicy="Never"),
    }


def count_concurrent_pods(job_spec: Object) -> int:
    parallelism = get_count(job_spec, "parallelism")
    return min(parallelism, get_count(job_spec, "completions", parallelism))

"""An AppWrapper around an Indexed Job."""

from rackproof.kube.resources import JOB, Object, Resource
from rackproof.scenario.kinds.job import COMPLETION_INDEX, build_indexed_job_spec
from rackproof.scenario.templates import build_metadata
from rackproof.scenario.work import Kind, Work


class AppWrapper(Kind):
    resource = Resource("workload.codeflare.dev/v1beta2", "AppWrapper", "appwrappers")
    components = ("appwrapper",)
    rank_label = COMPLETION_INDEX

    def has_completed(self, owner: Object) -> bool:
        return bool(owner.get("status", {}).get("phase") == "Succeeded")

    def count_pods_by_role(self, spec: Object) -> None:
        return None

    def build_manifests(self, work: Work) -> list[Object]:
        [workers] = work.roles
        job = {
            "apiVersion": JOB.api_version,
            "kind": JOB.kind,
            "metadata": {"name": work.object_name},
            "spec": build_indexed_job_spec(work, workers, workers.pod_count),
        }
        return [{"metadata": build_metadata(work), "spec": {"components": [{"template": job}]}}]


class ServiceAppWrapper(AppWrapper):
    """A user's AppWrapper around a Deployment or another kind that never finishes."""

    can_finish = False
    cannot_finish_reason = "wraps a kind that never finishes"

"""A Deployment. Each of its pods is admitted and placed separately."""

from rackproof.kube.resources import Object, Resource
from rackproof.scenario.templates import build_metadata, build_pod_template
from rackproof.scenario.work import WORK_LABEL, Kind, Work


class Deployment(Kind):
    resource = Resource("apps/v1", "Deployment", "deployments")
    can_finish = False

    def build_manifests(self, work: Work) -> list[Object]:
        [workers] = work.roles
        spec = {
            "replicas": workers.pod_count,
            "selector": {"matchLabels": {WORK_LABEL: work.object_name}},
            "template": build_pod_template(work, workers),
        }
        return [{"metadata": build_metadata(work), "spec": spec}]

    def count_admission_groups(self, work: Work) -> int:
        return work.pod_count

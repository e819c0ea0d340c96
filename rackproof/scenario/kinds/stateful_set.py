"""A StatefulSet, whose pods are admitted as one group."""

from rackproof.kube.resources import STATEFUL_SET, Object
from rackproof.scenario.templates import build_metadata, build_pod_template
from rackproof.scenario.work import WORK_LABEL, Kind, Work


class StatefulSet(Kind):
    resource = STATEFUL_SET
    rank_label = "apps.kubernetes.io/pod-index"
    can_finish = False

    def build_manifests(self, work: Work) -> list[Object]:
        [workers] = work.roles
        spec = {
            "replicas": workers.pod_count,
            "serviceName": work.object_name,
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": {WORK_LABEL: work.object_name}},
            "template": build_pod_template(work, workers),
        }
        return [{"metadata": build_metadata(work), "spec": spec}]

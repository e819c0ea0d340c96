"""Plain pods that Kueue admits together."""

from rackproof.kube.resources import POD, Object
from rackproof.requirements import deep_merge
from rackproof.scenario.templates import build_pod_template
from rackproof.scenario.work import Kind, Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.manifests import build_queue_labels

RANK = kueue.qualify_key("pod-group-pod-index")


class PodGroup(Kind):
    resource = POD
    rank_label = RANK
    replaces_pods = False

    def build_manifests(self, work: Work) -> list[Object]:
        [workers] = work.roles
        membership = {
            "labels": {**build_queue_labels(work), kueue.qualify_key("pod-group-name"): work.object_name},
            "annotations": {kueue.qualify_key("pod-group-total-count"): str(workers.pod_count)},
        }
        member = deep_merge(build_pod_template(work, workers, restartPolicy="Never"), {"metadata": membership})
        return [
            deep_merge(member, {"metadata": {"name": f"{work.object_name}-{rank}", "labels": {RANK: str(rank)}}})
            for rank in range(workers.pod_count)
        ]

"""A single pod submitted directly to the scheduler, without a queue."""

from rackproof.kube.resources import POD, Object
from rackproof.requirements import deep_merge
from rackproof.scenario.templates import build_metadata, build_pod_template
from rackproof.scenario.work import Kind, Work


class PlainPod(Kind):
    resource = POD
    replaces_pods = False

    def build_manifests(self, work: Work) -> list[Object]:
        [role] = work.roles
        return [deep_merge(build_pod_template(work, role, restartPolicy="Never"), {"metadata": build_metadata(work)})]

"""A RayJob, which creates its own Ray cluster."""

from collections.abc import Collection

from rackproof.kube.resources import Object, Resource
from rackproof.scenario.kinds.ray_cluster import RayCluster
from rackproof.scenario.roles import has_role_settings, list_single_role_settings, parse_single_role
from rackproof.scenario.story import Story
from rackproof.scenario.templates import build_metadata, build_pod_template
from rackproof.scenario.work import Role, Work

SUBMITTER = "submitter"


class RayJob(RayCluster):
    resource = Resource("ray.io/v1", "RayJob", "rayjobs")
    extra_settings = (*RayCluster.extra_settings, *list_single_role_settings(SUBMITTER))
    cannot_finish_reason = "is a Ray job, which only Ray itself can finish, and no Ray runs here"

    def build_roles(self, story: Story, workers: Role) -> list[Role]:
        """Add a submitter role only if a submitter setting is given. Otherwise the operator submits the job."""
        roles = super().build_roles(story, workers)
        if has_role_settings(SUBMITTER, self.settings):
            roles.append(parse_single_role(story, SUBMITTER, self.settings, workers))
        return roles

    def get_cluster_spec(self, spec: Object) -> Object:
        return dict(spec["rayClusterSpec"])

    def count_pods_by_role(self, spec: Object) -> dict[str, int]:
        has_submitter = spec.get("submissionMode", "K8sJobMode") == "K8sJobMode"
        return super().count_pods_by_role(spec) | {SUBMITTER: int(has_submitter)}

    def find_pod_role(self, pod: Object, role_names: Collection[str]) -> str:
        return super().find_pod_role(pod, role_names) or SUBMITTER

    def build_manifests(self, work: Work) -> list[Object]:
        spec = {
            "entrypoint": "sleep infinity",
            "submissionMode": "HTTPMode",
            "shutdownAfterJobFinishes": True,
            "rayClusterSpec": self.build_cluster_spec(work),
        }
        if (last_role := work.roles[-1]).name == SUBMITTER:
            template = build_pod_template(work, last_role, restartPolicy="Never")
            spec.update(submissionMode="K8sJobMode", submitterPodTemplate=template)
        return [{"metadata": build_metadata(work), "spec": spec}]

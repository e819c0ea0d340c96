"""A RayService, which creates its own Ray cluster."""

from rackproof.kube.resources import Object, Resource
from rackproof.scenario.kinds.ray_cluster import RayCluster
from rackproof.scenario.templates import build_metadata
from rackproof.scenario.work import Work

CLUSTER_SPEC_KEY = "rayClusterConfig"


class RayService(RayCluster):
    resource = Resource("ray.io/v1", "RayService", "rayservices")

    def get_cluster_spec(self, spec: Object) -> Object:
        return dict(spec[CLUSTER_SPEC_KEY])

    def build_manifests(self, work: Work) -> list[Object]:
        return [{"metadata": build_metadata(work), "spec": {CLUSTER_SPEC_KEY: self.build_cluster_spec(work)}}]

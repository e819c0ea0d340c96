"""Discover the API resources that a cluster serves and the version of each component."""

import re
from contextlib import suppress
from dataclasses import dataclass

from rackproof.errors import Mistake
from rackproof.kube.api import Api, ApiError
from rackproof.kube.objects import get_name
from rackproof.kube.resources import Object, Resource
from rackproof.lab.components import COMPONENTS
from rackproof.targets.base import matches_version
from rackproof.targets.profile import Profile
from rackproof.targets.real.kueue_integrations import read_configuration

UNKNOWN = "unknown"
KUEUE_GROUP = "kueue.x-k8s.io"
DEPLOYMENT = Resource("apps/v1", "Deployment", "deployments")
INDICATOR_RESOURCES = {
    name: resource for name, component in COMPONENTS.items() if (resource := component.indicator_resource)
}
"""The components that a scenario may use outside the lab, each with a resource that shows it is installed."""
REQUIRED_API_VERSIONS = {
    resource: version
    for name, resource in INDICATOR_RESOURCES.items()
    if (version := COMPONENTS[name].indicator_api_version)
}
"""The versions that scenarios submit. The Training Operator also serves `mpijobs`, as v1 with another schema."""
DRA_GROUP = "resource.k8s.io"
SCHEDULER_GROUPS = {
    "kai": ("kai.scheduler", "scheduling.run.ai"),
    "volcano": ("scheduling.volcano.sh", "topology.volcano.sh"),
}
SCHEDULER_NAMESPACES = {"kai": "kai-scheduler", "volcano": "volcano-system"}
"""Where their charts install them."""
DISCOVERED_GROUPS = {
    "apps",
    "batch",
    "scheduling.k8s.io",
    DRA_GROUP,
    *(group for groups in SCHEDULER_GROUPS.values() for group in groups),
    *(resource_name.partition(".")[2] for resource_name in INDICATOR_RESOURCES.values()),
}
VERSION_PATTERN = re.compile(r"v?(\d+\.\d+\.\d+)")
IMAGE_NAMES = {"kueue": "kueue", "kai": "scheduler", "volcano": "vc-scheduler"}
AFFINITY_AWARE_VERSIONS = (">=0.14.5", ">=0.13.10,<0.14")


@dataclass(frozen=True)
class ClusterInfo:
    resources: dict[str, Resource]
    """Resources by `plural.group`, each in the most preferred API version that serves it."""
    versions: dict[str, str]
    """The version of each installed component."""
    kueue_configuration: Object | None = None
    """None if it is unknown."""

    def get_kueue_resource(self, plural: str) -> Resource | None:
        return self.resources.get(f"{plural}.{KUEUE_GROUP}")

    def detect_scheduler(self) -> str:
        """Return the scheduler to use: Kueue if it is installed or no other is, and the built-in one last."""
        if "kueue" in self.versions:
            return "kueue"
        names = [name for name in SCHEDULER_GROUPS if name in self.versions]
        if len(names) > 1:
            raise Mistake(f"This cluster has {' and '.join(names)}. Choose one: -D scheduler={names[0]}")
        return names[0] if names else "kube-scheduler" if "podgroups.scheduling.k8s.io" in self.resources else "kueue"

    @property
    def has_old_kueue_api(self) -> bool:
        cluster_queues = self.get_kueue_resource("clusterqueues")
        return cluster_queues is not None and cluster_queues.api_version.endswith("/v1beta1")

    @property
    def is_namespace_selector_enforced(self) -> bool:
        """Whether `managedJobsNamespaceSelector` applies to jobs that name a queue, as it does from Kueue 0.15."""
        return self._has_kueue_version(">=0.15")

    @property
    def is_placement_affinity_aware(self) -> bool:
        """Whether Kueue respects node affinity. Earlier releases may assign a pod to a node that it excludes."""
        return self._has_kueue_version(*AFFINITY_AWARE_VERSIONS)

    def _has_kueue_version(self, *alternatives: str) -> bool:
        """Return whether Kueue matches any of `alternatives`. An unknown version does if it serves v1beta2."""
        if (release := self.versions.get("kueue", UNKNOWN)) == UNKNOWN:
            return not self.has_old_kueue_api
        return any(matches_version(release, specifiers) for specifiers in alternatives)


def discover_resources(api: Api) -> dict[str, Resource]:
    kinds: dict[str, Resource] = {}
    for group in api.request_json("GET", "/apis")["groups"]:
        for version in group["versions"] if group["name"] in DISCOVERED_GROUPS else ():
            for entry in api.request_json("GET", f"/apis/{version['groupVersion']}")["resources"]:
                name = f"{entry['name']}.{group['name']}"
                if REQUIRED_API_VERSIONS.get(name) in (None, version["version"]):
                    resource = Resource(version["groupVersion"], entry["kind"], entry["name"], entry["namespaced"])
                    kinds.setdefault(name, resource)
    return kinds


def discover_cluster(api: Api, profile: Profile) -> ClusterInfo:
    kinds = discover_resources(api)
    server_version_match = VERSION_PATTERN.match(api.request_json("GET", "/version")["gitVersion"])
    versions = {"kubernetes": server_version_match[1] if server_version_match else UNKNOWN}
    versions |= {name: UNKNOWN for name, resource_name in INDICATOR_RESOURCES.items() if resource_name in kinds}
    for name, namespace in {"kueue": profile.kueue_namespace, **SCHEDULER_NAMESPACES}.items():
        if name in versions:
            versions[name] = _detect_version(api, IMAGE_NAMES[name], namespace)
    for name in profile.stated_versions & versions.keys():
        versions[name] = _reconcile_version(name, versions[name], profile.versions[name].removeprefix("v"))
    return ClusterInfo(
        kinds, versions, read_configuration(api, profile.kueue_namespace) if "kueue" in versions else None
    )


def _detect_version(api: Api, image_name: str, namespace: str) -> str:
    """Return the tag of the image `image_name`, or UNKNOWN if the image is pulled by digest, as on OpenShift."""
    with suppress(ApiError):
        for deployment in sorted(api.items(DEPLOYMENT, namespace), key=get_name):
            for container in deployment["spec"]["template"]["spec"]["containers"]:
                if tag_match := re.search(rf"(?:^|/){image_name}:{VERSION_PATTERN.pattern}", container["image"]):
                    return tag_match[1]
    return UNKNOWN


def _reconcile_version(component: str, detected_version: str, specified_version: str) -> str:
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?", specified_version):
        raise Mistake(f'"{specified_version}" is not a release of {component}. Write one like 1.2.3.')
    if detected_version == UNKNOWN:
        return specified_version
    if not matches_version(detected_version, f"=={specified_version}"):
        raise Mistake(f"This run asks for {component} {specified_version}, and the cluster runs {detected_version}.")
    return detected_version

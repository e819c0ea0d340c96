"""Check a user's permissions against the bundled roles, which are the only list of what a run may need."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from rackproof.kube.api import Api, ForbiddenError, NotFoundError, map_concurrently
from rackproof.kube.resources import Resource
from rackproof.requirements import ClusterOperation, Requirements
from rackproof.targets.profile import PARTS_DIRECTORY, Profile
from rackproof.targets.real.cluster_info import DRA_GROUP, INDICATOR_RESOURCES, SCHEDULER_GROUPS, ClusterInfo
from rackproof.targets.real.kueue_integrations import CONFIG_MAP_NAME

ACCESS_REVIEW = Resource("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False)
SELF_REVIEW = Resource("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", False)
BASIC_ROLES_FILE, NODE_ROLES_FILE = PARTS_DIRECTORY / "rbac.yaml", PARTS_DIRECTORY / "rbac-change-nodes.yaml"
POD_GROUP_ROLES_FILE = PARTS_DIRECTORY / "rbac-pod-groups.yaml"
NODE_VERBS = {
    ClusterOperation.CORDON: {"patch"},
    ClusterOperation.TAINT: {"patch"},
    ClusterOperation.RELABEL: {"patch"},
    ClusterOperation.REMOVE: {"create", "delete"},
}
# Rackproof has a fallback for the first resource, and only a few steps use the other permissions.
OPTIONAL_RESOURCES = ("configmaps", "cohorts", "pods/eviction", "poddisruptionbudgets")
# Needed only by a scenario that submits the kind.
PER_KIND_RESOURCES = ("jaxjobs", "paddlejobs", "rayservices", "tfjobs", "xgboostjobs")
OPTIONAL_VERBS = (("localqueues", "patch"), ("localqueues", "delete"))
CORE_PATCH_GROUPS = ("", "coordination.k8s.io", "kueue.x-k8s.io")
"""In any other API group, only scaling needs `patch`."""


@dataclass(frozen=True)
class Permission:
    verb: str
    group: str
    resource: str
    namespace: str
    name: str = ""
    is_for_pod_groups: bool = False

    @property
    def is_optional(self) -> bool:
        if self.group == DRA_GROUP:
            return True
        is_for_scaling = self.verb == "patch" and self.group not in CORE_PATCH_GROUPS and not self.is_for_pod_groups
        return is_for_scaling or self.resource in OPTIONAL_RESOURCES or (self.resource, self.verb) in OPTIONAL_VERBS

    @property
    def subject(self) -> str:
        resource_name = ".".join(filter(None, (self.resource, self.group)))
        return f"{resource_name} in {self.namespace}" if self.namespace else resource_name

    def is_needed_for(self, requirements: Requirements) -> bool:
        if self.resource == "nodes" and self.verb in ("patch", "create", "delete"):
            return any(self.verb in NODE_VERBS.get(operation, ()) for operation in requirements.operations)
        if self.group == DRA_GROUP:
            return bool(requirements.device_features)
        if self.is_for_pod_groups:
            return ClusterOperation.USE_POD_GROUPS in requirements.operations and self._serves_scheduler(requirements)
        if self.is_optional:
            return False
        if self.resource in PER_KIND_RESOURCES:
            return any(f"{work_kind.kind.lower()}s" == self.resource for work_kind in requirements.work_kinds)
        components = {
            component
            for component, resource_name in INDICATOR_RESOURCES.items()
            if resource_name.partition(".")[2] == self.group
        }
        return not components or not components.isdisjoint(requirements.components)

    def _serves_scheduler(self, requirements: Requirements) -> bool:
        """Return whether the scheduler in `requirements` uses this API group. All of them watch Jobs."""
        groups = [group for name in requirements.components for group in SCHEDULER_GROUPS.get(name, ())]
        return self.group in ("batch", *(groups or ["scheduling.k8s.io"]))


def find_missing_permissions(api: Api, profile: Profile, cluster_info: ClusterInfo) -> list[Permission]:
    def is_granted(permission: Permission) -> bool:
        resource, _, subresource = permission.resource.partition("/")
        attributes = {key: getattr(permission, key) for key in ("verb", "group", "namespace", "name")}
        attributes |= {"resource": resource, "subresource": subresource}
        review = api.request_json("POST", ACCESS_REVIEW.build_path(), {"spec": {"resourceAttributes": attributes}})
        return bool(review["status"]["allowed"])

    required = [
        permission
        for permission in _load_bundled_permissions(profile)
        if permission.group in ("", "coordination.k8s.io")
        or f"{permission.resource}.{permission.group}" in cluster_info.resources
    ]
    return [
        permission
        for permission, granted in zip(required, map_concurrently(is_granted, required), strict=True)
        if not granted
    ]


def format_permissions(permissions: list[Permission]) -> str:
    verbs_by_subject = defaultdict(list)
    for permission in permissions:
        verbs_by_subject[permission.subject].append(permission.verb)
    return "; ".join(f"{', '.join(subject_verbs)} {subject}" for subject, subject_verbs in verbs_by_subject.items())


def get_user_name(api: Api) -> str:
    try:
        return str(api.request_json("POST", SELF_REVIEW.build_path(), {})["status"]["userInfo"]["username"])
    except ForbiddenError, NotFoundError:
        return "not reported by this server"


def _load_bundled_permissions(profile: Profile) -> Iterator[Permission]:
    for file in (BASIC_ROLES_FILE, NODE_ROLES_FILE, POD_GROUP_ROLES_FILE):
        for role in yaml.safe_load_all(file.read_text()):
            for rule in role.get("rules", ()):
                [group], [name] = rule["apiGroups"], rule.get("resourceNames", [""])
                namespace = profile.lease_namespace if role["kind"] == "Role" else ""
                namespace = profile.kueue_namespace if name == CONFIG_MAP_NAME else namespace
                yield from (
                    Permission(verb, group, resource, namespace, name, file == POD_GROUP_ROLES_FILE)
                    for resource in rule["resources"]
                    for verb in rule["verbs"]
                )

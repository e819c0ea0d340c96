"""A RayCluster: a head, and one or more groups of workers."""

from collections.abc import Collection
from dataclasses import replace

from rackproof.errors import Mistake
from rackproof.kube.objects import get_labels
from rackproof.kube.resources import Object, Resource
from rackproof.scenario import value_parsers
from rackproof.scenario.roles import (
    DEFAULT_REQUESTS,
    HEAD,
    ROLE_SETTINGS,
    build_leader_and_workers,
    list_single_role_settings,
    parse_role,
)
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table, TableRow, attach_line_number
from rackproof.scenario.templates import build_metadata, build_pod_template
from rackproof.scenario.work import Kind, Role, Work, get_count, get_int_label

HOSTS_PER_WORKER = "hosts per worker"
WORKER_INDEX, HOST_INDEX = "ray.io/worker-group-replica-index", "ray.io/replica-host-index"


class RayCluster(Kind):
    resource = Resource("ray.io/v1", "RayCluster", "rayclusters")
    components = ("kuberay",)
    extra_settings = (*list_single_role_settings(HEAD), HOSTS_PER_WORKER)
    can_finish = False

    def __init__(self, settings: TableRow) -> None:
        super().__init__(settings)
        self._hosts_per_worker: dict[str, int] = {}
        """The number of pods per worker, by worker group name."""

    def build_roles(self, story: Story, workers: Role) -> list[Role]:
        return build_leader_and_workers(story, HEAD, self.settings, self._register_group(workers, self.settings))

    def parse_groups(self, story: Story, table: Table) -> list[Role]:
        """Parse `table`, which has one row per worker group and an optional row for the head."""
        roles: dict[str, Role] = {}
        for row in table.parse_rows(["group"], [*ROLE_SETTINGS, HOSTS_PER_WORKER]):
            with attach_line_number(row.line_numbers["group"]):
                role = self._register_group(parse_role(story, row["group"], row), row)
                if role.name in roles:
                    raise Mistake(f'The group "{role.name}" is listed twice.')
                if role.name == HEAD and role.pod_count != 1:
                    raise Mistake("A Ray cluster's head is one pod.")
                roles[role.name] = role
        head = roles.pop(HEAD, Role(HEAD, 1))
        return [replace(head, requests=head.requests or DEFAULT_REQUESTS), *roles.values()]

    def build_manifests(self, work: Work) -> list[Object]:
        return [{"metadata": build_metadata(work), "spec": self.build_cluster_spec(work)}]

    def build_cluster_spec(self, work: Work) -> Object:
        head, *other_roles = work.roles
        return {
            "headGroupSpec": _build_pod_fields(work, head),
            "workerGroupSpecs": [
                self._build_group_spec(work, role) for role in other_roles if role.name in self._hosts_per_worker
            ],
        }

    def get_cluster_spec(self, spec: Object) -> Object:
        """Return the RayCluster's spec within `spec`, that of the submitted object."""
        return spec

    def count_pods_by_role(self, spec: Object) -> dict[str, int]:
        groups = self.get_cluster_spec(spec).get("workerGroupSpecs", ())
        return {HEAD: 1} | {group["groupName"]: _count_group_pods(group) for group in groups}

    def find_pod_role(self, pod: Object, role_names: Collection[str]) -> str | None:
        node_type, group = (get_labels(pod).get(f"ray.io/{key}") for key in ("node-type", "group"))
        return group if node_type != HEAD and group in role_names else node_type

    def get_rank(self, pod: Object) -> int | None:
        return None if HOST_INDEX in get_labels(pod) else get_int_label(pod, WORKER_INDEX)

    def get_rank_in_owner(self, owner: Object, pod: Object) -> int | None:
        """Return the rank from KubeRay's indexes, numbered across the groups. They do not affect placement."""
        worker_index, rank_offset = get_int_label(pod, WORKER_INDEX), 0
        for group in self.get_cluster_spec(owner["spec"]).get("workerGroupSpecs", ()):
            hosts_per_worker = int(group.get("numOfHosts", 1))
            if worker_index is not None and group["groupName"] == get_labels(pod).get("ray.io/group"):
                return rank_offset + worker_index * hosts_per_worker + (get_int_label(pod, HOST_INDEX) or 0)
            rank_offset += hosts_per_worker * group.get("replicas", 0)
        return None

    def _register_group(self, workers: Role, settings: TableRow) -> Role:
        hosts_per_worker = settings.parse_optional(
            HOSTS_PER_WORKER,
            lambda text: value_parsers.parse_integer(text, 1, value_parsers.MAX_COUNT // workers.pod_count),
            1,
        )
        self._hosts_per_worker[workers.name] = hosts_per_worker
        return replace(workers, pod_count=workers.pod_count * hosts_per_worker)

    def _build_group_spec(self, work: Work, role: Role) -> Object:
        hosts_per_worker = self._hosts_per_worker[role.name]
        replica_counts = dict.fromkeys(("replicas", "minReplicas", "maxReplicas"), role.pod_count // hosts_per_worker)
        return {
            "groupName": role.label,
            "numOfHosts": hosts_per_worker,
            **replica_counts,
            **_build_pod_fields(work, role),
        }


def _build_pod_fields(work: Work, role: Role) -> Object:
    # If `rayStartParams` is omitted, a mutating webhook sets it to null and the API server rejects the cluster.
    return {"rayStartParams": {}, "template": build_pod_template(work, role)}


def _count_group_pods(group: Object) -> int:
    replica_count = max(get_count(group, "replicas", 0), get_count(group, "minReplicas", 0))
    return min(replica_count, get_count(group, "maxReplicas", replica_count)) * get_count(group, "numOfHosts")

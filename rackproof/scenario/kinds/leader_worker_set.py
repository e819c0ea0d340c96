"""A LeaderWorkerSet. Each of its groups is admitted separately."""

from collections.abc import Collection
from dataclasses import replace

from rackproof.errors import Mistake
from rackproof.kube.objects import get_annotations
from rackproof.kube.resources import Object, Resource
from rackproof.scenario.roles import (
    build_leader_and_workers,
    has_role_settings,
    list_single_role_settings,
    parse_partition_count,
)
from rackproof.scenario.story import Story
from rackproof.scenario.templates import build_metadata, build_pod_template
from rackproof.scenario.work import WORKER, Kind, Role, Work, get_count, get_int_label

LEADER = "leader"
PREFIX = "leaderworkerset.sigs.k8s.io"


class LeaderWorkerSet(Kind):
    resource = Resource("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets")
    components = ("lws",)
    extra_settings = ("groups", *list_single_role_settings(LEADER))
    can_finish = False

    def build_roles(self, story: Story, workers: Role) -> list[Role]:
        """Return the roles.

        Leaders (the first pod of each group) are a separate role only if a leader setting is given.
        """
        self._group_count = parse_partition_count(self.settings, "groups", workers.pod_count)
        if not has_role_settings(LEADER, self.settings):
            return [workers]
        if workers.pod_count == self._group_count:
            raise Mistake('With a setting for the leader, each group needs 2 pods or more. "pods" counts leaders too.')
        leader, workers = build_leader_and_workers(story, LEADER, self.settings, workers, workers.requests)
        return [
            replace(leader, pod_count=self._group_count),
            replace(workers, pod_count=workers.pod_count - self._group_count),
        ]

    def build_manifests(self, work: Work) -> list[Object]:
        templates = {f"{role.name}Template": build_pod_template(work, role) for role in work.roles}
        spec = {
            "replicas": self._group_count,
            "leaderWorkerTemplate": {"size": work.pod_count // self._group_count, **templates},
        }
        return [{"metadata": build_metadata(work), "spec": spec}]

    def count_pods_by_role(self, spec: Object) -> dict[str, int]:
        group_count, group_template = get_count(spec), spec["leaderWorkerTemplate"]
        leader_count = group_count if "leaderTemplate" in group_template else 0
        return {LEADER: leader_count, WORKER: group_count * get_count(group_template, "size") - leader_count}

    def find_pod_role(self, pod: Object, role_names: Collection[str]) -> str | None:
        index = get_int_label(pod, f"{PREFIX}/worker-index")
        return None if index is None else WORKER if index else LEADER

    def count_admission_groups(self, work: Work) -> int:
        return int(work.objects[0]["spec"]["replicas"]) if work.objects else 1

    def get_rank(self, pod: Object) -> int | None:
        """Return the rank of `pod`, numbered consecutively across the groups."""
        group, index = (get_int_label(pod, f"{PREFIX}/{index_type}-index") for index_type in ("group", "worker"))
        if group is None or index is None:
            return None
        return group * int(get_annotations(pod)[f"{PREFIX}/size"]) + index

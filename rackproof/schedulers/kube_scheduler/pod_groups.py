"""kube-scheduler's own gang and topology-aware scheduling, as an implementation of `Scheduler`."""

import time
from collections.abc import Hashable
from types import MappingProxyType

from rackproof.errors import Unsupported
from rackproof.kube.objects import get_condition, parse_resource_quantity
from rackproof.kube.resources import Object, Resource
from rackproof.matchers.views import PendingReason
from rackproof.requirements import KubernetesSettings
from rackproof.scenario.controller import Predicate
from rackproof.scenario.judge import judge_of
from rackproof.scenario.nodes import NODE_ENTITY
from rackproof.scenario.observation import list_pods
from rackproof.scenario.scheduler import Capability
from rackproof.scenario.story import Story
from rackproof.scenario.work import WORK_ENTITY, Work
from rackproof.schedulers.gang.pod_groups import PodGroupScheduler
from rackproof.schedulers.gang.queues import QUEUE_ENTITY, GangQueue
from rackproof.schedulers.gang.scheduler import list_requested_levels, list_unbound_pod_names

POD_GROUP = Resource("scheduling.k8s.io/v1beta1", "PodGroup", "podgroups")
VERSION_REQUIREMENT = ("kubernetes", ">=1.37")
MAX_BACKOFF_SECONDS, DEFAULT_MAX_BACKOFF_SECONDS = 1, 10
BACKOFF_FLUSH_SECONDS = 1
STOP_CHECK_SECONDS = 0.1
SETTINGS = KubernetesSettings(
    feature_gates=["GenericWorkload=true", "TopologyAwareWorkloadScheduling=true"],
    api_server_flags={"runtime-config": f"{POD_GROUP.api_version}=true"},
    controllers=["podgroup-protection-controller"],
    scheduler_configuration={"podMaxBackoffSeconds": MAX_BACKOFF_SECONDS},
)
CONFIGURATION_SUMMARY = (
    f"the default plugins; gates {', '.join(SETTINGS['feature_gates'])}; podMaxBackoffSeconds {MAX_BACKOFF_SECONDS}"
)


class KubeGangScheduler(PodGroupScheduler):
    name, component = "kube-scheduler with PodGroups", "kubernetes"
    capabilities = frozenset({Capability.GANG, Capability.PRIORITY, Capability.PREEMPTION, Capability.TOPOLOGY})
    pod_group_resource = POD_GROUP
    lab_properties = MappingProxyType({"kube-scheduler configuration": CONFIGURATION_SUMMARY})
    default_versions = MappingProxyType({"kubernetes": "1.37"})

    def __init__(self, story: Story) -> None:
        super().__init__(story)
        self._retried_state: Hashable = None

    def require_running(self) -> None:
        super().require_running()
        if self.story.profile.target == "lab":
            self.story.require_settings("kubernetes", dict(SETTINGS))
        if VERSION_REQUIREMENT not in self.story.requirements.versions:
            self.story.requirements.versions.append(VERSION_REQUIREMENT)

    def check_plan(self) -> None:
        """It has no queues, so accept only those that cannot change a result."""
        super().check_plan()
        works, queues = self.story.cast.get_all(WORK_ENTITY), self.story.cast.get_all(QUEUE_ENTITY)
        for queue in queues:
            resources = queue.list_exceeded_resources(work for work in works if work.queue == queue.object_name)
            if not all(self._covers_all_nodes(queue, resource) for resource in resources):
                self.require_capability(Capability.QUOTA)
        if len(queues) > 1 and self.has_preemption_policy():
            raise Unsupported(f"{self.name} has no queues, so it cannot limit preemption to one.")

    def check_work(self, work: Work) -> None:
        super().check_work(work)
        if work.priority and self.story.profile.target != "lab":
            raise Unsupported(f"Outside the lab every pod has the priority 0, and {self.name} reads no other.")
        for level in set(list_requested_levels(work.roles[0])) - {"node"}:
            parent_levels = self.list_levels()[: self.list_levels().index(level)]
            nodes = [node for node in self.story.cast.get_all(NODE_ENTITY) if level in node.domains]
            paths = {tuple(map(node.domains.get, (*parent_levels, level))) for node in nodes}
            if len(paths) > len({path[-1] for path in paths}):
                raise Unsupported(f"{self.name} has no hierarchy of levels, and two {level}s have the same name.")

    def build_pod_group_spec(self, work: Work) -> Object:
        spec: Object = {
            "schedulingPolicy": {"gang": {"minCount": work.pod_count}},
            "disruptionMode": {"all": {}},
            "priorityClassName": self.get_or_create_priority_class(work),
        }
        for level in list_requested_levels(work.roles[0]):
            spec["schedulingConstraints"] = {"topology": [{"key": self.story.levels[level]}]}
        return spec

    def build_membership_patch(self, group_name: str) -> Object:
        return {"spec": {"schedulingGroup": {"podGroupName": group_name}}}

    def prepare_probe(self, name: str) -> Object:
        return {"schedulingPolicy": {"gang": {"minCount": 1}}}

    def wait_for_cycle(self, stop_condition: Predicate) -> bool:
        """A probe overtakes a rejected gang that is in backoff, so let that expire first."""
        state = len(judge_of(self.story).events), self.get_state_version()
        if state != self._retried_state and any(map(list_unbound_pod_names, self.list_work())):
            # The backoff starts only once the scheduler has observed the change, and no object shows its end.
            if not super().wait_for_cycle(stop_condition):
                return False
            backoff_seconds = MAX_BACKOFF_SECONDS if self.story.profile.target == "lab" else DEFAULT_MAX_BACKOFF_SECONDS
            deadline = time.monotonic() + backoff_seconds + BACKOFF_FLUSH_SECONDS
            while time.monotonic() < deadline:
                if stop_condition():
                    return False
                time.sleep(STOP_CHECK_SECONDS)
            self._retried_state = state
        return super().wait_for_cycle(stop_condition)

    def has_binding_in_progress(self, work: Work) -> bool:
        return any(pod["status"].get("nominatedNodeName") for pod in list_pods(work) if not pod["spec"].get("nodeName"))

    def read_rejection(self, pod_group: Object) -> str:
        condition = get_condition(pod_group, "PodGroupInitiallyScheduled") or {}
        return str(condition["message"]) if condition.get("reason") == "Unschedulable" else ""

    def read_work_rejection(self, work: Work) -> str:
        """The PodGroup's condition stays true after its first placement, so read those of the pods."""
        conditions = (get_condition(pod, "PodScheduled") or {} for pod in list_pods(work))
        return next((entry["message"] for entry in conditions if entry.get("reason") == "Unschedulable"), "")

    def classify_rejection(self, work: Work) -> PendingReason | None:
        return PendingReason.NO_CAPACITY

    def _covers_all_nodes(self, queue: GangQueue, resource: str) -> bool:
        """A node that omits an extended resource has none of it. One that omits CPU or memory has a default amount."""
        amounts = [node.allocatable.get(resource) for node in self.story.cast.get_all(NODE_ENTITY)]
        has_loaded_nodes = len(amounts) > len(self.story.requirements.nodes)
        if has_loaded_nodes or (None in amounts and "/" not in resource):
            return False
        capacity = sum(parse_resource_quantity(amount or 0) for amount in amounts)
        return capacity <= parse_resource_quantity(queue.quota[resource])

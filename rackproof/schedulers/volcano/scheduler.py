"""Volcano's implementation of `Scheduler`."""

from collections.abc import Sequence

from rackproof.errors import Unsupported
from rackproof.files.documents import Document
from rackproof.files.unmodelled import reject_causes
from rackproof.kube.objects import get_condition
from rackproof.kube.pod_resources import sum_resources
from rackproof.kube.resources import NODE, Object, Resource
from rackproof.matchers.views import PendingReason
from rackproof.requirements import ClusterOperation
from rackproof.scenario.nodes import NODE_ENTITY
from rackproof.scenario.scheduler import Capability
from rackproof.scenario.story import Story
from rackproof.scenario.work import WORK_ENTITY, Work
from rackproof.schedulers.gang.invariants import count_slots
from rackproof.schedulers.gang.pod_groups import PRIORITY_CLASS, PROBE_REQUESTS, PodGroupScheduler
from rackproof.schedulers.gang.queues import (
    QUEUE_ENTITY,
    GangQueue,
    filter_by_queue,
    get_work_queue,
    list_charged_queues,
    sum_requests,
)
from rackproof.schedulers.gang.scheduler import classify_quota_rejection, count_bound_pods, list_requested_levels
from rackproof.schedulers.gang.slice_labels import list_slice_names
from rackproof.schedulers.volcano import user_queues
from rackproof.schedulers.volcano.configuration import get_configuration, is_config_map, require_configuration
from rackproof.schedulers.volcano.hypernodes import HYPERNODE, build_hypernode_specs, find_tier, validate_hypernodes

QUEUE = Resource("scheduling.volcano.sh/v1beta1", "Queue", "queues", namespaced=False)
POD_GROUP = Resource("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups")
SHARED_TIER_COUNT = 2
"""Racks and blocks."""
CAPACITY_OPERATIONS = (ClusterOperation.ADD_NODES, ClusterOperation.REMOVE, ClusterOperation.SET_READINESS)


class VolcanoScheduler(PodGroupScheduler):
    name, component = "Volcano", "volcano"
    capabilities = frozenset(
        {
            *(Capability.QUOTA, Capability.GANG, Capability.PRIORITY, Capability.PREEMPTION),
            *(Capability.TOPOLOGY, Capability.PREFERRED_TOPOLOGY, Capability.SLICES),
        }
    )
    pod_group_resource = POD_GROUP
    pod_scheduler_name, group_annotation = "volcano", "scheduling.k8s.io/group-name"
    slice_label = "rackproof.test/slice"
    loadable_resources = (HYPERNODE, QUEUE)

    def __init__(self, story: Story) -> None:
        super().__init__(story)
        self._hypernode_specs: dict[str, Object] = {}
        self._asserts_no_capacity = False

    def is_isolated(self) -> bool:
        """Node scores are scaled by the cluster's highest tier, so concurrent scenarios must have the same one."""
        queues = self.story.cast.get_all(QUEUE_ENTITY)
        has_other_tiers = len(self.list_levels()) != SHARED_TIER_COUNT
        if has_other_tiers and any(queue.is_topology_aware for queue in queues):
            return False
        return super().is_isolated() and not any(map(self._depends_on_total_capacity, queues))

    def check_plan(self) -> None:
        super().check_plan()
        configuration, queue_documents = get_configuration(self.story), self.list_loaded_documents(QUEUE)
        reject_causes(
            [cause for item in queue_documents for cause in user_queues.list_unsupported_causes(item, configuration)]
        )
        works = [work for work in self.story.cast.get_all(WORK_ENTITY) if work.queue]
        has_several_queues = len({work.queue for work in works}) > 1
        # For each queue that `preempt` visits earlier in a cycle, it drops one pending pod of every preemptor.
        if has_several_queues and self._may_preempt(works):
            raise Unsupported("With several queues, whether Volcano preempts in a cycle depends on their random order.")
        has_shares = has_several_queues and "proportion" in configuration.plugins
        if self._asserts_no_capacity and (has_shares or any(map(user_queues.has_guarantee, queue_documents))):
            raise Unsupported("Volcano reports a queue's share or another's guarantee as it reports a lack of room.")

    def check_work(self, work: Work) -> None:
        super().check_work(work)
        for level in list_requested_levels(work.roles[0]) if self.story.profile.target == "lab" else ():
            self._get_tier(work, level)

    def require_pending_reason(self, reason: str) -> None:
        super().require_pending_reason(reason)
        self._asserts_no_capacity |= reason == PendingReason.NO_CAPACITY

    def is_loadable(self, document: Document) -> bool:
        return super().is_loadable(document) or is_config_map(document)

    def register_document(self, document: Document) -> None:
        if document.kind == QUEUE.kind:
            self.story.cast.add("queue", user_queues.read_queue(document, self.name, get_configuration(self.story)))
        elif document.kind == HYPERNODE.kind:
            validate_hypernodes(self.list_loaded_documents(HYPERNODE))
        else:
            require_configuration(self.story, document)

    def complete_loading(self, document: Document) -> None:
        super().complete_loading(document)
        if document.kind == QUEUE.kind:
            self._set_queue_state(document.name, user_queues.get_queue_state(document))

    def list_levels(self) -> list[str]:
        """A node is a member of a HyperNode, and has no tier."""
        return [level for level in super().list_levels() if level != "node"]

    def apply_queue(self, queue: GangQueue, is_new: bool) -> None:
        super().apply_queue(queue, is_new)
        body = {"metadata": {"name": queue.object_name}, "spec": {"capability": queue.quota}}
        if is_new:
            self.story.stage.create(QUEUE, body)
            self._set_queue_state(queue.object_name, "Open")
        else:
            self.story.stage.patch(QUEUE, queue.object_name, body)
        if (
            queue.is_topology_aware
            and self._generates_hypernodes()
            and self._sync_hypernodes not in self.story.step_callbacks
        ):
            self.story.step_callbacks.append(self._sync_hypernodes)

    def build_pod_group_spec(self, work: Work) -> Object:
        [role], queue = work.roles, get_work_queue(work)
        spec = self.build_queued_spec(work)
        # The action `enqueue` keeps a PodGroup whose minResources exceed the free quota from the action `preempt`.
        if queue.document or not queue.allows_preemption:
            spec["minResources"] = {name: f"{total:f}" for name, total in sum_requests([work]).items()}
        if role.placement and role.placement.level:
            constraint = self._build_constraint(work, role.placement.level)
            spec["networkTopology"] = constraint if role.placement.mode == "required" else {"mode": "soft"}
        for layer in role.slices:
            policy = {
                "name": "slice",
                "subGroupSize": layer.size,
                "minSubGroups": len(list_slice_names(work)),
                "matchLabelKeys": [self.slice_label],
                "networkTopology": self._build_constraint(work, layer.level),
            }
            spec["subGroupPolicy"] = [policy]
        return spec

    def build_membership_patch(self, group_name: str) -> Object:
        annotations = {self.group_annotation: group_name}
        return {"metadata": {"annotations": annotations}, "spec": {"schedulerName": self.pod_scheduler_name}}

    def prepare_probe(self, name: str) -> Object:
        """A probe exceeds the capability, so it is never enqueued and cannot affect `preempt` (see `check_plan`).

        Volcano's webhook accepts a PodGroup only for an open queue.
        """
        self.story.stage.create(QUEUE, {"metadata": {"name": name}, "spec": {"capability": {"cpu": "1m"}}})
        self._set_queue_state(name, "Open")
        return {"queue": name, "minMember": 1, "minResources": PROBE_REQUESTS}

    def has_binding_in_progress(self, work: Work) -> bool:
        return self._get_phase(work) == "Running"

    def read_rejection(self, pod_group: Object) -> str:
        return str((get_condition(pod_group, "Unschedulable") or {}).get("message", ""))

    def classify_rejection(self, work: Work) -> PendingReason | None:
        """Volcano reports one reason for every rejection, and a full cluster as insufficient quota.

        So compare the quota with what Volcano charges to it: bound pods, and at `enqueue` also enqueued PodGroups.
        """
        if (document := get_work_queue(work).document) and user_queues.get_queue_state(document) != "Open":
            return None
        is_enqueued = self._get_phase(work) == "Inqueue"
        charged_work = [
            other
            for other in self.list_work()
            if other is not work and not other.deleted and not other.is_finish_requested
            if count_bound_pods(other) or (not is_enqueued and self._reserves_quota(other))
        ]
        exceeded_resources = {
            resource
            for queue in list_charged_queues(work)
            for resource in queue.list_exceeded_resources([work, *filter_by_queue(charged_work, queue)])
        }
        exceeds_quota = not exceeded_resources.isdisjoint(sum_requests([work]))
        if exceeds_quota:
            return classify_quota_rejection(work)
        # An enqueued job that fits nowhere reserves capacity, and Volcano then does not try to place `work`.
        is_blocked = not all(map(count_bound_pods, charged_work))
        may_fit = is_blocked and (work.documents or count_slots(work) >= work.pod_count)
        return None if may_fit else PendingReason.NO_CAPACITY

    def release_resources(self, created_resources: Sequence[Resource]) -> None:
        """Delete parents first. Volcano keeps a placeholder for each missing member of a HyperNode."""
        if HYPERNODE in created_resources:
            for name in reversed(self._hypernode_specs):
                if self._hypernode_specs[name]["tier"] > 1:
                    self.story.stage.api.delete(HYPERNODE, name)

    def _depends_on_total_capacity(self, queue: GangQueue) -> bool:
        """Return whether the nodes of other scenarios could decide which jobs of `queue` are enqueued.

        `enqueue` limits a queue to the cluster's capacity, and an enqueued job that fits nowhere can block another.
        """
        works = [work for work in self.story.cast.get_all(WORK_ENTITY) if work.queue == queue.object_name]
        capacity = sum_resources(node.allocatable for node in self.story.cast.get_all(NODE_ENTITY))
        exceeds_capacity = any(total > capacity.get(name, 0) for name, total in sum_requests(works).items())
        changes_capacity = not self.story.requirements.operations.isdisjoint(CAPACITY_OPERATIONS)
        return len(works) > 1 and (exceeds_capacity or changes_capacity)

    def _get_phase(self, work: Work) -> str:
        return str(self.find_pod_group(work).get("status", {}).get("phase", ""))

    def _reserves_quota(self, work: Work) -> bool:
        return self._get_phase(work) == "Inqueue" and "minResources" in self.find_pod_group(work)["spec"]

    def _may_preempt(self, works: Sequence[Work]) -> bool:
        """Return whether the action `preempt` could find a victim among `works`."""
        configuration = get_configuration(self.story)
        has_loaded_priorities = bool(self.manifest_groups and self.list_loaded_documents(PRIORITY_CLASS))
        has_priorities = has_loaded_priorities or len({work.priority or 0 for work in works}) > 1
        has_policy = self.has_preemption_policy() and "preempt" in configuration.actions
        return has_policy and (has_priorities or configuration.is_loaded)

    def _generates_hypernodes(self) -> bool:
        """Outside the lab, new HyperNodes would change the placement of other users' jobs."""
        return self.story.profile.target == "lab" and not self.list_loaded_documents(HYPERNODE)

    def _get_tier(self, work: Work, level: str) -> int:
        if self._generates_hypernodes() and not get_work_queue(work).document:
            return self.list_levels()[::-1].index(level) + 1
        if self.story.profile.target == "lab":
            hypernodes = [document.body for document in self.list_loaded_documents(HYPERNODE)]
        else:
            hypernodes = self.story.stage.api.items(HYPERNODE)
        return find_tier(hypernodes, level, {name: self.story.levels[name] for name in self.list_levels()})

    def _build_constraint(self, work: Work, level: str) -> Object:
        return {"mode": "hard", "highestTierAllowed": self._get_tier(work, level)}

    def _set_queue_state(self, name: str, state: str) -> None:
        """Volcano's queue controller sets the state later, and the lab does not run it."""
        self.story.stage.api.patch(QUEUE, name, {"status": {"state": state}}, subresource="status")

    def _sync_hypernodes(self) -> None:
        stage, label_keys = self.story.stage, [self.story.levels[level] for level in self.list_levels()]
        stage.start_watch(NODE)
        for name, spec in build_hypernode_specs(stage.journal.list_objects(NODE), label_keys, self.story.id).items():
            if name not in self._hypernode_specs:
                stage.create(HYPERNODE, {"metadata": {"name": name}, "spec": spec})
            elif spec != self._hypernode_specs[name]:
                stage.patch(HYPERNODE, name, {"spec": spec})
            self._hypernode_specs[name] = spec

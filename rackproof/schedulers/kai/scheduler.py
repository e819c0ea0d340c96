"""KAI's implementation of `Scheduler`."""

from dataclasses import replace

from rackproof.errors import Unsupported
from rackproof.files.documents import Document
from rackproof.files.traversal import select_strings, select_values
from rackproof.files.unmodelled import reject_causes
from rackproof.kube.objects import parse_resource_quantity
from rackproof.kube.pod_resources import sum_resources
from rackproof.kube.resources import Object
from rackproof.matchers.views import PendingReason
from rackproof.scenario.controller import Predicate
from rackproof.scenario.nodes import NODE_ENTITY, NodeManager
from rackproof.scenario.scheduler import Capability
from rackproof.scenario.status import Timer, TimerEffect
from rackproof.scenario.story import Story
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import Work
from rackproof.schedulers.gang.pod_groups import PodGroupScheduler
from rackproof.schedulers.gang.queues import GangQueue, get_work_queue, list_charged_queues
from rackproof.schedulers.gang.scheduler import (
    classify_quota_rejection,
    count_bound_pods,
    list_requested_levels,
    list_unbound_pod_names,
)
from rackproof.schedulers.gang.slice_labels import list_slice_names
from rackproof.schedulers.kai import user_objects
from rackproof.schedulers.kai.api import (
    BIND_REQUEST,
    POD_GROUP,
    QUEUE,
    QUOTA_FIELDS,
    SKIP_POD_GROUPER,
    TOPOLOGY,
    UNLIMITED,
)

QUOTA_REASONS = {"OverLimit", "NonPreemptibleOverQuota"}
CAPACITY_REASONS = {"PodSchedulingErrors", "Not enough resources for the workload", "PreemptionDelayNotElapsed"}
NEVER_PREEMPT = {"preemptionDelay": "87600h"}
"""Outside the lab, a pending job could otherwise reclaim resources from the queues of other users."""
STALENESS_GRACE_SECONDS = 60


class KaiScheduler(PodGroupScheduler):
    name, component = "KAI", "kai"
    capabilities = frozenset(
        {
            *(Capability.QUOTA, Capability.GANG, Capability.PRIORITY, Capability.PREEMPTION),
            *(Capability.TOPOLOGY, Capability.PREFERRED_TOPOLOGY, Capability.SLICES),
        }
    )
    pod_group_resource = POD_GROUP
    pod_scheduler_name, group_annotation = "kai-scheduler", "pod-group-name"
    slice_label = "kai.scheduler/subgroup-name"
    loadable_resources = (TOPOLOGY, QUEUE)

    def check_plan(self) -> None:
        super().check_plan()
        documents = [*self.story.declarations.setup_documents, *self.manifest_groups.values()]
        documents += [document for work in self.manifest_groups for document in work.documents]
        reject_causes([cause for document in documents for cause in user_objects.list_unsupported_causes(document)])
        for group in self.manifest_groups.values():
            reject_causes(list(user_objects.list_unknown_levels(group, self.list_loaded_documents(TOPOLOGY))))
        for node in self.story.cast.get_all(NODE_ENTITY):
            if user_objects.NODE_POOL_LABEL in node.labels:
                raise Unsupported(f'KAI ignores the node "{node.name}": {user_objects.NODE_POOL_REASON}.')

    def check_work(self, work: Work) -> None:
        super().check_work(work)
        for level in list_requested_levels(work.roles[0]):
            self._find_loaded_topology(work, level)

    def register_document(self, document: Document) -> None:
        if document.kind == TOPOLOGY.kind:
            self.story.get_singleton(NodeManager).declare_topology(
                document.name, user_objects.read_level_keys(document)
            )
            return
        user_objects.read_limits(document, "quota")
        queue = GangQueue(
            document.name,
            document.name,
            scheduler_name=self.name,
            quota=user_objects.read_limits(document, "limit"),
            is_topology_aware=True,
            allows_preemption=True,
            document=document,
            parent_name=min(select_strings(document.body, "spec", "parentQueue"), default=None),
        )
        self.story.cast.add("queue", queue)

    def build_node_labels(self) -> dict[str, str]:
        return dict.fromkeys(_list_isolation_keys(self.story), "all")

    def apply_queue(self, queue: GangQueue, is_new: bool) -> None:
        super().apply_queue(queue, is_new)
        spec = build_queue_spec(queue.quota)
        if is_new:
            self.story.stage.create(QUEUE, {"metadata": {"name": queue.object_name}, "spec": spec})
        else:
            self.story.stage.patch(QUEUE, queue.object_name, {"spec": spec})
        if queue.is_topology_aware and not self.list_loaded_documents(TOPOLOGY):
            self.story.get_singleton(_create_topology)

    def prepare_submission(self, work: Work) -> None:
        self.story.stage.start_watch(BIND_REQUEST)
        super().prepare_submission(work)

    def build_pod_group_spec(self, work: Work) -> Object:
        [role], queue = work.roles, get_work_queue(work)
        spec = self.build_queued_spec(work) | self._build_preemption_guard()
        # In a loaded queue KAI's default applies, by which a priority below 100 is preemptible.
        if not queue.document:
            spec["preemptibility"] = "preemptible" if queue.allows_preemption else "non-preemptible"
        if role.placement and role.placement.level:
            spec["topologyConstraint"] = self._build_constraint(work, role.placement.mode, role.placement.level)
        for layer in role.slices:
            constraint = self._build_constraint(work, "required", layer.level)
            spec["subGroups"] = [
                {"name": name, "minMember": layer.size, "topologyConstraint": constraint}
                for name in list_slice_names(work)
            ]
        return spec

    def build_membership_patch(self, group_name: str) -> Object:
        annotations = {self.group_annotation: group_name, SKIP_POD_GROUPER: "true"}
        return {"metadata": {"annotations": annotations}, "spec": {"schedulerName": self.pod_scheduler_name}}

    def prepare_probe(self, name: str) -> Object:
        self.story.stage.create(QUEUE, {"metadata": {"name": name}, "spec": build_queue_spec({"cpu": "0"})})
        return {"queue": name, "minMember": 1, "markUnschedulable": False} | self._build_preemption_guard()

    def is_probe_rejected(self, pod_group: Object) -> bool:
        """Any other reason means that KAI has not observed the probe's queue."""
        return bool(_list_reasons(pod_group) & QUOTA_REASONS)

    def wait_for_cycle(self, stop_condition: Predicate) -> bool:
        has_cycle_ended, journal = super().wait_for_cycle(stop_condition), self.story.stage.journal
        if has_cycle_ended and BIND_REQUEST in journal.resources:
            journal.wait_for_sync(BIND_REQUEST)
        return has_cycle_ended

    def has_binding_in_progress(self, work: Work) -> bool:
        requests = self.story.stage.journal.list_objects(BIND_REQUEST)
        return not list_unbound_pod_names(work).isdisjoint(request["spec"]["podName"] for request in requests)

    def read_rejection(self, pod_group: Object) -> str:
        return " ".join(_get_last_condition(pod_group).get("message", "").split())

    def classify_rejection(self, work: Work) -> PendingReason | None:
        reasons = _list_reasons(pod_group := self.find_pod_group(work))
        if reasons & QUOTA_REASONS:
            is_too_small = _is_non_preemptible(pod_group) and _exceeds_deserved_quota(work)
            return PendingReason.QUOTA_TOO_SMALL if is_too_small else classify_quota_rejection(work)
        has_unknown_object = "does not exist" in self.read_rejection(pod_group)
        return PendingReason.NO_CAPACITY if reasons <= CAPACITY_REASONS and not has_unknown_object else None

    def list_timers(self) -> list[Timer]:
        """KAI evicts the remaining pods of a gang that stays below its minMember."""
        return [
            Timer(work.name, "default-staleness-grace-period", TimerEffect.EVICTION, STALENESS_GRACE_SECONDS)
            for work in self.list_work()
            if not work.deleted and 0 < count_bound_pods(work) < work.pod_count
        ]

    def _build_preemption_guard(self) -> Object:
        return {} if self.story.profile.target == "lab" else dict(NEVER_PREEMPT)

    def _find_loaded_topology(self, work: Work, level: str) -> str | None:
        """Return the name of the loaded Topology that has `level`, or None if `work` uses a generated one."""
        topologies, key = self.list_loaded_documents(TOPOLOGY), self.story.levels[level]
        if not topologies and not get_work_queue(work).document:
            return None
        names = [topology.name for topology in topologies if key in user_objects.read_level_keys(topology)]
        if len(names) != 1:
            raise Unsupported(
                f'"{work.name}" needs one loaded Topology with the label {key}, and {len(names)} have it.'
            )
        return names[0]

    def _build_constraint(self, work: Work, mode: str, level: str) -> Object:
        topology_name = self._find_loaded_topology(work, level) or self.story.get_singleton(_create_topology)
        return {"topology": topology_name, f"{mode}TopologyLevel": self.story.levels[level]}


def build_queue_spec(quota: ResourceList) -> Object:
    """Set each limit equal to its quota, so that the queue neither borrows nor has anything to reclaim."""
    if other_resources := quota.keys() - QUOTA_FIELDS.keys():
        raise Unsupported(f"Rackproof cannot give a queue of KAI a quota of {min(other_resources)}.")
    resources = {}
    for name, (key, unit) in QUOTA_FIELDS.items():
        limit = parse_resource_quantity(quota[name]) / parse_resource_quantity(unit) if name in quota else UNLIMITED
        resources[key] = {"quota": float(limit), "limit": float(limit), "overQuotaWeight": 1}
    return {"resources": resources}


def _create_topology(story: Story) -> str:
    """Create the scenario's one Topology, and return its object name."""
    name = story.names.generate_name("data center")
    keys = [story.levels[level] for level in story.get_singleton(NodeManager).topology_levels]
    levels = [{"nodeLabel": key} for key in (*_list_isolation_keys(story), *keys)]
    story.stage.create(TOPOLOGY, {"metadata": {"name": name}, "spec": {"levels": levels}})
    return name


def _list_isolation_keys(story: Story) -> list[str]:
    """A Topology covers the nodes that have all its keys. In a shared lab, its root has a key of this scenario only."""
    is_shared_lab = story.profile.target == "lab" and not story.plan.requirements.dedicated_cluster
    return [f"rackproof.test/root-{story.id}"] if is_shared_lab else []


def _exceeds_deserved_quota(work: Work) -> bool:
    """Return whether `work` alone exceeds a `quota` of a loaded queue, which limits non-preemptible work."""
    return any(
        replace(queue, quota=user_objects.read_limits(queue.document, "quota")).list_exceeded_resources([work])
        for queue in list_charged_queues(work)
        if queue.document
    )


def _is_non_preemptible(pod_group: Object) -> bool:
    path = ("reasons", "details", "queueDetails", "podGroupRequestedNonPreemptibleResources")
    requests = sum_resources(select_values(_get_last_condition(pod_group), *path))
    return "NonPreemptibleOverQuota" in _list_reasons(pod_group) or any(requests.values())


def _get_last_condition(pod_group: Object) -> Object:
    condition: Object = (pod_group.get("status", {}).get("schedulingConditions") or [{}])[-1]
    return condition


def _list_reasons(pod_group: Object) -> set[str]:
    return {entry["reason"] for entry in _get_last_condition(pod_group).get("reasons") or ()}

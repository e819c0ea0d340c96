"""The base class of gang schedulers that read a PodGroup."""

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Hashable
from dataclasses import replace
from typing import ClassVar

from rackproof.errors import Mistake, Unsupported
from rackproof.files.documents import Document
from rackproof.kube.api import BadRequestError, NotFoundError
from rackproof.kube.objects import (
    CYCLE_PROBE_SUFFIX,
    get_uid,
    is_deleting,
)
from rackproof.kube.resources import JOB, NODE, POD, Object, Resource
from rackproof.matchers.views import Eviction
from rackproof.requirements import ClusterOperation, deep_merge
from rackproof.scenario.controller import PROBE_RESOURCE, ClusterEvent, EventType, Predicate
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import list_pods
from rackproof.scenario.pod_losses import PREEMPTION, describe_pod_loss, list_pod_losses
from rackproof.scenario.scheduler import Capability, Queue
from rackproof.scenario.status import SchedulingStatus
from rackproof.scenario.story import Story
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import WORK_ENTITY, Role, Work, list_submitted_work
from rackproof.schedulers.gang.queues import QUEUE_ENTITY, GangQueue, get_work_queue
from rackproof.schedulers.gang.scheduler import GangScheduler
from rackproof.schedulers.gang.slice_labels import SLICE_GATE, start_slice_labeler

PRIORITY_CLASS = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
PROBE_REQUESTS = {"cpu": "10m"}
MIN_IDLE_CYCLES = 2
"""A cycle's bindings and status updates are asynchronous, so they can follow the status update of its probe."""
NODE_CHANGE_CYCLES = 3
"""A probe proves nothing about the scheduler's watch of nodes."""
NODE_EVENT_TYPES = (EventType.NODE_CHANGE, EventType.NODE_NOT_READY)


class PodGroupScheduler(GangScheduler):
    pod_group_resource: ClassVar[Resource]
    group_annotation: ClassVar[str] = ""
    """The pod annotation that names the PodGroup of a pod."""
    slice_label: ClassVar[str] = ""
    """The pod label that names the slice of a pod."""
    loadable_resources: ClassVar[tuple[Resource, ...]] = ()
    """Its cluster-scoped resources that a user's files may hold."""

    def __init__(self, story: Story) -> None:
        super().__init__(story)
        self._probe_count = 0
        self._probe_spec: Object | None = None
        self.manifest_groups: dict[Work, Document] = {}
        """The PodGroup of each job from a manifest."""
        self._pod_group_uids: dict[Work, str] = {}
        self._priority_classes: dict[tuple[int, bool], str] = {}

    @abstractmethod
    def build_pod_group_spec(self, work: Work) -> Object: ...

    @abstractmethod
    def build_membership_patch(self, group_name: str) -> Object:
        """Return the pod fields that select this scheduler and the PodGroup `group_name`."""

    @abstractmethod
    def prepare_probe(self, name: str) -> Object:
        """Create a queue `name` if probes need one, and return the spec of their PodGroups, which have one pod."""

    @abstractmethod
    def read_rejection(self, pod_group: Object) -> str:
        """Return the scheduler's message if it has evaluated `pod_group` and rejected it, or else ""."""

    def check_plan(self) -> None:
        super().check_plan()
        requirements = self.story.requirements
        if self.story.profile.target == "lab":
            requirements.exclusive |= not (requirements.dedicated_cluster or self.is_isolated())
        elif self.has_preemption_policy():
            raise Unsupported(f"{self.name} could evict the pods of other users, so preemption runs only in the lab.")
        if self.story.cast.get_all(QUEUE_ENTITY):
            requirements.operations.add(ClusterOperation.USE_POD_GROUPS)
        # No work names a queue of Kueue, which an existing cluster may run too.
        requirements.work_kinds = {replace(work_kind, is_queued=False) for work_kind in requirements.work_kinds}

    def check_work(self, work: Work) -> None:
        super().check_work(work)
        queue = get_work_queue(work)
        if any(other.parent_name == queue.name for other in self.story.cast.get_all(QUEUE_ENTITY)):
            raise Unsupported(f'{self.name} ignores "{work.name}", because its queue "{queue.name}" has child queues.')

    def is_loadable(self, document: Document) -> bool:
        resources = (*self.loadable_resources, self.pod_group_resource) if self.loadable_resources else ()
        return any(is_of_resource(document, resource) for resource in resources)

    def register_document(self, document: Document) -> None:
        """Validate a loadable `document` that is no PodGroup, and register its name and requirements."""

    def complete_loading(self, document: Document) -> None:
        """Called after `document` is applied."""
        self._probe_spec = None

    def list_loaded_documents(self, resource: Resource) -> list[Document]:
        """List the documents of `resource` that any step loads."""
        return [item for item in self.story.plan.declarations.setup_documents if is_of_resource(item, resource)]

    def is_isolated(self) -> bool:
        """Return whether the planned scenario and concurrent ones cannot change each other's results.

        The search for victims covers the whole cluster.
        """
        return not self.has_preemption_policy()

    def apply_queue(self, queue: GangQueue, is_new: bool) -> None:
        """Only a probe with a newer queue proves that the scheduler has observed `queue`."""
        self._probe_spec = None

    def set_quota(self, queue: Queue, quota: ResourceList) -> None:
        self.require_capability(Capability.QUOTA)
        assert isinstance(queue, GangQueue)
        _require_generated_queue(queue)
        if unknown_resources := quota.keys() - queue.quota.keys():
            raise Mistake(f'The queue "{queue.name}" has no quota of {min(unknown_resources)}.')
        judge_of(self.story).event()
        queue.quota = queue.quota | quota
        self.apply_queue(queue, is_new=False)

    def allow_preemption(self, queue: Queue) -> None:
        assert isinstance(queue, GangQueue)
        _require_generated_queue(queue)
        if any(work.queue == queue.object_name for work in self.story.cast.get_all(WORK_ENTITY)):
            raise Unsupported(f"{self.name} reads the preemption policy from each job, so it must precede them.")
        queue.allows_preemption = self.story.declarations.has_preemption_policy = True

    def has_preemption_policy(self) -> bool:
        return self.story.plan.declarations.has_preemption_policy

    def build_template_patch(self, work: Work, role: Role) -> Object:
        spec: Object = {"priorityClassName": self.get_or_create_priority_class(work)}
        if role.slices:
            spec["schedulingGates"] = [SLICE_GATE]
        return deep_merge(self.build_membership_patch(work.object_name), {"spec": spec})

    def build_queued_spec(self, work: Work) -> Object:
        """Return the PodGroup fields that the schedulers derived from kube-batch have in common."""
        priority_class = self.get_or_create_priority_class(work)
        return {"queue": work.queue, "minMember": work.pod_count, "priorityClassName": priority_class}

    def get_or_create_priority_class(self, work: Work) -> str:
        value, may_preempt = key = work.priority or 0, get_work_queue(work).allows_preemption
        if key not in self._priority_classes:
            name = self._priority_classes[key] = self.story.names.generate_name(f"priority {value}")
            policy = "PreemptLowerPriority" if may_preempt else "Never"
            body = {"metadata": {"name": name}, "value": value, "preemptionPolicy": policy}
            self.story.stage.create(PRIORITY_CLASS, body)
        return self._priority_classes[key]

    def prepare_submission(self, work: Work) -> None:
        stage = self.story.stage
        stage.start_watch(JOB)
        document = self.manifest_groups.get(work)
        if document:
            body = document.body
        else:
            body = {"metadata": {"name": work.object_name}, "spec": self.build_pod_group_spec(work)}
        # Otherwise the scheduler may bind `work` before it has observed the latest nodes, topology and priority class.
        self.run_probe(lambda: False)
        pod_group = (
            stage.create(self.pod_group_resource, body, work.namespace) if document else self._create_group(body)
        )
        self._pod_group_uids[work] = get_uid(pod_group)
        stage.journal.wait_for_write(self.pod_group_resource, pod_group)
        if work.roles[0].slices:
            start_slice_labeler(work, self.slice_label)

    def release_work(self, work: Work) -> None:
        if pod_group := self.find_pod_group(work):
            self.story.stage.api.delete_object(self.pod_group_resource, pod_group)

    def read_work_rejection(self, work: Work) -> str:
        return self.read_rejection(self.find_pod_group(work))

    def may_affect(self, work: Work) -> bool:
        """`get_reaction_cycles` covers preemption, since every event that follows work has some."""
        return False

    def get_min_idle_cycles(self) -> int:
        return MIN_IDLE_CYCLES

    def get_reaction_cycles(self, event: ClusterEvent) -> int:
        if not event.follows_work:
            return 0
        return NODE_CHANGE_CYCLES if event.event_type in NODE_EVENT_TYPES else MIN_IDLE_CYCLES

    def wait_until_idle(self, stop_condition: Predicate) -> None:
        """Status updates are asynchronous, so under load the first rejection of a job can follow that of a probe."""

        def is_evaluated(work: Work) -> bool:
            lacks_pods = not work.kind.replaces_pods and len(list_pods(work)) < work.pod_count
            return work.deleted or lacks_pods or self.get_status(work) != SchedulingStatus()

        self._wait_for_replacement_pods(stop_condition)
        judge_of(self.story).wait_until(lambda: stop_condition() or all(map(is_evaluated, self.list_work())))

    def wait_before_event(self) -> None:
        self._wait_for_replacement_pods(lambda: False)

    def awaits_replacement_pods(self, work: Work) -> bool:
        """The Job's backoff delays them by 10 s or more, long after the eviction and the preemptor's start."""
        return self.lacks_pods(work) and bool(self.list_evictions(work))

    def list_evictions(self, work: Work) -> list[Eviction]:
        """The pods that are preempted after one step count as one eviction. Without a policy, assertions find them."""
        if not self.has_preemption_policy():
            return []
        event_times = [event.timestamp for event in judge_of(self.story).events]
        evictions: dict[int, Eviction] = {}
        for loss in list_pod_losses(self.story, work.owns_pod, event_times):
            if loss.reason == PREEMPTION and loss.time <= work.deletion_time:
                eviction = Eviction(PREEMPTION, f"{describe_pod_loss(self.story, loss)}.", loss.time)
                evictions.setdefault(bisect_right(event_times, loss.time), eviction)
        return list(evictions.values())

    def wait_for_cycle(self, stop_condition: Predicate) -> bool:
        if not self.run_probe(stop_condition):
            return False
        self.story.stage.journal.wait_for_sync(POD)
        return not stop_condition()

    def get_state_version(self) -> Hashable:
        """Messages are excluded, because they can differ between cycles that have the same result."""
        pods = frozenset(
            (get_uid(pod), pod["spec"].get("nodeName"), pod["status"].get("phase"), is_deleting(pod))
            for work in list_submitted_work(self.story)
            for pod in list_pods(work)
        )
        reasons = tuple(self.get_status(work).pending_reason for work in self.list_work())
        return pods, reasons, len(self.story.stage.journal.list_changes(NODE))

    def run_probe(self, stop_condition: Predicate) -> bool:
        """Wait until the scheduler rejects a new gang that fits no node. Return False if `stop_condition` holds first.

        Watches are ordered, so the scheduler has then observed every earlier change to pods, PodGroups and queues.
        """
        stage, resource = self.story.stage, self.pod_group_resource
        try:
            stage.start_watch(POD, resource)
        except NotFoundError:
            raise Unsupported(f"This cluster serves no {resource.kind} in {resource.api_version}.") from None
        self._probe_count += 1
        name = f"{self.story.id}-{self._probe_count}{CYCLE_PROBE_SUFFIX}"
        self._probe_spec = self._probe_spec or self.prepare_probe(name)
        self._create_group({"metadata": {"name": name}, "spec": self._probe_spec})
        spec: Object = stage.node_provider.build_pod_spec() | {"nodeSelector": {PROBE_RESOURCE: name}}
        spec["containers"][0]["resources"] = {"requests": PROBE_REQUESTS}
        pod = {"metadata": {"name": name}, "spec": spec}
        stage.create(POD, deep_merge(pod, self.build_membership_patch(name)))

        def is_rejected() -> bool:
            return self.is_probe_rejected(stage.journal.find_object(resource, name) or {})

        stage.journal.wait_until(f"a scheduling cycle of {self.name}", lambda: is_rejected() or stop_condition())
        has_cycle_ended = is_rejected()
        stage.api.delete(POD, name, stage.namespace, gracePeriodSeconds="0")
        stage.api.delete(resource, name, stage.namespace)
        return has_cycle_ended

    def is_probe_rejected(self, pod_group: Object) -> bool:
        return bool(self.read_rejection(pod_group))

    def find_pod_group(self, work: Work) -> Object:
        uid = self._pod_group_uids.get(work)
        return (self.story.stage.journal.find_object_by_uid(self.pod_group_resource, uid) if uid else None) or {}

    def _wait_for_replacement_pods(self, stop_condition: Predicate) -> None:
        def list_incomplete_work() -> list[Work]:
            return list(filter(self.awaits_replacement_pods, self.list_work()))

        if not judge_of(self.story).wait_until(lambda: not list_incomplete_work() or stop_condition()):
            for work in list_incomplete_work():
                raise AssertionError(f'Timed out waiting for the Job controller to replace the pods of "{work.name}".')

    def _create_group(self, body: Object) -> Object:
        """Create a generated PodGroup. Raise Unsupported if the cluster rejects or drops one of its fields."""
        try:
            pod_group = self.story.stage.create(self.pod_group_resource, body)
        except BadRequestError as error:
            if "unknown field" in error.detail:
                raise Unsupported(f"This release of {self.name} lacks a field of PodGroups: {error.detail}") from None
            raise
        if dropped_fields := body["spec"].keys() - pod_group["spec"].keys():
            raise Unsupported(f"This cluster drops {min(dropped_fields)} from PodGroups: its feature gate is off.")
        return pod_group


def is_of_resource(document: Document, resource: Resource) -> bool:
    return (document.group, document.kind) == (resource.api_version.rpartition("/")[0], resource.kind)


def _require_generated_queue(queue: GangQueue) -> None:
    if queue.document:
        raise Unsupported(f'The queue "{queue.name}" is from your own files, which alone set its quota and policy.')

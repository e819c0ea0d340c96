"""The base class of schedulers that have no admission step, and bind all pods of a job or none."""

from abc import abstractmethod
from collections.abc import Collection

from rackproof.errors import Unsupported
from rackproof.kube.objects import (
    get_condition,
    get_name,
    get_uid,
    has_terminated,
    is_condition_true,
    is_deleting,
)
from rackproof.kube.resources import JOB, POD, Object
from rackproof.matchers.views import PendingReason, PodState
from rackproof.scenario.kinds.job import Job
from rackproof.scenario.nodes import NodeManager
from rackproof.scenario.observation import get_pod_state, list_pods
from rackproof.scenario.scheduler import Capability, Scheduler
from rackproof.scenario.status import SchedulingStatus
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import WORK_ENTITY, Role, Work, list_submitted_work
from rackproof.schedulers.gang.queues import GangQueue, get_work_queue, list_charged_queues

MAX_POD_PRIORITY = 10**9
QUOTA_REASONS = (PendingReason.QUOTA_IN_USE, PendingReason.QUOTA_TOO_SMALL)
UNSUPPORTED_SETTINGS = ("pods at a time", "fewest pods", "elastic", "pods are held")


class GangScheduler(Scheduler):
    """A job counts as admitted while all its pods are bound."""

    binds_pods = True

    @abstractmethod
    def apply_queue(self, queue: GangQueue, is_new: bool) -> None:
        """Create the objects of `queue`, or update its quota."""

    @abstractmethod
    def read_work_rejection(self, work: Work) -> str:
        """Return the scheduler's message if it has evaluated `work` and rejected it, or else ""."""

    @abstractmethod
    def classify_rejection(self, work: Work) -> PendingReason | None: ...

    def has_binding_in_progress(self, work: Work) -> bool:
        """Return whether the scheduler has chosen a node for an unbound pod of `work`."""
        return False

    def check_step(self, capabilities: Collection[Capability] | None) -> None:
        if capabilities is None:
            raise Unsupported(f"Rackproof has this step only for the default scheduler, and not for {self.name}.")
        super().check_step(capabilities)

    def check_plan(self) -> None:
        story = self.story
        if "kueue" in story.requirements.components:
            raise Unsupported(f"It needs Kueue, and the scheduler is {self.name}.")
        if story.profile.target == "kind":
            raise Unsupported(f"Rackproof does not set up {self.name} in a kind cluster.")
        if story.requirements.device_features:
            raise Unsupported(f"It claims devices, and Rackproof gives {self.name} only plain requests.")
        for work in story.cast.get_all(WORK_ENTITY):
            if work.queue:
                self.check_work(work)

    def check_work(self, work: Work) -> None:
        """Raise Unsupported unless the scheduler can be given all settings of `work`."""
        if type(work.kind) is not Job and not work.documents:
            raise Unsupported(f"Rackproof submits only Jobs to {self.name}, and no {work.resource.kind}.")
        [role] = work.roles
        if settings := [setting for setting in UNSUPPORTED_SETTINGS if setting in work.kind.settings]:
            raise Unsupported(f'Rackproof has no setting "{settings[0]}" for {self.name}.')
        if (work.priority or 0) > MAX_POD_PRIORITY:
            raise Unsupported(f"{self.name} uses PriorityClasses, whose highest value is {MAX_POD_PRIORITY:,}.")
        if len(role.slices) > 1 or any(role.pod_count % layer.size for layer in role.slices):
            raise Unsupported(f"Rackproof gives {self.name} only one layer of slices, all of the same size.")
        for level in list_requested_levels(role):
            if not get_work_queue(work).is_topology_aware or level not in self.list_levels():
                raise Unsupported(f'The queue of "{work.name}" has no level "{level}" in {self.name}.')

    def require_pending_reason(self, reason: str) -> None:
        if reason in QUOTA_REASONS:
            self.require_capability(Capability.QUOTA)
        elif reason != PendingReason.NO_CAPACITY:
            raise Unsupported(f'Rackproof cannot read the reason "{reason}" from {self.name}.')

    def list_levels(self) -> list[str]:
        """List the levels that work may request, widest first."""
        return self.story.get_singleton(NodeManager).topology_levels

    def create_queue(self, name: str, quota: ResourceList, is_topology_aware: bool = False) -> None:
        self.require_running()
        object_name = self.story.names.generate_name(name)
        queue = GangQueue(name, object_name, scheduler_name=self.name, quota=quota, is_topology_aware=is_topology_aware)
        self.apply_queue(self.story.cast.add("queue", queue), is_new=True)

    def get_status(self, work: Work) -> SchedulingStatus:
        job = self._find_job(work)
        if is_condition_true(job, "Failed"):
            return SchedulingStatus(is_finished=True, failure=(get_condition(job, "Failed") or {})["message"])
        has_succeeded = work.resource == POD and set(map(get_pod_state, list_pods(work))) == {PodState.SUCCEEDED}
        if has_succeeded or is_condition_true(job, "Complete"):
            return SchedulingStatus(is_finished=True)
        if bound_count := count_bound_pods(work):
            is_admitted = bound_count >= work.pod_count
            return SchedulingStatus(is_admitted, partially_admitted_count=0 if is_admitted else bound_count)
        if message := self.read_work_rejection(work):
            return SchedulingStatus(pending_message=message, pending_reason=self.classify_rejection(work))
        return SchedulingStatus()

    def is_status_final(self, work: Work) -> bool:
        """A rejection may be from a cycle that saw only some of the pods."""
        return False

    def is_granted(self, work: Work, api_object: Object) -> bool:
        return super().is_granted(work, api_object) and not (is_deleting(api_object) or has_terminated(api_object))

    def find_pending_operation(self) -> str | None:
        for work in self.list_work():
            states = [get_pod_state(pod) for pod in list_pods(work)]
            if PodState.TERMINATING in states or PodState.STARTING in states or PodState.GATED in states:
                return f'pods of "{work.name}" are starting or terminating'
            if work.deleted or self.get_status(work).is_finished or self.awaits_replacement_pods(work):
                continue
            if self.lacks_pods(work):
                return f'the Job controller has not created all pods of "{work.name}"'
            if count_bound_pods(work) < work.pod_count and self.has_binding_in_progress(work):
                return f'{self.name} is binding the pods of "{work.name}"'
        return None

    def lacks_pods(self, work: Work) -> bool:
        """Return whether the Job controller has yet to create or replace a pod of `work`."""
        pod_count = sum(get_pod_state(pod) is not PodState.FAILED for pod in list_pods(work))
        is_active = not work.deleted and not self.get_status(work).is_finished
        return work.kind.replaces_pods and is_active and pod_count < work.pod_count

    def awaits_replacement_pods(self, work: Work) -> bool:
        """Return whether `work` lacks pods, and only `wait_until_idle` and `wait_before_event` wait for them."""
        return False

    def list_work(self) -> list[Work]:
        return [work for work in list_submitted_work(self.story) if work.queue]

    def _find_job(self, work: Work) -> Object:
        journal = self.story.stage.journal
        is_watched = work.objects and JOB in journal.resources
        return (journal.find_object_by_uid(JOB, get_uid(work.objects[0])) if is_watched else None) or {}


def list_requested_levels(role: Role) -> list[str]:
    levels = [role.placement.level if role.placement else None, *(layer.level for layer in role.slices)]
    return [level for level in levels if level]


def count_bound_pods(work: Work) -> int:
    return sum(
        bool(pod["spec"].get("nodeName")) and get_pod_state(pod) not in (PodState.FAILED, PodState.TERMINATING)
        for pod in list_pods(work)
    )


def list_unbound_pod_names(work: Work) -> set[str]:
    return {get_name(pod) for pod in list_pods(work) if not pod["spec"].get("nodeName") and not is_deleting(pod)}


def classify_quota_rejection(work: Work) -> PendingReason:
    is_too_small = any(queue.list_exceeded_resources([work]) for queue in list_charged_queues(work))
    return PendingReason.QUOTA_TOO_SMALL if is_too_small else PendingReason.QUOTA_IN_USE

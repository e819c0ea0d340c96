"""YuniKorn's implementation of `Scheduler`."""

from collections import Counter
from collections.abc import Hashable
from contextlib import suppress

from hamcrest import assert_that

from rackproof.kube.objects import get_uid, has_terminated, is_deleting
from rackproof.kube.pod_resources import get_actual_requests, get_desired_requests
from rackproof.kube.resources import POD, Object
from rackproof.scenario.controller import Predicate
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.scheduler import Capability, Scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import Role, Work, list_submitted_work
from rackproof.schedulers.yunikorn import observation
from rackproof.schedulers.yunikorn.client import UnreachableError
from rackproof.schedulers.yunikorn.connection import (
    APPLICATION_LABEL,
    COMPONENT,
    NAME,
    QUEUE_LABEL,
    SCHEDULER_NAME,
    get_connection,
    is_preempted,
)
from rackproof.schedulers.yunikorn.matchers import ApplicationView, has_stable_state
from rackproof.schedulers.yunikorn.queues import QUEUE_ENTITY_TYPE, YuniKornQueues

# Messages in the allocation log of a pending pod. YuniKorn counts the first on every failed attempt, and also one of
# the others if that attempt skipped the search for preemption victims.
ATTEMPT_FAILED_MESSAGE = "Preemption does not help"
PREEMPTION_SKIPPED_MESSAGES = ("Preemption preconditions failed", "Preemption max attempts exhausted")
MIN_FAILED_ATTEMPTS = 2
"""The first attempt can have started before the last change."""
PREEMPTION_INTERVAL_SECONDS = 15


class YuniKornScheduler(Scheduler):
    name, component = NAME, COMPONENT
    capabilities = frozenset({Capability.QUOTA})

    def __init__(self, story: Story) -> None:
        super().__init__(story)
        self._state_at_probe: Hashable = None
        self._logs_at_probe: dict[str, Counter[str]] = {}

    def may_affect(self, work: Work) -> bool:
        """Any other pod that is not running may preempt `work`."""
        other_views = (build_work_view(other) for other in self._list_work() if other is not work)
        return work.scheduler_name == NAME and any(not (view.runs or view.ended) for view in other_views)

    def wait_for_cycle(self, stop_condition: Predicate) -> bool:
        """Wait until each pod runs, has ended, or has been found unschedulable with the current allocations."""
        connection, works = get_connection(self.story), self._list_work()
        if self._state_at_probe != (state := self._get_allocation_state()):
            connection.wait_for_probe()
            asks = [ask for work in works for ask in self._get_application(work).get("requests", ())]
            self._state_at_probe = state
            self._logs_at_probe = {ask["allocationKey"]: _count_log_messages(ask) for ask in asks}
        if not connection.wait_until(
            lambda: stop_condition() or all(map(self._is_stable, works)), PREEMPTION_INTERVAL_SECONDS
        ):
            for work in works:
                assert_that(build_work_view(work), has_stable_state(self._is_stable(work)))
        return not stop_condition()

    def get_state_version(self) -> Hashable:
        """A gang's timeout changes YuniKorn's own records before any allocation, so those are included."""
        with suppress(UnreachableError):
            return self._get_allocation_state(), all(map(self._is_stable, self._list_work()))
        return object()

    def create_queue(self, name: str, quota: ResourceList, is_topology_aware: bool = False) -> None:
        if is_topology_aware:
            self.require_capability(Capability.TOPOLOGY)
        self.story.get_singleton(YuniKornQueues).add_queue(name, quota)

    def build_template_patch(self, work: Work, role: Role) -> Object:
        labels = {APPLICATION_LABEL: work.object_name} | ({QUEUE_LABEL: work.pod_queue} if work.pod_queue else {})
        return {"metadata": {"labels": labels}, "spec": {"schedulerName": SCHEDULER_NAME}}

    def observe_unbound_pods(self, work: Work) -> ApplicationView:
        judge_of(self.story).wait_until_stable(controller=self)
        return observation.build_application_view(work)

    def has_preempted_pods(self, work: Work) -> bool:
        return is_preempted(observation.get_work_application(work))

    def _list_work(self) -> list[Work]:
        return list(filter(observation.is_scheduled_by_yunikorn, list_submitted_work(self.story)))

    def _get_allocation_state(self) -> Hashable:
        bound_pods = [pod for pod in self.story.stage.journal.list_objects(POD) if pod["spec"].get("nodeName")]
        sizes = {
            (get_uid(pod), frozenset((get_actual_requests(pod) or get_desired_requests(pod)).items()))
            for pod in bound_pods
            if not has_terminated(pod)
        }
        return len(judge_of(self.story).events), frozenset(sizes)

    def _is_stable(self, work: Work) -> bool:
        application = self._get_application(work)
        pods = [pod for pod in observation.list_pods_and_placeholders(work) if not has_terminated(pod)]
        unschedulable_uids = {
            ask["allocationKey"] for ask in application.get("requests", ()) if self._is_unschedulable(work, ask)
        }
        if placeholders := list(filter(observation.is_placeholder, pods)):
            # YuniKorn does not try a gang's pods while a placeholder is pending. After that, they replace all
            # placeholders.
            if not unschedulable_uids or len(placeholders) < work.pod_count:
                return False
            pods = placeholders
        allocated_uids = {
            allocation["allocationKey"]
            for allocation in application.get("allocations", ())
            if not allocation.get("preempted")
        }
        running_uids = {get_uid(pod) for pod in pods if pod["status"]["phase"] == "Running"}
        return all(
            get_uid(pod) in (running_uids & allocated_uids) | unschedulable_uids and not is_deleting(pod)
            for pod in pods
        )

    def _is_unschedulable(self, work: Work, ask: Object) -> bool:
        total_counts, recent_counts = _count_log_messages(ask), _count_log_messages(ask)
        recent_counts.subtract(self._logs_at_probe.get(ask["allocationKey"], ()))
        if recent_counts[ATTEMPT_FAILED_MESSAGE] < MIN_FAILED_ATTEMPTS or ask.get("triggeredPreemption"):
            return False
        if not work.pod_queue or len(self.story.cast.get_all(QUEUE_ENTITY_TYPE)) == 1:
            return True
        # With several queues, a failed attempt is final only if it searched them for victims.
        since_last_event = total_counts if judge_of(self.story).is_last_submission(work) else recent_counts
        return since_last_event[ATTEMPT_FAILED_MESSAGE] > sum(
            since_last_event[message] for message in PREEMPTION_SKIPPED_MESSAGES
        )

    def _get_application(self, work: Work) -> Object:
        return get_connection(self.story).api.get_application(work.object_name) or {}


def _count_log_messages(ask: Object) -> Counter[str]:
    return Counter({entry["message"]: entry["count"] for entry in ask.get("allocationLog", ())})

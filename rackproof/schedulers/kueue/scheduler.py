"""Kueue's implementation of `Scheduler`."""

from collections.abc import Collection, Sequence
from functools import partial

from rackproof.formatting import GPU_PARTITION
from rackproof.kube.api import map_concurrently
from rackproof.kube.objects import format_current_time, get_name, is_condition_true
from rackproof.kube.resources import NODE, POD, Object, Resource
from rackproof.matchers.views import Eviction, PendingReason
from rackproof.requirements import DeviceFeature
from rackproof.scenario import devices
from rackproof.scenario.controller import ClusterEvent, EventType, Predicate
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import count_pod_changes, has_pods_in_transition
from rackproof.scenario.scheduler import Capability, Queue, Scheduler
from rackproof.scenario.status import QuotaUsage, SchedulingStatus, Timer, Transition
from rackproof.scenario.story import Story
from rackproof.scenario.timers import wait_for_first_timer
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import Role, Work, list_submitted_work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue import backlog, manifests, queue_events, status, timers, workloads
from rackproof.schedulers.kueue.assignment_check import assert_pods_within_assignments
from rackproof.schedulers.kueue.cycle_probe import CycleProbe
from rackproof.schedulers.kueue.pending_messages import count_distinct_changes, find_cluster_queue
from rackproof.schedulers.kueue.queues import KueueQueue, add_queue
from rackproof.schedulers.kueue.ray_services import require_no_readiness_effect
from rackproof.schedulers.kueue.submission_order import may_preempt, wait_for_distinct_timestamp

MIN_IDLE_CYCLES = 3
NODE_CHANGE_CYCLES = 4
UNQUEUED_POD_REMOVAL_CYCLES = 12
"""Kueue checks for the removal of such pods every 10 s."""
NOT_READY_GRACE_CYCLES = 34


class KueueScheduler(Scheduler):
    name, component = kueue.NAME, "kueue"
    capabilities = frozenset(Capability)
    decision_resource = kueue.WORKLOAD
    pod_conditions = ("TerminatedByKueue",)
    late_resources = (kueue.WORKLOAD, kueue.LOCAL_QUEUE)

    def __init__(self, story: Story) -> None:
        super().__init__(story)
        self._probe = story.get_singleton(CycleProbe)
        self._check_assignments = partial(assert_pods_within_assignments, story)

    def find_pending_operation(self) -> str | None:
        return backlog.find_pending_operation(self.story)

    def may_affect(self, work: Work) -> bool:
        """Any work that is inadmissible on one flavor may preempt on the next."""
        return any(map(backlog.has_untried_flavors, list_submitted_work(self.story)))

    def may_be_starved(self) -> bool:
        return backlog.may_be_starved(self.story)

    def wait_until_idle(self, stop_condition: Predicate) -> None:
        works = list_submitted_work(self.story)
        judge_of(self.story).wait_until(lambda: stop_condition() or not any(map(has_pods_in_transition, works)))

    def wait_for_cycle(self, stop_condition: Predicate) -> bool:
        while not self._probe.wait_for_cycle(lambda: stop_condition() or self._list_blocking_timers()):
            if stop_condition():
                return False
            if blocking_timers := self._list_blocking_timers():
                wait_for_first_timer(self.story, blocking_timers, self._list_blocking_timers, stop_condition)
        return True

    def get_state_version(self) -> int:
        """Count the changes to Workloads, pods and nodes, except those of the cycle probe."""
        journal, events = self.story.stage.journal, judge_of(self.story).events
        changes = [change for change in journal.list_changes(kueue.WORKLOAD) if change.name != self._probe.name]
        workload_change_count = count_distinct_changes(changes, since=events[-1].timestamp if events else 0)
        return workload_change_count + count_pod_changes(self.story) + len(journal.list_changes(NODE))

    def get_min_idle_cycles(self) -> int:
        return MIN_IDLE_CYCLES

    def get_reaction_cycles(self, event: ClusterEvent) -> int:
        match event.event_type:
            case EventType.NODE_CHANGE | EventType.NODE_NOT_READY if event.follows_work or event.follows_queue:
                # Kueue may evaluate even the first submission before it has observed a node change.
                has_timer = event.event_type is EventType.NODE_NOT_READY and self._has_node_in_grace_period()
                return NOT_READY_GRACE_CYCLES if has_timer else NODE_CHANGE_CYCLES
            case EventType.UNQUEUED_POD_REMOVAL:
                return UNQUEUED_POD_REMOVAL_CYCLES
            case EventType.CHANGE if event.follows_work:
                return MIN_IDLE_CYCLES
        return 0

    def create_queue(self, name: str, quota: ResourceList, is_topology_aware: bool = False) -> None:
        add_queue(self.story, name, quota, is_topology_aware)

    def set_quota(self, queue: Queue, quota: ResourceList) -> None:
        assert isinstance(queue, KueueQueue)
        queue_events.set_nominal_quota(self.story, queue, quota, None)

    def allow_preemption(self, queue: Queue) -> None:
        assert isinstance(queue, KueueQueue)
        queue_events.allow_preemption(self.story, queue)

    def declare_devices(self, role: Role, resources: Collection[str]) -> None:
        if GPU_PARTITION in resources:
            devices.require_release(self.story, "kueue", ">=0.18", "It charges quota for partitions of a GPU.")
        if len(role.devices.selectors) > 1:
            devices.require_device_feature(self.story, DeviceFeature.QUEUED_FALLBACK)
            devices.require_release(self.story, "kueue", ">=0.20", f"It {DeviceFeature.QUEUED_FALLBACK}.")

    def build_labels(self, work: Work) -> dict[str, str]:
        return manifests.build_queue_labels(work)

    def build_annotations(self, work: Work) -> dict[str, str]:
        return manifests.build_size_annotations(work)

    def build_template_patch(self, work: Work, role: Role) -> Object:
        return {"metadata": {"annotations": manifests.build_topology_annotations(role, self.story.levels)}}

    def prepare_submission(self, work: Work) -> None:
        if work.queue:
            require_no_readiness_effect(work)
            self.story.stage.start_watch(kueue.WORKLOAD)
            self.story.add_postcondition(self._check_assignments)
            wait_for_distinct_timestamp(self.story)

    def release_work(self, work: Work) -> None:
        """Kueue keeps a deleted pod group's quota for replacement pods until its Workload is deleted too."""
        if work.resource == POD:
            api = self.story.stage.api
            map_concurrently(
                lambda workload: api.delete(kueue.WORKLOAD, get_name(workload), workload["metadata"]["namespace"]),
                workloads.list_workloads(work),
            )

    def report_completion(self, work: Work) -> None:
        finished = {"type": "Finished", "status": "True", "reason": "Succeeded", "message": ""}
        for workload in workloads.list_workloads(work):
            conditions = [*workload["status"]["conditions"], finished | {"lastTransitionTime": format_current_time()}]
            name, namespace = get_name(workload), workload["metadata"]["namespace"]
            self.story.stage.api.patch(
                kueue.WORKLOAD, name, {"status": {"conditions": conditions}}, namespace, "status"
            )

    def release_resources(self, created_resources: Sequence[Resource]) -> None:
        stage = self.story.stage
        if kueue.WORKLOAD in (*created_resources, *stage.journal.resources):
            stage.start_watch(kueue.WORKLOAD)
            stage.api.delete(kueue.WORKLOAD, None, stage.namespace)
            stage.journal.wait_until(
                "Kueue to release the scenario's quota",
                lambda: not any(map(kueue.has_quota_reservation, stage.journal.list_objects(kueue.WORKLOAD))),
            )
        if kueue.LOCAL_QUEUE in created_resources:
            stage.api.delete(kueue.LOCAL_QUEUE, None, stage.namespace, labelSelector=stage.selector)

    def get_status(self, work: Work) -> SchedulingStatus:
        return status.build_status(work)

    def is_status_final(self, work: Work) -> bool:
        """A pending message may cover only one of several flavors, or precede the admission of another Workload."""
        if self.get_status(work).pending_reason is PendingReason.INVALID_CLAIM:
            return False  # Kueue retries, since its cache may lack a new ResourceSlice or template.
        return not backlog.has_untried_flavors(work) and work.admission_group_count == 1

    def is_blocked_by_order(self, work: Work) -> bool:
        return any(backlog.is_behind_queue_head(self.story, workload) for workload in workloads.list_workloads(work))

    def is_granted(self, work: Work, api_object: Object) -> bool:
        return workloads.owns_workload(work, api_object) and kueue.has_quota_reservation(api_object)

    def list_evictions(self, work: Work) -> list[Eviction]:
        return status.list_evictions(work)

    def require_history(self, work: Work) -> None:
        workloads.require_workload_history(work)

    def list_transitions(self) -> list[Transition]:
        return list(status.list_transitions(self.story))

    def list_timers(self) -> list[Timer]:
        works = [work for work in list_submitted_work(self.story) if not work.deleted]
        work_timers = [timer for work in works for timer in timers.list_work_timers(work)]
        return [*work_timers, *timers.list_snapshot_timers(self.story)]

    def list_quota_usage(self) -> list[QuotaUsage]:
        return list(status.list_quota_usage(self.story))

    def get_quota_scopes(self, work: Work) -> set[str]:
        """Return the ClusterQueue names of `work`, with "" for any that is in a cohort."""
        queues = filter(None, (find_cluster_queue(self.story, workload) for workload in workloads.list_workloads(work)))
        return {"" if queue["spec"].get("cohortName") else get_name(queue) for queue in queues}

    def has_preemption_policy(self) -> bool:
        return may_preempt(self.story)

    def get_assigned_hostnames(self) -> set[str]:
        admitted = filter(kueue.is_admitted, self.story.stage.journal.list_objects(kueue.WORKLOAD))
        return {hostname for workload in admitted for hostname in kueue.get_assigned_hostnames(workload)}

    def _has_node_in_grace_period(self) -> bool:
        nodes = self.story.stage.journal.list_objects(NODE)
        return timers.uses_node_replacement_timer(self.story) and not all(
            is_condition_true(node, "Ready") for node in nodes
        )

    def _list_blocking_timers(self) -> list[Timer]:
        """List the timers that must expire before waitForPodsReady.blockAdmission lets Kueue start another cycle."""
        if not backlog.is_admission_blocked(self.story):
            return []
        starting = {work.name for work in list_submitted_work(self.story) if has_pods_in_transition(work)}
        return [
            timer
            for timer in self.list_timers()
            if timer.setting in (timers.PODS_READY_TIMEOUT, timers.RECOVERY_TIMEOUT) and timer.work_name not in starting
        ]

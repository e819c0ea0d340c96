"""kube-scheduler's implementation of `Scheduler`."""

import re
import time
from collections.abc import Hashable, Sequence

from packaging.version import Version

from rackproof.errors import Unsupported
from rackproof.kube.devices import NO_DEVICE_MESSAGE
from rackproof.kube.objects import get_condition, get_labels, is_deleting
from rackproof.kube.resources import NODE, POD, Object
from rackproof.matchers.direct_pods import SchedulingView
from rackproof.matchers.views import PendingReason, PodState
from rackproof.scenario.controller import Predicate
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view, count_pod_changes, has_pods_in_transition, list_pods
from rackproof.scenario.scheduler import Scheduler, get_work_scheduler
from rackproof.scenario.work import WORK_LABEL, Work, list_submitted_work

INSUFFICIENT_CAPACITY_PATTERN = re.compile(f"Insufficient |Too many pods|{NO_DEVICE_MESSAGE}")
EARLY_RETRY_MIN_VERSION = Version("1.33")
"""From this release, an idle scheduler retries a pod before its backoff ends (SchedulerPopFromBackoffQ)."""
MAX_RETRY_DELAY_SECONDS = 12
"""The default podMaxBackoffSeconds, 1 s until the backoff queue is flushed, and 1 s for the retry."""
POLL_INTERVAL_SECONDS = 0.2


class KubeScheduler(Scheduler):
    name = "kube-scheduler"

    def may_affect(self, work: Work) -> bool:
        return self._may_preempt([other for other in list_submitted_work(self.story) if other is not work])

    def wait_until_idle(self, stop_condition: Predicate) -> None:
        works = self._list_work()
        judge_of(self.story).wait_until(
            lambda: stop_condition() or not (any(map(has_pods_in_transition, works)) or self._may_preempt(works))
        )

    def wait_for_backoff(self, works: Sequence[Work], stop_condition: Predicate) -> bool:
        """A pod keeps its Unschedulable condition until its backoff ends, even if a node now has room for it."""
        judge, stage = judge_of(self.story), self.story.stage
        release = stage.connection.versions["kubernetes"]
        if release[:1].isdigit() and Version(release) >= EARLY_RETRY_MIN_VERSION:
            return False
        works = [work for work in self._list_work() if work in works and not judge.is_last_submission(work)]
        if not any(map(_has_unschedulable_pods, works)):
            return False
        changes = (change for resource in (NODE, POD) for change in stage.journal.list_changes(resource))
        change_time = max(change.observed_at for change in changes if change.is_significant)
        deadline = max([change_time, *(event.timestamp for event in judge.events)]) + MAX_RETRY_DELAY_SECONDS
        version = self.get_state_version()
        while time.monotonic() < deadline and any(map(_has_unschedulable_pods, works)) and not stop_condition():
            time.sleep(POLL_INTERVAL_SECONDS)
        stage.journal.wait_for_sync(POD)
        return self.get_state_version() != version

    def wait_for_cycle(self, stop_condition: Predicate) -> bool:
        """It writes each decision to the pod itself, so a journal that is in sync shows all of them."""
        if POD in (journal := self.story.stage.journal).resources:
            journal.wait_for_sync(POD)
        return not stop_condition()

    def get_state_version(self) -> Hashable:
        """An admission changes no pod at first, but the pods that follow it may preempt."""
        return count_pod_changes(self.story), self._may_preempt(list_submitted_work(self.story))

    def observe_unbound_pods(self, work: Work) -> SchedulingView:
        judge = judge_of(self.story)
        if other_names := {pod["spec"]["schedulerName"] for pod in list_pods(work)} - {"default-scheduler"}:
            raise Unsupported(f'"{work.name}" names the scheduler {min(other_names)} in its manifest.')
        self.story.stage.journal.wait_until(
            "kube-scheduler to evaluate the pod", lambda: all(map(_get_scheduled_condition, list_pods(work)))
        )
        # A pod that is preempting is marked unschedulable until its victims have terminated.
        judge.wait_until(lambda: not self._may_preempt(list_submitted_work(self.story)))
        conditions = list(map(_get_scheduled_condition, list_pods(work)))
        if conditions and not _is_scheduled(conditions[0]) and not judge.is_last_submission(work):
            conditions = [self._schedule_probe(manifest, work.namespace) for manifest in work.build_manifests()]
        lacks_capacity = any(INSUFFICIENT_CAPACITY_PATTERN.search(entry.get("message", "")) for entry in conditions)
        # Wait only so that a failure message can name the node.
        judge.wait_until(
            lambda: build_work_view(work).runs or not any(pod["spec"].get("nodeName") for pod in list_pods(work))
        )
        probe_fits = any(map(_is_scheduled, conditions))
        reason = PendingReason.NO_CAPACITY if lacks_capacity and not probe_fits else None
        return SchedulingView(build_work_view(work), reason, probe_fits)

    def _list_work(self) -> list[Work]:
        return [work for work in list_submitted_work(self.story) if not get_work_scheduler(work).binds_pods]

    def _may_preempt(self, preemptors: list[Work]) -> bool:
        works = self._list_work()
        preemptors = [work for work in preemptors if work in works]
        has_priorities = self.story.stage.owns_cluster or any(work.has_pod_priority for work in works)
        return has_priorities and any(map(_has_undecided_pods, preemptors))

    def _schedule_probe(self, manifest: Object, namespace: str | None) -> Object:
        """Return the PodScheduled condition of a new copy of a pod. kube-scheduler never rewrites an unchanged one."""
        stage, name = self.story.stage, self.story.names.generate_name("probe")
        labels = {key: value for key, value in get_labels(manifest).items() if key != WORK_LABEL}
        probe_pod = stage.create(POD, {**manifest, "metadata": {"name": name, "labels": labels}}, namespace)
        stage.journal.wait_until(
            "kube-scheduler to evaluate the probe pod",
            lambda: _get_scheduled_condition(stage.journal.find_object(POD, name)),
        )
        scheduled_condition = _get_scheduled_condition(stage.journal.find_object(POD, name))
        stage.api.delete(POD, name, probe_pod["metadata"]["namespace"], gracePeriodSeconds="0")
        return scheduled_condition


def _has_unschedulable_pods(work: Work) -> bool:
    return any(pod.state is PodState.UNSCHEDULABLE for pod in build_work_view(work).pods)


def _has_undecided_pods(work: Work) -> bool:
    """Return whether a pod of `work` is still to be created, evaluated, or bound to the node that it preempts on."""
    pods = [pod for pod in list_pods(work) if not is_deleting(pod)]
    if any(pod["status"].get("nominatedNodeName") and not pod["spec"].get("nodeName") for pod in pods):
        return True
    view = build_work_view(work)
    if any(pod.state is PodState.UNSCHEDULED for pod in view.pods):
        return not work.blocking_reasons
    return not (view.runs or view.ended) and has_pods_in_transition(work)


def _get_scheduled_condition(pod: Object | None) -> Object:
    return (pod and get_condition(pod, "PodScheduled")) or {}


def _is_scheduled(scheduled_condition: Object) -> bool:
    return scheduled_condition.get("status") == "True"

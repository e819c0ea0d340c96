"""Assertions on the evictions of all work of the scenario, a snapshot's work included."""

import time
from bisect import bisect_right

from hamcrest import assert_that

from rackproof.errors import Mistake, Unsupported
from rackproof.kube.objects import get_condition, get_name, get_uid
from rackproof.kube.resources import POD, Object
from rackproof.matchers.admission import has_loss_after, has_no_evictions
from rackproof.matchers.placement import runs
from rackproof.matchers.views import Eviction
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.pod_evictions import build_unknown_recovery_error
from rackproof.scenario.pod_losses import PodLoss, describe_pod_loss, list_pod_losses
from rackproof.scenario.scheduler import get_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.verdicts import assert_becomes, assert_current_state, require_pod_history, wait_for_evictions
from rackproof.scenario.work import WORK_ENTITY, Work, list_submitted_work
from rackproof.schedulers.kueue import api as kueue
from rackproof.twin.running_work import WorkReplayer


def assert_none_evicted(story: Story) -> None:
    """Assert that no work was evicted, ignoring the evictions that an earlier step has asserted."""
    replayer = story.get_singleton(WorkReplayer)
    _require_work(story)
    works = [work for work in list_submitted_work(story) if work.kind.has_job_object or work.asserted_eviction_counts]
    asserted_names = {work.name for work in replayer.works if work.asserted_eviction_counts}

    def find_evictions() -> dict[str, Eviction]:
        evictions = {name: entry for name, entry in replayer.find_evictions().items() if name not in asserted_names}
        for work in works:
            for eviction in build_work_view(work).evictions:
                if eviction not in work.asserted_evictions:
                    evictions[work.name] = eviction
        return evictions

    _wait_for_all_effects(story, works)
    wait_for_evictions(story, works, lambda: find_evictions() or replayer.list_disrupted_work(), replayer.list_timers)
    assert_that(find_evictions() or _find_unrecovered_snapshot_work(story), has_no_evictions())
    story.stage.journal.require_complete_history(kueue.WORKLOAD)
    for work in works:
        require_pod_history(work)


class RecoveryTracker:
    def __init__(self, story: Story) -> None:
        self._story = story
        self._assertion_times: list[float] = []

    def assert_recovered(self) -> None:
        """Assert that all disrupted work runs in full, and that some was disrupted since an earlier such assertion."""
        story, replayer = self._story, self._story.get_singleton(WorkReplayer)
        _require_work(story)
        judge = judge_of(story)
        works = [work for work in list_submitted_work(story) if work.kind.has_job_object]
        _wait_for_all_effects(story, works)
        wait_for_evictions(story, works, lambda: False, replayer.list_timers)
        # The recovery of one may preempt another, so the list is built again after the waits.
        for assert_state in (assert_becomes, assert_current_state):
            for work in filter(_must_recover, works):
                assert_state(work, runs())
            judge.wait_until_stable()
        _require_no_disrupted_snapshot_work(story)
        story.stage.journal.require_complete_history(POD, kueue.WORKLOAD)
        start_time = max((entry for entry in self._assertion_times if entry < judge.events[-1].timestamp), default=0)
        loss_times = [loss.time for work in filter(_must_recover, works) for loss in _list_disruptions(work)]
        assert_that(loss_times, has_loss_after(start_time))
        self._assertion_times.append(time.monotonic())


def _require_work(story: Story) -> None:
    if not story.cast.get_all(WORK_ENTITY) and not story.get_singleton(WorkReplayer).works:
        raise Mistake("No work runs in this scenario, so this would prove nothing. Start some first.")
    story.need("kueue")


def _wait_for_all_effects(story: Story, works: list[Work]) -> None:
    synchronizer = judge_of(story)
    synchronizer.wait_until_stable()
    synchronizer.wait_until_stable(controller=get_scheduler(story, None))
    for work in works:
        synchronizer.wait_for_effects(work)


def _must_recover(work: Work) -> bool:
    """Work that a step has ended cannot run again."""
    is_disrupted = bool(build_work_view(work).evictions or _list_disruptions(work))
    return is_disrupted and not (work.deleted or work.is_finish_requested)


def _list_disruptions(work: Work) -> list[PodLoss]:
    """List the pod losses of `work` that have an external cause, or that are no earlier than its first eviction."""
    event_times = [event.timestamp for event in judge_of(work.story).events]
    first_index = min(
        (bisect_right(event_times, entry.time) for entry in build_work_view(work).evictions), default=None
    )
    return [
        loss
        for loss in list_pod_losses(work.story, work.owns_pod, event_times)
        if loss.reason or (first_index is not None and bisect_right(event_times, loss.time) >= first_index)
    ]


def _require_no_disrupted_snapshot_work(story: Story) -> None:
    """Raise Unsupported if a snapshot's work was disrupted, since the lab lacks the job that would restart it."""
    replayer = story.get_singleton(WorkReplayer)
    for name in replayer.find_evictions():
        raise build_unknown_recovery_error(name)
    owner_names = {get_uid(pod): work.name for work in replayer.works for pod in work.objects}
    event_times = [event.timestamp for event in judge_of(story).events]
    for loss in list_pod_losses(story, lambda pod: get_uid(pod) in owner_names, event_times):
        if loss.reason:
            raise build_unknown_recovery_error(owner_names[get_uid(loss.pod)])


def _find_unrecovered_snapshot_work(story: Story) -> dict[str, Eviction]:
    """Return the snapshot's work that has lost pods for which kube-scheduler finds no other node.

    Raise Unsupported if all disrupted work could be rescheduled: the snapshot lacks the job that would restart it.
    """
    replayer = story.get_singleton(WorkReplayer)
    disrupted, evictions = replayer.list_disrupted_work(), {}
    for work, losses in disrupted:
        if not work.queue or not _can_schedule_replacements(story, work, losses):
            message = f"{describe_pod_loss(story, losses[0])}, and the work did not run in full again."
            evictions[work.name] = Eviction(losses[0].reason or "", message)
    if disrupted and not evictions:
        work, losses = disrupted[0]
        raise Unsupported(
            f'"{work.name}" of the snapshot lost a pod. {describe_pod_loss(story, losses[0])}. Another node could take '
            "it, but a snapshot does not hold the job, so whether the pod is re-created is not known."
        )
    return evictions


def _can_schedule_replacements(story: Story, work: Work, losses: list[PodLoss]) -> bool:
    journal = story.stage.journal
    pod_names = {get_name(story.get_singleton(WorkReplayer).create_replacement(work, loss.pod)) for loss in losses}

    def list_scheduled_conditions() -> list[Object]:
        pods = (pod for pod in journal.list_objects(POD) if get_name(pod) in pod_names)
        return [scheduled_condition for pod in pods if (scheduled_condition := get_condition(pod, "PodScheduled"))]

    journal.wait_until(
        "kube-scheduler to evaluate the replacement pods", lambda: len(list_scheduled_conditions()) == len(pod_names)
    )
    return all(scheduled_condition["status"] == "True" for scheduled_condition in list_scheduled_conditions())

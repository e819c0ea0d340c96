"""Decide which pod losses count as evictions of a submitted job.

A preemption always does. Any other loss does only if the job does not return to its full pod count, which is known once
the cluster is stable. The losses after one step count as one eviction, or none if a revoked admission covers them.
"""

from bisect import bisect_right

from rackproof.errors import Unsupported
from rackproof.kube.resources import POD
from rackproof.matchers.views import Eviction
from rackproof.scenario.judge import judge_of
from rackproof.scenario.pod_losses import PREEMPTION, PodLoss, describe_pod_loss, list_pod_losses
from rackproof.scenario.scheduler import get_work_scheduler
from rackproof.scenario.timers import list_backoff_timers
from rackproof.scenario.work import Work


def record_pod_evictions(work: Work) -> None:
    """Wait until each loss is recovered or final, and add the evictions among them to `work.pod_evictions`."""
    story, judge = work.story, judge_of(work.story)
    story.stage.journal.wait_for_sync(POD)

    def is_decided() -> bool:
        return all(loss.reason == PREEMPTION for loss in list_unrecorded_losses(work))

    if not is_decided():
        judge.wait_until_stable(stop_condition=is_decided)
        judge.wait_for_timers([], is_decided, list_other_timers=lambda: list_backoff_timers([work]))
        if work.kind.replaces_pods and story.declarations.provisions_nodes:
            # An unschedulable pod is not final where a node may still be provisioned for it.
            judge.wait_until(is_decided)
    for loss in list_unrecorded_losses(work):
        if loss.reason != PREEMPTION and work.queue and not work.kind.has_job_object:
            raise build_unknown_recovery_error(work.name)
        outcome = "" if loss.reason == PREEMPTION else ", and the work did not run in full again"
        message = f"{describe_pod_loss(story, loss)}{outcome}."
        work.pod_evictions.append(Eviction(loss.reason or "", message, loss.time))


def build_unknown_recovery_error(work_name: str) -> Unsupported:
    return Unsupported(
        f'"{work_name}" was evicted or lost a pod. A snapshot does not hold its job, so whether it runs again is not '
        "known."
    )


def list_unrecorded_losses(work: Work) -> list[PodLoss]:
    """List, for each step, one loss that is an eviction unless the work recovers from it."""
    scheduler = get_work_scheduler(work)
    event_times = [event.timestamp for event in judge_of(work.story).events]
    losses = list_pod_losses(work.story, work.owns_pod, event_times)
    if any(loss.reason is None for loss in losses) and scheduler.has_preempted_pods(work):
        for loss in losses:
            loss.reason = loss.reason or PREEMPTION
    revocation_indexes = [bisect_right(event_times, eviction.time) for eviction in scheduler.list_evictions(work)]
    covered = {*revocation_indexes, *(bisect_right(event_times, eviction.time) for eviction in work.pod_evictions)}
    loss_by_event: dict[int, PodLoss] = {}
    for loss in losses:
        index = bisect_right(event_times, loss.time)
        if not loss.reason or index in covered or loss.time > work.deletion_time:
            continue
        if loss.reason == PREEMPTION:
            loss_by_event[index] = loss
        elif not loss.is_recovered and index > max(revocation_indexes, default=-1):
            loss_by_event.setdefault(index, loss)
    return list(loss_by_event.values())

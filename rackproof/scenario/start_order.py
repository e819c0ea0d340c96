"""Assert the order in which two jobs started, from the journal."""

from hamcrest import assert_that

from rackproof.errors import Mistake
from rackproof.kube.objects import get_condition, get_resource_version, get_uid, is_deleting
from rackproof.kube.resources import POD
from rackproof.matchers.queue_order import QueueEntry, start_in_this_order
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view, has_pods_in_transition
from rackproof.scenario.scheduler import get_work_scheduler
from rackproof.scenario.status import AdmissionPhase
from rackproof.scenario.verdicts import require_cycle_probe
from rackproof.scenario.work import Work


def assert_starts_before(first: Work, second: Work) -> None:
    require_distinct(first, second)
    if not first.kind.has_job_object:
        second.require_job_object("when its work started")
    require_cycle_probe(first.story)

    def is_decided() -> bool:
        if has_pods_in_transition(second) and _find_start_version(second, 1) is None:
            return False
        return _find_start_version(first, first.pod_count) is not None

    judge_of(first.story).wait_until_stable(stop_condition=is_decided)
    judge_of(first.story).wait_for_timers([first], is_decided)
    journal = first.story.stage.journal
    admission_resources = {get_work_scheduler(work).decision_resource for work in (first, second) if work.queue}
    for resource in admission_resources:
        journal.wait_for_sync(resource)
    journal.require_complete_history(POD, *admission_resources)
    order_views = (
        QueueEntry(build_work_view(first), _find_start_version(first, first.pod_count)),
        QueueEntry(build_work_view(second), _find_start_version(second, 1)),
    )
    assert_that(order_views, start_in_this_order())


def require_distinct(first: Work, second: Work) -> None:
    if first is second:
        raise Mistake(f'"{first.name}" is named twice. Name two pieces of work.')


def _find_start_version(work: Work, pod_count: int) -> int | None:
    """Return the resourceVersion at which `work` started, or None until `pod_count` pods have run concurrently.

    Pods that are admitted almost simultaneously race to their nodes, so use the version of the preceding admission. If
    the pods were delayed after the admission, use the version of the pod.
    """
    journal, running_uids = work.story.stage.journal, set()
    was_delayed = any(role.is_held for role in work.roles)
    for change in journal.list_changes(POD):
        if not work.owns_pod(pod := change.object):
            continue
        was_delayed |= (get_condition(pod, "PodScheduled") or {}).get("reason") == "Unschedulable"
        running_uids.discard(get_uid(pod))
        if change.event_type != "DELETED" and pod["status"].get("phase") == "Running" and not is_deleting(pod):
            running_uids.add(get_uid(pod))
        if running_uids and len(running_uids) >= pod_count:
            running_version = get_resource_version(pod)
            return (
                running_version
                if was_delayed
                else max(
                    (version for version in _list_admission_versions(work) if version < running_version),
                    default=running_version,
                )
            )
    return None


def _list_admission_versions(work: Work) -> list[int]:
    return [
        transition.resource_version
        for transition in get_work_scheduler(work).list_transitions()
        if transition.work_name == work.name and transition.phase is AdmissionPhase.ADMITTED
    ]

"""Operations on submitted work: finish, delete and release."""

import time
from collections.abc import Callable

from rackproof.errors import Mistake
from rackproof.kube.api import STRATEGIC_PATCH, map_concurrently
from rackproof.kube.objects import get_name, get_uid, has_terminated
from rackproof.kube.resources import POD, Object
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.placement import is_started
from rackproof.scenario.controller import EventType
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view, list_pods
from rackproof.scenario.roles import HEAD, validate_role_name
from rackproof.scenario.scheduler import get_work_scheduler
from rackproof.scenario.verdicts import assert_becomes
from rackproof.scenario.work import HOLD_GATE, Work


def finish_work(work: Work) -> None:
    """Make every pod of `work` succeed, including pods that start only after others end."""
    if work.kind.has_job_object and not work.kind.can_finish:
        raise Mistake(f'"{work.name}" {work.kind.cannot_finish_reason}. It can be deleted.')
    require_not_deleted(work)
    if work.is_finish_requested:
        raise Mistake(f'"{work.name}" finished in an earlier step.')
    work.is_finish_requested = True
    assert_becomes(work, is_started(), accept_current_state=True)
    judge = judge_of(work.story)
    judge.event(_get_removal_event_type(work))
    finished_uids: set[str] = set()

    def list_unfinished_pods() -> list[Object]:
        running_uids = {pod.uid for pod in build_work_view(work).started} - finished_uids
        return [pod for pod in list_pods(work) if get_uid(pod) in running_uids]

    while not build_work_view(work).finished:
        pods = list_unfinished_pods()
        work.story.stage.node_provider.complete_pods(pods)
        finished_uids.update(map(get_uid, pods))
        if not work.kind.has_job_object:
            judge.wait_until(lambda: all(map(has_terminated, list_pods(work))))
            get_work_scheduler(work).report_completion(work)
        if not judge.wait_until(lambda: build_work_view(work).finished or list_unfinished_pods()):
            raise AssertionError(
                f'The pods of "{work.name}" have succeeded, yet {describe_work_state(build_work_view(work))}'
            )


def _delete_objects(work: Work) -> None:
    api = work.story.stage.api
    get_work_scheduler(work).release_work(work)
    map_concurrently(
        lambda api_object: api.delete(work.resource, get_name(api_object), _get_namespace(api_object)),
        [api_object for api_object in work.objects if api_object.get("kind", work.resource.kind) == work.resource.kind],
    )


def delete_work(work: Work, delete_objects: Callable[[Work], None] = _delete_objects) -> None:
    require_not_deleted(work)
    try:
        judge = judge_of(work.story)
        judge.event(_get_removal_event_type(work))
    finally:
        work.deleted, work.deletion_time = True, time.monotonic()
    delete_objects(work)
    if not judge.wait_until(lambda: not list_pods(work)):
        raise AssertionError(f'"{work.name}" was deleted, and {len(list_pods(work))} of its pods still exist.')


def delete_pod(work: Work, rank: int) -> None:
    work.require_rank(rank)
    assert_becomes(work, is_started(), accept_current_state=True)
    pod = next((pod for pod in list_pods(work) if work.get_pod_rank(pod) == rank and not has_terminated(pod)), None)
    if pod is None:
        raise Mistake(f'No running pod of "{work.name}" has the rank {rank}.')
    _delete_pod_and_wait(work, pod)


def delete_head_pod(work: Work) -> None:
    validate_role_name(work, HEAD)
    assert_becomes(work, is_started(), accept_current_state=True)
    _delete_pod_and_wait(
        work, next(pod for pod in list_pods(work) if work.get_pod_role(pod) == HEAD and not has_terminated(pod))
    )


def _delete_pod_and_wait(work: Work, pod: Object) -> None:
    judge_of(work.story).event(loses_pods=True)
    work.story.stage.api.delete(POD, get_name(pod), _get_namespace(pod))
    work.story.stage.journal.wait_until(
        "the pod to end",
        lambda: all(
            has_terminated(current_pod) for current_pod in list_pods(work) if get_uid(current_pod) == get_uid(pod)
        ),
    )


def release_held_pods(work: Work) -> None:
    """Ungate the pods of `work` and their replacements, until it runs or is no longer admitted."""
    work.require_generated('lacks the setting "pods are held"')
    if not any(role.is_held for role in work.roles):
        raise Mistake(f'The pods of "{work.name}" are not held.')
    judge, stage = judge_of(work.story), work.story.stage
    judge.event()
    ungate_patch = {"spec": {"schedulingGates": [{"name": HOLD_GATE, "$patch": "delete"}]}}

    def list_held_pods() -> list[Object]:
        return [
            pod
            for pod in list_pods(work)
            if {"name": HOLD_GATE} in pod["spec"].get("schedulingGates", ()) and not has_terminated(pod)
        ]

    while judge.wait_until(
        lambda: list_held_pods() or build_work_view(work).is_started or not build_work_view(work).admitted
    ) and (pods := list_held_pods()):
        for pod in pods:
            stage.journal.wait_for_write(POD, stage.patch(POD, get_name(pod), ungate_patch, STRATEGIC_PATCH))


def _get_removal_event_type(work: Work) -> EventType:
    return EventType.CHANGE if work.queue else EventType.UNQUEUED_POD_REMOVAL


def require_not_deleted(work: Work) -> None:
    if work.deleted:
        raise Mistake(f'"{work.name}" was deleted in an earlier step.')


def _get_namespace(api_object: Object) -> str:
    return str(api_object["metadata"]["namespace"])

"""Build matcher inputs for YuniKorn's work from its REST API and the journal."""

from rackproof.errors import Mistake
from rackproof.kube.objects import get_annotations, get_labels, get_uid
from rackproof.kube.resources import POD, Object
from rackproof.matchers.views import PendingReason
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.work import Work
from rackproof.schedulers.yunikorn.connection import (
    APPLICATION_LABEL,
    NAME,
    get_application,
    get_connection,
    is_preempted,
)
from rackproof.schedulers.yunikorn.matchers import ApplicationView, PlaceholderCounts


def is_scheduled_by_yunikorn(work: Work) -> bool:
    return work.scheduler_name == NAME


def require_scheduled_by_yunikorn(work: Work) -> None:
    work.require_generated("has no YuniKorn application that a step can look up")
    if not is_scheduled_by_yunikorn(work):
        raise Mistake(f'"{work.name}" is not scheduled by YuniKorn.')


def get_work_application(work: Work) -> Object:
    return get_application(work.story, work.object_name)


def list_pods_and_placeholders(work: Work) -> list[Object]:
    return [pod for pod in work.story.stage.journal.list_objects(POD) if _is_application_pod(work, pod)]


def is_placeholder(pod: Object) -> bool:
    return any(key.endswith("/placeholder") for key in get_annotations(pod))


def build_application_view(work: Work) -> ApplicationView:
    application = get_work_application(work)
    placeholder_uids, bound_uids, early_bound_uids = set(), set(), set()
    for change in work.story.stage.journal.list_changes(POD):
        if _is_application_pod(work, pod := change.object) and pod["spec"].get("nodeName"):
            if is_placeholder(pod):
                placeholder_uids.add(get_uid(pod))
            else:
                bound_uids.add(get_uid(pod))
                early_bound_uids |= {get_uid(pod)} if len(placeholder_uids) < work.pod_count else set()
    return ApplicationView(
        build_work_view(work),
        pending_reason=get_pending_reason(work, application),
        placeholders=count_placeholders(work, application),
        ever_bound_count=len(bound_uids),
        early_bound_count=len(early_bound_uids),
        preempted=is_preempted(application),
    )


def count_placeholders(work: Work, application: Object) -> PlaceholderCounts:
    groups = application.get("placeholderData", ())
    expected, replaced, timed_out = (
        sum(group.get(key, 0) for group in groups) for key in ("count", "replaced", "timedout")
    )
    return PlaceholderCounts(
        expected, replaced, timed_out, remaining=sum(map(is_placeholder, list_pods_and_placeholders(work)))
    )


def get_pending_reason(work: Work, application: Object) -> PendingReason | None:
    """Return why `work` is pending, or None if it has no pending request.

    YuniKorn's log also reports a full cluster as a queue limit, so compare the queue's usage with its limits.
    """
    if not (asks := application.get("requests")):
        return None
    queue = get_connection(work.story).api.get_queue(application["queueName"]) or {}
    used, limits = queue.get("allocatedResource", {}), queue.get("maxResource", {})
    exceeds_limit = any(
        used.get(name, 0) + ask["resource"].get(name, 0) > limits[name] for ask in asks for name in limits
    )
    return PendingReason.QUOTA_IN_USE if exceeds_limit else PendingReason.NO_CAPACITY


def _is_application_pod(work: Work, pod: Object) -> bool:
    return get_labels(pod).get(APPLICATION_LABEL) == work.object_name

"""List the running timers, decide which can change an assertion, and wait for them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

from rackproof.errors import Unsupported
from rackproof.kube.objects import (
    find_toleration,
    get_condition,
    get_name,
    has_terminated,
    is_deleting,
)
from rackproof.kube.resources import NODE, Object
from rackproof.matchers.views import TEMPORARY_REASONS, PendingReason
from rackproof.scenario.controller import Predicate
from rackproof.scenario.job_backoff import get_remaining_backoff_seconds
from rackproof.scenario.observation import build_work_view, list_pods
from rackproof.scenario.scheduler import get_work_scheduler, list_active_schedulers
from rackproof.scenario.status import Timer, TimerEffect
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work, list_submitted_work

MAX_TIMER_WAIT_SECONDS = 120
NOT_READY_TAINT = {"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"}
JOB_BACKOFF = "of the Job controller's backoff, which doubles with each failed pod unless backoffLimitPerIndex is set,"

logger = logging.getLogger(__name__)


def list_timers(story: Story) -> list[Timer]:
    works = [work for work in list_submitted_work(story) if not work.deleted]
    pods = ((work.name, pod) for work in works for pod in list_pods(work))
    timers = [timer for scheduler in list_active_schedulers(story) for timer in scheduler.list_timers()]
    return [*timers, *list_backoff_timers(works), *list_toleration_timers(story, pods)]


def wait_for_first_timer(
    story: Story, timers: list[Timer], list_running: Callable[[], list[Timer]], stop_condition: Predicate
) -> Timer:
    """Wait until the shortest of `timers` has expired or is cancelled, and return it."""
    timer = min(timers, key=lambda timer: timer.remaining_seconds)
    if not _is_short(timer):
        raise Unsupported(
            f'The timer {timer.setting} will {timer.effect} "{timer.work_name}" in up to '
            f"{timer.remaining_seconds:.0f} s, which could change this result. Rackproof waits at most "
            f"{MAX_TIMER_WAIT_SECONDS} s for a timer: change that setting to test what follows it."
        )
    logger.debug(
        'Waiting up to %.0f s for the timer %s of "%s".', timer.remaining_seconds, timer.setting, timer.work_name
    )
    story.stage.journal.try_wait_until(
        lambda: stop_condition() or all(other.key != timer.key for other in list_running()),
        grace_seconds=max(0, timer.remaining_seconds),
    )
    return timer


def is_relevant(timer: Timer, story: Story, subjects: Sequence[Work], about_evictions: bool) -> bool:
    """Return whether `timer` must expire before an assertion about `subjects` has a result.

    `about_evictions` is true for an assertion about their history of evictions, and false for one about their state.
    """
    is_own = any(work.name == timer.work_name for work in subjects)
    others = [work for work in subjects if work.name != timer.work_name]
    frees_resources = not about_evictions and any(_may_start_after(timer, work) for work in others)
    if timer.is_execution_limit:
        # All work ends eventually, and a state assertion refers to the time before that.
        return (is_own and about_evictions) or (_is_short(timer) and frees_resources)
    if timer.effect is TimerEffect.RESTART:
        return is_own
    changes_own_state = timer.invalidates_state or timer.effect is TimerEffect.REQUEUE
    if _is_short(timer) or frees_resources or (is_own and (about_evictions or changes_own_state)):
        return True
    return (
        any(view.queued and view.is_pending for view in map(build_work_view, list_submitted_work(story)))
        and any(scheduler.has_preemption_policy() for scheduler in list_active_schedulers(story))
        and any(build_work_view(work).has_quota_reservation for work in others)
    )


def list_backoff_timers(works: Iterable[Work]) -> Iterator[Timer]:
    for work in works:
        if remaining_seconds := get_remaining_backoff_seconds(work):
            yield Timer(work.name, JOB_BACKOFF, TimerEffect.RESTART, remaining_seconds)


def list_toleration_timers(story: Story, pods: Iterable[tuple[str, Object]]) -> Iterator[Timer]:
    """Yield a timer for each pod that a NoExecute taint is going to remove. `pods` pairs each with its work's name."""
    taints_by_node = {get_name(node): _list_evicting_taints(node) for node in story.stage.journal.list_objects(NODE)}
    for work_name, pod in pods:
        if has_terminated(pod) or is_deleting(pod):
            continue
        for taint in taints_by_node.get(pod["spec"].get("nodeName"), ()):
            toleration = find_toleration(pod["spec"].get("tolerations", ()), taint) or {"tolerationSeconds": 0}
            if (seconds := toleration.get("tolerationSeconds")) is not None:
                # A node that is not ready may recover, so its pods keep their assignment until their toleration ends.
                is_permanent = taint["key"] != NOT_READY_TAINT["key"]
                setting = f"tolerationSeconds for {taint['key']}"
                yield Timer(work_name, setting, TimerEffect.EVICTION, seconds, invalidates_state=is_permanent)


def _list_evicting_taints(node: Object) -> list[Object]:
    taints = [taint for taint in node["spec"].get("taints", ()) if taint["effect"] == "NoExecute"]
    # The node controller adds this taint some seconds after the condition changes.
    return [*taints, NOT_READY_TAINT] if (get_condition(node, "Ready") or {}).get("status") == "False" else taints


def _is_short(timer: Timer) -> bool:
    return timer.remaining_seconds <= MAX_TIMER_WAIT_SECONDS


def _may_start_after(timer: Timer, work: Work) -> bool:
    view = build_work_view(work)
    if view.is_started or view.ended or view.pending_checks or view.pending_reason not in (None, *TEMPORARY_REASONS):
        return False
    if view.pending_reason != PendingReason.QUOTA_IN_USE:
        return True
    owners = [other for other in list_submitted_work(work.story) if other.name == timer.work_name]
    get_scopes = get_work_scheduler(work).get_quota_scopes
    return not owners or not get_scopes(work).isdisjoint(get_scopes(owners[0]))

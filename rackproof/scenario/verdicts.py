"""Assertions on submitted work. Each waits for the synchronizer (Judge), and then evaluates its matcher."""

import logging
from collections.abc import Callable, Iterable, Sequence

from hamcrest import assert_that
from hamcrest.core.matcher import Matcher

from rackproof.kube.resources import POD
from rackproof.matchers.admission import is_evicted
from rackproof.matchers.base import Claim
from rackproof.matchers.placement import runs_with_pod_count
from rackproof.matchers.views import PodState, WorkView
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.pod_evictions import build_unknown_recovery_error, list_unrecorded_losses, record_pod_evictions
from rackproof.scenario.scheduler import get_default_scheduler, get_work_scheduler
from rackproof.scenario.status import Timer
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work

logger = logging.getLogger(__name__)


class WorkAssertionError(AssertionError):
    """An assertion failure that carries its work and matcher, so that the report can draw a diagram."""

    def __init__(self, message: str, work: Work, matcher: Matcher[WorkView]) -> None:
        super().__init__(message)
        self.work, self.matcher = work, matcher


def assert_current_state(work: Work, matcher: Matcher[WorkView]) -> None:
    try:
        assert_that(build_work_view(work), matcher)
    except AssertionError as error:
        raise WorkAssertionError(str(error), work, matcher) from None


def assert_becomes(work: Work, claim: Matcher[WorkView], accept_current_state: bool = False) -> None:
    """Wait for the first match of `claim` that does not predate the last event.

    Set `accept_current_state` to accept an older match too, for an action that needs the state only as a precondition.
    """
    judge = judge_of(work.story)

    def has_result(view: WorkView) -> bool:
        return view.ended or view.runs or claim.matches(view) or _has_lost_irreplaceable_pods(work, view)

    def is_final() -> bool:
        return has_result(build_work_view(work)) and not judge.find_pending_operation()

    def is_decided() -> bool:
        """Only a timer can change started work that does not run, such as the toleration of an unready node."""
        view = build_work_view(work)
        return (has_result(view) or view.is_started) and not judge.find_pending_operation()

    def wait_for_result() -> None:
        logger.debug('Waiting for "%s" to match: %s.', work.name, claim)
        if work.queue and judge.is_last_submission(work):
            judge.wait_until_stable(stop_condition=is_decided)
        else:
            judge.wait_until(is_decided)

    judge.wait_for_sync()
    if not accept_current_state:
        _wait_for_effects(work, claim)
    wait_for_result()
    if not is_final() and judge.wait_for_timers([work], is_final):
        wait_for_result()
    _require_known_state(work)
    assert_current_state(work, claim)


def assert_refused(work: Work, claim: Matcher[WorkView]) -> None:
    """Assert that `work` is pending. Accept a new pending message at once, and an older one only when stable."""
    require_cycle_probe(work.story)
    judge = judge_of(work.story)
    is_new_submission = bool(work.queue) and judge.is_last_submission(work) and not judge.has_unprocessed_events

    def is_decided() -> bool:
        view = build_work_view(work)
        return _has_run_or_ended(work, view) or (
            is_new_submission and claim.matches(view) and get_work_scheduler(work).is_status_final(work)
        )

    judge.wait_until_stable(stop_condition=is_decided)
    judge.wait_for_timers([work], lambda: _has_run_or_ended(work, build_work_view(work)))
    _require_known_state(work)
    assert_current_state(work, claim)
    judge.expect_to_stay_pending(work, get_work_scheduler(work))


def assert_stable_state(work: Work, matcher: Matcher[WorkView]) -> None:
    """Assert `matcher` once the cluster is stable, for a state that may be transient before `work` runs."""
    require_cycle_probe(work.story)
    judge = judge_of(work.story)
    judge.wait_until_stable(stop_condition=lambda: _has_run_or_ended(work, build_work_view(work)))
    if matcher.matches(build_work_view(work)):
        judge.wait_for_timers(
            [work], lambda: _has_run_or_ended(work, build_work_view(work)) or not matcher.matches(build_work_view(work))
        )
    _require_known_state(work)
    assert_that(build_work_view(work), matcher)


def assert_running_pod_count(work: Work, count: int) -> None:
    """Assert the number of running pods once the cluster is stable, since it passes through lower ones."""
    require_cycle_probe(work.story)
    judge, matcher = judge_of(work.story), runs_with_pod_count(count)
    judge.wait_until_stable()
    judge.wait_for_effects(work)
    judge.wait_for_timers([work])
    _require_known_state(work)
    assert_current_state(work, matcher)


def assert_happened(work: Work, claim: Matcher[WorkView]) -> None:
    """Wait until the history of `work` matches `claim`. Fail if the cluster becomes stable first."""
    require_cycle_probe(work.story)
    judge = judge_of(work.story)

    def has_happened() -> bool:
        return claim.matches(build_work_view(work))

    judge.wait_until_stable(stop_condition=has_happened)
    if not has_happened():
        judge.wait_for_effects(work)
        wait_for_evictions(work.story, [work], has_happened)
    if not has_happened():
        get_work_scheduler(work).require_history(work)
    assert_current_state(work, claim)


def assert_evicted(work: Work, build_matcher: Callable[[int], Claim[WorkView]] = is_evicted) -> None:
    """Assert that `work` was evicted since the last block of actions began, and not only as an earlier step asserts."""
    require_cycle_probe(work.story)
    work.story.declarations.asserts_evictions = True
    event_count, start_time = len(judge_of(work.story).events), judge_of(work.story).get_block_start_time()
    asserted_count = max(
        (count for event_index, count in work.asserted_eviction_counts.items() if event_index < event_count), default=0
    )

    def find_mismatch(view: WorkView) -> str | None:
        earlier_count = sum(eviction.time < start_time for eviction in view.evictions)
        return build_matcher(max(asserted_count, earlier_count)).find_mismatch(view)

    assert_happened(work, Claim(str(build_matcher(0)), find_mismatch))
    if work.admission_group_count > 1:
        # Its admission groups are evicted one by one, and the rest must not satisfy a later assertion.
        judge_of(work.story).wait_until_stable()
    evictions = build_work_view(work).evictions
    work.asserted_eviction_counts[event_count] = len(evictions)
    work.asserted_evictions.update(eviction for eviction in evictions if eviction.time >= start_time)


def assert_never(work: Work, claim: Matcher[WorkView]) -> None:
    """Assert `claim` on the history, once `work` has run or ended after the last event, or the cluster is stable."""
    require_cycle_probe(work.story)
    judge, journal = judge_of(work.story), work.story.stage.journal
    judge.wait_for_sync()
    if judge.has_unprocessed_events:
        judge.wait_until_stable(
            stop_condition=lambda: not claim.matches(view := build_work_view(work)) or _has_run_or_ended(work, view)
        )
    judge.wait_for_effects(work)
    if work.queue:
        journal.wait_for_sync(get_work_scheduler(work).decision_resource)
    if claim.matches(build_work_view(work)):
        wait_for_evictions(work.story, [work], lambda: not claim.matches(build_work_view(work)))
    assert_current_state(work, claim)
    get_work_scheduler(work).require_history(work)
    require_pod_history(work)


def require_cycle_probe(story: Story) -> None:
    """Require the default scheduler, whose cycles measure how long an assertion waits for something to happen."""
    get_default_scheduler(story).require_running()


def wait_for_evictions(
    story: Story,
    works: Sequence[Work],
    stop_condition: Callable[[], object],
    list_other_timers: Callable[[], Iterable[Timer]] = tuple,
) -> None:
    """Record the evictions of `works` that result from pod losses, and wait for those that timers will cause."""

    def has_new_losses() -> bool:
        return any(map(list_unrecorded_losses, works))

    # A timer may remove pods, and that loss may decide the assertion before a longer timer makes it unsupported.
    while True:
        for work in works:
            record_pod_evictions(work)
        judge_of(story).wait_for_timers(works, lambda: stop_condition() or has_new_losses(), True, list_other_timers)
        if not has_new_losses():
            return


def require_pod_history(work: Work) -> None:
    """Raise InfrastructureError if a gap in the journal could hide a lost pod of `work`."""
    journal = work.story.stage.journal
    if journal.has_gap(POD):
        pod_uids = {change.uid for change in journal.list_changes(POD) if work.owns_pod(change.object)}
        if pod_uids != {pod.uid for pod in build_work_view(work).started}:
            journal.require_complete_history(POD)


def _wait_for_effects(work: Work, matcher: Matcher[WorkView]) -> None:
    """Wait until a state of `work` that would decide `matcher` is known not to predate the last event."""
    judge = judge_of(work.story)

    def has_changed() -> bool:
        return not judge.is_unchanged_since_last_event(build_work_view(work))

    view = build_work_view(work)
    if judge.predates_last_event(view) and (view.admitted or view.runs or matcher.matches(view)):
        judge.wait_until_stable(stop_condition=has_changed)
    judge.wait_for_effects(work)
    if not has_changed() and matcher.matches(build_work_view(work)):
        judge.wait_for_timers([work], has_changed)


def _require_known_state(work: Work) -> None:
    if not work.kind.has_job_object and (build_work_view(work).evictions or list_unrecorded_losses(work)):
        raise build_unknown_recovery_error(work.name)


def _has_lost_irreplaceable_pods(work: Work, view: WorkView) -> bool:
    is_incomplete = sum(pod.state not in (PodState.TERMINATING, PodState.FAILED) for pod in view.pods) < work.pod_count
    is_unmanaged = not work.queue or not work.kind.has_job_object
    return is_unmanaged and not work.kind.replaces_pods and is_incomplete and bool(list_unrecorded_losses(work))


def _has_run_or_ended(work: Work, view: WorkView) -> bool:
    return view.ended or (view.runs and not judge_of(work.story).predates_last_event(view))

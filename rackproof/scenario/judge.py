"""Decide when the cluster has finished reacting, so that an assertion can be evaluated. See docs/architecture.md."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial

from rackproof.errors import InfrastructureError
from rackproof.kube.resources import POD
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.views import WorkView
from rackproof.scenario.controller import ClusterEvent, Controller, EventType, Predicate
from rackproof.scenario.job_backoff import compute_backoff_seconds
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.scheduler import Scheduler, get_work_scheduler, list_active_schedulers
from rackproof.scenario.status import Timer
from rackproof.scenario.story import Story
from rackproof.scenario.timers import is_relevant, list_timers, wait_for_first_timer
from rackproof.scenario.work import BACKGROUND_WORK, Work, list_submitted_work

MAX_UNSTABLE_CYCLES = 120
EVICTION_LOOP_THRESHOLD = 5
MAX_WAIT_ATTEMPTS, SLOW_CYCLE_SECONDS = 5, 3

logger = logging.getLogger(__name__)


class Judge:
    """Synchronizer: records the scenario's events, and waits for the controllers that react to them."""

    def __init__(self, story: Story) -> None:
        self._story, self._journal = story, story.stage.journal
        schedulers = list_active_schedulers(story)
        self._primary_scheduler = schedulers[0]
        """Its cycles measure a wait that names no controller."""
        self.controllers: list[Controller] = list(schedulers)
        self.events: list[ClusterEvent] = []
        self._processed_event_counts: Counter[Controller] = Counter()
        self._stable_versions: dict[Controller, Hashable] = {}
        self._pod_loss_count = 0
        self._views_before_last_event: dict[str, WorkView] = {}
        self._checked_decision_count = 0
        self._expected_pending: dict[Work, tuple[Scheduler, int]] = {}

    def event(
        self, event_type: EventType = EventType.CHANGE, submitted_work: Work | None = None, loses_pods: bool = False
    ) -> None:
        """Record an event. Call this before changing the cluster."""
        for controller in self.controllers:
            controller.wait_before_event()
        self.wait_for_sync()
        if self._expected_pending and self._story.plan.requirements.exclusive:
            # A pending retry from the setup steps would be mistaken for a reaction to this event.
            self.wait_until_stable()
        starts_block = bool(self.events) and self.events[-1].block_index != self._story.block_index
        if starts_block and self._story.plan.declarations.asserts_evictions and self._may_still_evict():
            # A late eviction by the previous block would be mistaken for a reaction to this one.
            self.wait_until_stable()
        self._assert_stayed_pending()
        works = list_submitted_work(self._story)
        self._views_before_last_event = {work.name: build_work_view(work) for work in works}
        self._pod_loss_count += loses_pods
        self._stable_versions.clear()
        has_queue = bool(self._story.cast.get_all("queue"))
        has_work = bool(works or self._story.cast.get_all(BACKGROUND_WORK))
        self.events.append(
            ClusterEvent(event_type, time.monotonic(), submitted_work, has_work, has_queue, self._story.block_index)
        )

    def get_block_start_time(self) -> float:
        """Return the time of the first event in the last block of steps that has any."""
        return next((entry.timestamp for entry in self.events if entry.block_index == self.events[-1].block_index), 0)

    @property
    def has_unprocessed_events(self) -> bool:
        return self._get_reaction_cycles(self._primary_scheduler) > 0

    def predates_last_event(self, view: WorkView) -> bool:
        """Return whether `view` is unchanged since the last event, and the scheduler may still react to that event."""
        return self.has_unprocessed_events and self.is_unchanged_since_last_event(view)

    def is_unchanged_since_last_event(self, view: WorkView) -> bool:
        """Compare `view` with the state before the last event. Ignore pods that have only finished starting."""
        previous_view = self._views_before_last_event.get(view.name)
        if previous_view is None:
            return False
        has_same_pods = {pod.uid for pod in previous_view.started} <= {pod.uid for pod in view.started}
        return has_same_pods and _get_admission_state(previous_view) == _get_admission_state(view)

    def is_last_submission(self, work: Work) -> bool:
        """Return whether the last event is the submission of `work`."""
        return bool(self.events) and self.events[-1].submitted_work is work

    def find_pending_operation(self) -> str | None:
        return next(filter(None, (controller.find_pending_operation() for controller in self.controllers)), None)

    def wait_until(self, predicate: Predicate) -> bool:
        """Wait for `predicate` while the cluster makes progress, and return whether it holds.

        The timeout is extended by a controller's backoff after pod losses.
        """

        def check_predicate() -> object:
            if not (result := predicate()):
                self._assert_no_eviction_loop()
            return result

        scheduler, backoff_seconds = self._primary_scheduler, compute_backoff_seconds(self._pod_loss_count)
        stage = self._story.stage
        for _ in range(MAX_WAIT_ATTEMPTS):
            if self._journal.try_wait_until(check_predicate, grace_seconds=backoff_seconds):
                return True
            # A timeout counts as a failure only if the scheduling cycles have their normal duration.
            start_time = time.monotonic()
            if not scheduler.wait_for_cycle(predicate):
                return True
            if time.monotonic() - start_time >= SLOW_CYCLE_SECONDS or scheduler.may_be_starved():
                slow_name = scheduler.name
            elif stage.connection.is_controller_manager_slow(stage.selector, SLOW_CYCLE_SECONDS):
                slow_name = "kube-controller-manager"
            else:
                return False
        raise InfrastructureError(
            f"{slow_name} is too slow for this assertion to have a result. Run fewer scenarios at once: --jobs N."
        )

    def wait_for_sync(self) -> None:
        """Wait until no controller has a pending operation."""
        if operation := self.find_pending_operation():
            logger.debug("Waiting for a pending operation: %s.", operation)
            if not self.wait_until(lambda: not self.find_pending_operation()):
                raise AssertionError(f"Timed out waiting for a pending operation: {self.find_pending_operation()}.")
        self._journal.raise_if_failed()

    def wait_until_stable(
        self, stop_condition: Predicate = lambda: False, controller: Controller | None = None
    ) -> None:
        """Wait until enough consecutive cycles of `controller` pass without a change, or `stop_condition` holds."""
        controller = controller or self._primary_scheduler
        idle_cycles = unstable_cycles = 0
        while unstable_cycles < MAX_UNSTABLE_CYCLES:
            self.wait_for_sync()
            self._assert_no_eviction_loop()
            if (
                controller in self._stable_versions
                and self._stable_versions[controller] == controller.get_state_version()
            ):
                return
            if not idle_cycles:
                controller.wait_until_idle(stop_condition)
            version = controller.get_state_version()
            if stop_condition():
                return
            logger.debug("Waiting for a cycle of %s, after %d without a change.", controller.name, idle_cycles)
            if not controller.wait_for_cycle(stop_condition):
                return
            if controller.get_state_version() != version:
                idle_cycles, unstable_cycles = 0, unstable_cycles + 1
            elif (idle_cycles := idle_cycles + 1) >= max(
                controller.get_min_idle_cycles(), self._get_reaction_cycles(controller)
            ):
                self._stable_versions[controller] = version
                self._processed_event_counts[controller] = len(self.events)
                return
        raise AssertionError(f"The cluster is still changing after {MAX_UNSTABLE_CYCLES} cycles of {controller.name}.")

    def wait_for_effects(self, work: Work) -> None:
        """Wait until every controller has applied all events so far to `work`, or is stable."""
        has_waited = False
        for controller in self.controllers:
            if controller.may_affect(work):
                self.wait_until_stable(partial(_is_unaffected, work, controller), controller)
                self.wait_for_sync()
                has_waited = True
        if POD in self._journal.resources and (has_waited or not self.is_last_submission(work)):
            self._journal.wait_for_sync(POD)

    def wait_for_timers(
        self,
        subjects: Sequence[Work],
        stop_condition: Predicate = lambda: False,
        about_evictions: bool = False,
        list_other_timers: Callable[[], Iterable[Timer]] = tuple,
    ) -> bool:
        """Let each timer that could change an assertion about `subjects` expire, and return whether any did.

        Raise Unsupported for one that is too long. A timer that restarts is awaited once, since its cycle repeats.
        """
        story, expired = self._story, set[tuple[str, str]]()

        def list_running() -> list[Timer]:
            timers = [timer for timer in list_timers(story) if is_relevant(timer, story, subjects, about_evictions)]
            return [timer for timer in (*timers, *list_other_timers()) if timer.key not in expired]

        for controller in self.controllers:
            if controller.wait_for_backoff(subjects, stop_condition):
                self.wait_until_stable(stop_condition=stop_condition)
        while list_running() and not stop_condition():
            # Work whose pods are only starting has a timer too.
            self.wait_until_stable(stop_condition=lambda: stop_condition() or not list_running())
            if not stop_condition() and (timers := list_running()):
                expired.add(wait_for_first_timer(story, timers, list_running, stop_condition).key)
                self.wait_until_stable(stop_condition=stop_condition)
        return bool(expired)

    def expect_to_stay_pending(self, work: Work, scheduler: Scheduler) -> None:
        """Record that `scheduler` keeps `work` pending. The scenario fails if that changes before the next event."""
        self._expected_pending[work] = scheduler, len(self._journal.list_changes(scheduler.decision_resource))
        self._story.add_postcondition(self._assert_stayed_pending)

    def _may_still_evict(self) -> bool:
        scheduler = self._primary_scheduler
        unprocessed_events = self.events[self._processed_event_counts[scheduler] :]
        return any(event.follows_work and scheduler.get_reaction_cycles(event) for event in unprocessed_events)

    def _get_reaction_cycles(self, controller: Controller) -> int:
        unprocessed_events = self.events[self._processed_event_counts[controller] :]
        return max(map(controller.get_reaction_cycles, unprocessed_events), default=0)

    def _assert_no_eviction_loop(self) -> None:
        """Fail if work is evicted repeatedly. Such a loop counts as progress, so a wait would never time out."""
        scheduler = self._primary_scheduler
        decision_count = len(self._journal.list_changes(scheduler.decision_resource))
        if decision_count == self._checked_decision_count:
            return
        self._checked_decision_count = decision_count
        start_time = self.events[-1].timestamp if self.events else 0
        for work in list_submitted_work(self._story):
            evictions = [entry for entry in get_work_scheduler(work).list_evictions(work) if entry.time > start_time]
            if len(evictions) >= EVICTION_LOOP_THRESHOLD * max(1, work.admission_group_count):
                raise AssertionError(f'"{work.name}" is evicted repeatedly with no event. {evictions[-1].explanation}')

    def _assert_stayed_pending(self) -> None:
        expected_pending, self._expected_pending = self._expected_pending, {}
        for resource in {scheduler.decision_resource for scheduler, _ in expected_pending.values()}:
            self._journal.wait_for_sync(resource)
        for work, (scheduler, start_index) in expected_pending.items():
            scheduler.require_history(work)
            later_changes = self._journal.list_changes(scheduler.decision_resource)[start_index:]
            if any(scheduler.is_granted(work, change.object) for change in later_changes):
                raise AssertionError(
                    f'"{work.name}" was pending, and then {scheduler.name} scheduled it with no further event: '
                    f"{describe_work_state(build_work_view(work))}"
                )


def _is_unaffected(work: Work, controller: Controller) -> bool:
    return not controller.may_affect(work)


def _get_admission_state(view: WorkView) -> object:
    return view.admitted, view.ended, len(view.evictions)


def judge_of(story: Story) -> Judge:
    return story.get_singleton(Judge)

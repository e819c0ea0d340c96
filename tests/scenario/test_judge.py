"""The stabilization loop, against a fake controller whose cycles take no time."""

from types import SimpleNamespace

import pytest
from harness import ROOT

from rackproof.errors import InfrastructureError
from rackproof.kube.journal import Journal
from rackproof.scenario import judge as judge_module
from rackproof.scenario.controller import EventType
from rackproof.scenario.judge import judge_of
from rackproof.scenario.kinds.plain_pod import PlainPod
from rackproof.scenario.scheduler import Scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.submission import NO_SETTINGS
from rackproof.scenario.work import BACKGROUND_WORK, WORK_LABEL, WORKER, Role, Work
from rackproof.schedulers.kube_scheduler import scheduler as kube_scheduler
from rackproof.targets.profile import Profile


class FakeScheduler(Scheduler):
    name = "Fake"

    def __init__(self, story):
        super().__init__(story)
        self.cycle_count = self.version = self.idle_wait_count = 0
        self.changing_cycles = set()
        self.affected_until_cycle = 0
        self.pending_operation = None
        self.is_starved = False

    def find_pending_operation(self):
        return self.pending_operation

    def may_affect(self, work):
        return self.cycle_count < self.affected_until_cycle

    def may_be_starved(self):
        return self.is_starved

    def wait_until_idle(self, stop_condition):
        self.idle_wait_count += 1

    def wait_for_cycle(self, stop_condition):
        self.cycle_count += 1
        self.version += self.cycle_count in self.changing_cycles
        return not stop_condition()

    def get_state_version(self):
        return self.version

    def get_min_idle_cycles(self):
        return 3

    def get_reaction_cycles(self, event):
        return 7 if event.event_type is EventType.NODE_CHANGE else 0


@pytest.fixture
def story():
    planned_story = Story(Profile.model_construct(levels={}), ROOT, [FakeScheduler])
    connection = SimpleNamespace(is_controller_manager_slow=lambda *_: False)
    stage = SimpleNamespace(journal=Journal(api=None, timeout_seconds=0.01), connection=connection, selector="")
    return planned_story.create_live_context(stage)


@pytest.fixture
def judge(story):
    return judge_of(story)


@pytest.fixture
def scheduler(story):
    return story.get_singleton(FakeScheduler)


def test_stable_after_minimum_idle_cycles(judge, scheduler):
    judge.wait_until_stable()
    assert (scheduler.cycle_count, scheduler.idle_wait_count) == (3, 1)


def test_change_restarts_idle_cycle_count(judge, scheduler):
    scheduler.changing_cycles = {3, 5}
    judge.wait_until_stable()
    assert (scheduler.cycle_count, scheduler.idle_wait_count) == (8, 3)


def test_stability_lasts_until_change_or_event(judge, scheduler):
    judge.wait_until_stable()
    judge.wait_until_stable()
    assert scheduler.cycle_count == 3
    scheduler.version += 1
    judge.wait_until_stable()
    assert scheduler.cycle_count == 6
    judge.event()
    judge.wait_until_stable()
    assert scheduler.cycle_count == 9


def test_slowest_reaction_applies_until_stable(judge, scheduler):
    judge.event(EventType.NODE_CHANGE)
    judge.event()
    assert judge.has_unprocessed_events
    judge.wait_until_stable()
    assert (scheduler.cycle_count, judge.has_unprocessed_events) == (7, False)
    judge.event()
    judge.wait_until_stable()
    assert scheduler.cycle_count == 10


def test_event_follows_background_work(story, judge):
    judge.event()
    story.cast.add(BACKGROUND_WORK, SimpleNamespace(name="vision/finetune"))
    judge.event()
    assert [event.follows_work for event in judge.events] == [False, True]


def test_interrupted_wait_does_not_count_as_stable(judge, scheduler):
    judge.event(EventType.NODE_CHANGE)
    judge.wait_until_stable(stop_condition=lambda: scheduler.cycle_count == 6)
    assert (scheduler.cycle_count, judge.has_unprocessed_events) == (6, True)
    judge.wait_until_stable()
    assert scheduler.cycle_count == 13


def test_stop_condition_that_holds_costs_no_cycle(judge, scheduler):
    judge.wait_until_stable(stop_condition=lambda: True)
    assert scheduler.cycle_count == 0


def test_journal_failure_is_raised_with_no_pending_operation(story, judge):
    story.stage.journal.set_failure(InfrastructureError("gap"))
    with pytest.raises(InfrastructureError, match="gap"):
        judge.wait_for_sync()


def test_pending_work_that_is_bound_before_next_event_fails(story, judge, scheduler, monkeypatch):
    work, changes = Work(story, "db", "db", PlainPod(NO_SETTINGS), [Role(WORKER, 1)]), []
    monkeypatch.setattr(story.stage.journal, "list_changes", lambda resource: changes)
    monkeypatch.setattr(story.stage.journal, "wait_for_sync", lambda resource: None)
    judge.expect_to_stay_pending(work, scheduler)
    changes.append(SimpleNamespace(object={"metadata": {"labels": {WORK_LABEL: "db"}}, "spec": {"nodeName": "a"}}))
    with pytest.raises(AssertionError, match='"db" was pending, and then Fake scheduled it'):
        judge.event()


def test_kube_scheduler_is_unstable_once_a_preemptor_expects_pods(story, monkeypatch):
    story.stage.owns_cluster = True
    story.cast.add("work", Work(story, "db", "db", PlainPod(NO_SETTINGS), [Role(WORKER, 1)], objects=[{}]))
    versions = set()
    for has_undecided_pods in (False, True):
        monkeypatch.setattr(kube_scheduler, "_has_undecided_pods", lambda work, result=has_undecided_pods: result)
        versions.add(kube_scheduler.KubeScheduler(story).get_state_version())
    assert len(versions) == 2


def test_each_controller_has_its_own_stability(story, judge, scheduler):
    other_controller = FakeScheduler(story)
    judge.event(EventType.NODE_CHANGE)
    judge.wait_until_stable(controller=other_controller)
    assert (other_controller.cycle_count, scheduler.cycle_count, judge.has_unprocessed_events) == (7, 0, True)


def test_continuous_change_fails(judge, scheduler):
    scheduler.changing_cycles = range(10**6)
    with pytest.raises(AssertionError, match="still changing after 120 cycles of Fake"):
        judge.wait_until_stable()


def test_pending_operation_of_any_controller_prevents_stability(story, judge):
    judge.controllers.append(other_controller := FakeScheduler(story))
    other_controller.pending_operation = '"bert" was evicted, and still holds quota'
    with pytest.raises(AssertionError, match="still holds quota"):
        judge.wait_until_stable()


@pytest.mark.parametrize(("affected_until_cycle", "expected_cycle_count"), [(0, 0), (2, 2), (99, 3)])
def test_effects_are_awaited_until_unaffected_or_stable(story, judge, affected_until_cycle, expected_cycle_count):
    judge.controllers.append(other_controller := FakeScheduler(story))
    other_controller.affected_until_cycle = affected_until_cycle
    judge.wait_for_effects(work=None)
    assert other_controller.cycle_count == expected_cycle_count


def test_timeout_is_final_after_one_prompt_cycle(judge, scheduler):
    assert not judge.wait_until(lambda: False)
    assert scheduler.cycle_count == 1


@pytest.mark.parametrize("cause", ["starved", "slow"])
def test_timeout_with_slow_scheduler_has_no_result(judge, scheduler, cause, monkeypatch):
    scheduler.is_starved = cause == "starved"
    if cause == "slow":
        monkeypatch.setattr(judge_module, "SLOW_CYCLE_SECONDS", 0)
    with pytest.raises(InfrastructureError, match="Fake is too slow"):
        judge.wait_until(lambda: False)

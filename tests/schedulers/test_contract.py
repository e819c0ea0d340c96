"""The behavior that `Judge` and the assertions rely on, checked on every real scheduler."""

import re

import pytest
from harness import ROOT, run_feature

from rackproof.errors import Unsupported
from rackproof.scenario.scheduler import Capability
from rackproof.scenario.story import PlanningInterrupt
from rackproof.schedulers.registry import SCHEDULERS, create_story
from rackproof.targets.profile import load_profile

FEATURE = """
    Feature: Contract
      Scenario: Contract
        Given 1 block of 1 rack of 1 node, each with 4 CPUs
        And {name} runs the contract
        Then every scheduler keeps the contract
"""
STEPS = """
    from rackproof.kube.resources import POD
    from rackproof.matchers.placement import runs
    from rackproof.phrases import given, then
    from rackproof.scenario.direct_pods import register_pod
    from rackproof.scenario.judge import judge_of
    from rackproof.scenario.observation import build_work_view
    from rackproof.scenario.scheduler import get_scheduler
    from rackproof.scenario.submission import register_job, submit_to_cluster
    from rackproof.scenario.verdicts import assert_becomes
    from rackproof.scenario.work_events import delete_work

    @given("{name} runs the contract")
    def prepare_scheduler(story):
        scheduler = get_scheduler(story, "{name}")
        scheduler.require_running()
        if scheduler.decision_resource != POD:
            scheduler.create_queue("queue", {{"cpu": "4"}})

    def submit_work(story, scheduler, name):
        if scheduler.decision_resource == POD:
            work = register_pod(story, name, {{"cpu": "3"}}, scheduler.name, None)
        else:
            work = register_job(story, name, story.cast.get("queue", "queue"), 1, {{"cpu": "3"}}, None)
        submit_to_cluster(work)
        return work

    def was_granted(scheduler, work):
        changes = work.story.stage.journal.list_changes(scheduler.decision_resource)
        return any(scheduler.is_granted(work, change.object) for change in changes)

    @then("every scheduler keeps the contract")
    def check_contract(story):
        scheduler, judge = get_scheduler(story, "{name}"), judge_of(story)
        assert scheduler in judge.controllers

        first = submit_work(story, scheduler, "first")
        judge.wait_until_stable(controller=scheduler)
        assert build_work_view(first).runs and was_granted(scheduler, first)
        assert scheduler.find_pending_operation() is None and not scheduler.may_affect(first)
        version = scheduler.get_state_version()
        assert scheduler.wait_for_cycle(lambda: False) and not scheduler.wait_for_cycle(lambda: True)
        assert scheduler.get_state_version() == version, "an idle cycle is no change"

        second = submit_work(story, scheduler, "second")
        judge.wait_until_stable(controller=scheduler)
        assert scheduler.get_state_version() != version
        assert build_work_view(second).is_pending and not was_granted(scheduler, second)
        result = scheduler.get_status(second) if second.queue else scheduler.observe_unbound_pods(second)
        assert result.pending_reason and scheduler.is_status_final(second)
        assert not scheduler.list_evictions(first) and not scheduler.has_preempted_pods(first)

        delete_work(first)
        assert_becomes(second, runs())
        assert was_granted(scheduler, second) and scheduler.find_pending_operation() is None
"""


def build_case(scheduler_type):
    marks = [] if scheduler_type.component in (None, "kueue") else [pytest.mark.extra]
    return pytest.param(scheduler_type.name, marks=marks)


@pytest.mark.parametrize("name", list(map(build_case, SCHEDULERS)))
def test_scheduler_keeps_contract(name, lab, tmp_path):
    run = run_feature(tmp_path, FEATURE.format(name=name), steps=STEPS.format(name=name))
    assert run.outcomes == {"Contract": "passed"}, run.output


@pytest.mark.parametrize("scheduler_type", SCHEDULERS)
@pytest.mark.parametrize("is_topology_aware", [False, True])
def test_queue_is_unsupported_without_capability(scheduler_type, is_topology_aware, tmp_path):
    story = create_story(load_profile("local", tmp_path, {}), tmp_path)
    required = {Capability.QUOTA, *([Capability.TOPOLOGY] if is_topology_aware else [])}
    with pytest.raises(PlanningInterrupt if required <= scheduler_type.capabilities else Unsupported):
        story.get_singleton(scheduler_type).create_queue("queue", {"cpu": "4"}, is_topology_aware)


@pytest.mark.parametrize("package", ["scenario", "matchers", "report"])
def test_neutral_package_names_no_scheduler(package):
    pattern = re.compile("|".join(rf"\b{scheduler_type.name}\b" for scheduler_type in SCHEDULERS), re.IGNORECASE)
    files = (ROOT / "rackproof" / package).rglob("*.py")
    assert [file.name for file in files if pattern.search(file.read_text())] == []

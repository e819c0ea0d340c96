"""`-D scheduler`: which scenarios are unsupported, and that false claims fail on each scheduler."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import create_project, run_feature, run_rackproof
from planned_steps import plan_steps

from rackproof.errors import Mistake
from rackproof.explore.generation import generate_scripts
from rackproof.explore.portable import draw_portable_script
from rackproof.explore.script import format_gherkin
from rackproof.report.grid import Grid, GridRow
from rackproof.report.promise_table import format_promise_table
from rackproof.report.results import Outcome
from rackproof.runner.axes import build_cells, read_axes
from rackproof.runner.options import read_options
from rackproof.schedulers.kai.scheduler import build_queue_spec
from rackproof.schedulers.registry import SELECTABLE_SCHEDULERS
from rackproof.schedulers.volcano.hypernodes import build_hypernode_specs

FALSE_CLAIMS = Path(__file__).with_name("false_claims.feature").read_text()
KUBE_SCHEDULER_UNSUPPORTED_CLAIMS = {
    "A job that prefers a rack and needs two runs in one",
    "Slices of one pod per rack share a node",
    "A lack of room is a lack of quota",
    "A lack of quota is a lack of room",
    "A queue is within a quota that was lowered below its usage",
    "A job still waits after its quota is returned",
}
UNSUPPORTED_FEATURE = """
    Feature: Unsupported
      Background:
        Given 1 block of 2 racks of 2 nodes, each with 1 GPU
        And a topology-aware queue "q" with a quota of 3 GPUs
        When the job "a" is submitted to "q" with 2 pods of 1 GPU each, required in one rack

      Scenario: Rank order
        Then the ranks of "a" follow the topology

      @capability:name-tie-break
      Scenario: Tie-break
        Then "a" runs in the rack "rack-1"

      Scenario: Step of another scheduler
        When the queue "q" is put on hold
        Then "a" runs

      @needs:kueue
      Scenario: Component of another scheduler
        Then "a" runs

      Scenario: Reason of another scheduler
        Then "a" waits because no flavor suits it

      Scenario: Setting that a PodGroup lacks
        When the job "b" is submitted to "q" with:
          | setting     | value |
          | pods        | 2     |
          | fewest pods | 1     |
        Then "b" runs
"""
QUOTA_FEATURE = """
    Feature: Quota
      Scenario: Quota can bind
        Given 1 block of 2 racks of 2 nodes, each with 1 GPU
        And a queue "q" with a quota of 3 GPUs
        When the job "a" is submitted to "q" with 4 pods of 1 GPU each
        Then "a" runs
"""
QUEUE_STEPS = ["1 block of 2 racks of 2 nodes, each with 1 GPU", 'a topology-aware queue "q" with a quota of 8 GPUs']
PREEMPTION_STEPS = [
    *QUEUE_STEPS,
    'urgent work may evict less urgent work in "q"',
    'the job "urgent" is submitted to "q" with:\n| setting | value |\n| priority | 10 |',
]


def build_job_step(queue, pod_count):
    return f'the job "job-{pod_count}" is submitted to "{queue}" with {pod_count} pods of 1 GPU each'


@pytest.mark.parametrize("scheduler", ["kai", "volcano", "kube-scheduler"])
def test_missing_capability_is_unsupported_and_named(scheduler, tmp_path):
    run = run_feature(tmp_path, UNSUPPORTED_FEATURE, f"-Dscheduler={scheduler}")
    assert list(run.outcomes.values()) == ["unsupported"] * 6, run.output
    for text in ("rank order", "tie-break", "only for the default scheduler", "needs Kueue", "fewest pods"):
        assert text in run.output


def test_quota_that_can_bind_is_unsupported_without_queues(tmp_path):
    run = run_feature(tmp_path, QUOTA_FEATURE, "-Dscheduler=kube-scheduler")
    assert run.outcomes == {"Quota can bind": "unsupported"} and "no queues with a quota" in run.output


def test_unknown_scheduler_is_rejected(tmp_path):
    with pytest.raises(Mistake, match="volcano"):
        read_options({"scheduler": "vulcano"}, tmp_path)


@pytest.mark.parametrize(("definitions", "expected"), [({}, "1.37"), ({"kubernetes": "1.33"}, "1.33")])
def test_scheduler_default_version_yields_to_stated_version(definitions, expected, tmp_path):
    profile = read_options({"scheduler": "kube-scheduler", **definitions}, tmp_path).profile
    assert profile.versions["kubernetes"] == expected


def test_scheduler_axis_replaces_axes_file(tmp_path):
    cells = build_cells(read_axes({"scheduler": "kueue,kai"}, tmp_path), read_options({}, tmp_path).profile)
    assert cells == [(("cluster", "local"), ("scheduler", name)) for name in ("kai", "kueue")]


def test_kai_quota_is_converted_to_its_units():
    resources = build_queue_spec({"cpu": "2", "memory": "3G"})["resources"]
    assert {key: entry["limit"] for key, entry in resources.items()} == {"gpu": -1, "cpu": 2000, "memory": 3000}


def test_racks_of_one_name_in_two_blocks_are_separate_hypernodes():
    nodes = [{"metadata": {"labels": {"block": block, "rack": "r1"}}} for block in ("b1", "b1", "b2")]
    specs = build_hypernode_specs(nodes, ["block", "rack"], "id")
    assert [(spec["tier"], len(spec["members"])) for spec in specs.values()] == [(1, 1), (1, 1), (2, 1), (2, 1)]
    assert [spec["members"][0]["selector"]["exactMatch"]["name"] for spec in list(specs.values())[2:]] == [*specs][:2]


@pytest.mark.extra
@pytest.mark.parametrize("scheduler", ["kueue", "kai", "volcano", "kube-scheduler", "yunikorn"])
def test_false_claims_fail(scheduler, tmp_path):
    run = run_feature(tmp_path, FALSE_CLAIMS, f"-Dscheduler={scheduler}")
    unsupported_names = KUBE_SCHEDULER_UNSUPPORTED_CLAIMS if scheduler == "kube-scheduler" else set()
    if scheduler == "yunikorn":
        unsupported_names = run.outcomes.keys() - {"A job still waits after its quota is returned"}
    assert len(run.outcomes) == FALSE_CLAIMS.count("Scenario:")
    for name, outcome in run.outcomes.items():
        assert outcome == ("unsupported" if name in unsupported_names else "failed"), run.output
    for name in run.outcomes.keys() - unsupported_names:
        assert set(run.list_step_statuses(name)[:-1]) == {"passed"}, run.output
    if scheduler not in ("kueue", "yunikorn"):
        assert f"{scheduler}_configuration=" in (run.reports / "allure-results/environment.properties").read_text()


@pytest.mark.parametrize("scheduler", ["kai", "volcano", "kube-scheduler"])
def test_generated_scenarios_are_valid_and_supported(scheduler, tmp_path):
    scripts = generate_scripts(12, "tests", draw_portable_script(SELECTABLE_SCHEDULERS[scheduler].capabilities))
    scenarios = (format_gherkin(str(index), script) for index, script in enumerate(scripts))
    create_project(tmp_path, "\n".join(["Feature: Generated", *scenarios]))
    completed = run_rackproof("check", f"-Dscheduler={scheduler}", "-Dunsupported=fail", cwd=tmp_path)
    assert completed.stdout == "No mistakes in 12 scenarios.\n"


def test_promise_table_keeps_outcomes_apart():
    outcomes = [Outcome.PASSED, Outcome.FAILED, Outcome.KNOWN_FAULT, Outcome.UNSUPPORTED, Outcome.BROKEN]
    results = {(("scheduler", str(index)),): SimpleNamespace(outcome=outcome) for index, outcome in enumerate(outcomes)}
    table = format_promise_table(
        Grid([*results], [GridRow("Feature", "Promise", results)], ["scheduler"]), dict.fromkeys(results, "x")
    )
    assert "| Promise | kept | not kept | known fault | unsupported | broken |" in table
    assert "| Total broken | 0 | 0 | 0 | 0 | 1 |" in table


def test_preemption_with_several_queues_is_unsupported_on_volcano(tmp_path):
    plan = plan_steps(
        tmp_path, "volcano", *PREEMPTION_STEPS, 'a queue "r" with a quota of 1 GPU', build_job_step("r", 1)
    )
    assert "random order" in plan.unsupported.message


@pytest.mark.parametrize(
    ("scheduler", "steps", "expected"),
    [
        *((name, [*QUEUE_STEPS, build_job_step("q", 2)], False) for name in ("kai", "volcano", "kube-scheduler")),
        *((name, PREEMPTION_STEPS, True) for name in ("kai", "volcano", "kube-scheduler")),
        ("volcano", [*QUEUE_STEPS, build_job_step("q", 5)], False),
        ("volcano", [*QUEUE_STEPS, build_job_step("q", 1), build_job_step("q", 3)], False),
        ("volcano", [*QUEUE_STEPS, build_job_step("q", 2), build_job_step("q", 3)], True),
        ("volcano", [*QUEUE_STEPS, build_job_step("q", 1), build_job_step("q", 2), 'the node "node-1" is lost'], True),
        ("volcano", ["these nodes:\n| node | rack |\n| a | r |", QUEUE_STEPS[1]], True),
    ],
)
def test_scenario_is_exclusive_only_if_others_could_affect_it(scheduler, steps, expected, tmp_path):
    plan = plan_steps(tmp_path, scheduler, *steps)
    assert plan.result is None and plan.story.requirements.exclusive == expected

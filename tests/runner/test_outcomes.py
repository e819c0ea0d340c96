"""Test that behave's console, its output files and Allure agree on every outcome, in parallel and serial runs."""

import json
import xml.etree.ElementTree as ElementTree
from collections import Counter

import pytest
from harness import get_label, read_results, run_feature

FEATURE = """
Feature: Every outcome
  Scenario: Passes
    Given all is well

  @team
  Rule: Inside a Rule
    Background:
      Given all is well

    Scenario: Passes with a table
      Given these nodes:
        | node |
        | a    |
      Then something is attached

    Scenario: Fails
      Then a promise is broken
      And all is well

    Scenario: Crashes
      When a step crashes

    Scenario: Is undefined
      Given these nodez:

    Scenario: Has a mistake
      When "nobody" finishes

  Rule: Inside another
    Background:
      Given all is well

    @needs:kueue>=99
    Scenario: Is unsupported
      Given all is well

    @known-fault:kueue<99:step-2:https://example.com/fault
    Scenario: Shows its known fault
      Given all is well
      Then a promise is broken

    @known-fault:kueue<99:step-2:https://example.com/fault
    Scenario: Fails before its known fault
      Then a promise is broken
      And a promise is broken

    @known-fault:kueue<99:step-1:https://example.com/fault
    Scenario: Crashes at its known fault
      When a step crashes

    @known-fault:kueue<99:step-1:https://example.com/fault
    Scenario: Has lost its known fault
      Given all is well

    @intermittent @known-fault:kueue<99:step-1:https://example.com/fault
    Scenario: Misses its intermittent fault
      Given all is well

    @known-fault:kueue<0.1:step-1:https://example.com/fault
    Scenario: Fails on a release with the fix
      Then a promise is broken

    Scenario: Its first hook fails
      Given all is well

    Scenario: Its last hook fails
      Given all is well

    Scenario: Is skipped by a hook
      Given all is well

    @known-fault:kueue<99:step-1:https://example.com/fault
    Scenario Outline: Row
      Then a promise is <how>

      Examples:
        | how    |
        | broken |

    @left-out
    Scenario: Is not selected
      Given all is well
"""
STEPS = """
import os, allure
from behave import step

@step("all is well")
def well(context):
    assert context.prepared_by_feature_hook

@step("something is attached")
def attach(context):
    allure.attach("evidence", "mine")

@step("a promise is broken")
def broken(context):
    print("said by the step")
    assert False, "the promise"

@step("a step crashes")
def crash(context):
    {}["missing"]

@step("the worker dies")
def die(context):
    os.kill(os.getpid(), 9)
"""
HOOKS = """
def before_feature(context, feature):
    context.prepared_by_feature_hook = True

def before_scenario(context, scenario):
    if scenario.name == "Its first hook fails":
        raise ValueError("before")
    if scenario.name == "Is skipped by a hook":
        scenario.skip("not today")

def after_scenario(context, scenario):
    assert scenario.name != "Its last hook fails", "after"
"""
OUTCOMES = {
    "Passes": "passed",
    "Passes with a table": "passed",
    "Fails": "failed",
    "Crashes": "broken",
    "Is undefined": "broken",
    "Has a mistake": "broken",
    "Is unsupported": "unsupported",
    "Shows its known fault": "known fault",
    "Fails before its known fault": "failed",
    "Crashes at its known fault": "broken",
    "Has lost its known fault": "broken",
    "Misses its intermittent fault": "passed",
    "Fails on a release with the fix": "failed",
    "Its first hook fails": "broken",
    "Its last hook fails": "broken",
    "Is skipped by a hook": "skipped",
    "Row -- @1.1 ": "known fault",
}
BEHAVE_STATUS_BY_ALLURE_STATUS = {"passed": "passed", "failed": "failed", "broken": "error", "skipped": "skipped"}
FORMATTER_ARGUMENTS = ["-f", "json", "-o", "out.json", "-f", "rerun", "-o", "rerun.txt", "-f", "pretty", "--junit"]

pytestmark = pytest.mark.usefixtures("lab")


def run_outcomes_feature(project_directory, *arguments):
    return run_feature(project_directory, FEATURE, "--tags", "not @left-out", *arguments, steps=STEPS, hooks=HOOKS)


@pytest.fixture(scope="module", params=[[], ["--jobs", "1"]], ids=["parallel", "serial"])
def run(request, tmp_path_factory):
    return run_outcomes_feature(tmp_path_factory.mktemp("outcomes"), *FORMATTER_ARGUMENTS, *request.param)


def test_each_scenario_has_expected_outcome(run):
    assert run.outcomes == OUTCOMES
    assert run.exit_code == 1


def test_console_counts_match_allure(run):
    counts = Counter(result["status"] for result in run.results.values())
    summary = "{passed} scenarios passed, {failed} failed, {broken} error, {} skipped"
    assert summary.format(counts["skipped"] + 1, **counts) in run.output
    assert "Outcomes: 3 passed, 3 failed, 7 broken, 1 unsupported, 2 known fault, 1 skipped" in run.output


def test_json_agrees_with_allure_and_is_in_file_order(run):
    [feature] = json.loads((run.reports.parent / "out.json").read_text())
    statuses = {element["name"]: element["status"] for element in feature["elements"] if element["type"] == "scenario"}
    assert statuses.pop("Is not selected") == "skipped"
    assert list(statuses.items()) == [
        (name, BEHAVE_STATUS_BY_ALLURE_STATUS[run.results[name]["status"]]) for name in OUTCOMES
    ]


def test_junit_agrees_with_allure(run):
    [file] = run.reports.glob("TESTS-*.xml")
    suite = ElementTree.parse(file).getroot()
    assert [suite.get(attribute) for attribute in ("tests", "failures", "errors", "skipped")] == ["18", "3", "7", "5"]
    assert suite.find("testcase[@name='Fails']/failure").get("message") == "the promise"


def test_rerun_file_lists_failed_and_broken_scenarios(run):
    line_numbers = [
        int(line.rpartition(":")[2])
        for line in (run.reports.parent / "rerun.txt").read_text().split()
        if ".feature:" in line
    ]
    names = {FEATURE.split("\n")[line].partition(": ")[2] for line in line_numbers}
    assert names == {name for name, outcome in OUTCOMES.items() if outcome in ("failed", "broken")}


def test_outcome_messages_appear_in_console_and_allure(run):
    reasons = {
        "Is unsupported": "It needs kueue >=99",
        "Shows its known fault": "https://example.com/fault",
        "Has lost its known fault": "does not show on this release",
        "Is undefined": "Given these nodes:",
        "Has a mistake": 'my.feature:27: Unknown work "nobody"',
        "Crashes": "KeyError: 'missing'",
        "Its first hook fails": "ValueError: before",
        "Its last hook fails": "AssertionError: after",
        "Is skipped by a hook": "not today",
    }
    for name, reason in reasons.items():
        assert reason in run.get_message(name)
        assert reason in run.output
    assert "said by the step" in run.output


def test_rule_becomes_allure_story_label_and_its_tags_are_inherited(run):
    result = run.results["Passes with a table"]
    assert (get_label(result, "story"), get_label(result, "tag")) == ("Inside a Rule", "team")
    assert [attachment["name"] for step in result["steps"] for attachment in step.get("attachments", ())] == [
        ".table",
        "mine",
    ]
    assert run.list_step_statuses("Fails") == ["passed", "failed", "skipped"]


def test_failed_scenario_has_kueue_log_attachment(run):
    attachments = {attachment["name"]: attachment["source"] for attachment in run.results["Fails"]["attachments"]}
    assert (run.reports / "allure-results" / attachments["log of kueue"]).stat().st_size


def test_stop_flag_ends_parallel_run_at_same_scenario_as_serial_run(tmp_path):
    run = run_outcomes_feature(tmp_path, "--stop")
    assert list(run.outcomes.values()).count("failed") == 1
    assert set(run.outcomes) == {"Passes", "Passes with a table", "Fails"}


def test_standard_allure_formatter_gives_same_results_and_keeps_existing_files(tmp_path):
    existing_file = tmp_path / "mine" / f"{'0' * 36}-attachment.txt"
    existing_file.parent.mkdir()
    existing_file.touch()
    run_outcomes_feature(tmp_path, "-f", "allure_behave.formatter:AllureFormatter", "-o", "mine")
    assert {
        name: get_label(result, "outcome") for name, result in read_results(existing_file.parent).items()
    } == OUTCOMES
    assert existing_file.exists()


def test_new_run_replaces_only_previous_results(tmp_path):
    run_outcomes_feature(tmp_path, "--name", "^Fails$")
    (notes := tmp_path / "reports/allure-results/notes.txt").touch()
    run = run_outcomes_feature(tmp_path, "--name", "^Passes$")
    assert (run.exit_code, run.outcomes, notes.exists()) == (0, {"Passes": "passed"}, True)


def test_shards_cover_every_scenario_once(tmp_path):
    first, second = (
        run_outcomes_feature(tmp_path / str(number), "-D", f"shard={number}/2").outcomes for number in (1, 2)
    )
    assert (first | second, len(first), len(second)) == (OUTCOMES, 9, 8)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--name", "no such scenario"], 1),
        (["--name", "Is unsupported"], 1),
        (["--name", "Is unsupported|^Passes$"], 0),
        (["--name", "Is unsupported|^Passes$", "-D", "unsupported=fail"], 1),
        (["--name", "Shows its known fault"], 0),
        (["--name", "Shows its known fault", "-D", "known_faults=fail"], 1),
        (["--name", "^Passes$", "-D", "shard=2/2"], 0),
    ],
)
def test_exit_status(tmp_path, arguments, status):
    assert run_outcomes_feature(tmp_path, *arguments).exit_code == status

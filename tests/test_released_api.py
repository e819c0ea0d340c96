"""Test compatibility with projects and steps that follow the user docs of the first release."""

import shutil

from harness import ROOT, run_behave, run_feature

STEPS = """
from behave import then as plain_then

from rackproof.errors import Mistake, Unsupported
from rackproof.kube.resources import Resource
from rackproof.matchers.base import Claim
from rackproof.matchers.placement import running
from rackproof.matchers.views import WorkView
from rackproof.phrases import Field, add_field, given, then, when
from rackproof.scenario.judge import judge_of
from rackproof.scenario.verdicts import assert_becomes, assert_happened, assert_never, assert_refused

CONFIG_MAP = Resource("v1", "ConfigMap", "configmaps")
add_field("team", Field(pattern=r"[a-z]+", read=lambda story, text: text.upper(), shown="<team>"))


@given("the team {team} has a note")
def create_note(story, team):
    story.need("kueue")
    assert (story.folder / "my.feature").is_file()
    story.stage.create(CONFIG_MAP, {"metadata": {"name": "note"}, "data": {"team": team}})


@when("the note is replaced")
def replace_note(story):
    judge_of(story).event()
    api = story.stage.api
    [note] = [item for item in api.items(CONFIG_MAP) if item.get("data") == {"team": "VISION"}]
    namespace = note["metadata"]["namespace"]
    api.patch(CONFIG_MAP, "note", {"data": {"team": "speech"}}, namespace)
    assert api.get(CONFIG_MAP, "note", namespace)["data"] == {"team": "speech"}
    api.delete(CONFIG_MAP, "note", namespace)
    api.create(CONFIG_MAP, {"metadata": {"name": "note"}}, namespace)


@then("{work} has {count} pod(s) on {other:node}")
def assert_pod_count(story, work, count, other):
    def find_mismatch(view):
        assert isinstance(view, WorkView) and view.admitted and view.flavors and not view.refusal
        assert [node.name for node in view.nodes] == [story.cast.get("node", "node-1").name]
        observed = sum(pod.node.name == other.name for pod in view.running)
        return None if observed == count else f"it has {observed}"

    assert_becomes(work, running(expectation="pods on the node", objection=find_mismatch))


@then("{work} is pending")
def assert_pending(story, work):
    assert_refused(work, claim=Claim(expectation="a refusal", objection=lambda view: None if view.refusal else "none"))


@then("{work} has run")
def assert_has_run(story, work):
    assert_happened(work=work, claim=Claim("a run", lambda view: None if view.runs else "it has not"))


@then("{work} has no eviction")
def assert_no_eviction(story, work):
    assert_never(work, Claim("no eviction", lambda view: "it has one" if view.evictions else None))


@given("a mistake")
def raise_mistake(story):
    raise Mistake("This is wrong.")


@given("a missing feature")
def raise_unsupported(story):
    raise Unsupported("This is missing.")


@plain_then("the context knows the queue")
def assert_context_has_queue(context):
    assert context.story.cast.get("queue", "training").name == "training"
"""
FEATURE = """
Feature: Released names
  Background:
    Given 1 block of 1 rack of 1 node, each with 2 GPUs

  Scenario: true
    Given a queue "training" with a quota of 2 GPUs
    And the team vision has a note
    When the job "first" is submitted to "training" with 2 pods of 1 GPU each
    And the note is replaced
    And the job "second" is submitted to "training" with 1 pod of 1 GPU each
    Then "first" has 2 pods on "node-1"
    And "second" is pending
    And "first" has no eviction
    And the context knows the queue

  Scenario: false
    Given a queue "training" with a quota of 2 GPUs
    When the job "first" is submitted to "training" with 2 pods of 1 GPU each
    Then "first" has 1 pod on "node-1"

  Scenario: mistake
    Given a mistake

  Scenario: unsupported
    Given a missing feature
"""
FEATURE_WITHOUT_QUEUE = """
Feature: assert_happened declares the components that it needs
  Scenario: no queue
    Given 1 block of 1 rack of 1 node, each with 2 GPUs
    When the pod "large" is submitted with 4 GPUs
    Then "large" has run
"""


def test_documented_names_work_in_custom_steps(lab, tmp_path):
    run = run_feature(tmp_path, FEATURE, steps=STEPS)
    expected = {"true": "passed", "false": "failed", "mistake": "broken", "unsupported": "unsupported"}
    assert run.outcomes == expected, run.output
    assert "it has 2" in run.get_message("false")


def test_assert_happened_requires_kueue_in_scenario_without_queue(tmp_path):
    run = run_feature(tmp_path, FEATURE_WITHOUT_QUEUE, steps=STEPS, env={"RACKPROOF_LABS": str(tmp_path / "labs")})
    assert run.outcomes == {"no queue": "failed"}, run.output
    assert "it has not" in run.get_message("no queue")
    assert "kueue=" in (run.reports / "allure-results/environment.properties").read_text()


def test_unchanged_project_of_first_release_passes(tmp_path):
    project_directory = shutil.copytree(ROOT / "tests/data/released_project", tmp_path / "project")
    run = run_behave(tmp_path / "reports", cwd=project_directory)
    assert (run.exit_code, list(run.outcomes.values())) == (0, ["passed"]), run.output

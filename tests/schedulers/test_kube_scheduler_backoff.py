"""Before Kubernetes 1.33, a pod keeps its Unschedulable condition during its backoff, even if a node now has room."""

import pytest
from harness import run_feature

STEPS = """
from rackproof.matchers.scheduling import is_unschedulable
from rackproof.phrases import given
from rackproof.scenario.observation import build_work_view

@given("the first scheduling backoff is the longest")
def require_longest_backoff(story):
    story.require_settings("kubernetes", {"scheduler_configuration": {"podInitialBackoffSeconds": 10}})

@given("the backoff of {work} has begun")
def wait_for_backoff(story, work):
    story.stage.journal.wait_until("the backoff", lambda: is_unschedulable().matches(build_work_view(work)))
"""
FEATURE = """
Feature: Scheduling backoff
  Scenario Outline: <name>
    Given the first scheduling backoff is the longest
    And 1 node, each with 1 GPU
    And a queue "nlp" with a quota of 2 GPUs
    And the node "node-1" is cordoned
    And the job "vit" is submitted to "nlp" with 1 pod of 1 GPU each
    And the backoff of "vit" has begun
    When the node "node-1" is <event>
    Then <claim>

    Examples:
      | name           | event         | claim                          |
      | waits          | uncordoned    | "vit" waits                    |
      | job count      | uncordoned    | 1 job is waiting in "nlp"      |
      | idle           | uncordoned    | 1 node is idle                 |
      | no node        | uncordoned    | the pods of "vit" find no node |
      | still cordoned | labeled "a=b" | "vit" waits                    |
"""


@pytest.mark.extra
def test_assertion_waits_for_scheduling_backoff(tmp_path):
    run = run_feature(tmp_path, FEATURE, "-D", "kubernetes=1.31", steps=STEPS)
    statuses = {name.partition(" -- ")[0]: run.list_step_statuses(name)[-1] for name in run.results}
    assert statuses == dict.fromkeys(("waits", "job count", "idle", "no node"), "failed") | {"still cordoned": "passed"}

"""Inject faults into components and verify that the bundled scenarios that depend on them do not pass.

Each test runs the scenarios unmodified in a dedicated lab. The timeout is so short that they would be
inconclusive on a machine under load.
"""

import shutil

import pytest
from harness import ROOT, create_project, run_behave, run_feature

pytestmark = [pytest.mark.extra, pytest.mark.alone]

NO_TOPOLOGY_HOOKS = """
from rackproof.scenario.stage import Stage

create = Stage.create

def create_without_topology(stage, resource, body, *namespace):
    body.get("spec", {}).pop("topologyName", None)
    return create(stage, resource, body, *namespace)

Stage.create = create_without_topology

def before_step(context, step):
    if step.step_type == "then":
        context.story.stage.journal.timeout_seconds = 3
"""
REJECT_STATUS_HOOKS_TEMPLATE = """
from rackproof.kube.api import ApiError
from rackproof.kube.resources import Resource

RULE = {"apiGroups": ["kueue.x-k8s.io"], "apiVersions": ["*"], "operations": ["*"], "resources": ["workloads/status"]}
SPECS = {
    ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"): {
        "matchConstraints": {"resourceRules": [RULE]},
        "validations": [{"expression": "%s"}],
    },
    ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"): {
        "policyName": "sabotage",
        "validationActions": ["Deny"],
    },
}

def before_step(context, step):
    if step is next(iter(context.scenario.all_steps)):
        for names, spec in SPECS.items():
            try:
                resource = Resource("admissionregistration.k8s.io/v1", *names, False)
                context.story.stage.api.create(resource, {"metadata": {"name": "sabotage"}, "spec": spec})
            except ApiError as error:
                assert error.status == 409, error
    if step.name.endswith("%s"):
        context.story.stage.journal.timeout_seconds = 3
"""
# Kueue 0.19.2 replaces a node whose pods terminate even with the node replacement feature gates disabled,
# so reject writes to status.unhealthyNodes instead.
NO_REPLACEMENT_HOOKS = REJECT_STATUS_HOOKS_TEMPLATE % (
    "!has(object.status) || !has(object.status.unhealthyNodes)",
    "is lost",
)
NO_STATUS_UPDATE_HOOKS = REJECT_STATUS_HOOKS_TEMPLATE % ("!object.metadata.name.contains('unheard')", "runs")
UNEVALUATED_WORKLOAD_FEATURE = """
Feature: No answer
  Scenario Outline: <where>
    Given 1 block of 1 rack of 1 node, each with 1 GPU
    And a queue "a" with a quota of 1 GPU
    And a queue "b" with a quota of 1 GPU
    When the job "large" is submitted to "a" with 2 pods of 1 GPU each
    And the quota of "a" is changed to 0 GPUs
    Then "large" waits because the quota is too small
    When the job "unheard" is submitted to "<queue>" with 2 pods of 1 GPU each
    Then "unheard" runs

    Examples:
      | where               | queue |
      | behind refused work | a     |
      | first in its queue  | b     |
"""
# Set up all scenarios on a healthy lab first, so that each has stale state that could be mistaken for a result.
STOP_PROCESS_HOOKS_TEMPLATE = """
import multiprocessing

everyone = multiprocessing.get_context("fork").Barrier({count}, timeout=300)

def before_step(context, step):
    if step is [each for each in context.scenario.all_steps if each.step_type == "when"][-1]:
        if everyone.wait() == 0:
            context.story.stage.connection.stop_process("{process}")
        everyone.wait()
        if context.scenario.name not in {patient}:
            context.story.stage.journal.timeout_seconds = 3
"""
PENDING_ONLY_SCENARIOS = {
    "A job larger than any rack waits, though the cluster is empty",
    "GPUs that are free on different nodes do not add up to a larger node",
}
NODE_FAILURE_SCENARIOS = {
    "A spare node in the block takes over, and the other ranks run on",
    "With no spare in its block, the whole job moves to another",
}
SCENARIO_COUNT = (ROOT / "features/tas.feature").read_text().count("Scenario:")


def run_with_fault(directory, hooks):
    file = create_project(directory, "", hooks=hooks)
    shutil.copyfile(ROOT / "features/tas.feature", file)
    run = run_behave(
        directory / "reports",
        file,
        "--jobs",
        SCENARIO_COUNT,
        cwd=directory,
        env={"RACKPROOF_LABS": str(directory / "l")},
    )
    assert len(run.outcomes) == SCENARIO_COUNT, run.output
    assert run.exit_code == 1
    return run


def select_scenarios(run, outcome):
    return {name for name, actual_outcome in run.outcomes.items() if actual_outcome == outcome}


def test_every_scenario_fails_without_topology(tmp_path):
    run = run_with_fault(tmp_path, NO_TOPOLOGY_HOOKS)
    assert select_scenarios(run, "failed") == run.outcomes.keys()


def test_only_node_failure_scenarios_fail_without_node_replacement(tmp_path):
    run = run_with_fault(tmp_path, NO_REPLACEMENT_HOOKS)
    assert select_scenarios(run, "failed") == NODE_FAILURE_SCENARIOS
    assert select_scenarios(run, "passed") == run.outcomes.keys() - NODE_FAILURE_SCENARIOS


def test_only_scenarios_that_start_no_pod_pass_without_scheduler(tmp_path):
    hooks = STOP_PROCESS_HOOKS_TEMPLATE.format(
        count=SCENARIO_COUNT, process="kube-scheduler", patient=PENDING_ONLY_SCENARIOS
    )
    run = run_with_fault(tmp_path, hooks)
    assert select_scenarios(run, "passed") == PENDING_ONLY_SCENARIOS
    assert select_scenarios(run, "failed") == run.outcomes.keys() - PENDING_ONLY_SCENARIOS


def test_every_scenario_is_broken_without_kueue(tmp_path):
    run = run_with_fault(
        tmp_path, STOP_PROCESS_HOOKS_TEMPLATE.format(count=SCENARIO_COUNT, process="kueue", patient=())
    )
    assert set(run.outcomes.values()) == {"broken"}
    assert not any("Barrier" in run.get_message(name) for name in run.outcomes)


def test_unevaluated_workload_fails_unless_queued_behind_inadmissible_workload(tmp_path):
    run = run_feature(
        tmp_path,
        UNEVALUATED_WORKLOAD_FEATURE,
        hooks=NO_STATUS_UPDATE_HOOKS,
        env={"RACKPROOF_LABS": str(tmp_path / "l")},
    )
    outcomes = {name.partition(" --")[0]: outcome for name, outcome in run.outcomes.items()}
    assert outcomes == {"behind refused work": "broken", "first in its queue": "failed"}, run.output
    assert "Kueue is too slow" in run.output
    assert "Kueue has not evaluated it" in run.output
